//! Spans in Jaeger's JSON model, mapped as OpenTelemetry's Jaeger translator maps them.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use serde::ser::SerializeStruct;
use tracebaton_model::{self as model, Emitter, SpanId, SpanKind, StatusCode, TraceId, Value};

use crate::streamed::{Streamed, write_json};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Process<'a> {
    service_name: &'a str,
    tags: Vec<Tag<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Span<'a> {
    #[serde(rename = "traceID")]
    trace_id: TraceId,
    #[serde(rename = "spanID")]
    span_id: SpanId,
    #[serde(rename = "processID")]
    process_id: String,
    operation_name: &'a str,
    references: Vec<Reference>,
    /// In microseconds, as is `duration`.
    start_time: u64,
    duration: u64,
    tags: Vec<Tag<'a>>,
    logs: Vec<Log<'a>>,
}

#[derive(Serialize)]
struct Reference {
    #[serde(rename = "refType")]
    kind: &'static str,
    #[serde(rename = "traceID")]
    trace_id: TraceId,
    #[serde(rename = "spanID")]
    span_id: SpanId,
}

#[derive(Serialize)]
struct Log<'a> {
    timestamp: u64,
    fields: Vec<Tag<'a>>,
}

pub struct Tag<'a> {
    pub key: &'a str,
    pub value: Cow<'a, Value>,
}

/// Adds a trace, given its spans, of which there is at least one.
pub fn add_trace(answer: &mut Streamed, spans: Vec<Arc<model::Span>>) -> &mut Streamed {
    let mut emitters: Vec<Arc<Emitter>> = Vec::new();
    answer.text(format!(r#"{{"traceID":"{}","spans":"#, spans[0].trace_id));
    answer.array(spans, |answer, span| {
        let same = |it: &Arc<Emitter>| {
            Arc::ptr_eq(it, &span.emitter) || it.resource == span.emitter.resource
        };
        let index = emitters.iter().position(same).unwrap_or_else(|| {
            emitters.push(span.emitter.clone());
            emitters.len() - 1
        });
        answer.part(move |out| write_json(&Span::of(&span, process_id(index)), out))
    });
    let processes = move |out: &mut Vec<u8>| {
        let processes = emitters.iter().enumerate().map(|(index, emitter)| {
            let tags = tags_of(&emitter.resource).filter(|tag| tag.key != "service.name").collect();
            (process_id(index), Process { service_name: emitter.service(), tags })
        });
        write_json(&processes.collect::<BTreeMap<_, _>>(), out);
    };
    answer.text(r#","processes":"#).part(processes).text("}")
}

fn process_id(index: usize) -> String {
    format!("p{}", index + 1)
}

impl<'a> Span<'a> {
    fn of(span: &'a model::Span, process_id: String) -> Self {
        let reference = |kind, trace_id, span_id| Reference { kind, trace_id, span_id };
        let parent = span.parent_id.map(|id| reference("CHILD_OF", span.trace_id, id));
        let links = span
            .links
            .iter()
            .filter_map(|it| Some(reference("FOLLOWS_FROM", it.trace_id?, it.span_id?)));
        let log = |event: &'a model::Event| Log {
            timestamp: event.time.0 / 1000,
            fields: [Tag::new("event", event.name.as_str())]
                .into_iter()
                .chain(tags_of(&event.attributes))
                .collect(),
        };
        Self {
            trace_id: span.trace_id,
            span_id: span.span_id,
            process_id,
            operation_name: &span.name,
            references: parent.into_iter().chain(links).collect(),
            start_time: span.start.0 / 1000,
            duration: span.end.since(span.start).as_micros() as u64,
            tags: tags_of(&span.attributes).chain(field_tags(span)).collect(),
            logs: span.events.iter().map(log).collect(),
        }
    }
}

pub fn tags_of(attributes: &model::Attributes) -> impl Iterator<Item = Tag<'_>> {
    attributes.iter().map(|(key, value)| Tag { key, value: Cow::Borrowed(value) })
}

/// The fields of a span that Jaeger has only as tags.
pub fn field_tags(span: &model::Span) -> impl Iterator<Item = Tag<'_>> {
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

impl Serialize for Tag<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let native = match &*self.value {
            Value::Text(_) => Some("string"),
            Value::Bool(_) => Some("bool"),
            Value::Int(_) => Some("int64"),
            Value::Double(double) if double.is_finite() => Some("float64"),
            Value::Bytes(_) => Some("binary"),
            _ => None,
        };
        let mut tag = serializer.serialize_struct("Tag", 3)?;
        tag.serialize_field("key", self.key)?;
        tag.serialize_field("type", native.unwrap_or("string"))?;
        match native {
            Some(_) => tag.serialize_field("value", &self.value)?,
            None => tag.serialize_field("value", &self.value.to_string())?,
        }
        tag.end()
    }
}
