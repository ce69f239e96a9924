// One call that connects the OpenTelemetry SDK to a server.

import { type ProxyTracerProvider, trace } from "@opentelemetry/api";
import { logs } from "@opentelemetry/api-logs";
import { OTLPLogExporter } from "@opentelemetry/exporter-logs-otlp-proto";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from "@opentelemetry/resources";
import { BatchLogRecordProcessor, LoggerProvider } from "@opentelemetry/sdk-logs";
import {
  BatchSpanProcessor,
  NodeTracerProvider,
  type SpanProcessor,
  TraceIdRatioBasedSampler,
} from "@opentelemetry/sdk-trace-node";
import { maskingLogExporter, maskingSpanExporter } from "./masking.js";
import { place } from "./run.js";
import { evidenceSampler } from "./sampling.js";
import { type Mask, SCOPE_NAME, settings } from "./telemetry.js";

export interface SetupOptions {
  service?: string;
  /** The server; by default `TRACEBATON_URL`, then the `OTEL_EXPORTER_OTLP_*` variables. */
  url?: string;
  /** By default `TRACEBATON_API_KEY`. */
  apiKey?: string;
  /** Records payloads, arguments and error messages as well as hashes. */
  capturePayloads?: boolean;
  /** Rewrites each text before it is exported. */
  mask?: Mask;
  /** The share of traces that keep their ordinary spans. Evidence is always kept. */
  sample?: number;
  /** How long one export may take, retries included. Node does not exit during one. By default 2000. */
  exportTimeoutMillis?: number;
}

// Events go out almost at once, so that a handoff is seen even if its process then dies.
const EVENT_DELAY_MS = 50;
const SPAN_DELAY_MS = 500;
// A backlog leaves as one batch, so a dead server delays exit by two exports at most.
const BATCHING = { maxQueueSize: 8192, maxExportBatchSize: 8192 };

const flushed: { forceFlush(): Promise<void> }[] = [];
let isSetUp = false;

/**
 * Starts exporting. Call it once, after the application has registered its own providers if it has any.
 *
 * Those are kept. A tracer provider takes no processors once built: build it with `spanProcessor()`.
 */
export function setup(options: SetupOptions = {}): void {
  settings.capturePayloads = options.capturePayloads;
  settings.mask = options.mask ?? settings.mask;
  if (isSetUp) return;
  isSetUp = true;
  settings.url = options.url;
  settings.apiKey = options.apiKey;

  const resource = defaultResource()
    .merge(detectResources({ detectors: [envDetector] }))
    .merge(resourceFromAttributes(options.service ? { "service.name": options.service } : {}));
  const hadTraces = Boolean((trace.getTracerProvider() as ProxyTracerProvider).getDelegateTracer(SCOPE_NAME));
  if (!hadTraces) {
    const sampler = evidenceSampler(new TraceIdRatioBasedSampler(options.sample ?? 1));
    new NodeTracerProvider({ resource, sampler, spanProcessors: [spanProcessor(options)] }).register();
  } else if (options.sample !== undefined) {
    throw new TypeError("the application has its own tracer provider: give it evidenceSampler(...)");
  }

  const destination = exporterOptions("logs", options);
  if (!logs.getLogger(SCOPE_NAME).enabled() && (destination.url || flushed.length)) {
    const plain = new OTLPLogExporter(destination);
    const exporter = settings.mask ? maskingLogExporter(plain, settings.mask) : plain;
    const processor = new BatchLogRecordProcessor({ exporter, scheduledDelayMillis: EVENT_DELAY_MS, ...BATCHING });
    logs.setGlobalLoggerProvider(new LoggerProvider({ resource, processors: [processor] }));
    flushed.push(processor);
  }
  process.once("beforeExit", () => void flush());
}

/** Exports to the server, and puts the workflow id on the spans of other instrumentations. */
export function spanProcessor(options: SetupOptions = {}): SpanProcessor {
  const plain = new OTLPTraceExporter(exporterOptions("traces", options));
  const mask = options.mask ?? settings.mask;
  const exporter = mask ? maskingSpanExporter(plain, mask) : plain;
  const batch = new BatchSpanProcessor(exporter, { scheduledDelayMillis: SPAN_DELAY_MS, ...BATCHING });
  const processor: SpanProcessor = {
    onStart(span, parent) {
      const { workflow } = place(parent).inherited;
      if (workflow && !span.attributes["workflow.id"]) span.setAttribute("workflow.id", workflow);
    },
    onEnd: (span) => batch.onEnd(span),
    // The batch does not wait for an export that has already begun.
    forceFlush: () => batch.forceFlush().then(() => plain.forceFlush()),
    shutdown: () => batch.shutdown(),
  };
  flushed.push(processor);
  return processor;
}

/** Sends what is waiting, as before `process.exit`. Resolves to false if that failed; never rejects. */
export async function flush(): Promise<boolean> {
  const outcomes = await Promise.allSettled(flushed.map((processor) => processor.forceFlush()));
  return outcomes.every(({ status }) => status === "fulfilled");
}

function exporterOptions(signal: string, options: SetupOptions) {
  const url = options.url ?? process.env.TRACEBATON_URL;
  const key = options.apiKey ?? process.env.TRACEBATON_API_KEY;
  return {
    url: url ? `${url.replace(/\/+$/, "")}/v1/${signal}` : undefined,
    headers: key ? { authorization: `Bearer ${key}` } : undefined,
    timeoutMillis: options.exportTimeoutMillis ?? 2000,
  };
}
