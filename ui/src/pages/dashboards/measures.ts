import type { Dimension, Point } from "../../api/statistics";
import { compact, dollars, duration } from "../../lib/format";

export interface Measure {
  title: string;
  read: (point: Point) => number | null | undefined;
  format: (value: number) => string;
  /** Values that add up are drawn as stacked bars, and the others as lines. */
  adds: boolean;
  /** The breakdowns for which it means nothing. */
  notBy?: Dimension[];
}

const COUNTED = {
  all: "Workflows",
  name: "Workflows",
  agent: "Workflows",
  edge: "Handoffs",
  model: "Calls",
};

export function measuresBy(by: Dimension): Measure[] {
  const all: Measure[] = [
    { title: COUNTED[by], read: (it) => it.volume, format: compact, adds: true },
    { title: "Findings", read: (it) => it.findings, format: compact, adds: true, notBy: ["model"] },
    {
      title: by === "edge" ? "Failed handoffs" : "Failed steps",
      read: (it) => it.errors,
      format: compact,
      adds: true,
    },
    {
      title: "Deepest handoff",
      read: (it) => it.depth,
      format: compact,
      adds: false,
      notBy: ["model"],
    },
    {
      title: "Handoff latency, p50",
      read: (it) => it.latency_p50_ms,
      format: duration,
      adds: false,
      notBy: ["model"],
    },
    {
      title: "Handoff latency, p95",
      read: (it) => it.latency_p95_ms,
      format: duration,
      adds: false,
      notBy: ["model"],
    },
    {
      title: "Tokens",
      read: (it) => it.input_tokens + it.output_tokens,
      format: compact,
      adds: true,
      notBy: ["edge"],
    },
    { title: "Cost", read: (it) => it.cost_usd, format: dollars, adds: true, notBy: ["edge"] },
  ];
  return all.filter(({ notBy }) => !notBy?.includes(by));
}
