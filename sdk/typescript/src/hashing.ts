// The bytes that a payload's hash is taken over.

import { createHash } from "node:crypto";
import { diag } from "@opentelemetry/api";

export const HASH_FORMS = ["jcs", "bytes", "python-sorted"] as const;
export type HashForm = (typeof HASH_FORMS)[number];
export type Body = string | Uint8Array;

/** The SHA-256, in hex, of `canonical(payload, form)`. */
export function payloadSha256(payload: unknown, form?: HashForm): string {
  return sha256(canonical(payload, form));
}

/**
 * Bytes as they are, and anything else as RFC 8785 JSON, unless `form` says otherwise.
 *
 * Objects read as they do to `JSON.stringify`. What that would lose is kept: a bigint's digits, a
 * Map's entries, a Set's members, nested bytes. Throws a TypeError for NaN, a lone surrogate or a cycle.
 */
export function canonical(payload: unknown, form: HashForm = formOf(payload)): Body {
  if (!HASH_FORMS.includes(form)) throw new TypeError(`unknown hash form ${form}: use ${HASH_FORMS.join(", ")}`);
  if (form === "bytes" && (typeof payload === "string" || isBytes(payload))) {
    return payload instanceof ArrayBuffer ? new Uint8Array(payload) : payload;
  }
  try {
    const text = write(payload, form === "python-sorted" ? PYTHON : JCS);
    if (text === undefined) throw new TypeError(`${typeof payload} has no JSON form`);
    return text;
  } catch (error) {
    throw error instanceof RangeError ? new TypeError("the payload contains itself or is nested too deeply") : error;
  }
}

export function sha256(body: Body): string {
  return createHash("sha256").update(body).digest("hex");
}

export function isBytes(value: unknown): value is Uint8Array | ArrayBuffer {
  return value instanceof Uint8Array || value instanceof ArrayBuffer;
}

export function formOf(payload: unknown): HashForm {
  return isBytes(payload) ? "bytes" : "jcs";
}

export const utf8 = new TextDecoder();

/** The value in a raw JSON body. A body that is not JSON stays as it is. */
export function decoded(payload: unknown, form: HashForm): unknown {
  if (form === "bytes" || !isBytes(payload)) return payload;
  try {
    return JSON.parse(utf8.decode(payload));
  } catch {
    return payload;
  }
}

/** Telemetry must not fail the application, so a payload with no hash goes unverified. */
export function tryCanonical(payload: unknown, form: HashForm): Body | undefined {
  if (payload === undefined) return undefined;
  try {
    return canonical(payload, isBytes(payload) ? "bytes" : form);
  } catch (error) {
    diag.warn(`tracebaton: a payload was not hashed and will show as unverified: ${String(error)}`);
    return undefined;
  }
}

export function trySha256(payload: unknown, form: HashForm = formOf(payload)): string | undefined {
  const body = tryCanonical(decoded(payload, form), form);
  return body === undefined ? undefined : sha256(body);
}

/** JSON text with nothing that a header could not carry. */
export function ascii(json: string): string {
  return json.replace(/[\u007f-\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

interface Spelling {
  string(value: string): string;
  number(value: number): string;
  order?: (a: string, b: string) => number;
}

const JCS: Spelling = {
  string(value) {
    if (!value.isWellFormed()) throw new TypeError("the payload holds a lone surrogate");
    return JSON.stringify(value);
  },
  number(value) {
    if (!Number.isFinite(value)) throw new TypeError(`${value} is not a JSON number`);
    return String(value);
  },
};

const PYTHON: Spelling = {
  string: (value) => ascii(JSON.stringify(value)),
  number: (value) =>
    value !== 0 && Math.abs(value) < 1e-4 ? value.toExponential().replace(/e-(\d)$/, "e-0$1") : String(value),
  // By code point, which is the order of UTF-8 and not of UTF-16.
  order: (a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b)),
};

function write(input: unknown, spelling: Spelling): string | undefined {
  const value = typeof input === "object" && input !== null ? plain(input) : input;
  switch (typeof value) {
    case "string":
      return spelling.string(value);
    case "number":
      return spelling.number(value);
    case "boolean":
    case "bigint":
      return String(value);
    case "object":
      break;
    default:
      return undefined;
  }
  if (value === null) return "null";
  let text = "";
  if (Array.isArray(value)) {
    for (const item of value) text += `${text && ","}${write(item, spelling) ?? "null"}`;
    return `[${text}]`;
  }
  for (const key of Object.keys(value).sort(spelling.order)) {
    const member = write((value as Record<string, unknown>)[key], spelling);
    if (member !== undefined) text += `${text && ","}${spelling.string(key)}:${member}`;
  }
  return `{${text}}`;
}

function plain(value: object): unknown {
  if ("toJSON" in value && typeof value.toJSON === "function") return value.toJSON();
  if (value.constructor === Object || Array.isArray(value)) return value;
  if (value instanceof Map) return Object.fromEntries(value);
  if (isBytes(value)) return Buffer.from(new Uint8Array(value)).toString("base64");
  if (value instanceof Set) {
    const members = [...value].map((member) => ({ member, text: write(member, JCS) ?? "null" }));
    return members.sort((a, b) => PYTHON.order!(a.text, b.text)).map(({ member }) => member);
  }
  return value instanceof String || value instanceof Number || value instanceof Boolean ? value.valueOf() : value;
}
