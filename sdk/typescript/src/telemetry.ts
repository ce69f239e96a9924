// Writes spans and events through the OpenTelemetry API, and decides what content they may hold.

import { type Attributes, type Context, context, type Span, SpanStatusCode, trace } from "@opentelemetry/api";
import { type Logger, logs, SeverityNumber } from "@opentelemetry/api-logs";
import { tryCanonical, utf8 } from "./hashing.js";

export const SCOPE_NAME = "tracebaton";
export type Mask = (text: string) => string;

export const tracer = trace.getTracer(SCOPE_NAME);
export const settings: { capturePayloads?: boolean; mask?: Mask; url?: string; apiKey?: string } = {};

export function maskedBy(mask: Mask, text: string): string {
  try {
    return mask(text);
  } catch {
    // A broken hook must neither stop the application nor let the text out.
    return "[mask failed]";
  }
}

/** Content to record, masked. */
export function asText(value: unknown): string | undefined {
  const body = typeof value === "string" ? value : tryCanonical(value, "jcs");
  const text = body instanceof Uint8Array ? utf8.decode(body) : body;
  return text && settings.mask ? maskedBy(settings.mask, text) : text;
}

/** Content to record only if the application asked for payloads. */
export function captured(value: unknown): string | undefined {
  return settings.capturePayloads ? asText(value) : undefined;
}

export function present(attributes: Attributes): Attributes {
  const kept: Attributes = {};
  for (const key in attributes) if (attributes[key] !== undefined) kept[key] = attributes[key];
  return kept;
}

let logger: Logger | undefined;

/** Returns false if the application has no logger provider. */
export function logEvent(eventName: string, where: Context, attributes: Attributes, body?: string): boolean {
  // Asked for again until there is one: it may be set later, through another copy of the API.
  if (!logger?.enabled()) logger = logs.getLogger(SCOPE_NAME);
  if (!logger.enabled()) return false;
  logger.emit({ eventName, context: where, severityNumber: SeverityNumber.INFO, attributes, body });
  return true;
}

/** A started span, with the context in which it is current. */
export class OpenSpan {
  constructor(
    readonly span: Span,
    readonly context: Context,
  ) {}

  /** Marks the span as failed, for a failure that is not thrown. */
  fail(kind: string, detail?: string): void {
    this.span.setAttribute("error.type", kind);
    this.span.setStatus({ code: SpanStatusCode.ERROR, message: detail ?? kind });
  }

  /** @internal */
  end(failure?: { error: unknown }): void {
    // Messages often quote the data that caused them.
    if (failure)
      this.fail(failure.error instanceof Error ? failure.error.name : "Error", captured(String(failure.error)));
    this.span.end();
  }

  /** @internal Calls `work` in this context, and ends the span when it, its promise or its generator ends. */
  during<T>(work: (self: this) => T): T {
    let outcome: T;
    try {
      outcome = context.with(this.context, work, undefined, this);
    } catch (error) {
      this.end({ error });
      throw error;
    }
    if (isAsyncGenerator(outcome)) return this.iterate(outcome) as T;
    if (!isThenable(outcome)) {
      this.end();
      return outcome;
    }
    return Promise.resolve(outcome).then(
      (value: unknown) => {
        this.end();
        return value;
      },
      (error: unknown) => {
        this.end({ error });
        throw error;
      },
    ) as T;
  }

  private async *iterate(source: AsyncGenerator): AsyncGenerator {
    // A generator resumes in its consumer's context.
    const resumed = {
      next: context.bind(this.context, source.next.bind(source)),
      return: context.bind(this.context, source.return.bind(source)),
    };
    let failure;
    try {
      return yield* { [Symbol.asyncIterator]: () => resumed };
    } catch (error) {
      failure = { error };
      throw error;
    } finally {
      this.end(failure);
    }
  }
}

function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === "function";
}

function isAsyncGenerator(value: unknown): value is AsyncGenerator {
  return (value as AsyncGenerator & { [Symbol.toStringTag]?: string })?.[Symbol.toStringTag] === "AsyncGenerator";
}

/** The last arguments of a call that takes optional options and then its work. */
export type Tail<Options, Self, T> = [work: (self: Self) => T] | [options: Options, work: (self: Self) => T];

export function split<Options, Self, T>(tail: Tail<Options, Self, T>): [Partial<Options>, (self: Self) => T] {
  const [options, work] = tail.length === 1 ? [{}, tail[0]] : tail;
  if (typeof work !== "function") throw new TypeError("the last argument must be the function that does the work");
  return [options, work];
}
