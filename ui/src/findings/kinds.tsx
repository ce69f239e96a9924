import { Info, type LucideIcon, OctagonAlert, TriangleAlert } from "lucide-react";
import type { Schemas } from "../api/client";
import { Route } from "../design/agents";
import { Badge } from "../design/Badge";

type Severity = Schemas["Severity"];

export const KINDS: Record<Schemas["Kind"], string> = {
  meaning_changed: "Meaning changed",
  transit_mismatch: "Changed in transit",
  source_mismatch: "Sent is not what was produced",
  unsourced_value: "Unsourced value",
  contract_violation: "Contract violation",
  unexpected_edge: "Unexpected edge",
  scope_widening: "Scope widened",
  principal_changed: "Principal changed",
  tool_not_granted: "Tool not granted",
  depth: "Too deep",
  cycle: "Cycle",
  unknown_agent: "Unknown agent",
  policy_denied: "Denied by policy",
  orphaned_task: "Orphaned task",
  slow_handoff: "Slow handoff",
  retries: "Too many retries",
  broken_chain: "Broken chain",
  conflicting_record: "Conflicting record",
  high_stakes_unexplained: "Unexplained action",
  payload_shrank: "Payload shrank",
  divergent_output: "Divergent output",
};

/** Each has its own shape, so colour is never the only sign. */
export const SEVERITY_ICONS: Record<Severity, LucideIcon> = {
  error: OctagonAlert,
  warning: TriangleAlert,
  info: Info,
};

const RANK: Record<Severity, number> = { error: 0, warning: 1, info: 2 };
const KIND_ORDER = Object.keys(KINDS);

interface Rated {
  kind: Schemas["Kind"];
  severity: Severity;
}

export function worstFirst<T extends Rated>(findings: readonly T[]): T[] {
  const place = (it: T) => KIND_ORDER.indexOf(it.kind);
  return findings.toSorted((a, b) => RANK[a.severity] - RANK[b.severity] || place(a) - place(b));
}

export function SeverityIcon({ severity }: { severity: Severity }) {
  const Icon = SEVERITY_ICONS[severity];
  return <Icon className="toned" data-tone={severity} role="img" aria-label={severity} />;
}

export function KindBadge({ kind, severity }: Rated) {
  return (
    <Badge tone={severity} icon={SEVERITY_ICONS[severity]} title={severity}>
      {KINDS[kind]}
    </Badge>
  );
}

type Place = Pick<Schemas["Finding"], "sender" | "receiver" | "agent">;

/** The edge or the agent that a finding is about. */
export function Where({ sender, receiver, agent }: Place) {
  if (sender) return <Route through={[sender, receiver]} />;
  return agent ? <Route through={[agent]} /> : null;
}
