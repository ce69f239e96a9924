//! Spans as OpenTelemetry Python's console exporter prints them.
//!
//! Monocle writes the same without `0x`, and hand-written exporters often flatten `context`.

use super::spelling::{self, BAD_SPAN_ID, BAD_TRACE_ID, Emitters, Fault, Fields};
use crate::{Emitter, Event, Link, Span, SpanKind, Status, StatusCode, Value};

const START: &[&str] = &["start_time", "start_time_unix_nano", "startTime", "startTimeUnixNano"];
const END: &[&str] = &["end_time", "end_time_unix_nano", "endTime", "endTimeUnixNano"];
const TRACE_ID: &[&str] = &["trace_id", "traceId", "context.trace_id"];
const SPAN_ID: &[&str] = &["span_id", "spanId", "context.span_id"];

pub fn is_span(fields: &Fields) -> bool {
    let context =
        matches!(fields.0.get("context"), Some(Value::Map(it)) if it.get("span_id").is_some());
    fields.has(&["name"])
        && fields.has(START)
        && (context || fields.has(SPAN_ID))
        && !fields.has(&["message", "msg", "level"])
}

pub fn span(mut fields: Fields, emitters: &mut Emitters) -> Result<Span, Fault> {
    let ids = link_ids(&mut fields);
    let (trace_id, span_id) = (ids.trace_id.ok_or(BAD_TRACE_ID)?, ids.span_id.ok_or(BAD_SPAN_ID)?);
    let emitter = emitters.share(emitter(&mut fields));
    let kind = fields.take(&["kind"]);
    let numbered = kind.as_int().map(|number| SpanKind::from_number(number as u64));
    Ok(Span {
        parent_id: spelling::span_id(&fields.take(&[
            "parent_id",
            "parent_span_id",
            "parentSpanId",
        ])),
        name: fields.text(&["name"]),
        kind: numbered.or_else(|| SpanKind::from_name(kind.as_str()?)).unwrap_or_default(),
        start: spelling::time(&fields.take(START))?,
        end: spelling::time(&fields.take(END))?,
        status: status(fields.take(&["status", "status_code"])),
        attributes: match fields.take(&["attributes"]) {
            Value::Map(entries) => entries,
            Value::Empty => Default::default(),
            _ => return Err("a span's attributes must be an object"),
        },
        events: fields.objects("events").map(event).collect::<Result<_, _>>()?,
        links: fields.objects("links").map(link).collect(),
        ..Span::new(trace_id, span_id, emitter)
    })
}

/// Takes the resource and scope, which log records are printed with too.
pub fn emitter(fields: &mut Fields) -> Emitter {
    let (mut resource, mut scope) = (Fields::default(), fields.object("instrumentation_scope"));
    if let Some(Value::Map(_)) = fields.0.get("resource") {
        resource = fields.object("resource");
    }
    Emitter {
        resource_schema_url: resource.text(&["schema_url"]),
        // Before 1.12 the resource was its attributes alone.
        resource: if resource.has(&["attributes"]) {
            resource.object("attributes")
        } else {
            resource
        }
        .0,
        scope_name: scope.text(&["name"]),
        scope_version: scope.text(&["version"]),
        ..Emitter::default()
    }
}

fn link_ids(fields: &mut Fields) -> Link {
    let context = fields.object("context");
    fields.0.0.extend(context.0.0);
    Link {
        trace_id: spelling::trace_id(&fields.take(TRACE_ID)),
        span_id: spelling::span_id(&fields.take(SPAN_ID)),
        ..Link::default()
    }
}

fn link(mut fields: Fields) -> Link {
    Link { attributes: fields.object("attributes").0, ..link_ids(&mut fields) }
}

fn event(mut fields: Fields) -> Result<Event, Fault> {
    Ok(Event {
        time: spelling::time(&fields.take(&["timestamp", "time"]))?,
        name: fields.text(&["name"]),
        attributes: fields.object("attributes").0,
        dropped_attributes: 0,
    })
}

fn status(status: Value) -> Status {
    let (code, message) = match status {
        Value::Text(code) => (code, Value::Empty),
        status => {
            let mut fields = Fields::from(status);
            (fields.text(&["status_code", "code"]), fields.message(&["description", "message"]))
        }
    };
    let numbered = code.parse().ok().map(StatusCode::from_number);
    Status { code: numbered.or_else(|| StatusCode::from_name(&code)).unwrap_or_default(), message }
}
