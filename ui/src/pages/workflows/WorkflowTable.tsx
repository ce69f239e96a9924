import { Link } from "wouter";
import type { Schemas } from "../../api/client";
import { type Column, Table } from "../../design/Table";
import { When } from "../../design/When";
import { KindBadge, worstFirst } from "../../findings/kinds";
import { workflowHref } from "../../lib/address";
import { between, compact, count, dollars } from "../../lib/format";
import { StateBadge } from "../../workflow/badges";

type Summary = Schemas["Summary"];

const NONE = <span className="muted">–</span>;

const COLUMNS: Column<Summary>[] = [
  {
    name: "Workflow",
    kind: "fills",
    cell: ({ id, name, agents }) => (
      <Link className="covers" style={{ display: "grid" }} href={workflowHref(id)}>
        <strong className="clip">{name || id}</strong>
        <span className="clip small muted">
          {agents
            .slice(0, 12)
            .map((agent) => agent.name)
            .join(", ") || "No agents"}
        </span>
      </Link>
    ),
  },
  {
    name: "Findings",
    cell: ({ findings }) => {
      const [worst] = worstFirst(findings);
      if (!worst) return NONE;
      return (
        <span className="row">
          <KindBadge {...worst} />
          {findings.length > 1 && <span className="count">+{count(findings.length - 1)}</span>}
        </span>
      );
    },
  },
  { name: "State", cell: ({ state }) => <StateBadge state={state} /> },
  { name: "Handoffs", kind: "figure", cell: (it) => count(it.handoff_count) },
  { name: "Duration", kind: "figure", cell: (it) => between(it.started_at, it.ended_at) },
  {
    name: "Tokens",
    kind: "figure",
    cell: ({ usage: { input_tokens, output_tokens } }) =>
      input_tokens + output_tokens > 0 ? compact(input_tokens + output_tokens) : NONE,
  },
  {
    name: "Cost",
    kind: "figure",
    cell: ({ usage }) => (usage.cost_usd ? dollars(usage.cost_usd) : NONE),
  },
  { name: "Started", kind: "figure", cell: (it) => <When time={it.started_at} /> },
];

export function WorkflowTable({ workflows }: { workflows: readonly Summary[] }) {
  return <Table label="Workflows" columns={COLUMNS} rows={workflows} rowKey={(it) => it.id} />;
}
