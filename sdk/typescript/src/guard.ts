// Asks the control point for leave. Anything but its `allow` rejects, so a call never goes ahead unasked.

import { setTimeout } from "node:timers/promises";
import { context, isSpanContextValid, trace } from "@opentelemetry/api";
import { canonical } from "./hashing.js";
import { anchor, place } from "./run.js";
import { settings } from "./telemetry.js";

const DEFAULT_URL = "http://127.0.0.1:4318";
const TIMEOUT_MS = 10_000;
const POLL_MS = 1000;

export interface Ruling {
  decision: "allow" | "deny" | "needs_approval";
  id: string;
  policies: string[];
  reason: string;
  approval: string | null;
}

/** The call must not be made. Thrown as itself when no decision could be had. */
export class GuardError extends Error {
  override name = "GuardError";
}

/** The control point refused the call, or holds it for a person who has not yet approved it. */
export class Denied extends GuardError {
  override name = "Denied";

  constructor(readonly ruling: Ruling) {
    super(ruling.reason);
  }
}

export interface GuardOptions {
  /** By default `call_tool`. */
  action?: "call_tool" | "call_model" | "hand_off";
  /** The longest to wait for a person, if the call needs approval. */
  waitMillis?: number;
  /** This agent's own key or token; by default the one given to `setup`. */
  key?: string;
}

/**
 * Resolves if the current agent may make the call, and otherwise rejects with a `GuardError`.
 *
 * `resource` is the tool, the model or the receiving agent. `given` is an object with all that the
 * call will act on. It is sent as it is, unmasked.
 */
export async function guard(resource: string, given?: object, options: GuardOptions = {}): Promise<Ruling> {
  const { action = "call_tool", waitMillis = 0 } = options;
  const deadline = performance.now() + waitMillis;
  const { run, inherited } = place();
  const headers: Record<string, string> = { "content-type": "application/json" };
  const key = options.key ?? settings.apiKey ?? process.env.TRACEBATON_API_KEY;
  if (key) headers.authorization = `Bearer ${key}`;
  const span = trace.getSpanContext(anchor(context.active()));
  if (span && isSpanContextValid(span)) headers.traceparent = `00-${span.traceId}-${span.spanId}-01`;

  const { principal, actors, scope } = inherited;
  const known = { arguments: given, actors, scope, depth: run?.depth };
  const call = { agent: run?.name, principal, action, resource, context: known };
  const decide = (approval?: string | null) =>
    request<Ruling>(headers, "decide", canonical({ ...call, approval }) as string);
  let ruling = await decide();
  while (ruling.decision === "needs_approval" && performance.now() < deadline) {
    await setTimeout(Math.min(POLL_MS, deadline - performance.now()));
    const { state } = await request<{ state: string }>(headers, `approvals/${ruling.approval}/state`);
    if (state !== "pending") ruling = await decide(ruling.approval);
  }
  if (ruling.decision !== "allow") throw new Denied(ruling);
  return ruling;
}

async function request<T>(headers: Record<string, string>, route: string, body?: string): Promise<T> {
  const url = (settings.url || process.env.TRACEBATON_URL || DEFAULT_URL).replace(/\/+$/, "");
  try {
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    const response = await fetch(`${url}/api/v1/${route}`, { method: body ? "POST" : "GET", headers, body, signal });
    if (!response.ok) throw new Error(`it answered ${response.status}: ${await response.text()}`);
    return (await response.json()) as T;
  } catch (cause) {
    throw new GuardError(`the control point gave no decision: ${String(cause)}`, { cause });
  }
}
