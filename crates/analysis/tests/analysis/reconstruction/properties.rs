//! What holds for any records: order and repetition change nothing, and nothing is lost.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use tracebaton_analysis::scenario::Scenario;
use tracebaton_analysis::{Rules, analyze, distinct, reconstruct, steps};
use tracebaton_model::{Link, Record, SpanId, SpanKind, Timestamp};

use super::{UUID, capture_folders, idle, records_in, workflows};

fn config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// The records in another order, some of them twice.
fn redelivered(records: &[Record], seed: u64) -> Vec<Record> {
    let twice = records.iter().chain(records.iter().step_by(1 + seed as usize % 3));
    let mut keyed: Vec<_> = twice.cloned().zip(0_u64..).collect();
    keyed.sort_by_key(|(_, at)| xxhash_rust::xxh3::xxh3_64_with_seed(&at.to_be_bytes(), seed));
    keyed.into_iter().map(|it| it.0).collect()
}

/// Records of every kind with few ids, names and times between them, so that they collide.
fn tangle() -> impl Strategy<Value = Vec<Record>> {
    proptest::collection::vec(any::<[u8; 10]>(), 1..24).prop_map(|picks| {
        let mut s = Scenario::new();
        let span_id = |pick: u8| SpanId::from_bytes(&u64::from(pick % 20).to_be_bytes());
        for [kind, name, other, id, parent, link, start, length, extra, value] in picks {
            let [name, other] = [name, other].map(|it| ["a", "b", "c"][usize::from(it % 3)]);
            match kind % 8 {
                0..3 => idle(&mut s, name),
                3 => s.handoff(name, other, |s| s),
                4 => s.tool_around(&format!("transfer_to_{other}"), |s| s),
                5 => s.model("Income 96,000", other).with("gen_ai.agent.name", name),
                6 => s.span("a → unknown.handoff", |s| s),
                _ => s.span("step", |s| {
                    s.log(other).with("agent", name).with("output_sha256", other)
                }),
            };
            let keys = [
                "handoff.id",
                "handoff.task_id",
                "handoff.payload_sha256",
                "handoff.received_payload_sha256",
                "workflow.parent_agent",
                "task.state",
                "handoff.receiver",
                "handoff.sender",
            ];
            s.with(keys[usize::from(extra % 8)], ["a", "b", UUID][usize::from(value % 3)]);
            s.edit(|span| {
                span.span_id = span_id(id).unwrap_or(span.span_id);
                span.parent_id = span_id(parent);
                span.start = Timestamp(u64::from(start % 8) * 1_000_000_000);
                span.end = Timestamp(u64::from(start % 8 + length % 4) * 1_000_000_000);
                span.kind = SpanKind::from_number(u64::from(extra / 32));
                let link = Link {
                    trace_id: Some(span.trace_id),
                    span_id: span_id(link),
                    ..Link::default()
                };
                span.links.extend(Some(link).filter(|_| value > 200));
            });
        }
        s.records()
    })
}

proptest! {
    #![proptest_config(config(400))]

    #[test]
    fn any_records_read_the_same_in_any_order(records in tangle(), seed: u64) {
        let (again, rules) = (redelivered(&records, seed), Rules::default());
        prop_assert_eq!(analyze(&again, &rules), analyze(&records, &rules));
        prop_assert_eq!(steps(&again), steps(&records));
    }

    #[test]
    fn each_record_is_one_step_and_each_hop_follows_its_cause(records in tangle()) {
        let workflow = reconstruct(&records).unwrap();
        let ids: std::collections::HashSet<_> = workflow.views().iter().map(|it| it.id).collect();
        prop_assert_eq!(ids.len(), distinct(&records).len());
        prop_assert!(workflow.each_hop().all(|(at, hop)| hop.previous < Some(at)));
        let ids: std::collections::HashSet<_> = workflow.hops.iter().map(|it| it.handoff.id).collect();
        prop_assert_eq!(ids.len(), workflow.instrumentation().hops.len());
    }
}

#[test]
fn captures_read_the_same_in_any_order() {
    for (seed, folder) in (0..).zip(capture_folders()) {
        let records = records_in(&folder);
        assert_eq!(workflows(redelivered(&records, seed)), workflows(records), "{folder:?}");
    }
}

#[test]
fn a_very_deep_chain_needs_no_stack() {
    let (mut s, mut parent) = (Scenario::new(), None);
    for depth in 0..20_000 {
        idle(&mut s, &format!("agent {depth}")).edit(|span| {
            (span.parent_id, span.end) = (parent.replace(span.span_id), Timestamp::MAX);
        });
    }
    let found = s.settled(&Rules::default());
    assert_eq!(found.handoffs.last().unwrap().depth, 19_999);
    assert_eq!(steps(&s.records()).last().unwrap().depth, 19_999);
}
