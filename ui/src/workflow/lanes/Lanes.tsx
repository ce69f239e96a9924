import { ZoomIn, ZoomOut } from "lucide-react";
import { useEffect, useEffectEvent, useLayoutEffect, useMemo, useRef, useState } from "react";
import { AgentName, nameWidth } from "../../design/agents";
import { IconButton } from "../../design/buttons";
import { useAddress } from "../../lib/address";
import { elapsed } from "../../lib/format";
import { useWidth } from "../../lib/useWidth";
import { Legend } from "../Legend";
import { useModel } from "../model";
import { useSelection } from "../selection";
import { Arrows } from "./Arrows";
import { evenScale, layOut, type Layout, type Scale, trueScale } from "./layout";
import { Marks, type Viewport } from "./Marks";
import "./lanes.css";

const MARGIN = 22;
const AXIS = 24;
const TICK_EVERY = 150;
const TALLEST = 440;
/** Browsers cannot lay out anything much wider. */
const WIDEST = 8_000_000;

/** One lane for each agent. Only what is in view is drawn. */
export function Lanes() {
  const model = useModel();
  const address = useAddress();
  const toScale = address.get("scale") === "time";
  const layout = useMemo(() => layOut(model), [model]);
  const scale = useMemo(
    () => (toScale ? trueScale(model.length) : evenScale(layout)),
    [toScale, model, layout],
  );

  const names = nameWidth(model.cast.keys()) + 44;
  const frame = useRef<HTMLDivElement>(null);
  const room = Math.max(1, useWidth(frame) - names - 2 * MARGIN);
  const [zoomed, setZoomed] = useState<number>();
  const width = Math.min(WIDEST, Math.max(room, zoomed ?? scale.roomy));
  const [scroll, setScroll] = useState({ left: 0, top: 0 });

  const centre = useRef<number>(undefined);
  const zoom = (factor: number) => {
    centre.current = (scroll.left + room / 2) / width;
    setZoomed(width * factor);
  };
  useLayoutEffect(() => {
    if (centre.current !== undefined)
      frame.current?.scrollTo({ left: centre.current * width - room / 2 });
    centre.current = undefined;
  }, [width, room]);

  const place = useSelectedPlace(layout, scale);
  const reveal = useEffectEvent(() => {
    if (!place || room === 1) return;
    const [x, y] = [place.share * width, place.top];
    if (x < scroll.left || x > scroll.left + room) frame.current?.scrollTo({ left: x - room / 2 });
    if (y < scroll.top || y > scroll.top + TALLEST - 2 * AXIS)
      frame.current?.scrollTo({ top: y - TALLEST / 3 });
  });
  useEffect(() => reveal(), [place?.key, room, toScale]);

  const viewport: Viewport = {
    x: (time) => MARGIN + scale.at(time) * width - scroll.left,
    width: room + 2 * MARGIN,
    top: scroll.top,
    bottom: scroll.top + TALLEST,
  };
  const lanes = layout.lanes.filter(
    (it) => it.top + it.height > viewport.top && it.top < viewport.bottom,
  );
  const timeAt = (x: number) => scale.timeAt(x / width);
  const firstTick = Math.ceil(scroll.left / TICK_EVERY);
  const ticks = Array.from(
    { length: Math.ceil(room / TICK_EVERY) },
    (_, it) => (firstTick + it) * TICK_EVERY,
  );

  return (
    <>
      <div
        ref={frame}
        className="lanes"
        role="group"
        aria-label="Agents over time"
        tabIndex={0}
        style={{ maxHeight: TALLEST }}
        onScroll={({ currentTarget: it }) => setScroll({ left: it.scrollLeft, top: it.scrollTop })}
      >
        <div style={{ width: names + width + 2 * MARGIN }}>
          <div className="lanes-window" style={{ width: names + viewport.width }}>
            <div className="lanes-axis" style={{ height: AXIS, paddingLeft: names }} aria-hidden>
              <div>
                {ticks.map((x) => (
                  <span key={x} style={{ left: MARGIN + x - scroll.left }}>
                    {elapsed(
                      timeAt(x),
                      Math.min(
                        timeAt(x + TICK_EVERY) - timeAt(x),
                        timeAt(x) - timeAt(x - TICK_EVERY),
                      ),
                    )}
                  </span>
                ))}
              </div>
            </div>
            <div className="lanes-body" style={{ height: layout.height }}>
              {lanes.map(({ agent, top, height }) => (
                <div key={top} className="lane" style={{ top, height }}>
                  <div className="lane-name" style={{ width: names }}>
                    {agent === null ? (
                      <span className="muted">No agent</span>
                    ) : (
                      <AgentName name={agent} />
                    )}
                  </div>
                </div>
              ))}
              <div className="lanes-canvas" style={{ left: names }}>
                {lanes.map((lane) => (
                  <Marks key={lane.top} lane={lane} viewport={viewport} />
                ))}
                <Arrows arrows={layout.arrows} viewport={viewport} />
              </div>
            </div>
          </div>
        </div>
      </div>
      <Legend>
        <button
          className="button quiet compact"
          aria-pressed={toScale}
          title="Steps are spaced evenly unless this is on"
          onClick={() => address.go({ scale: toScale ? null : "time" })}
        >
          True to time
        </button>
        <IconButton
          icon={ZoomOut}
          label="Zoom out"
          disabled={width <= room}
          onClick={() => zoom(1 / 2)}
        />
        <IconButton
          icon={ZoomIn}
          label="Zoom in"
          disabled={width >= WIDEST}
          onClick={() => zoom(2)}
        />
      </Legend>
    </>
  );
}

function useSelectedPlace({ lanes, arrows }: Layout, scale: Scale) {
  const { handoff, leg, step } = useSelection();
  return useMemo(() => {
    const arrow = arrows.find((it) => it.handoff === handoff && it.leg === leg);
    const lane = arrow?.to ?? lanes.find((it) => it.agent === (step?.agent ?? null));
    const time = arrow?.start ?? step?.start;
    if (!lane || time === undefined) return undefined;
    return { key: `${handoff?.id}${leg}${step?.id}`, share: scale.at(time), top: lane.top };
  }, [lanes, arrows, scale, handoff, leg, step]);
}
