import type { Handoff, Leg, Model, Step } from "../model";

const ROW = 28;
/** From a lane's edge to its runs: the room in which arrows cross. */
export const INSET = 17;
const PADDING = INSET + 3;
const MOST_ROWS = 3;

/** The pixels that even spacing would like for each thing. */
const IDLE = 6;
const CROSSING = 26;
const ICON = 32;
const LETTER = 6.5;
const LONGEST_NAME = 20;
/** Steps may be squeezed to this share of that before the lanes scroll. */
const SQUEEZE = 0.6;

export interface Lane {
  /** Null for steps that no agent took. */
  agent: string | null;
  top: number;
  height: number;
  /** Stretches in which the agent was running, merged where they overlap. */
  runs: { start: number; end: number; step: Step }[];
  /** Steps that overlap in time are on different rows. */
  rows: Step[][];
}

export interface Arrow {
  handoff: Handoff;
  leg: Leg;
  from: Lane;
  to: Lane;
  start: number;
  end: number;
}

export interface Layout {
  lanes: Lane[];
  arrows: Arrow[];
  height: number;
}

export const rowTop = (lane: Lane, row: number) => lane.top + PADDING + row * ROW;

const isWork = ({ kind, plumbing }: Step) =>
  !plumbing && kind !== "agent" && kind !== "handoff" && kind !== "log" && kind !== "other";

export function layOut(model: Model): Layout {
  const byAgent = new Map<string | null, Step[]>([...model.cast.keys()].map((name) => [name, []]));
  const hasAgents = byAgent.size > 0;
  for (const step of model.steps.toSorted((a, b) => a.start - b.start)) {
    if (hasAgents && !step.agent && !isWork(step)) continue;
    const agent = step.agent ?? null;
    if (!byAgent.has(agent)) byAgent.set(agent, []);
    byAgent.get(agent)?.push(step);
  }

  let height = 0;
  const lanes = new Map<string | null, Lane>();
  for (const [agent, steps] of byAgent) {
    // The arrow stands for a step that only makes a handoff.
    const rows = pack(
      hasAgents ? steps.filter((it) => isWork(it) && !it.handoff_ids.length) : steps,
    );
    const lane = {
      agent,
      top: height,
      height: 2 * PADDING + Math.max(1, rows.length) * ROW - 4,
      rows,
    };
    lanes.set(agent, { ...lane, runs: agent === null ? [] : runsOf(steps) });
    height += lane.height;
  }
  const arrows = model.workflow.handoffs.flatMap((handoff) => arrowsOf(handoff, lanes, model));
  return { lanes: [...lanes.values()], arrows: arrows.sort((a, b) => a.start - b.start), height };
}

function pack(steps: readonly Step[]): Step[][] {
  const rows: Step[][] = [];
  for (const step of steps) {
    const free = rows.find((row) => (row.at(-1)?.end ?? 0) <= step.start);
    if (free) free.push(step);
    else if (rows.length < MOST_ROWS) rows.push([step]);
    else rows.at(-1)?.push(step);
  }
  return rows;
}

function runsOf(steps: readonly Step[]): Lane["runs"] {
  const spans = steps.filter((step) => step.kind === "agent");
  const runs: Lane["runs"] = [];
  for (const step of spans.length > 0 ? spans : steps) {
    const last = runs.at(-1);
    const continues = last && (step.start < last.end || spans.length === 0);
    if (continues) last.end = Math.max(last.end, step.end);
    else runs.push({ start: step.start, end: step.end, step });
  }
  return runs;
}

function arrowsOf(handoff: Handoff, lanes: Map<string | null, Lane>, model: Model): Arrow[] {
  const from = lanes.get(handoff.sender);
  if (!from) return [];
  const to = (handoff.receiver != null && lanes.get(handoff.receiver)) || from;
  const sent = handoff.sent_at ?? handoff.received_at;
  const start = Math.max(0, sent ? model.offset(sent) : (to.runs[0]?.start ?? 0));
  const received = handoff.received_at && Math.max(start, model.offset(handoff.received_at));
  const run = typeof received === "number" ? runFrom(to, received) : undefined;
  const end = Math.max(received || start, run?.start ?? 0);
  const request: Arrow = { handoff, leg: "request", from, to, start, end };
  if (!run || to === from || !model.isAnswered(handoff) || run.step.outcome === "unfinished")
    return [request];
  const resumed = Math.max(run.end, runFrom(from, run.end)?.start ?? 0);
  return [request, { handoff, leg: "result", from: to, to: from, start: run.end, end: resumed }];
}

/** The run under way at a time, or else the next. */
function runFrom({ runs }: Lane, time: number) {
  return runs[firstIndex(runs, ({ end }) => end > time)];
}

/** The first index at which `reached` holds, given that it holds from there on. */
function firstIndex<T>(items: readonly T[], reached: (item: T) => boolean): number {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (reached(items[middle] as T)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** Maps time to a share of the width, from 0 to 1, and back. */
export interface Scale {
  at: (time: number) => number;
  timeAt: (share: number) => number;
  /** The width in pixels below which steps start to run together. */
  roomy: number;
}

function interpolate(from: readonly number[], to: readonly number[], value: number): number {
  const next = Math.min(
    from.length - 1,
    Math.max(
      1,
      firstIndex(from, (it) => it >= value),
    ),
  );
  const [a = 0, b = 0, x = 0, y = 0] = [from[next - 1], from[next], to[next - 1], to[next]];
  return b > a ? x + ((y - x) * (value - a)) / (b - a) : x;
}

export function trueScale(length: number): Scale {
  return { at: (time) => time / (length || 1), timeAt: (share) => share * length, roomy: 0 };
}

/**
 * Gives each step room for its name, and keeps their order. On a true scale one slow model call
 * squeezes everything else out of sight.
 */
export function evenScale({ lanes, arrows }: Layout): Scale {
  const weights = new Map<number, number>([[0, 0]]);
  const isShort = lanes.flatMap((lane) => lane.rows.flat()).length <= 10;
  const weigh = (time: number, weight = 0) =>
    weights.set(time, Math.max(weight, weights.get(time) ?? 0));
  for (const lane of lanes) {
    for (const time of lane.runs.flatMap(({ start, end }) => [start, end])) weigh(time);
    for (const { start, end, kind, name } of lane.rows.flat()) {
      // One model's name repeated along a lane says little, and a tool's says a lot.
      const letters =
        end > start && (isShort || kind !== "model_call") ? Math.min(name.length, LONGEST_NAME) : 0;
      weigh(start, ICON + LETTER * letters);
      weigh(end);
    }
  }
  for (const { start, end } of arrows) {
    weigh(start, CROSSING);
    weigh(end);
  }
  const times = [...weights.keys()].sort((a, b) => a - b);
  let total = 0;
  const reached = times.map((time, index) => {
    if (index > 0) total += weights.get(times[index - 1] ?? time) || IDLE;
    return total;
  });
  const shares = reached.map((weight) => weight / (total || 1));
  return {
    at: (time) => interpolate(times, shares, time),
    timeAt: (share) => interpolate(shares, times, share),
    roomy: total * SQUEEZE,
  };
}
