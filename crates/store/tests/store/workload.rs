//! Seeded workflows of every kind that the store treats differently.

use std::sync::Arc;

use fastrand::Rng;
use tracebaton_analysis::scenario::Scenario;
use tracebaton_model::{Attributes, Record, Value};

pub fn uuid(rng: &mut Rng) -> String {
    let digits = format!("{:032x}", rng.u128(..));
    format!(
        "{}-{}-4{}-a{}-{}",
        &digits[..8],
        &digits[8..12],
        &digits[13..16],
        &digits[17..20],
        &digits[20..]
    )
}

/// One trace, in which what arrives is what was sent unless it is `faulty`.
pub fn delegation(number: u32, faulty: bool) -> Vec<Record> {
    let (sent, other) = ("ab".repeat(32), "cd".repeat(32));
    let mut s = Scenario::numbered(number);
    s.wait(std::time::Duration::from_secs(number.into())).agent("intake", |s| {
        s.tool("read_document", "{}", &format!("Application of marker{number}"));
        s.log("read the document").handoff("intake", "review", |s| {
            s.agent("review", |s| s.model("Review this", "Approved"))
                .with("handoff.received_payload_sha256", if faulty { &*other } else { &*sent })
        });
        s.with("handoff.payload_sha256", &*sent)
            .with("handoff.task_id", format!("t-{number}"))
            .with("handoff.principal", format!("user:{}", number % 3))
    });
    s.records()
}

/// Three traces. The first and last share nothing, and each shares a task id with the second.
pub fn chain(number: u32, rng: &mut Rng) -> [Vec<Record>; 3] {
    let (first, second) = (uuid(rng), uuid(rng));
    let mut s = Scenario::numbered(number);
    s.agent("planner", |s| {
        s.handoff("planner", "researcher", |s| s).with("handoff.task_id", &*first)
    });
    s.trace(|s| {
        s.agent("researcher", |s| {
            s.handoff("researcher", "writer", |s| s).with("handoff.task_id", &*second)
        })
        .with("handoff.task_id", &*first)
    });
    s.trace(|s| s.agent("writer", |s| s.log("wrote it")).with("handoff.task_id", &*second));
    let records = s.records();
    [0, 2, 4].map(|start| records[start..start + 2].to_vec())
}

/// Every type of value in every place, and two different spans under one id.
pub fn oddities(number: u32) -> Vec<Record> {
    let map: Attributes = [("a.b", Value::Int(1)), ("bytes", "text".into())].into_iter().collect();
    let values = [
        Value::Empty,
        "a\0b \"\\ é".into(),
        "long ".repeat(100).into(),
        true.into(),
        Value::Int(9_007_199_254_740_993),
        Value::Int(i64::MIN),
        Value::Double(1.0),
        Value::Double(1e300),
        Value::Double(f64::NAN),
        Value::Double(f64::NEG_INFINITY),
        Value::Bytes([0, 255].into()),
        Value::Array(vec![Value::Empty, Value::Array(Vec::new()), Value::Double(0.1)]),
        Value::Map(Attributes::default()),
        Value::Map(map),
    ];
    let attributes: Attributes =
        values.into_iter().zip(0..).map(|(it, n)| (format!("k{n}"), it)).collect();
    let mut s = Scenario::numbered(number);
    s.span("a\0b", |s| s.event("happened", &[("k", "v")]).log("said"));
    let mut records = s.records();
    let [Record::Log(log), Record::Span(span)] = &mut records[..] else { unreachable!() };
    let (log, span) = (Arc::make_mut(log), Arc::make_mut(span));
    (log.body, log.severity, log.flags) = (Value::Map(attributes.clone()), 9, 1);
    (span.trace_state, span.flags, span.dropped_links) = ("a=b".into(), u32::MAX, 2);
    span.status.message = "it failed".into();
    span.links.push(Default::default());
    Arc::make_mut(&mut span.emitter).scope_attributes = attributes.clone();
    let places =
        [&mut span.attributes, &mut span.events[0].attributes, &mut span.links[0].attributes];
    places.into_iter().chain([&mut log.attributes]).for_each(|it| *it = attributes.clone());

    let mut rival = span.clone();
    (rival.name, rival.end.0) = ("rival".into(), u64::MAX);
    records.push(rival.into());
    records
}

/// A log record that joins nothing.
pub fn loose_log(text: &str) -> Record {
    Scenario::new().log(text).records().remove(0)
}
