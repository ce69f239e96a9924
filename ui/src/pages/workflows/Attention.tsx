import { Link } from "wouter";
import { api, type Schemas } from "../../api/client";
import { useLiveFindings } from "../../api/live";
import { When } from "../../design/When";
import { KindBadge, Where, worstFirst } from "../../findings/kinds";
import { workflowHref } from "../../lib/address";
import { plural } from "../../lib/format";
import "./attention.css";

const SHOWN = 3;

/** The gravest open findings, each a click from its handoff. */
export function Attention() {
  useLiveFindings();
  const query = api.useQuery("get", "/api/v1/findings/groups", {
    params: { query: { status: "open" } },
  });
  const groups = worstFirst(query.data?.groups ?? []).filter(({ severity }) => severity !== "info");
  if (groups.length === 0) return null;
  return (
    <section className="stack tight">
      <div className="row">
        <h2 className="caption grow">Needs attention</h2>
        <Link className="link small" href="/findings">
          All findings
        </Link>
      </div>
      <div className="columns">
        {groups.slice(0, SHOWN).map((group) => (
          <Concern key={group.id} group={group} />
        ))}
      </div>
    </section>
  );
}

function Concern({ group }: { group: Schemas["FindingGroup"] }) {
  // A group's own message quotes no values, and its latest finding's does.
  const query = { group: group.id, status: "open", limit: 1 };
  const latest = api.useQuery("get", "/api/v1/findings", { params: { query } }).data?.findings[0];
  const { message, workflow_id } = latest ?? group;
  return (
    <Link
      className="card concern"
      data-tone={group.severity}
      href={workflowHref(workflow_id, { finding: latest?.id })}
    >
      <span className="row">
        <KindBadge {...group} />
        <span className="small muted push clip">
          {group.count > 1 && `${plural(group.count, "time")}, last `}
          <When time={group.last_seen} />
        </span>
      </span>
      <Where {...group} />
      <p className="prose">{message}</p>
    </Link>
  );
}
