//! Late records, merges and compaction.

use fastrand::Rng;
use tracebaton_analysis::{Kind, Rules};
use tracebaton_store::{Content, FindingFilter, WorkflowFilter};

use crate::fixture::{Fixture, assert_same_records};
use crate::workload::{chain, delegation};

#[test]
fn a_record_that_joins_two_sealed_workflows_merges_them_and_both_ids_last() {
    let (fixture, [first, bridge, last]) = (Fixture::new(), chain(1, &mut Rng::with_seed(1)));
    fixture.send(&[&first[..], &last].concat());
    fixture.maintain();
    let former: Vec<_> = fixture.list(WorkflowFilter::default()).iter().map(|it| it.id).collect();
    assert_eq!(former.len(), 2);

    fixture.send(&bridge);
    for _ in ["open", "sealed"] {
        let [merged] = &fixture.list(WorkflowFilter::default())[..] else {
            panic!("not one workflow")
        };
        assert_eq!(merged.trace_ids.len(), 3);
        for id in &former {
            assert_eq!(fixture.workflow(*id).unwrap().id, merged.id);
        }
        fixture.maintain();
    }
}

#[test]
fn a_finding_withdraws_itself_when_what_was_missing_turns_up() {
    let fixture = Fixture::new();
    let rules = "[[workflow]]\nmatch = '*'\norphan_after = '1ns'";
    fixture.store().set_rules(Rules::parse(rules, |_| Err("no schemas")).unwrap());
    let broken_chains = || {
        let filter = FindingFilter { kind: Some(Kind::BrokenChain), ..Default::default() };
        let page = fixture.store().findings(&fixture.project, &filter, Content::Shown);
        fixture.run(page).unwrap().items.len()
    };
    let mut records = delegation(1, false);
    let handoff = records.remove(records.len() - 2);
    fixture.send(&records);
    fixture.maintain();
    assert_eq!(broken_chains(), 1);
    fixture.send(&[handoff]);
    assert_eq!(broken_chains(), 0);
}

#[test]
fn new_rules_do_not_rewrite_history() {
    let fixture = Fixture::new();
    let [before, after] = [1, 2].map(|number| delegation(number, false));
    fixture.send(&before);
    fixture.maintain();
    fixture
        .store()
        .set_rules(Rules::parse("known_agents = ['intake']", |_| Err("no schemas")).unwrap());
    fixture.send(&[&before[..], &after].concat());
    fixture.maintain();
    let findings = [before, after]
        .map(|it| fixture.workflow(it[0].trace_id().unwrap()).unwrap().findings.len());
    assert_eq!(findings, [0, 1]);
}

#[test]
fn compaction_leaves_one_segment_that_reads_the_same() {
    let mut fixture = Fixture::new();
    let workflows: Vec<_> = (1..=5).map(|number| delegation(number, true)).collect();
    let mut readings = Vec::new();
    for records in &workflows {
        fixture.send(records);
        readings.push(serde_json::json!(fixture.workflow(records[0].trace_id().unwrap())));
        fixture.stop();
        fixture.start().unwrap();
    }
    assert_eq!(fixture.files("segments/default/spans").len(), 5);
    fixture.maintain();
    for part in ["spans", "logs", "content", "workflows", "handoffs", "findings"] {
        assert_eq!(fixture.files(&format!("segments/default/{part}")).len(), 1, "{part}");
    }
    for (records, reading) in workflows.iter().zip(readings) {
        let trace_id = records[0].trace_id().unwrap();
        assert_same_records(&fixture.records(trace_id), records);
        assert_eq!(serde_json::json!(fixture.workflow(trace_id)), reading);
    }
}
