// The receiver's side of a handoff.

import { type Attributes, type Context, context, type Link, propagation, trace } from "@opentelemetry/api";
import { decoded, HASH_FORMS, type HashForm, trySha256 } from "./hashing.js";
import { type Carrier, CONTEXT, HANDOFF_ID, HASH_FORM, type Headers, readTerms, SHA256, unpack } from "./message.js";
import { AgentRun, isSampled, place, type RunOptions } from "./run.js";
import { split, type Tail } from "./telemetry.js";

/** A Standard Schema, such as Zod's, or a function that throws or returns false. Neither may be async. */
export type Schema = { "~standard": { validate(value: unknown): object } } | ((value: unknown) => unknown);

export interface ReceiveOptions extends RunOptions {
  /** The parsed payload or its raw bytes; for a reference, the artifact. An envelope has its own. */
  payload?: unknown;
  schema?: Schema;
  /** Throws `RejectedPayload` for a wrong hash or schema, after recording it. */
  strict?: boolean;
}

/** A strict receiver was given something other than what was sent, or than its schema allows. */
export class RejectedPayload extends Error {
  override name = "RejectedPayload";
}

/** Runs `work` as the agent that a handoff reached, after checking what arrived. */
export function receive<T, Payload = unknown>(
  name: string,
  carrier: Carrier,
  ...tail: Tail<ReceiveOptions, AgentRun<Payload>, T>
): T {
  const [options, work] = split(tail);
  const { headers, payload: enclosed } = unpack(carrier);
  const terms = readTerms(headers[CONTEXT]);
  const stated = headers[HASH_FORM]?.toLowerCase() ?? (headers[SHA256] ? "python-sorted" : "jcs");
  const form = HASH_FORMS.find((known) => known === stated);
  const payload = decoded(options.payload === undefined ? enclosed : options.payload, form ?? "jcs");

  const checks = form ? compare(headers, payload, form) : {};
  const valid = options.schema && conforms(payload, options.schema);
  const [parent, links] = position(headers, terms.shape);
  const run = new AgentRun<Payload>(
    name,
    parent,
    terms.workflow ? terms : place().inherited,
    { version: options.version, scope: options.scope, taskId: options.taskId ?? terms.task_id },
    { handoffId: headers[HANDOFF_ID], form, links, attributes: { "handoff.schema_valid": valid, ...checks } },
  );
  run.payload = payload as Payload;
  run.verified = checks["handoff.payload_hash_match"] as boolean | undefined;
  run.schemaValid = valid;
  return run.during(() => {
    if (!options.strict || (run.verified !== false && valid !== false)) return work(run);
    run.state("rejected");
    const problem = run.verified === false ? "is not what was sent" : "does not match its schema";
    throw new RejectedPayload(`the payload that ${name} received ${problem}`);
  });
}

/** The attributes that say what arrived. There are none if the sender gave no hash. */
export function compare(headers: Headers, payload: unknown, form: HashForm): Attributes {
  const sent = headers[SHA256]?.toLowerCase();
  const received = sent && trySha256(payload, form);
  // Python spells 1 and 1.0 differently, and parsing has lost which one it was.
  if (!received || (received !== sent && form === "python-sorted" && hasWholeNumber(payload))) return {};
  return {
    "handoff.hash_form": form,
    "handoff.received_payload_sha256": received,
    "handoff.payload_hash_match": received === sent,
  };
}

function hasWholeNumber(value: unknown): boolean {
  return typeof value === "object" && value ? Object.values(value).some(hasWholeNumber) : Number.isInteger(value);
}

/** The receiver's parent, and a link to the handoff where that is not the parent. */
function position(headers: Headers, shape?: string): [Context, Link[]?] {
  const current = context.active();
  const remote = propagation.extract(current, headers);
  const [here, sender] = [trace.getSpan(current), trace.getSpanContext(remote)];
  if (!sender) return [remote];
  if (shape === "queue") return [trace.deleteSpan(remote), [{ context: sender }]];
  // An instrumented server, or the loop around a switch, is already in the sender's trace.
  const own = here?.spanContext();
  const joined = here && own?.traceId === sender.traceId && own.spanId !== sender.spanId && isSampled(current);
  return joined ? [trace.setSpan(remote, here), [{ context: sender }]] : [remote];
}

function conforms(payload: unknown, schema: Schema): boolean {
  let outcome: unknown;
  try {
    outcome = "~standard" in schema ? schema["~standard"].validate(payload) : schema(payload);
  } catch {
    return false;
  }
  if (outcome instanceof Promise) throw new TypeError("a schema must not be asynchronous");
  return "~standard" in schema ? !(outcome as { issues?: unknown }).issues : outcome !== false;
}
