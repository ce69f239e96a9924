//! Order, batching, repetition, sealing and restarts change nothing.

use std::time::Duration;

use fastrand::Rng;
use serde_json::json;
use tracebaton_analysis::{Moment, Rules, analyze, join};
use tracebaton_model::Record;
use tracebaton_store::{Content, FindingFilter, Settings, Stats, WorkflowFilter};

use crate::fixture::{Fixture, assert_same_records};
use crate::workload;

const QUIET: Duration = Duration::from_secs(1);

fn workflows(rng: &mut Rng) -> Vec<Vec<Record>> {
    let one = |number| match number % 4 {
        0 => workload::oddities(number),
        1 => workload::chain(number, rng).concat(),
        _ => workload::delegation(number, rng.bool()),
    };
    (1..=12).map(one).collect()
}

#[test]
fn any_delivery_of_the_same_records_gives_the_same_store() {
    for seed in 0..8 {
        let mut rng = Rng::with_seed(seed);
        let workflows = workflows(&mut rng);
        let loose = ["one", "two"].map(workload::loose_log);
        let mut deliveries: Vec<_> = workflows.iter().flatten().chain(&loose).cloned().collect();
        let distinct = deliveries.clone();
        deliveries.extend((0..30).map(|_| distinct[rng.usize(..distinct.len())].clone()));
        rng.shuffle(&mut deliveries);

        // Every other run seals by itself as well, at once and under memory pressure.
        let hasty =
            Settings { seal_after: Duration::ZERO, memory_budget: 64 << 10, ..Settings::default() };
        let patient = Settings { seal_after: QUIET, ..Settings::default() };
        let mut fixture = Fixture::with(if seed % 2 == 0 { patient } else { hasty });
        while !deliveries.is_empty() {
            fixture.send(&deliveries.split_off(deliveries.len().saturating_sub(rng.usize(1..9))));
            match rng.u8(..12) {
                0 | 1 => fixture.maintain(),
                2 | 3 => drop(fixture.list(WorkflowFilter::default())),
                4 => fixture.crash(),
                5 => fixture.stop(),
                _ => {}
            }
            fixture.start_if_stopped();
        }

        let spans = distinct.iter().filter_map(Record::as_span).count() as u64;
        let counted = |stats: Stats| (stats.logs, stats.workflows);
        let expected = (distinct.len() as u64 - spans, workflows.len() as u64);
        assert_eq!(counted(fixture.stats()), expected, "seed {seed}, before sealing");
        workflows.iter().for_each(|it| assert_same_records(&fixture.records(home(it)), it));
        fixture.maintain();
        assert_eq!(counted(fixture.stats()), expected, "seed {seed}");
        assert_eq!(fixture.files("journal").len(), 0, "seed {seed}");
        // Stopping seals a workflow without settling it.
        std::thread::sleep(QUIET);
        assert_readings(&fixture, &workflows, seed);
    }
}

fn home(records: &[Record]) -> join::Key {
    join::home(&records[0]).unwrap()
}

fn assert_readings(fixture: &Fixture, workflows: &[Vec<Record>], seed: u64) {
    let (mut findings, mut spans) = (Vec::new(), 0);
    for records in workflows {
        let expected = analyze(records, &Rules::default()).unwrap().at(Moment::SETTLED);
        assert_same_records(&fixture.records(expected.id), records);
        for trace_id in &expected.trace_ids {
            assert_eq!(json!(fixture.workflow(*trace_id)), json!(expected), "seed {seed}");
        }
        findings.extend(expected.findings.iter().map(|finding| (finding.id, expected.id)));
        spans += expected.span_count as u64;
    }
    let filter = FindingFilter::default();
    let listed = fixture.run(fixture.store().findings(&fixture.project, &filter, Content::Hidden));
    let mut listed: Vec<_> =
        listed.unwrap().items.iter().map(|it| (it.finding.id, it.finding.workflow_id)).collect();
    listed.sort();
    findings.sort();
    assert!(!findings.is_empty());
    assert_eq!(listed, findings, "seed {seed}");
    assert_eq!((fixture.stats().spans, fixture.stats().pending), (spans, 0), "seed {seed}");
}
