import { MousePointerClick } from "lucide-react";
import { useEffect, useRef } from "react";
import { Empty } from "../../design/states";
import { useAddress } from "../../lib/address";
import { useKeys } from "../../lib/useKeys";
import { Trail } from "../explain/Trail";
import { useModel } from "../model";
import { select, useSelection } from "../selection";
import { HandoffInspector } from "./HandoffInspector";
import { StepInspector } from "./StepInspector";
import "./inspector.css";

/** How much of the inspector must be on screen for a new selection to be noticed. */
const NOTICEABLE = 200;

/** Whatever is selected, in full. */
export function Inspector() {
  const { handoffs } = useModel().workflow;
  const address = useAddress();
  const { handoff, leg, step } = useSelection();
  useKeys(({ key }) => {
    const by = { j: 1, k: -1 }[key];
    const next = by && handoffs[(handoff ? handoffs.indexOf(handoff) : -1) + by];
    if (next) address.go(select.handoff(next));
  });

  const value = address.get("value");
  const card = useRef<HTMLElement>(null);
  const chosen = [address.get("handoff"), address.get("step"), value].join("");
  useEffect(() => {
    const top = card.current?.getBoundingClientRect().top ?? 0;
    const off = top < 0 ? top - 14 : Math.max(0, top + NOTICEABLE - innerHeight);
    if (chosen) scrollBy({ top: off });
  }, [chosen]);

  return (
    <section ref={card} className="card inspector" aria-label="Inspector">
      {value ? (
        <Trail key={value} value={value} />
      ) : handoff ? (
        <HandoffInspector key={handoff.id + leg} handoff={handoff} leg={leg} />
      ) : step ? (
        <StepInspector key={step.id} step={step} />
      ) : (
        <Empty icon={MousePointerClick} title="Select a step to inspect it" />
      )}
    </section>
  );
}
