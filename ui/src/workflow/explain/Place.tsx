import type { Schemas } from "../../api/client";
import { AgentName } from "../../design/agents";
import { StepLink } from "../steps";

/** An agent's step in this workflow. */
export function Place({ place }: { place: Schemas["Place"] }) {
  return (
    <span className="row">
      {place.agent && <AgentName name={place.agent} />}
      <StepLink id={place.step_id} />
    </span>
  );
}
