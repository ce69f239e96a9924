//! Records as the generated types of `opentelemetry-proto`, which our codec is held against.

use opentelemetry_proto::tonic::common::v1::{self as common, any_value};
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::{logs::v1 as logs, trace::v1 as trace};
use prost::Message;
use tracebaton_model::{Attributes, Emitter, Log, Record, Signal, Span, SpanId, TraceId, Value};

/// The request as the reference implementation encodes it.
pub fn encode(signal: Signal, records: &[Record]) -> Vec<u8> {
    let groups = records.chunk_by(|a, b| std::sync::Arc::ptr_eq(a.emitter(), b.emitter()));
    let parts = groups.map(|group| (group[0].emitter(), group.iter()));
    match signal {
        Signal::Traces => {
            let group =
                |(emitter, records): (&std::sync::Arc<Emitter>, std::slice::Iter<Record>)| {
                    trace::ResourceSpans {
                        resource: resource(emitter),
                        schema_url: emitter.resource_schema_url.to_string(),
                        scope_spans: vec![trace::ScopeSpans {
                            scope: scope(emitter),
                            schema_url: emitter.scope_schema_url.to_string(),
                            spans: records.filter_map(Record::as_span).map(span).collect(),
                        }],
                    }
                };
            trace::TracesData { resource_spans: parts.map(group).collect() }.encode_to_vec()
        }
        Signal::Logs => {
            let mut data = logs::LogsData::default();
            for (emitter, records) in parts {
                data.resource_logs.push(logs::ResourceLogs {
                    resource: resource(emitter),
                    schema_url: emitter.resource_schema_url.to_string(),
                    scope_logs: vec![logs::ScopeLogs {
                        scope: scope(emitter),
                        schema_url: emitter.scope_schema_url.to_string(),
                        log_records: records.filter_map(Record::as_log).map(log).collect(),
                    }],
                });
            }
            data.encode_to_vec()
        }
    }
}

/// The request once the reference implementation has decoded and encoded it.
pub fn reencode(signal: Signal, request: &[u8]) -> Vec<u8> {
    match signal {
        Signal::Traces => trace::TracesData::decode(request).unwrap().encode_to_vec(),
        Signal::Logs => logs::LogsData::decode(request).unwrap().encode_to_vec(),
    }
}

fn resource(emitter: &Emitter) -> Option<Resource> {
    Some(Resource {
        attributes: key_values(&emitter.resource),
        dropped_attributes_count: emitter.resource_dropped_attributes,
        ..Resource::default()
    })
}

fn scope(emitter: &Emitter) -> Option<common::InstrumentationScope> {
    Some(common::InstrumentationScope {
        name: emitter.scope_name.to_string(),
        version: emitter.scope_version.to_string(),
        attributes: key_values(&emitter.scope_attributes),
        dropped_attributes_count: emitter.scope_dropped_attributes,
    })
}

fn span(span: &Span) -> trace::Span {
    let event = |event: &tracebaton_model::Event| trace::span::Event {
        time_unix_nano: event.time.0,
        name: event.name.to_string(),
        attributes: key_values(&event.attributes),
        dropped_attributes_count: event.dropped_attributes,
    };
    let link = |link: &tracebaton_model::Link| trace::span::Link {
        trace_id: trace_id(link.trace_id),
        span_id: span_id(link.span_id),
        trace_state: link.trace_state.to_string(),
        attributes: key_values(&link.attributes),
        dropped_attributes_count: link.dropped_attributes,
        flags: link.flags,
    };
    // By name, so that our numbering is checked too.
    let kind = format!("SPAN_KIND_{}", span.kind).to_uppercase();
    let code = format!("STATUS_CODE_{}", span.status.code).to_uppercase();
    let status = trace::Status {
        message: span.status.message.to_string(),
        code: trace::status::StatusCode::from_str_name(&code).unwrap().into(),
    };
    trace::Span {
        trace_id: trace_id(Some(span.trace_id)),
        span_id: span_id(Some(span.span_id)),
        trace_state: span.trace_state.to_string(),
        parent_span_id: span_id(span.parent_id),
        flags: span.flags,
        name: span.name.to_string(),
        kind: trace::span::SpanKind::from_str_name(&kind).unwrap().into(),
        start_time_unix_nano: span.start.0,
        end_time_unix_nano: span.end.0,
        attributes: key_values(&span.attributes),
        dropped_attributes_count: span.dropped_attributes,
        events: span.events.iter().map(event).collect(),
        dropped_events_count: span.dropped_events,
        links: span.links.iter().map(link).collect(),
        dropped_links_count: span.dropped_links,
        status: Some(status).filter(|status| *status != trace::Status::default()),
    }
}

fn log(log: &Log) -> logs::LogRecord {
    logs::LogRecord {
        time_unix_nano: log.time.0,
        observed_time_unix_nano: log.observed.0,
        severity_number: log.severity.into(),
        severity_text: log.severity_text.to_string(),
        body: Some(any_value(&log.body)).filter(|body| body.value.is_some()),
        attributes: key_values(&log.attributes),
        dropped_attributes_count: log.dropped_attributes,
        flags: log.flags,
        trace_id: trace_id(log.trace_id),
        span_id: span_id(log.span_id),
        event_name: log.event_name.to_string(),
    }
}

fn trace_id(id: Option<TraceId>) -> Vec<u8> {
    id.iter().flat_map(|id| *id.as_bytes()).collect()
}

fn span_id(id: Option<SpanId>) -> Vec<u8> {
    id.iter().flat_map(|id| *id.as_bytes()).collect()
}

fn key_values(attributes: &Attributes) -> Vec<common::KeyValue> {
    let entries = attributes.iter().map(|(key, value)| (key.to_string(), Some(any_value(value))));
    entries.map(|(key, value)| common::KeyValue { key, value, key_strindex: 0 }).collect()
}

fn any_value(value: &Value) -> common::AnyValue {
    let value = match value {
        Value::Empty => return common::AnyValue::default(),
        Value::Text(_) | Value::Withheld(_) => any_value::Value::StringValue(value.to_string()),
        Value::Bool(flag) => any_value::Value::BoolValue(*flag),
        Value::Int(int) => any_value::Value::IntValue(*int),
        Value::Double(double) => any_value::Value::DoubleValue(*double),
        Value::Bytes(bytes) => any_value::Value::BytesValue(bytes.to_vec()),
        Value::Array(items) => any_value::Value::ArrayValue(common::ArrayValue {
            values: items.iter().map(any_value).collect(),
        }),
        Value::Map(entries) => {
            any_value::Value::KvlistValue(common::KeyValueList { values: key_values(entries) })
        }
    };
    common::AnyValue { value: Some(value) }
}
