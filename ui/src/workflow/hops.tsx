import { Check, type LucideIcon, X } from "lucide-react";
import type { ComponentProps } from "react";
import { KINDS } from "../findings/kinds";
import type { Finding, Handoff, Leg } from "./model";

/** Attributes for the line that stands for a handoff. */
export function hopStroke(handoff: Handoff, finding: Finding | undefined, leg: Leg = "request") {
  return {
    className: "hop",
    "data-tone": finding?.severity,
    "data-inferred": handoff.origin === "inferred" || undefined,
    "data-leg": leg,
  };
}

interface HopButtonProps extends ComponentProps<"button"> {
  handoff: Handoff;
  leg: Leg;
  finding: Finding | undefined;
  selected: boolean;
  /** Whether to name the finding beside it. */
  labelled?: boolean;
  caption?: string;
}

const SIGNS = { error: "!", warning: "!", info: "i" };
const TRANSIT_ICONS: Record<string, LucideIcon | undefined> = { match: Check, mismatch: X };

/** The mark on a handoff's line: its worst finding, or else whether its payload was verified. */
export function HopButton(props: HopButtonProps) {
  const { handoff, leg, finding, selected, labelled, caption, ...button } = props;
  const transit = (leg === "result" ? handoff.result : handoff.payload)?.transit ?? "unverified";
  const Icon = finding ? undefined : TRANSIT_ICONS[transit];
  const receiver = handoff.receiver ?? "an unknown receiver";
  const what =
    leg === "result"
      ? `Answer from ${receiver} to ${handoff.sender}`
      : `Handoff from ${handoff.sender} to ${receiver}`;
  const label = `${what}: ${finding ? KINDS[finding.kind] : transit === "match" ? "verified" : transit}`;
  return (
    <button
      className="hop-button"
      aria-label={label}
      aria-pressed={selected}
      title={label}
      data-tone={finding?.severity ?? (transit === "match" ? "good" : "neutral")}
      data-finding={!!finding || undefined}
      {...button}
    >
      {Icon ? <Icon /> : <span aria-hidden>{finding ? SIGNS[finding.severity] : "?"}</span>}
      {finding && labelled && <span className="hop-label">{KINDS[finding.kind]}</span>}
      {caption && <span className="graph-caption">{caption}</span>}
    </button>
  );
}
