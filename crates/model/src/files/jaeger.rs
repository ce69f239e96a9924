//! Traces as Jaeger's query API and its "Download JSON" button give them.

use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use foldhash::HashMap;

use super::spelling::{self, BAD_SPAN_ID, BAD_TRACE_ID, Emitters, Fault, Fields};
use crate::allowance::Allowance;
use crate::{
    Attributes, Batch, DecodeError, Emitter, Event, Link, Span, SpanKind, Status, StatusCode, Text,
    Timestamp, Value, is_content,
};

/// Whether this is a trace, or a response with traces as its `data`.
pub fn recognises(fields: &Fields) -> bool {
    let is_trace = |it: &Attributes| it.get("traceID").is_some() && it.get("spans").is_some();
    match fields.0.get("data") {
        Some(Value::Array(items)) => matches!(items.first(), Some(Value::Map(it)) if is_trace(it)),
        _ => is_trace(&fields.0),
    }
}

pub fn read(mut fields: Fields, emitters: &mut Emitters, batch: &mut Batch) {
    let allowance = &mut Allowance::of(Allowance::usual(&[]));
    if !fields.has(&["data"]) {
        return trace(fields, "", emitters, allowance, batch);
    }
    for (index, item) in fields.objects("data").enumerate() {
        trace(item, &format!("data[{index}]."), emitters, allowance, batch);
    }
}

fn trace(
    mut fields: Fields,
    place: &str,
    emitters: &mut Emitters,
    allowance: &mut Allowance,
    batch: &mut Batch,
) {
    let processes = fields.object("processes").0.0.into_iter();
    let resources: HashMap<Text, Attributes> =
        processes.map(|(id, process)| (id.as_str().into(), resource(process.into()))).collect();
    // A process is copied once for each of its scopes.
    let mut copies = HashMap::<_, Arc<Emitter>>::default();
    for (index, mut fields) in fields.objects("spans").enumerate() {
        let (process, own) = (fields.text(&["processID"]), fields.object("process"));
        let emitter = |scope_name: Text, scope_version: Text| {
            let key = (process, scope_name.clone(), scope_version.clone());
            let scoped =
                |resource| Emitter { resource, scope_name, scope_version, ..Emitter::default() };
            match (resources.get(&key.0), copies.entry(key)) {
                (None, _) => Ok(emitters.share(scoped(resource(own)))),
                (_, Entry::Occupied(copy)) => Ok(copy.get().clone()),
                _ if allowance.is_overspent() => Err("copies of processes take more than 512 MiB"),
                (Some(shared), Entry::Vacant(place)) => {
                    let copy = scoped(shared.clone());
                    allowance.take_scope(&copy);
                    Ok(place.insert(emitters.share(copy)).clone())
                }
            }
        };
        match span(fields, emitter) {
            Ok(span) => batch.records.push(span.into()),
            Err(cause) => batch.reject(DecodeError {
                place: format!("{place}spans[{index}]"),
                cause: cause.into(),
            }),
        }
    }
}

fn resource(mut process: Fields) -> Attributes {
    let mut resource = tags(&mut process, "tags").0;
    resource.0.retain(|(key, _)| key != "service.name");
    resource.push("service.name", process.take(&["serviceName"]));
    resource
}

/// Jaeger has no fields for much of a span, and keeps them as tags.
fn span(
    mut fields: Fields,
    emitter: impl FnOnce(Text, Text) -> Result<Arc<Emitter>, Fault>,
) -> Result<Span, Fault> {
    let own = ids(&mut fields);
    let (trace_id, span_id) = (own.trace_id.ok_or(BAD_TRACE_ID)?, own.span_id.ok_or(BAD_SPAN_ID)?);
    let mut tags = tags(&mut fields, "tags");
    let emitter = emitter(
        tags.text(&["otel.scope.name", "otel.library.name"]),
        tags.text(&["otel.scope.version", "otel.library.version"]),
    )?;
    let failed = tags.0.get("error").and_then(Value::as_bool).is_some()
        && tags.take(&["error"]).as_bool() == Some(true);
    let code = StatusCode::from_name(&tags.text(&["otel.status_code"])).unwrap_or_default();
    let start = Timestamp::default() + micros(fields.take(&["startTime"]))?;
    let mut span = Span {
        name: fields.text(&["operationName"]),
        kind: SpanKind::from_name(&tags.text(&["span.kind"])).unwrap_or(SpanKind::Internal),
        start,
        end: start + micros(fields.take(&["duration"]))?,
        status: Status {
            code: if failed { StatusCode::Error } else { code },
            message: tags.message(&["otel.status_description"]),
        },
        trace_state: tags.text(&["w3c.tracestate"]),
        attributes: tags.0,
        events: fields.objects("logs").map(event).collect::<Result<_, _>>()?,
        ..Span::new(trace_id, span_id, emitter)
    };
    for mut reference in fields.objects("references") {
        let link = ids(&mut reference);
        let is_parent = reference.text(&["refType"]) == "CHILD_OF" && link.trace_id == own.trace_id;
        if is_parent && span.parent_id.is_none() {
            span.parent_id = link.span_id;
        } else {
            span.links.push(link);
        }
    }
    span.parent_id = span.parent_id.or(spelling::span_id(&fields.take(&["parentSpanID"])));
    Ok(span)
}

fn ids(fields: &mut Fields) -> Link {
    Link {
        trace_id: spelling::trace_id(&fields.take(&["traceID"])),
        span_id: spelling::span_id(&fields.take(&["spanID"])),
        ..Link::default()
    }
}

fn micros(value: Value) -> Result<Duration, Fault> {
    let count = value.as_int().and_then(|count| count.try_into().ok());
    count.map(Duration::from_micros).ok_or("times and durations must be whole microseconds")
}

fn event(mut log: Fields) -> Result<Event, Fault> {
    let mut fields = tags(&mut log, "fields");
    Ok(Event {
        time: Timestamp::default() + micros(log.take(&["timestamp"]))?,
        name: fields.text(&["event"]),
        attributes: fields.0,
        dropped_attributes: 0,
    })
}

fn tags(fields: &mut Fields, list: &str) -> Fields {
    let tag = |mut tag: Fields| {
        let (key, value) = (tag.text(&["key"]), tag.take(&["value"]));
        let typed = match (tag.text(&["type"]).as_str(), &value) {
            ("int64", _) => value.as_int().map(Value::Int),
            ("float64", _) => value.to_string().parse().ok().map(Value::Double),
            ("bool", _) => value.as_bool().map(Value::Bool),
            ("binary", Value::Text(text)) => {
                BASE64_STANDARD.decode(text).ok().map(|bytes| Value::Bytes(bytes.into()))
            }
            // Jaeger has no arrays, so a scope or a list of tools was stored as its JSON.
            (_, Value::Text(text)) if text.starts_with('[') && !is_content(&key, &true.into()) => {
                let items = serde_json::from_str::<Vec<Text>>(text).ok();
                items.map(|items| Value::Array(items.into_iter().map(Value::Text).collect()))
            }
            _ => None,
        };
        (key, typed.unwrap_or(value))
    };
    Fields(fields.objects(list).map(tag).collect())
}
