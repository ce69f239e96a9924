// What an agent produced, saw, decided and did.

import { context, trace } from "@opentelemetry/api";
import { formOf, trySha256 } from "./hashing.js";
import { anchor, emit } from "./run.js";
import { asText, captured, OpenSpan, present, split, type Tail, tracer } from "./telemetry.js";

/** Records the hash of the current agent's output, to compare with what it hands on. */
export function produced<T>(output: T): T {
  const digest = trySha256(output);
  if (digest) emit("agent.output", { output_sha256: digest, "handoff.hash_form": formOf(output) });
  return output;
}

/** Keeps the full input of a model call, apart from the current span and under its ids. */
export function prompt(content: unknown): void {
  const text = asText(content);
  if (text === undefined) return;
  trace.getActiveSpan()?.setAttributes({ "agent.prompt_hash": trySha256(content), "agent.prompt_len": text.length });
  emit("tracebaton.content", {}, text);
}

export interface DecisionOptions {
  reasoning?: string;
  options?: readonly string[];
  policy?: string;
  input?: unknown;
  action?: string;
  highStakes?: boolean;
}

/** Records a choice and why it was made. A denial is the outcome `deny`. */
export function decision(type: string, outcome: string, details: DecisionOptions = {}): void {
  emit("agent.decision", {
    "decision.type": type,
    "decision.outcome": outcome,
    "decision.reasoning": asText(details.reasoning),
    "decision.options": details.options?.map(asText),
    "decision.policy": details.policy,
    "decision.input": captured(details.input),
    "decision.input_sha256": trySha256(details.input),
    "decision.action": details.action,
    "decision.high_stakes": details.highStakes || undefined,
  });
}

export interface ActionOptions extends Pick<DecisionOptions, "reasoning" | "options"> {
  arguments?: unknown;
}

/** Records a high-stakes action, done by `work`. Its reasons are written first. */
export function action<T>(name: string, ...tail: Tail<ActionOptions, OpenSpan, T>): T {
  const [{ arguments: given, reasoning, options }, work] = split(tail);
  const attributes = present({
    "gen_ai.operation.name": "execute_tool",
    "gen_ai.tool.name": name,
    "gen_ai.tool.call.arguments": captured(given),
    "decision.high_stakes": true,
  });
  const span = tracer.startSpan(`execute_tool ${name}`, { attributes }, anchor(context.active()));
  return new OpenSpan(span, trace.setSpan(context.active(), span)).during((block) => {
    decision("action", "taken", { reasoning, options, action: name, highStakes: true });
    return work(block);
  });
}
