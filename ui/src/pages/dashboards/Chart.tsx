import { useRef, useState } from "react";
import type { Schemas } from "../../api/client";
import { seriesColour } from "../../design/agents";
import { DAY, dateTime } from "../../lib/format";
import { useWidth } from "../../lib/useWidth";
import type { Measure } from "./measures";

const HEIGHT = 190;
const TOP = 20;
const BASE = HEIGHT - 20;

interface ChartProps {
  statistics: Schemas["Statistics"];
  keys: readonly string[];
  measure: Measure;
}

/** One measure over time. */
export function Chart({ statistics, keys, measure }: ChartProps) {
  const frame = useRef<HTMLDivElement>(null);
  const width = useWidth(frame);
  const [hovered, setHovered] = useState<number>();

  const interval = statistics.interval_seconds * 1000;
  const first = Math.floor(Date.parse(statistics.since) / interval);
  const slots = Math.floor(Date.parse(statistics.until) / interval) - first + 1;
  const heights = new Map<number, number>();
  const marks = statistics.points.flatMap((point) => {
    const [value, series] = [measure.read(point), keys.indexOf(point.key)];
    if (value == null || series < 0) return [];
    const slot = Math.floor(Date.parse(point.time) / interval) - first;
    const below = measure.adds ? (heights.get(slot) ?? 0) : 0;
    heights.set(slot, Math.max(below + value, heights.get(slot) ?? 0));
    return { slot, series, value, below };
  });
  const highest = roundUp(Math.max(0, ...heights.values()));
  const step = width / slots;
  const x = (slot: number) => (slot + 0.5) * step;
  const y = (value: number) => BASE - ((BASE - TOP) * value) / highest;
  const bar = Math.min(18, Math.max(1.5, step - 2));
  const tick = (slot: number) => {
    const style =
      slots * interval > DAY
        ? ({ month: "short", day: "numeric" } as const)
        : ({ timeStyle: "short" } as const);
    return new Date((first + slot) * interval).toLocaleString(undefined, style);
  };
  const hover = (at: number) => {
    const near = [...heights.keys()].sort((a, b) => Math.abs(x(a) - at) - Math.abs(x(b) - at));
    setHovered(near[0]);
  };

  return (
    <div ref={frame} className="chart">
      <svg
        width={width}
        height={HEIGHT}
        role="img"
        aria-label={`${measure.title} over time`}
        onPointerMove={(event) =>
          hover(event.clientX - event.currentTarget.getBoundingClientRect().left)
        }
        onPointerLeave={() => setHovered(undefined)}
      >
        <path
          className="rules"
          d={[TOP, (TOP + BASE) / 2, BASE].map((it) => `M0 ${it + 0.5}H${width}`).join("")}
        />
        <text y={TOP - 5}>{marks.length > 0 ? measure.format(highest) : "Not known"}</text>
        <text y={HEIGHT - 3}>{tick(0)}</text>
        <text x={width} y={HEIGHT - 3} textAnchor="end">
          {tick(slots - 1)}
        </text>
        {hovered !== undefined && <path className="cursor" d={`M${x(hovered)} ${TOP}V${BASE}`} />}
        {keys.map((key, series) => {
          const own = marks.filter((mark) => mark.series === series);
          return (
            <g key={key} style={seriesColour(series)}>
              {!measure.adds && (
                <path
                  className="line"
                  d={own
                    .map(
                      (it, at) =>
                        `${own[at - 1]?.slot === it.slot - 1 ? "L" : "M"}${x(it.slot)} ${y(it.value)}`,
                    )
                    .join("")}
                />
              )}
              {own.map(({ slot, value, below }) =>
                measure.adds ? (
                  <rect
                    key={slot}
                    x={x(slot) - bar / 2}
                    y={y(below + value)}
                    width={bar}
                    height={BASE - y(value)}
                  />
                ) : (
                  <circle key={slot} cx={x(slot)} cy={y(value)} r={2.5} />
                ),
              )}
            </g>
          );
        })}
      </svg>
      {hovered !== undefined && (
        <div
          className="card chart-tip small"
          style={x(hovered) > width / 2 ? { left: 0 } : { right: 0 }}
        >
          <span className="muted">{dateTime((first + hovered) * interval)}</span>
          {marks
            .filter(({ slot }) => slot === hovered)
            .map(({ series, value }) => (
              <span key={series} className="row" style={seriesColour(series)}>
                <span className="swatch" />
                <span className="clip grow">{keys[series] || measure.title}</span>
                <strong>{measure.format(value)}</strong>
              </span>
            ))}
        </div>
      )}
    </div>
  );
}

/** The next of 1, 2 and 5 times a power of ten. */
function roundUp(value: number): number {
  if (value <= 0) return 1;
  const power = 10 ** Math.floor(Math.log10(value));
  return ([1, 2, 5].find((it) => it * power >= value) ?? 10) * power;
}
