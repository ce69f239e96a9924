//! Records as JSON export requests.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::json::Writer;
use crate::otlp::{groups, lists};
use crate::{Attributes, Log, Record, Signal, Span, Value};

/// Appends an export request that holds the records of `signal`, on one line without a newline.
pub fn encode(signal: Signal, records: &[Record], out: &mut Vec<u8>) {
    Writer(out).object(|out| {
        out.key(lists(signal)[0]).objects(groups(signal, records), resource_group);
    });
}

/// Appends one element of a request's list: some records, of one signal, that share an emitter.
pub fn encode_group(records: &[Record], out: &mut Vec<u8>) {
    Writer(out).object(|out| resource_group(out, records));
}

fn resource_group(out: &mut Writer, records: &[Record]) {
    let (emitter, [_, scopes, list]) = (records[0].emitter(), lists(records[0].signal()));
    out.key("resource").object(|out| {
        attributes(out, &emitter.resource, emitter.resource_dropped_attributes);
    });
    out.key(scopes).objects([records], |out, records| {
        out.key("scope").object(|out| {
            out.optional("name", &emitter.scope_name);
            out.optional("version", &emitter.scope_version);
            attributes(out, &emitter.scope_attributes, emitter.scope_dropped_attributes);
        });
        out.key(list).objects(records, |out, record| match record {
            Record::Span(record) => span(out, record),
            Record::Log(record) => log(out, record),
        });
        out.optional("schemaUrl", &emitter.scope_schema_url);
    });
    out.optional("schemaUrl", &emitter.resource_schema_url);
}

fn span(out: &mut Writer, span: &Span) {
    out.key("traceId").json(&span.trace_id);
    out.key("spanId").json(&span.span_id);
    out.optional("traceState", &span.trace_state);
    out.optional("parentSpanId", &span.parent_id);
    out.key("name").text(&span.name);
    out.key("kind").json(&(span.kind as u8));
    out.key("startTimeUnixNano").quoted(span.start.0);
    out.key("endTimeUnixNano").quoted(span.end.0);
    attributes(out, &span.attributes, span.dropped_attributes);
    out.optional_objects("events", &span.events, |out, event| {
        out.key("timeUnixNano").quoted(event.time.0);
        out.key("name").text(&event.name);
        attributes(out, &event.attributes, event.dropped_attributes);
    });
    out.optional("droppedEventsCount", &span.dropped_events);
    out.optional_objects("links", &span.links, |out, link| {
        out.optional("traceId", &link.trace_id);
        out.optional("spanId", &link.span_id);
        out.optional("traceState", &link.trace_state);
        attributes(out, &link.attributes, link.dropped_attributes);
        out.optional("flags", &link.flags);
    });
    out.optional("droppedLinksCount", &span.dropped_links);
    out.key("status").object(|out| {
        out.optional("message", &span.status.message.to_string());
        out.optional("code", &(span.status.code as u8));
    });
    out.optional("flags", &span.flags);
}

fn log(out: &mut Writer, log: &Log) {
    out.key("timeUnixNano").quoted(log.time.0);
    out.key("observedTimeUnixNano").quoted(log.observed.0);
    out.optional("severityNumber", &log.severity);
    out.optional("severityText", &log.severity_text);
    out.optional("eventName", &log.event_name);
    if !log.body.is_empty() {
        out.key("body").object(|out| any_value(out, &log.body));
    }
    attributes(out, &log.attributes, log.dropped_attributes);
    out.optional("flags", &log.flags);
    out.optional("traceId", &log.trace_id);
    out.optional("spanId", &log.span_id);
}

fn attributes(out: &mut Writer, attributes: &Attributes, dropped: u32) {
    out.key("attributes").objects(attributes.iter(), key_value);
    out.optional("droppedAttributesCount", &dropped);
}

fn key_value(out: &mut Writer, (key, value): &(crate::AttributeKey, Value)) {
    out.key("key").text(key);
    out.key("value").object(|out| any_value(out, value));
}

fn any_value(out: &mut Writer, value: &Value) {
    match value {
        Value::Empty => {}
        Value::Text(text) => out.key("stringValue").text(text),
        Value::Withheld(why) => out.key("stringValue").text(why.label()),
        Value::Bool(flag) => out.key("boolValue").json(flag),
        Value::Int(int) => out.key("intValue").quoted(*int),
        Value::Double(f64::INFINITY) => out.key("doubleValue").text("Infinity"),
        Value::Double(f64::NEG_INFINITY) => out.key("doubleValue").text("-Infinity"),
        Value::Double(_) => out.key("doubleValue").json(value),
        Value::Bytes(bytes) => out.key("bytesValue").text(&BASE64_STANDARD.encode(bytes)),
        Value::Array(items) => {
            out.key("arrayValue").object(|out| out.key("values").objects(items, any_value));
        }
        Value::Map(map) => {
            out.key("kvlistValue").object(|out| out.key("values").objects(map.iter(), key_value));
        }
    }
}
