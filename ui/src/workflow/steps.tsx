import {
  ArrowRightLeft,
  Bot,
  Box,
  Database,
  DatabaseZap,
  FileSearch,
  type LucideIcon,
  Sparkles,
  Split,
  Text,
  Wrench,
} from "lucide-react";
import { Link } from "wouter";
import type { Schemas } from "../api/client";
import { useAddress } from "../lib/address";
import { words } from "../lib/format";
import { useModel } from "./model";
import { select } from "./selection";

const ICONS: Record<Schemas["StepKind"], LucideIcon> = {
  agent: Bot,
  model_call: Sparkles,
  tool_call: Wrench,
  retrieval: FileSearch,
  memory_read: Database,
  memory_write: DatabaseZap,
  handoff: ArrowRightLeft,
  decision: Split,
  log: Text,
  other: Box,
};

export function StepIcon({ kind }: { kind: Schemas["StepKind"] }) {
  const Icon = ICONS[kind];
  return <Icon role="img" aria-label={words(kind)} />;
}

export function stepName(step: Schemas["StepView"]): string {
  if (step.decision?.ruling) return `Control point: ${step.decision.action}`;
  return (step.kind === "agent" && step.agent) || step.name || words(step.kind);
}

/** A step of this workflow, as a link that selects it. */
export function StepLink({ id }: { id: string }) {
  const address = useAddress();
  const step = useModel().step(id);
  if (!step) return null;
  return (
    <Link className="step-link" href={address.with(select.step(step))}>
      <StepIcon kind={step.kind} />
      <span className="clip">{stepName(step)}</span>
    </Link>
  );
}
