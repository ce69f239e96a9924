// Exporters that pass every text through the application's hook first.

import type { LogRecordExporter } from "@opentelemetry/sdk-logs";
import type { SpanExporter } from "@opentelemetry/sdk-trace-node";
import { type Mask, maskedBy, SCOPE_NAME, settings } from "./telemetry.js";

// A hook that hides long numbers would otherwise break hashes, and the ids that join a workflow.
const JOINS = /sha256$|^(handoff\.(id|task_id|context_id)|(trace|span|task|workflow)[._]id|agent\.prompt_hash)$/;
const MASKED_WHEN_WRITTEN =
  /^(handoff\.(principal|payload|payload_ref)|decision\.(reasoning|options|input)|body|gen_ai\.tool\.call\.arguments)$/;

class Masker {
  readonly ours: boolean;

  constructor(
    private readonly mask: Mask,
    scope: { name: string },
  ) {
    // Masking twice would give one person two pseudonyms.
    this.ours = mask === settings.mask && scope.name === SCOPE_NAME;
  }

  value<T>(value: T): T {
    if (typeof value === "string") return maskedBy(this.mask, value) as T;
    if (Array.isArray(value)) return value.map((item: unknown) => this.value(item)) as T;
    return typeof value === "object" && value && !(value instanceof Uint8Array) ? this.attributes(value) : value;
  }

  attributes<T extends object | undefined>(attributes: T): T {
    const kept = (key: string) => JOINS.test(key) || (this.ours && MASKED_WHEN_WRITTEN.test(key));
    const members = Object.entries(attributes ?? {}).map(([key, value]) => [
      key,
      kept(key) ? value : this.value(value),
    ]);
    return Object.fromEntries(members) as T;
  }
}

/** A view of `record` with some members replaced. Other processors share the original. */
function overlay<T extends object>(record: T, members: Partial<T>): T {
  return Object.create(record, Object.getOwnPropertyDescriptors(members)) as T;
}

/** Masks names, attributes, events, links and status messages before `exporter` sees them. */
export function maskingSpanExporter(exporter: SpanExporter, mask: Mask): SpanExporter {
  return mapped(exporter, (span) => {
    const masker = new Masker(mask, span.instrumentationScope);
    return overlay(span, {
      name: masker.value(span.name),
      attributes: masker.attributes(span.attributes),
      events: span.events.map((e) => ({
        ...e,
        name: masker.value(e.name),
        attributes: masker.attributes(e.attributes),
      })),
      links: span.links.map((link) => ({ ...link, attributes: masker.attributes(link.attributes) })),
      status: masker.value(span.status),
    });
  });
}

/** Masks bodies and attributes before `exporter` sees them. */
export function maskingLogExporter(exporter: LogRecordExporter, mask: Mask): LogRecordExporter {
  return mapped(exporter, (record) => {
    const masker = new Masker(mask, record.instrumentationScope);
    const body = masker.ours ? record.body : masker.value(record.body);
    return overlay(record, { body, attributes: masker.attributes(record.attributes) });
  });
}

interface Exporter<Item, Done> {
  export(items: Item[], done: Done): void;
  forceFlush?(): Promise<void>;
  shutdown(): Promise<void>;
}

function mapped<Item, Done>(
  exporter: Exporter<Item, Done>,
  change: (item: Item) => Item,
): Required<Exporter<Item, Done>> {
  return {
    export: (items, done) => exporter.export(items.map(change), done),
    forceFlush: async () => exporter.forceFlush?.(),
    shutdown: () => exporter.shutdown(),
  };
}
