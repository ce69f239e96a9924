// The sender's side of a handoff.

import { randomUUID } from "node:crypto";
import { context, propagation, SpanKind } from "@opentelemetry/api";
import { type Authority, beyond, names, type Scope, ScopeError } from "./authority.js";
import { type Body, canonical, formOf, sha256, tryCanonical, trySha256 } from "./hashing.js";
import { CONTEXT, HANDOFF_ID, HASH_FORM, type Headers, seal, SHA256, writeTerms } from "./message.js";
import { type AgentRun, anchor, place, within } from "./run.js";
import { asText, captured, logEvent, OpenSpan, present, split, type Tail, tracer } from "./telemetry.js";

const SPAN_KINDS = {
  delegation: SpanKind.INTERNAL,
  switch: SpanKind.INTERNAL,
  remote: SpanKind.CLIENT,
  queue: SpanKind.PRODUCER,
  tool: SpanKind.INTERNAL,
};
export type Shape = keyof typeof SPAN_KINDS;

/** Bytes in the spelling that `fetch` accepts, whichever version of TypeScript reads it. */
type Sendable = string | ReturnType<Uint8Array["slice"]>;

export interface HandoffOptions {
  /** By default `delegation`. */
  shape?: Shape;
  /** What the receiver may do; by default, what the sender may. */
  scope?: Scope;
  /** Allows a scope beyond the sender's, which otherwise throws `ScopeError`. */
  widen?: boolean;
  /** The tools that the receiver may use. */
  tools?: Scope;
  /** The data that the receiver may use. */
  data?: Scope;
  /** Where the application stored the payload. Only this and the hash travel. */
  ref?: string;
  /** The output that the payload deliberately summarises. */
  summaryOf?: unknown;
  /** The attempt that this one repeats. */
  retryOf?: Handoff;
  taskId?: string;
  contextId?: string;
  receiverVersion?: string;
  /** Keeps the principal, scope and actors out of the headers. */
  external?: boolean;
  /** The run that hands off, if it is not the current one. */
  sender?: AgentRun;
}

/** Hands `payload` from the current agent to `receiver`. Send it inside `work`. */
export function handOff<T>(receiver: string, payload: unknown, ...tail: Tail<HandoffOptions, Handoff, T>): T {
  const [options, work] = split(tail);
  return new Handoff(receiver, payload, options).during(work);
}

export class Handoff extends OpenSpan {
  readonly id: string;
  readonly taskId: string;
  readonly attempt: number;
  /** To send with the payload. */
  readonly headers: Headers;

  private readonly payload: unknown;
  private readonly hashed?: Body;
  private readonly enclosed: boolean;

  /** @internal */
  constructor(receiver: string, payload: unknown, options: HandoffOptions) {
    const { shape = "delegation", retryOf, ref } = options;
    const parent = options.sender?.context ?? context.active();
    const { run } = place(parent);
    if (!run) throw new Error("handOff needs a sender: call it inside agent() or receive()");
    if (!Object.hasOwn(SPAN_KINDS, shape)) {
      throw new TypeError(`unknown shape ${shape}: use one of ${Object.keys(SPAN_KINDS).join(", ")}`);
    }
    const wanted = names(options.scope);
    const excess = wanted && !options.widen ? beyond(wanted, run.scope) : [];
    if (excess.length) {
      throw new ScopeError(`${run.name} does not hold ${excess.join(" ")}; pass widen: true to grant it anyway`);
    }

    const id = retryOf?.id ?? randomUUID();
    const taskId = options.taskId ?? retryOf?.taskId ?? id;
    const attempt = (retryOf?.attempt ?? 0) + 1;
    const form = formOf(payload);
    const body = tryCanonical(payload, form);
    const digest = body === undefined ? undefined : sha256(body);
    const held = { ...place(run.context).inherited, scope: wanted ?? run.scope };
    const attributes = present({
      "workflow.id": run.workflowId,
      "handoff.id": id,
      "handoff.task_id": taskId,
      "handoff.context_id": options.contextId,
      "handoff.sender": run.name,
      "handoff.sender_version": run.version,
      "handoff.receiver": receiver,
      "handoff.receiver_version": options.receiverVersion,
      "handoff.shape": shape,
      "handoff.attempt": retryOf && attempt,
      "handoff.principal": asText(run.principal),
      "handoff.actors": held.actors,
      "handoff.scope": held.scope,
      "handoff.tools": names(options.tools),
      "handoff.data": names(options.data),
      "handoff.hash_form": form,
      "handoff.payload_sha256": digest,
      "handoff.payload_size": body === undefined ? undefined : Buffer.byteLength(body),
      "handoff.payload_ref": asText(ref),
      "handoff.payload": captured(typeof payload === "string" ? payload : body),
      "handoff.derived_from_sha256": trySha256(options.summaryOf, form),
    });
    const span = tracer.startSpan("agent.handoff", { kind: SPAN_KINDS[shape], attributes }, anchor(parent));
    const grant = onward(held, receiver, shape);
    super(span, within({ run, inherited: grant }, span, parent));
    // A span is exported when it ends, and a hop that hangs or crashes never does.
    logEvent("agent.handoff", this.context, attributes);

    const { workflow, depth, principal, scope, actors } = grant;
    const terms = options.external
      ? { workflow, actors: [], depth, shape, task_id: taskId, ref }
      : { workflow, principal, scope, actors, depth, shape, task_id: taskId, ref };
    this.headers = { [HANDOFF_ID]: id, [HASH_FORM]: form, [CONTEXT]: writeTerms(terms) };
    if (digest) this.headers[SHA256] = digest;
    propagation.inject(this.context, this.headers);
    this.id = id;
    this.taskId = taskId;
    this.attempt = attempt;
    this.payload = payload;
    this.hashed = body;
    this.enclosed = ref === undefined && payload !== undefined;
  }

  /** What was hashed, ready to send. Throws if the payload has no JSON form. */
  get body(): Sendable {
    return (this.hashed ?? canonical(this.payload)) as Sendable;
  }

  /** Headers and payload as one JSON text, for a transport with no headers. */
  envelope(): string {
    return seal(this.headers, this.enclosed ? this.body : undefined);
  }

  /** Records the hash of the answer that came back, and returns the answer. */
  result<T>(value: T): T {
    const digest = trySha256(value, formOf(this.payload));
    if (digest) this.span.setAttribute("handoff.received_result_sha256", digest);
    return value;
  }
}

/** Going back to an agent that is not waiting returns to its depth, so the chain stays short. */
function onward(grant: Authority, receiver: string, shape: Shape): Authority {
  const kept = shape === "switch" || shape === "queue" ? grant.actors.indexOf(receiver) : -1;
  if (kept < 0) return grant;
  return {
    ...grant,
    actors: grant.actors.slice(0, kept),
    depth: Math.max(grant.depth - grant.actors.length + kept, 0),
  };
}
