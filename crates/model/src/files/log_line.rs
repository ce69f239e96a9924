//! An execution log's line, as JSON loggers write it, stamped with a trace, task or workflow id.

use super::python;
use super::spelling::{self, BAD_TRACE_ID, Emitters, Fault, Fields};
use crate::{AttributeKey, Attributes, Log, Text, Value};

/// Objects in which loggers put the caller's own fields.
const ENVELOPES: [&str; 5] = ["attributes", "extra", "context", "fields", "record"];

/// Objects that stand for dotted names, as `{"workflow": {"id": 1}}` does for `workflow.id`.
const NAMESPACES: [&str; 8] =
    ["trace", "span", "workflow", "task", "handoff", "agent", "decision", "service"];

/// `None` for an object with no id to join on.
pub fn read(mut line: Fields, emitters: &mut Emitters) -> Result<Option<Log>, Fault> {
    if line.has(&["traceId"]) && line.has(&["localEndpoint"]) {
        return Err("this is a Zipkin span; export the trace as OTLP or Jaeger JSON");
    }
    let mut emitter = python::emitter(&mut line);
    let mut fields = Fields::default();
    flatten(line.0, &mut fields.0);

    if let Some(traceparent) = fields.take(&["traceparent"]).as_str() {
        let ids = ["trace_id", "span_id"].into_iter().zip(traceparent.split('-').skip(1));
        ids.for_each(|(key, id)| fields.0.push(key, id));
    }
    let trace = fields.take(&["trace_id"]);
    // Loggers write zeroes outside a span. A short id such as `abc123` is some other kind of id.
    let is_absent = spelling::id(&trace, 32) == Some(0) || trace.to_string().is_empty();
    let trace_id = spelling::trace_id(&trace).filter(|_| trace.to_string().len() >= 16);
    let has_other_id = fields.has(&["task_id", "handoff.task_id", "handoff.id", "workflow.id"]);
    match (trace_id, is_absent, has_other_id) {
        (None, true, false) => return Ok(None),
        (None, false, false) => return Err(BAD_TRACE_ID),
        (None, false, true) => fields.0.push("trace_id", trace),
        _ => {}
    }

    if let service @ Value::Text(_) = fields.take(&["service.name"]) {
        emitter.resource.push("service.name", service);
    }
    let mut log = Log {
        trace_id,
        span_id: spelling::span_id(&fields.take(&["span_id"])),
        time: spelling::time(&fields.take(&["timestamp", "time", "ts", "asctime"]))?,
        observed: spelling::time(&fields.take(&["observed_timestamp"]))?,
        severity_text: fields.text(&["severity_text", "level"]),
        event_name: fields.text(&["event.name"]),
        body: fields.take(&["message"]),
        flags: fields.take(&["trace_flags"]).as_int().unwrap_or(0) as u32,
        dropped_attributes: fields.take(&["dropped_attributes"]).as_int().unwrap_or(0) as u32,
        ..Log::new(emitters.share(emitter))
    };
    let number = fields.take(&["severity_number"]).as_int().and_then(|it| it.try_into().ok());
    log.severity = number.or_else(|| severity(&log.severity_text)).unwrap_or(0);
    // To some loggers `event` is the event's name, and to structlog it is the message.
    match fields.0.text("event") {
        Some(name) if log.event_name.is_empty() && name.contains('.') && !name.contains(' ') => {
            log.event_name = fields.text(&["event"]);
        }
        Some(_) if log.body.is_empty() => log.body = fields.take(&["event"]),
        _ => {}
    }
    Ok(Some(Log { attributes: fields.0, ..log }))
}

/// A level's name, or the number that pino and Bunyan give it.
fn severity(level: &str) -> Option<u8> {
    match level.parse::<u8>() {
        Ok(number @ 10..=60) => Some(number / 10 * 4 - 3),
        _ => Log::severity_named(level),
    }
}

fn flatten(fields: Attributes, flat: &mut Attributes) {
    for (key, value) in fields.0 {
        match value {
            Value::Empty => {}
            Value::Map(inner) if ENVELOPES.contains(&key.as_str()) => flatten(inner, flat),
            Value::Map(inner) if NAMESPACES.contains(&key.as_str()) => {
                let named = |(name, value)| (usual_name(format!("{key}.{name}").into()), value);
                flat.0.extend(inner.0.into_iter().map(named));
            }
            value => flat.push(usual_name(key), value),
        }
    }
}

/// One name for each field that matters, whatever its case and punctuation.
fn usual_name(key: AttributeKey) -> AttributeKey {
    let letters = key.chars().filter(char::is_ascii_alphanumeric);
    let name = match letters.map(|it| it.to_ascii_lowercase()).collect::<Text>().as_str() {
        "traceid" | "oteltraceid" => "trace_id",
        "spanid" | "otelspanid" => "span_id",
        "traceparent" => "traceparent",
        "taskid" => "task_id",
        "handofftaskid" => "handoff.task_id",
        "handoffid" => "handoff.id",
        "workflowid" => "workflow.id",
        "agent" | "agentname" => "agent",
        "agentid" => "agent.id",
        "outputsha256" => "output_sha256",
        "decision" => "decision",
        "decisiontype" if !key.contains('.') => "decision_type",
        "timestamp" | "datetime" => "timestamp",
        "time" => "time",
        "level" | "levelname" | "loglevel" | "severity" => "level",
        "message" | "msg" | "body" => "message",
        "event" => "event",
        "eventname" => "event.name",
        "service" | "servicename" | "otelservicename" => "service.name",
        _ => return key,
    };
    name.into()
}
