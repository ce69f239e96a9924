import { useAgentColour } from "../../design/agents";
import { SeverityIcon } from "../../findings/kinds";
import { useAddress } from "../../lib/address";
import { duration, words } from "../../lib/format";
import { type Step, useModel } from "../model";
import { select, useSelection } from "../selection";
import { StepIcon, stepName } from "../steps";
import { INSET, type Lane, rowTop } from "./layout";

/** The part of the lanes that is in view. */
export interface Viewport {
  x: (time: number) => number;
  width: number;
  top: number;
  bottom: number;
}

const NARROWEST = 6;
const ICON = 22;

interface Placed<T> {
  item: T;
  left: number;
  right: number;
}

/**
 * The items in view, clipped to it. Of those that would cover each other only the first is kept,
 * unless it `matters`, so the number drawn depends on the screen and not on the workflow.
 */
export function inView<T extends { start: number; end: number }>(
  items: readonly T[],
  viewport: Viewport,
  apart: number,
  matters: (item: T) => boolean,
): Placed<T>[] {
  const placed: Placed<T>[] = [];
  const last = { ordinary: -Infinity, notable: -Infinity };
  for (const item of items) {
    const left = viewport.x(item.start);
    if (left > viewport.width + ICON) break;
    const right = viewport.x(item.end);
    if (right < -ICON) continue;
    const layer = matters(item) ? "notable" : "ordinary";
    if (left - last[layer] < apart && right - left < apart) continue;
    last[layer] = left;
    placed.push({
      item,
      left: Math.max(left, -ICON),
      right: Math.min(right, viewport.width + ICON),
    });
  }
  return placed;
}

/** An agent's runs and the steps that it took. */
export function Marks({ lane, viewport }: { lane: Lane; viewport: Viewport }) {
  const model = useModel();
  const address = useAddress();
  const selected = useSelection().step;
  const colour = useAgentColour()(lane.agent);
  const matters = (step: Step) =>
    step === selected || step.outcome === "failed" || model.findingsOn(step).length > 0;

  return (
    <div style={colour}>
      {inView(lane.runs, viewport, NARROWEST, () => false).map(
        ({ item: { step }, left, right }) => (
          <button
            key={step.id}
            className="lane-run"
            aria-label={`Run of ${lane.agent}`}
            aria-pressed={step === selected}
            data-outcome={step.outcome}
            style={{
              left,
              width: right - left + 2,
              top: lane.top + INSET,
              height: lane.height - 2 * INSET,
            }}
            onClick={() => address.go(select.step(step))}
          />
        ),
      )}
      {lane.rows.flatMap((steps, row) =>
        inView(steps, viewport, NARROWEST, matters).map(({ item: step, left, right }) => {
          const isInstant = step.end === step.start;
          const width = isInstant ? ICON + 2 : Math.max(NARROWEST - 1, right - left);
          const [finding] = model.findingsOn(step);
          const label = `${words(step.kind)}: ${stepName(step)}`;
          return (
            <button
              key={step.id}
              className="lane-step"
              aria-label={label}
              aria-pressed={step === selected}
              title={isInstant ? label : `${label}, ${duration(step.end - step.start)}`}
              data-tone={finding?.severity ?? (step.outcome === "failed" ? "error" : undefined)}
              data-kind={step.kind}
              style={{ left, width, top: rowTop(lane, row) }}
              onClick={() => address.go(select.step(step))}
            >
              {width >= 0.8 * ICON &&
                (finding ? <SeverityIcon {...finding} /> : <StepIcon kind={step.kind} />)}
              {width >= (step.kind === "model_call" ? 4 : 2.6) * ICON && (
                <span className="clip">{stepName(step)}</span>
              )}
            </button>
          );
        }),
      )}
    </div>
  );
}
