// What travels with a payload: headers, or an envelope that holds both.

import type { Authority } from "./authority.js";
import { ascii, type Body, isBytes, utf8 } from "./hashing.js";

/** Headers as an object or as pairs, or an envelope, as JSON or parsed. */
export type Carrier = object | string;
export type Headers = Record<string, string>;

export const SHA256 = "x-payload-sha256";
export const HASH_FORM = "x-payload-hash-form";
export const HANDOFF_ID = "x-handoff-id";
export const CONTEXT = "x-handoff-context";

/** The `x-handoff-context` header: a JSON object in ASCII. */
export interface Terms extends Authority {
  shape?: string;
  task_id?: string;
  ref?: string;
}

export function writeTerms(terms: Terms): string {
  return ascii(JSON.stringify(terms));
}

/** Keeps whatever is well formed: a damaged header must not stop the work. */
export function readTerms(header = "{}"): Terms {
  let members: Record<string, unknown> = {};
  try {
    members = JSON.parse(header) ?? {};
  } catch {
    // Read as empty.
  }
  const text = (value: unknown) => (typeof value === "string" ? value : undefined);
  const texts = (value: unknown) =>
    Array.isArray(value) ? value.filter((item) => typeof item === "string") : undefined;
  const { depth } = members;
  return {
    workflow: text(members.workflow),
    principal: text(members.principal),
    scope: texts(members.scope),
    actors: texts(members.actors) ?? [],
    depth: typeof depth === "number" && Number.isInteger(depth) && depth >= 0 && depth < 2 ** 31 ? depth : 0,
    shape: text(members.shape),
    task_id: text(members.task_id),
    ref: text(members.ref),
  };
}

export function seal(headers: Headers, body?: Body): string {
  if (body === undefined) return JSON.stringify({ headers });
  const payload = typeof body === "string" ? body : `"${Buffer.from(body).toString("base64")}"`;
  return `{"headers":${JSON.stringify(headers)},"payload":${payload}}`;
}

/** The headers, with lower-case names, and the payload if the carrier is an envelope. */
export function unpack(carrier: Carrier | undefined): { headers: Headers; payload?: unknown } {
  let value: unknown = carrier;
  if (typeof carrier === "string" || isBytes(carrier)) {
    try {
      value = JSON.parse(typeof carrier === "string" ? carrier.trimStart() : utf8.decode(carrier));
    } catch (cause) {
      throw new TypeError("a handoff envelope must be JSON", { cause });
    }
    if (!isEnvelope(value)) throw new TypeError('a handoff envelope must be a JSON object with "headers"');
  }
  if (!isEnvelope(value)) return { headers: lowered(value ?? {}) };
  const headers = lowered(value.headers);
  const { payload } = value;
  const encoded = headers[HASH_FORM] === "bytes" && typeof payload === "string";
  return { headers, payload: encoded ? Buffer.from(payload, "base64") : payload };
}

function isEnvelope(value: unknown): value is { headers: object; payload?: unknown } {
  const headers = (value as { headers?: unknown } | null | undefined)?.headers;
  return typeof headers === "object" && headers !== null;
}

function lowered(source: object): Headers {
  const headers: Headers = {};
  const pairs = Symbol.iterator in source ? (source as Iterable<[unknown, unknown]>) : Object.entries(source);
  for (const [name, given] of pairs) {
    // Node lists a repeated header, and Kafka's clients give bytes.
    const value: unknown = Array.isArray(given) ? given.join(",") : given;
    if (typeof value === "string") headers[String(name).toLowerCase()] = value;
    else if (isBytes(value)) headers[String(name).toLowerCase()] = utf8.decode(value);
  }
  return headers;
}

/** Where the sender says the artifact is, if it was handed over by reference. */
export function payloadRef(carrier: Carrier): string | undefined {
  return readTerms(unpack(carrier).headers[CONTEXT]).ref;
}
