import { ChevronRight } from "lucide-react";
import { Route, useAgentColour } from "../../design/agents";
import { Badge } from "../../design/Badge";
import { KindBadge } from "../../findings/kinds";
import { duration } from "../../lib/format";
import { StateBadge } from "../badges";
import { useModel } from "../model";
import { StepIcon, stepName } from "../steps";
import type { Row } from "./rows";

const INDENT = 14;
const DEEPEST = 14;

export function TreeRow({ row, onFold }: { row: Row; onFold: () => void }) {
  const { step, handoff, level, hasChildren } = row;
  const model = useModel();
  const colour = useAgentColour()(handoff ? null : step.agent);
  const own = row.key === step.id ? model.findingsOn(step) : [];
  const finding = (handoff && model.findingsOn(handoff)[0]) ?? own[0];
  const share = (time: number) => `${(100 * time) / (model.length || 1)}%`;
  return (
    <>
      <span className="tree-indent" style={{ width: Math.min(level, DEEPEST) * INDENT }} />
      {/* The keyboard folds with the arrow keys. */}
      <span
        className="tree-fold"
        onClick={(event) => {
          event.stopPropagation();
          onFold();
        }}
      >
        {hasChildren && <ChevronRight />}
      </span>
      <span className="tree-label" style={colour} data-kind={handoff ? "handoff" : step.kind}>
        <StepIcon kind={handoff ? "handoff" : step.kind} />
        {handoff ? (
          <Route through={[handoff.sender, handoff.receiver]} />
        ) : (
          <span className="clip">{(step.kind === "log" && step.text) || stepName(step)}</span>
        )}
        {step.decision?.outcome && <Badge>{step.decision.outcome}</Badge>}
        {step.outcome !== "ok" && <StateBadge state={step.outcome} />}
        {finding && <KindBadge {...finding} />}
      </span>
      <span className="tree-time">{step.ended_at && duration(step.end - step.start)}</span>
      <span className="tree-bar" style={colour}>
        <i style={{ left: share(step.start), width: share(step.end - step.start) }} />
      </span>
    </>
  );
}
