//! Records as the two streams of bytes that a seal commits to: their metadata and their content.
//!
//! Every field is fixed in size or preceded by its length, so different records never give the
//! same bytes. This runs for every record ingested, and so allocates nothing for one.

use std::sync::Arc;

use foldhash::HashMap;
use prost::encoding::encode_varint;
use tracebaton_model::{
    AttributeKey, Attributes, Emitter, Log, Record, Span, SpanId, Timestamp, TraceId, Value,
    shared_prefix,
};

use crate::Hash;

const EMPTY: u8 = 0;
const TEXT: u8 = 1;
const BOOL: u8 = 2;
const INT: u8 = 3;
const DOUBLE: u8 = 4;
const BYTES: u8 = 5;
const ARRAY: u8 = 6;
const MAP: u8 = 7;
/// In the metadata stream, where a content value belongs.
const CONTENT: u8 = 8;
/// In the content stream, text that begins as the last text under its key did.
const CONTINUED: u8 = 9;

/// An attribute, or with no key a log record's body or a span's status message.
pub type Slot<'a> = (Option<&'a AttributeKey>, &'a Value);

/// Whether the store keeps a slot as content.
#[inline]
pub fn stored_as_content((key, value): Slot) -> bool {
    key.map_or(!value.is_empty(), |key| key.holds_content(value))
}

/// The hashes of emitters, which hundreds of records share.
#[derive(Default)]
pub struct Emitters(HashMap<usize, (Arc<Emitter>, Hash)>);

impl Emitters {
    fn hash(&mut self, emitter: &Arc<Emitter>) -> Hash {
        // Holding the emitter keeps its address from being used for another.
        let entry = self.0.entry(Arc::as_ptr(emitter) as usize).or_insert_with(|| {
            let mut bytes = Vec::with_capacity(512);
            let mut out = Writer(&mut bytes);
            out.entries(&emitter.resource);
            out.count(emitter.resource_dropped_attributes);
            out.bytes(&emitter.resource_schema_url);
            out.bytes(&emitter.scope_name);
            out.bytes(&emitter.scope_version);
            out.entries(&emitter.scope_attributes);
            out.count(emitter.scope_dropped_attributes);
            out.bytes(&emitter.scope_schema_url);
            (emitter.clone(), Hash::blake3(&bytes))
        });
        entry.1
    }
}

/// Appends a record, without its receipt. `take` is offered every slot in turn, and says whether it
/// has taken the value as content.
pub fn record<'a>(
    record: &'a Record,
    emitters: &mut Emitters,
    out: &mut Vec<u8>,
    take: impl FnMut(Slot<'a>) -> bool,
) {
    out.push(matches!(record, Record::Log(_)).into());
    out.extend_from_slice(emitters.hash(record.emitter()).as_bytes());
    let mut writer = RecordWriter { out: Writer(out), take };
    writer.out.ids(record.trace_id(), record.span_id());
    match record {
        Record::Span(span) => writer.span(span),
        Record::Log(log) => writer.log(log),
    }
}

pub fn receipt(receipt: &tracebaton_model::Receipt, out: &mut Vec<u8>) {
    let mut out = Writer(out);
    out.time(receipt.at);
    out.bytes(&receipt.credential);
    out.count(receipt.origin as u8);
}

pub fn value(value: &Value, out: &mut Vec<u8>) {
    Writer(out).value(value);
}

/// Writes content values. Each model call repeats the conversation so far, so text is written as
/// what it adds to the last text under the same key, and the repeats are never hashed.
#[derive(Default)]
pub struct Conversation<'a> {
    last: HashMap<&'a str, &'a [u8]>,
    /// Whether any value was really there, and not withheld.
    pub has_content: bool,
}

impl<'a> Conversation<'a> {
    pub fn write(&mut self, (key, value): Slot<'a>, out: &mut Vec<u8>) {
        self.has_content |= !matches!(value, Value::Withheld(_));
        let mut out = Writer(out);
        let Some(text) = text_of(value) else { return out.value(value) };
        let last = self.last.insert(key.map_or("", AttributeKey::as_str), text).unwrap_or_default();
        let shared = shared_prefix(last, text);
        out.0.push(CONTINUED);
        out.count(shared as u64);
        out.bytes(&text[shared..]);
    }
}

pub fn text_of(value: &Value) -> Option<&[u8]> {
    match value {
        Value::Text(text) => Some(text.as_bytes()),
        Value::Withheld(why) => Some(why.label().as_bytes()),
        _ => None,
    }
}

struct RecordWriter<'o, F> {
    out: Writer<'o>,
    take: F,
}

impl<'a, F: FnMut(Slot<'a>) -> bool> RecordWriter<'_, F> {
    fn span(&mut self, span: &'a Span) {
        self.out.id(span.parent_id.as_ref().map(SpanId::as_bytes));
        self.out.bytes(&span.trace_state);
        self.out.count(span.flags);
        self.out.bytes(&span.name);
        self.out.count(span.kind as u8);
        self.out.time(span.start);
        self.out.time(span.end);
        self.attributes(&span.attributes, span.dropped_attributes);
        self.out.count(span.events.len() as u64);
        for event in &span.events {
            self.out.time(event.time);
            self.out.bytes(&event.name);
            self.attributes(&event.attributes, event.dropped_attributes);
        }
        self.out.count(span.dropped_events);
        self.out.count(span.links.len() as u64);
        for link in &span.links {
            self.out.ids(link.trace_id, link.span_id);
            self.out.bytes(&link.trace_state);
            self.out.count(link.flags);
            self.attributes(&link.attributes, link.dropped_attributes);
        }
        self.out.count(span.dropped_links);
        self.out.count(span.status.code as u8);
        self.slot((None, &span.status.message));
    }

    fn log(&mut self, log: &'a Log) {
        self.out.count(log.flags);
        self.out.time(log.time);
        self.out.time(log.observed);
        self.out.count(log.severity);
        self.out.bytes(&log.severity_text);
        self.out.bytes(&log.event_name);
        self.attributes(&log.attributes, log.dropped_attributes);
        self.slot((None, &log.body));
    }

    fn attributes(&mut self, attributes: &'a Attributes, dropped: u32) {
        self.out.count(attributes.len() as u64);
        for (key, value) in attributes.iter() {
            self.out.bytes(key);
            self.slot((Some(key), value));
        }
        self.out.count(dropped);
    }

    #[inline]
    fn slot(&mut self, slot: Slot<'a>) {
        if (self.take)(slot) { self.out.0.push(CONTENT) } else { self.out.value(slot.1) }
    }
}

struct Writer<'o>(&'o mut Vec<u8>);

impl Writer<'_> {
    #[inline]
    fn count(&mut self, count: impl Into<u64>) {
        match count.into() {
            small @ ..0x80 => self.0.push(small as u8),
            large => encode_varint(large, self.0),
        }
    }

    #[inline]
    fn bytes(&mut self, bytes: impl AsRef<[u8]>) {
        let bytes = bytes.as_ref();
        self.count(bytes.len() as u64);
        self.0.extend_from_slice(bytes);
    }

    fn time(&mut self, time: Timestamp) {
        self.0.extend_from_slice(&time.0.to_le_bytes());
    }

    fn id<const N: usize>(&mut self, id: Option<&[u8; N]>) {
        match id {
            Some(id) => self.bytes(id),
            None => self.count(0u8),
        }
    }

    fn ids(&mut self, trace: Option<TraceId>, span: Option<SpanId>) {
        self.id(trace.as_ref().map(TraceId::as_bytes));
        self.id(span.as_ref().map(SpanId::as_bytes));
    }

    fn entries(&mut self, entries: &Attributes) {
        self.count(entries.len() as u64);
        for (key, value) in entries.iter() {
            self.bytes(key);
            self.value(value);
        }
    }

    #[inline]
    fn tagged(&mut self, tag: u8, bytes: &[u8]) {
        self.0.push(tag);
        self.bytes(bytes);
    }

    fn value(&mut self, value: &Value) {
        match value {
            Value::Empty => self.0.push(EMPTY),
            Value::Text(text) => self.tagged(TEXT, text.as_bytes()),
            Value::Withheld(why) => self.tagged(TEXT, why.label().as_bytes()),
            Value::Bool(flag) => self.0.extend_from_slice(&[BOOL, (*flag).into()]),
            Value::Int(int) => {
                self.0.push(INT);
                self.0.extend_from_slice(&int.to_le_bytes());
            }
            Value::Double(double) => {
                // JSON has only one NaN.
                let bits = if double.is_nan() { 0x7ff8 << 48 } else { double.to_bits() };
                self.0.push(DOUBLE);
                self.0.extend_from_slice(&bits.to_le_bytes());
            }
            Value::Bytes(bytes) => self.tagged(BYTES, bytes),
            Value::Array(items) => {
                self.0.push(ARRAY);
                self.count(items.len() as u64);
                items.iter().for_each(|item| self.value(item));
            }
            Value::Map(entries) => {
                self.0.push(MAP);
                self.entries(entries);
            }
        }
    }
}
