//! Spans in Jaeger's JSON model, mapped as OpenTelemetry's Jaeger translator maps them.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;
use tracebaton_model::{Attributes, Emitter, JsonWriter, Span, SpanKind, StatusCode, Value};

use crate::streamed::Streamed;

pub struct Tag<'a> {
    pub key: &'a str,
    pub value: Cow<'a, Value>,
}

/// Adds a trace, given its spans, of which there is at least one.
pub fn add_trace(answer: &mut Streamed, spans: Vec<Arc<Span>>) -> &mut Streamed {
    // The number of each process, by what is written of it and by each emitter that is one.
    let (mut processes, mut emitters) = (HashMap::new(), HashMap::new());
    answer.text(format!(r#"{{"traceID":"{}","spans":"#, spans[0].trace_id));
    answer.array(spans, |answer, span| {
        let process = *emitters.entry(Arc::as_ptr(&span.emitter)).or_insert_with(|| {
            let (mut written, next) = (Vec::new(), processes.len());
            JsonWriter(&mut written).object(|out| write_process(out, &span.emitter));
            *processes.entry(written).or_insert(next)
        });
        answer.part(move |out| JsonWriter(out).object(|out| write_span(out, &span, process)))
    });
    let processes = move |out: &mut JsonWriter| {
        for (written, process) in processes.into_iter().sorted_by_key(|(_, number)| *number) {
            out.key(&process_id(process)).0.extend(written);
        }
    };
    answer.text(r#","processes":"#).part(|out| JsonWriter(out).object(processes)).text("}")
}

fn process_id(index: usize) -> String {
    format!("p{}", index + 1)
}

fn write_process(out: &mut JsonWriter, emitter: &Emitter) {
    let tags = tags_of(&emitter.resource).filter(|tag| tag.key != "service.name");
    out.key("serviceName").text(emitter.service());
    out.key("tags").objects(tags, write_tag);
}

/// Times are in microseconds.
fn write_span(out: &mut JsonWriter, span: &Span, process: usize) {
    let parent = span.parent_id.map(|id| ("CHILD_OF", span.trace_id, id));
    let links =
        span.links.iter().filter_map(|it| Some(("FOLLOWS_FROM", it.trace_id?, it.span_id?)));
    out.key("traceID").text(span.trace_id.hex().as_str());
    out.key("spanID").text(span.span_id.hex().as_str());
    out.key("processID").text(&process_id(process));
    out.key("operationName").text(&span.name);
    out.key("references").objects(parent.into_iter().chain(links), |out, (kind, trace, span)| {
        out.key("refType").text(kind);
        out.key("traceID").text(trace.hex().as_str());
        out.key("spanID").text(span.hex().as_str());
    });
    out.key("startTime").json(&(span.start.0 / 1000));
    out.key("duration").json(&span.end.since(span.start).as_micros());
    out.key("tags").objects(tags_of(&span.attributes).chain(field_tags(span)), write_tag);
    out.key("logs").objects(&span.events, |out, event| {
        let name = Tag::new("event", event.name.as_str());
        out.key("timestamp").json(&(event.time.0 / 1000));
        out.key("fields").objects([name].into_iter().chain(tags_of(&event.attributes)), write_tag);
    });
}

fn write_tag(out: &mut JsonWriter, Tag { key, value }: Tag) {
    let kind = match *value {
        Value::Bool(_) => "bool",
        Value::Int(_) => "int64",
        Value::Double(double) if double.is_finite() => "float64",
        Value::Bytes(_) => "binary",
        _ => "string",
    };
    out.key("key").text(key);
    out.key("type").text(kind);
    match value.as_str() {
        Some(text) => out.key("value").text(text),
        None if kind == "string" => out.key("value").text(&value.to_string()),
        None => out.key("value").json(&value),
    }
}

pub fn tags_of(attributes: &Attributes) -> impl Iterator<Item = Tag<'_>> {
    attributes.iter().map(|(key, value)| Tag { key, value: Cow::Borrowed(value) })
}

/// The fields of a span that Jaeger has only as tags.
pub fn field_tags(span: &Span) -> impl Iterator<Item = Tag<'_>> {
    let text = |key, text: &str| (!text.is_empty()).then(|| Tag::new(key, text));
    let status = ["", "OK", "ERROR"][span.status.code as usize];
    let message =
        Tag { key: "otel.status_description", value: Cow::Borrowed(&span.status.message) };
    let fields = [
        (span.kind != SpanKind::Unspecified).then(|| Tag::new("span.kind", span.kind.to_string())),
        (span.status.code == StatusCode::Error).then(|| Tag::new("error", true)),
        text("otel.status_code", status),
        (!span.status.message.is_empty()).then_some(message),
        text("otel.scope.name", &span.emitter.scope_name),
        text("otel.scope.version", &span.emitter.scope_version),
        text("w3c.tracestate", &span.trace_state),
    ];
    fields.into_iter().flatten()
}

/// Whether `field_tags` can make up a tag with this key.
pub fn is_field(key: &str) -> bool {
    matches!(key, "span.kind" | "error" | "w3c.tracestate") || key.starts_with("otel.")
}

impl<'a> Tag<'a> {
    fn new(key: &'a str, value: impl Into<Value>) -> Self {
        Self { key, value: Cow::Owned(value.into()) }
    }
}
