import { useMay } from "../../access/session";
import { api, type Schemas } from "../../api/client";
import { AgentName } from "../../design/agents";
import { Badge } from "../../design/Badge";
import { Loaded } from "../../design/states";
import { type Tab, Tabs, useTab } from "../../design/Tabs";
import { count, dollars, duration } from "../../lib/format";
import { StateBadge } from "../badges";
import { Replay } from "../explain/Replay";
import { Why } from "../explain/Why";
import { type Step, useModel } from "../model";
import { StepIcon, stepName } from "../steps";
import { FindingsHere } from "./FindingsHere";
import { StepContent } from "./StepContent";
import { StepRecord } from "./StepRecord";

export function StepInspector({ step }: { step: Step }) {
  const model = useModel();
  const query = api.useQuery("get", "/api/v1/workflows/{id}/steps/{step}", {
    params: { path: { id: model.workflow.id, step: step.id } },
  });
  const replayable = useMay()("investigate") && step.kind === "model_call";
  const panels: [Tab, ...Tab[]] = [
    { id: "content", label: step.kind === "model_call" ? "Conversation" : "Content" },
    { id: "why", label: "Why" },
    ...(replayable ? [{ id: "replay", label: "Replay" }] : []),
    { id: "record", label: "Record" },
  ];
  const panel = useTab("panel", panels).id;
  return (
    <>
      <header className="card-head">
        <h2 className="row">
          <StepIcon kind={step.kind} />
          <span className="clip">{stepName(step)}</span>
        </h2>
        {step.outcome !== "ok" && <StateBadge state={step.outcome} />}
        <div className="push inspector-tabs">
          <Tabs label="Parts of the step" parameter="panel" tabs={panels} />
        </div>
      </header>
      <Loaded query={query}>
        {(detail) => (
          <div className="stack padded">
            <Measures step={step} detail={detail} />
            <FindingsHere findings={model.findingsOn(step)} />
            {panel === "content" && <StepContent detail={detail} />}
            {panel === "why" && <Why step={step} />}
            {panel === "replay" && <Replay step={step} />}
            {panel === "record" && <StepRecord detail={detail} />}
          </div>
        )}
      </Loaded>
    </>
  );
}

function Measures({ step, detail }: { step: Step; detail: Schemas["StepDetail"] }) {
  const { tokens } = step;
  const part = (value: number, what: string) => (value > 0 ? ` (${count(value)} ${what})` : "");
  return (
    <div className="row wrap small muted" style={{ gap: "2px 16px" }}>
      {step.agent && (
        <span className="row">
          <AgentName name={step.agent} />
          {step.agent_inferred && (
            <Badge outline="dashed" title="The agent was deduced from timing">
              Inferred
            </Badge>
          )}
        </span>
      )}
      <span>At {duration(step.start)}</span>
      {step.ended_at && <span>Took {duration(step.end - step.start)}</span>}
      {tokens && (
        <span>{`${count(tokens.input)} tokens in${part(tokens.cache_read, "cached")}`}</span>
      )}
      {tokens && <span>{`${count(tokens.output)} out${part(tokens.reasoning, "reasoning")}`}</span>}
      {tokens && (
        <span>{detail.cost_usd == null ? "Price unknown" : dollars(detail.cost_usd)}</span>
      )}
    </div>
  );
}
