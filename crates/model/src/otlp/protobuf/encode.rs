//! Records as protobuf export requests.

use prost::encoding::encoded_len_varint;

use super::wire::Writer;
use crate::{Attributes, Emitter, Log, Record, Signal, Span, Status, Value};

/// Appends an export request that holds the records of `signal`.
pub fn encode(signal: Signal, records: &[Record], out: &mut Vec<u8>) {
    for group in crate::otlp::groups(signal, records) {
        Writer(out).message(1, |out| resource_group(out, group[0].emitter(), group));
    }
}

/// Appends one value. Any number of them read back with [`super::decode_values`].
pub fn encode_value(value: &Value, out: &mut Vec<u8>) {
    any_value(&mut Writer(out), 1, value);
}

/// The same, for a value that is text.
pub fn encode_text(text: &str, out: &mut Vec<u8>) {
    text_value(&mut Writer(out), 1, text);
}

fn resource_group(out: &mut Writer, emitter: &Emitter, records: &[Record]) {
    out.message(1, |out| {
        attributes(out, 1, &emitter.resource);
        out.optional_varint(2, emitter.resource_dropped_attributes);
    });
    out.message(2, |out| {
        out.message(1, |out| {
            out.optional_bytes(1, &emitter.scope_name);
            out.optional_bytes(2, &emitter.scope_version);
            attributes(out, 3, &emitter.scope_attributes);
            out.optional_varint(4, emitter.scope_dropped_attributes);
        });
        for record in records {
            out.message(2, |out| match record {
                Record::Span(record) => span(out, record),
                Record::Log(record) => log(out, record),
            });
        }
        out.optional_bytes(3, &emitter.scope_schema_url);
    });
    out.optional_bytes(3, &emitter.resource_schema_url);
}

fn span(out: &mut Writer, span: &Span) {
    out.bytes(1, span.trace_id.as_bytes());
    out.bytes(2, span.span_id.as_bytes());
    out.optional_bytes(3, &span.trace_state);
    span.parent_id.inspect(|id| out.bytes(4, id.as_bytes()));
    out.optional_bytes(5, &span.name);
    out.optional_varint(6, span.kind as u8);
    out.fixed64(7, span.start.0);
    out.fixed64(8, span.end.0);
    attributes(out, 9, &span.attributes);
    out.optional_varint(10, span.dropped_attributes);
    for event in &span.events {
        out.message(11, |out| {
            out.fixed64(1, event.time.0);
            out.optional_bytes(2, &event.name);
            attributes(out, 3, &event.attributes);
            out.optional_varint(4, event.dropped_attributes);
        });
    }
    out.optional_varint(12, span.dropped_events);
    for link in &span.links {
        out.message(13, |out| {
            link.trace_id.inspect(|id| out.bytes(1, id.as_bytes()));
            link.span_id.inspect(|id| out.bytes(2, id.as_bytes()));
            out.optional_bytes(3, &link.trace_state);
            attributes(out, 4, &link.attributes);
            out.optional_varint(5, link.dropped_attributes);
            out.optional_fixed32(6, link.flags);
        });
    }
    out.optional_varint(14, span.dropped_links);
    if let Status { code, message } = &span.status
        && (*code as u8 != 0 || !message.is_empty())
    {
        out.message(15, |out| {
            out.optional_bytes(2, message.to_string());
            out.optional_varint(3, *code as u8);
        });
    }
    out.optional_fixed32(16, span.flags);
}

fn log(out: &mut Writer, log: &Log) {
    out.fixed64(1, log.time.0);
    out.optional_varint(2, log.severity);
    out.optional_bytes(3, &log.severity_text);
    if !log.body.is_empty() {
        any_value(out, 5, &log.body);
    }
    attributes(out, 6, &log.attributes);
    out.optional_varint(7, log.dropped_attributes);
    out.optional_fixed32(8, log.flags);
    log.trace_id.inspect(|id| out.bytes(9, id.as_bytes()));
    log.span_id.inspect(|id| out.bytes(10, id.as_bytes()));
    out.fixed64(11, log.observed.0);
    out.optional_bytes(12, &log.event_name);
}

fn attributes(out: &mut Writer, number: u32, attributes: &Attributes) {
    for (key, value) in attributes.iter() {
        let entry = |out: &mut Writer| {
            out.bytes(1, key.as_bytes());
            any_value(out, 2, value);
        };
        // Most values are text, whose size is known without writing it.
        if let Value::Text(text) = value {
            out.header(number, field_size(key.len()) + field_size(field_size(text.len())));
            entry(out);
        } else {
            out.message(number, entry);
        }
    }
}

fn field_size(length: usize) -> usize {
    1 + encoded_len_varint(length as u64) + length
}

#[inline]
fn text_value(out: &mut Writer, number: u32, text: &str) {
    out.header(number, field_size(text.len()));
    out.bytes(1, text.as_bytes());
}

fn any_value(out: &mut Writer, number: u32, value: &Value) {
    if let Value::Text(text) = value {
        return text_value(out, number, text);
    }
    out.message(number, |out| match value {
        Value::Empty | Value::Text(_) => {}
        Value::Bool(flag) => out.varint(2, (*flag).into()),
        Value::Int(int) => out.varint(3, *int as u64),
        Value::Double(double) => out.fixed64(4, double.to_bits()),
        Value::Array(items) => {
            out.message(5, |out| items.iter().for_each(|item| any_value(out, 1, item)));
        }
        Value::Map(entries) => out.message(6, |out| attributes(out, 1, entries)),
        Value::Bytes(bytes) => out.bytes(7, bytes),
        Value::Withheld(why) => out.bytes(1, why.label().as_bytes()),
    });
}
