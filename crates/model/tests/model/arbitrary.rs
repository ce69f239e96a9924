//! Records with every field in play, for property tests.

use std::sync::Arc;

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use tracebaton_model::{
    Attributes, Emitter, Event, Link, Log, Record, Signal, Span, SpanId, SpanKind, Status,
    StatusCode, Text, Timestamp, TraceId, Value,
};

pub fn config() -> ProptestConfig {
    ProptestConfig {
        cases: 96,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// The records of one request.
pub fn request() -> impl Strategy<Value = (Signal, Vec<Record>)> {
    let spans = emitter().prop_flat_map(|it| vec(span(it).prop_map(Record::from), 1..3));
    let logs = emitter().prop_flat_map(|it| vec(log(it).prop_map(Record::from), 1..3));
    prop_oneof![
        vec(spans, 1..3).prop_map(|groups| (Signal::Traces, groups.concat())),
        vec(logs, 1..3).prop_map(|groups| (Signal::Logs, groups.concat())),
    ]
}

/// Changes that damage an encoded request.
pub fn damage() -> impl Strategy<Value = Vec<(prop::sample::Index, Option<u8>)>> {
    let byte = prop_oneof![any::<u8>(), select(&b"{}[]\",:\\u\n\x0a\x12"[..])];
    vec((any::<prop::sample::Index>(), option::weighted(0.9, byte)), 1..4)
}

/// Replaces a byte for each change, or cuts the request short there.
pub fn damaged(mut bytes: Vec<u8>, damage: &[(prop::sample::Index, Option<u8>)]) -> Vec<u8> {
    for (index, byte) in damage {
        let at = index.index(bytes.len());
        match byte {
            Some(byte) => bytes[at] = *byte,
            None => bytes.truncate(at + 1),
        }
    }
    bytes
}

fn text() -> BoxedStrategy<Text> {
    let short = vec(any::<char>(), 0..6).prop_map(Text::from_iter);
    prop_oneof![9 => short, 1 => (0..200usize).prop_map(|length| "é\"".repeat(length).into())]
        .boxed()
}

fn value() -> BoxedStrategy<Value> {
    let special = select(vec![f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 1.0, 1e21]);
    let scalar = prop_oneof![
        Just(Value::Empty),
        text().prop_map(Value::Text),
        any::<bool>().prop_map(Value::Bool),
        any::<i64>().prop_map(Value::Int),
        prop_oneof![any::<f64>(), special].prop_map(Value::Double),
        vec(any::<u8>(), 0..6).prop_map(|bytes| Value::Bytes(bytes.into())),
    ];
    let nested = |inner: BoxedStrategy<Value>| {
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(Value::Array),
            vec((text(), inner), 0..3)
                .prop_map(|entries| Value::Map(entries.into_iter().collect())),
        ]
    };
    scalar.prop_recursive(3, 8, 3, nested).boxed()
}

fn attributes() -> BoxedStrategy<Attributes> {
    vec((text(), value()), 0..3).prop_map(Attributes::from_iter).boxed()
}

fn trace_id() -> impl Strategy<Value = TraceId> {
    (1..=u128::MAX).prop_map(|id| TraceId::from_bytes(&id.to_be_bytes()).unwrap())
}

fn span_id() -> impl Strategy<Value = SpanId> {
    (1..=u64::MAX).prop_map(|id| SpanId::from_bytes(&id.to_be_bytes()).unwrap())
}

prop_compose! {
    fn emitter()(
        [resource, scope_attributes] in [attributes(), attributes()],
        [resource_schema_url, scope_name, scope_version, scope_schema_url] in [text(), text(), text(), text()],
        [resource_dropped_attributes, scope_dropped_attributes] in any::<[u32; 2]>(),
    ) -> Arc<Emitter> {
        Arc::new(Emitter {
            resource, resource_dropped_attributes, resource_schema_url, scope_name, scope_version,
            scope_attributes, scope_dropped_attributes, scope_schema_url,
        })
    }
}

prop_compose! {
    fn event()(
        time in any::<u64>(), name in text(), attributes in attributes(), dropped_attributes in 0..3u32,
    ) -> Event {
        Event { time: Timestamp(time), name, attributes, dropped_attributes }
    }
}

prop_compose! {
    fn link()(
        trace_id in option::of(trace_id()), span_id in option::of(span_id()), trace_state in text(),
        attributes in attributes(), [dropped_attributes, flags] in any::<[u32; 2]>(),
    ) -> Link {
        Link { trace_id, span_id, trace_state, attributes, dropped_attributes, flags }
    }
}

prop_compose! {
    fn span(emitter: Arc<Emitter>)(
        (trace_id, span_id, parent_id) in (trace_id(), span_id(), option::of(span_id())),
        [name, trace_state, message] in [text(), text(), text()],
        kind in select(&SpanKind::ALL[..]),
        code in select(&StatusCode::ALL[..]),
        [start, end] in any::<[u64; 2]>(),
        attributes in attributes(),
        events in vec(event(), 0..2),
        links in vec(link(), 0..2),
        [flags, dropped_attributes, dropped_events, dropped_links] in any::<[u32; 4]>(),
    ) -> Span {
        let message = if message.is_empty() { Value::Empty } else { Value::Text(message) };
        Span {
            parent_id, name, kind, start: Timestamp(start), end: Timestamp(end),
            status: Status { code, message }, attributes, events, links, trace_state, flags,
            dropped_attributes, dropped_events, dropped_links,
            ..Span::new(trace_id, span_id, emitter.clone())
        }
    }
}

prop_compose! {
    fn log(emitter: Arc<Emitter>)(
        (trace_id, span_id) in (option::of(trace_id()), option::of(span_id())),
        [time, observed] in any::<[u64; 2]>(),
        severity in 0..=24u8,
        [severity_text, event_name] in [text(), text()],
        body in value(),
        attributes in attributes(),
        [flags, dropped_attributes] in any::<[u32; 2]>(),
    ) -> Log {
        Log {
            trace_id, span_id, time: Timestamp(time), observed: Timestamp(observed), severity,
            severity_text, event_name, body, attributes, flags, dropped_attributes,
            ..Log::new(emitter.clone())
        }
    }
}
