//! Seeded workflows with every kind of field and value.

use std::sync::Arc;

use fastrand::Rng;
use tracebaton_ledger::{Commitment, Seal};
use tracebaton_model::{
    Attributes, Emitter, Event, Link, Log, Record, Span, SpanId, Timestamp, TraceId, Value,
};

pub fn trace() -> TraceId {
    TraceId::from_bytes(&[7; 16]).unwrap()
}

pub fn seal(commitment: Commitment) -> Seal {
    let (project, trace_id) = ("default".into(), Some(trace()));
    Seal { seal: 1, project, at: Timestamp(1), trace_id, commitment }
}

/// Twelve spans that repeat a growing conversation, then log records that differ only in body.
pub fn workflow(rng: &mut Rng) -> Vec<Record> {
    let resource = Attributes::from_iter([("service.name", "loans")]);
    let emitter = Arc::new(Emitter { resource, scope_name: "test".into(), ..Emitter::default() });
    let mut conversation = String::new();
    let mut records = Vec::new();
    for _ in 0..12 {
        conversation.extend((0..rng.usize(1..700)).map(|_| rng.choice(['a', 'é', 'è']).unwrap()));
        let id = SpanId::from_bytes(&rng.u64(1..).to_be_bytes()).unwrap();
        let mut span = Span::new(trace(), id, emitter.clone());
        (span.name, span.start, span.end) = ("chat".into(), Timestamp(rng.u64(1..4)), Timestamp(9));
        span.attributes = attributes(rng);
        span.attributes.push("gen_ai.input.messages", conversation.as_str());
        span.events.push(Event { attributes: attributes(rng), ..Event::default() });
        let link = Link { trace_id: Some(trace()), span_id: Some(id), ..Link::default() };
        span.links.push(Link { attributes: attributes(rng), ..link });
        span.status.message = if rng.bool() { "refused".into() } else { Value::Empty };
        span.receipt.at = Timestamp(rng.u64(1..1 << 62));
        records.push(span.into());
    }
    let log = |body: &str| Log {
        body: body.into(),
        trace_id: Some(trace()),
        ..Log::new(emitter.clone())
    };
    records.extend(["one", "two", "three"].map(|body| log(body).into()));
    records
}

fn attributes(rng: &mut Rng) -> Attributes {
    (0..rng.usize(0..4)).map(|index| (format!("key{index}"), value(rng))).collect()
}

fn value(rng: &mut Rng) -> Value {
    match rng.u8(0..8) {
        0 => Value::Empty,
        1 => rng.bool().into(),
        2 => rng.i64(..).into(),
        3 => rng.choice([-0.0, 1.0, 0.1, -f64::NAN, f64::INFINITY, 1e300]).unwrap().into(),
        4 => Value::Bytes([rng.u8(..)].into()),
        5 => Value::Array(vec![value(rng), value(rng)]),
        6 => Value::Map(Attributes::from_iter([("inner", value(rng))])),
        _ => "text \0 \"quoted\"".into(),
    }
}

pub fn edit(record: &mut Record, change: impl FnOnce(&mut Span)) {
    let Record::Span(span) = record else { panic!("not a span") };
    change(Arc::make_mut(span));
}

pub fn name(record: &Record) -> String {
    format!("span {} of trace {}", record.span_id().unwrap(), trace())
}
