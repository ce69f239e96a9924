//! A workflow that never stops growing.

use std::time::Duration;

use tracebaton_analysis::scenario::Scenario;
use tracebaton_model::Record;
use tracebaton_store::{Content, Error, Settings};

use crate::fixture::{Fixture, assert_same_records};
use crate::workload::delegation;

const LIMIT: usize = 1 << 20;

fn fixture() -> Fixture {
    let seal_after = Duration::from_secs(3600);
    Fixture::with(Settings { seal_after, max_workflow_size: LIMIT, ..Settings::default() })
}

/// Ten handoffs beneath a root that has not ended, each a fifth of the limit.
fn rounds() -> Vec<Vec<Record>> {
    let (mut s, padding) = (Scenario::numbered(7), "words ".repeat(LIMIT / 32));
    s.span("root", |s| {
        (0..10).fold(s, |s, _| s.handoff("a", "b", |s| s.agent("b", |s| s.tool("t", "", &padding))))
    });
    s.records().chunks_exact(3).map(Vec::from).collect()
}

#[test]
fn a_large_workflow_is_read_in_full_when_asked_for_and_once_it_rests() {
    let (mut fixture, rounds) = (fixture(), rounds());
    let trace = rounds[0][0].trace_id().unwrap();
    for (count, round) in (1..).zip(&rounds[..4]) {
        fixture.send(round);
        assert_eq!(fixture.workflow(trace).unwrap().handoffs.len(), count);
        // It is sealed without being read, and comes again as an exporter's retry would.
        fixture.stop();
        fixture.start().unwrap();
        fixture.send(round);
        assert_eq!(fixture.workflow(trace).unwrap().handoffs.len(), count);
        fixture.stop();
        fixture.start().unwrap();
    }
    assert_same_records(&fixture.records(trace), &rounds[..4].concat());
    fixture.maintain();
    assert_eq!((fixture.stats().spans, fixture.stats().workflows), (12, 1));
}

#[test]
fn one_past_the_limit_keeps_its_records_and_its_last_reading_and_troubles_no_other() {
    let (mut fixture, rounds) = (fixture(), rounds());
    let (trace, other) = (rounds[0][0].trace_id().unwrap(), delegation(1, true));
    for round in &rounds {
        fixture.send(round);
        fixture.maintain();
    }
    fixture.send(&other);
    fixture.maintain();
    assert_eq!(fixture.stats().pending, 0);
    assert_eq!(fixture.workflow(other[0].trace_id().unwrap()).unwrap().findings.len(), 1);
    let read = fixture.store().records(&fixture.project, trace.into(), Content::Shown);
    assert!(matches!(fixture.run(read), Err(Error::TooLarge)));
    assert!((4..10).contains(&fixture.workflow(trace).unwrap().handoffs.len()));

    fixture.stop();
    fixture.settings.max_workflow_size = 4 * LIMIT;
    fixture.start().unwrap();
    fixture.maintain();
    assert_same_records(&fixture.records(trace), &rounds.concat());
    assert_eq!(fixture.workflow(trace).unwrap().handoffs.len(), 10);
}

#[test]
fn many_records_under_one_id_are_each_kept_once() {
    let fixture = Fixture::new();
    let rival = |n: i64| Scenario::new().span("step", |s| s).with("attempt", n).records();
    let rivals: Vec<_> = (0..100).flat_map(rival).collect();
    for _ in 0..2 {
        fixture.send(&rivals);
        fixture.send(&rivals);
        fixture.maintain();
    }
    assert_same_records(&fixture.records(rivals[0].trace_id().unwrap()), &rivals);
}
