import { Link } from "wouter";
import { useMay } from "../access/session";
import { Notice } from "../design/states";
import { href, useAddress } from "../lib/address";
import { type Step, useModel } from "./model";
import { select } from "./selection";

const MOST_SHOWN = 3;

/** The latest calls that the control point held and that nobody has answered. */
export function HeldCalls() {
  const address = useAddress();
  const mayApprove = useMay()("approve");
  const { steps } = useModel();
  const approval = (step: Step) => step.decision?.ruling?.approval;
  const answered = new Set(steps.filter((it) => it.decision?.ruling?.approver).map(approval));
  const held = steps.filter((step) => approval(step) === step.id && !answered.has(step.id));
  return held.slice(-MOST_SHOWN).map((step) => (
    <Notice key={step.id} tone="warning">
      <span className="row wrap">
        <Link className="link" href={address.with(select.step(step))}>
          {step.decision?.action}
        </Link>
        <span className="grow">was {step.decision?.ruling?.reason}</span>
        {mayApprove && (
          <Link className="button compact" href={href("/approvals", { id: step.id })}>
            Review
          </Link>
        )}
      </span>
    </Notice>
  ));
}
