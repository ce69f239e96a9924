import {
  Ban,
  Check,
  CircleCheck,
  CircleDashed,
  CircleHelp,
  CirclePause,
  CircleX,
  FileCheck,
  Loader,
  Scissors,
  Waypoints,
  X,
} from "lucide-react";
import type { Schemas } from "../api/client";
import { Badge, type BadgeStyle } from "../design/Badge";
import { words } from "../lib/format";

type AnyState = Schemas["State"] | Schemas["TaskState"] | Schemas["Outcome"];

const ACTIVE: BadgeStyle = { tone: "info", icon: Loader };
const PARKED: BadgeStyle = { tone: "warning", icon: CirclePause };
const DONE: BadgeStyle = { icon: CircleCheck };
const CUT_SHORT: BadgeStyle = { tone: "warning", icon: CircleDashed };

const STATES: Record<AnyState, BadgeStyle> = {
  running: ACTIVE,
  submitted: ACTIVE,
  working: ACTIVE,
  waiting: PARKED,
  "input-required": PARKED,
  "auth-required": PARKED,
  completed: DONE,
  ok: DONE,
  failed: { tone: "error", icon: CircleX },
  rejected: { tone: "error", icon: Ban },
  canceled: { icon: Ban },
  incomplete: CUT_SHORT,
  unfinished: CUT_SHORT,
  unknown: { icon: CircleHelp, outline: "dotted" },
};

export function StateBadge({ state }: { state: AnyState }) {
  return <Badge {...STATES[state]}>{words(state)}</Badge>;
}

const VERDICTS: Record<Schemas["Verdict"], BadgeStyle & { label: string }> = {
  match: { label: "Verified", tone: "good", icon: Check, title: "The hashes match" },
  mismatch: { label: "Mismatch", tone: "error", icon: X, title: "The hashes differ" },
  derived: { label: "Derived", tone: "info", icon: Scissors, title: "A declared summary" },
  unverified: {
    label: "Unverified",
    icon: CircleHelp,
    outline: "dotted",
    title: "There are no hashes that can be compared",
  },
};

export function VerdictBadge({ verdict }: { verdict: Schemas["Verdict"] }) {
  const { label, ...style } = VERDICTS[verdict];
  return <Badge {...style}>{label}</Badge>;
}

export function OriginBadge({ origin }: { origin: Schemas["HandoffOrigin"] }) {
  return origin === "recorded" ? (
    <Badge icon={FileCheck} outline="solid" title="The telemetry states it">
      Recorded
    </Badge>
  ) : (
    <Badge icon={Waypoints} outline="dashed" title="Deduced from the structure of the telemetry">
      Inferred
    </Badge>
  );
}
