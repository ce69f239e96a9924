import { useMemo } from "react";
import { type Changes, useAddress } from "../lib/address";
import { type Finding, type Handoff, type Leg, type Model, type Step, useModel } from "./model";

const NOTHING: Changes = { handoff: null, leg: null, step: null, value: null, panel: null };

/** The changes to the address that select something. */
export const select = {
  handoff: ({ id }: Handoff, leg?: Leg): Changes => ({
    ...NOTHING,
    handoff: id,
    leg: leg === "result" ? leg : null,
  }),
  step: ({ id }: { id: string }): Changes => ({ ...NOTHING, step: id }),
  finding: ({ id }: Finding): Changes => ({ ...NOTHING, finding: id }),
};

export interface Selection {
  /** The finding stated at the top of the page. */
  finding?: Finding;
  handoff?: Handoff;
  leg: Leg;
  step?: Step;
}

/** With no finding: the step that failed first, the first handoff, or the last model call. */
function opening({ steps, workflow }: Model): Selection {
  const [failed] = steps.filter((step) => step.outcome === "failed").sort((a, b) => a.end - b.end);
  const handoff = failed ? undefined : workflow.handoffs[0];
  const answer = handoff ? undefined : steps.findLast((step) => step.kind === "model_call");
  return { handoff, step: failed ?? answer, leg: "request" };
}

/** What the address selects. With nothing chosen, it is the place of the most serious finding. */
export function useSelection(): Selection {
  const model = useModel();
  const address = useAddress();
  return useMemo(() => {
    const finding =
      model.findings.find(({ id }) => id === address.get("finding")) ?? model.findings[0];
    const step = model.step(address.get("step"));
    const handoff = model.handoffById.get(address.get("handoff") ?? "");
    if (step) return { finding, step, leg: "request" };
    if (handoff) {
      return { finding, handoff, leg: address.get("leg") === "result" ? "result" : "request" };
    }
    if (!finding) return opening(model);
    const blamed = model.handoffOf(finding);
    const evidence = blamed ? undefined : model.stepOf(finding);
    return { finding, handoff: blamed, step: evidence, leg: finding.leg ?? "request" };
  }, [model, address]);
}
