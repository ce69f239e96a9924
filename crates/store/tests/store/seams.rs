//! What the store needs of its journal, its objects and its catalog, whatever they are kept on.
//! `.ci/suites/cluster` runs these again on JetStream, S3 and PostgreSQL.

use std::sync::Arc;
use std::time::Duration;

use tracebaton_analysis::scenario::Scenario;
use tracebaton_model::Record;
use tracebaton_store::{Restore, Target, verify};

use crate::fixture::{Fixture, assert_same_records};
use crate::workload::{delegation, loose_log, oddities};

fn assert_holds(fixture: &Fixture, workflows: &[Vec<Record>]) {
    for records in workflows {
        assert_same_records(&fixture.records(records[0].trace_id().unwrap()), records);
    }
}

fn assert_verifies(fixture: &Fixture, records: usize) {
    let found =
        fixture.run(verify(fixture.folder(), &fixture.settings.storage, None, &[])).unwrap();
    assert_eq!((&found.problems[..], found.records), (&[][..], records as u64));
}

mod journal {
    use super::*;

    #[test]
    fn what_was_acknowledged_outlasts_a_crash_and_is_kept_once() {
        let mut fixture = Fixture::new();
        let workflows = [delegation(1, false), oddities(2), delegation(3, true)];
        let all = [&workflows.concat()[..], &[loose_log("alone")]].concat();
        for _ in 0..2 {
            fixture.send(&all);
            fixture.crash();
            fixture.start().unwrap();
        }
        fixture.maintain();
        assert_holds(&fixture, &workflows);
        assert_verifies(&fixture, all.len());
    }

    #[test]
    fn a_record_of_megabytes_comes_through_whole() {
        let text: String = (0..400_000).map(|number| format!("w{number} ")).collect();
        let mut scenario = Scenario::numbered(1);
        scenario.agent("reader", |s| s.tool("read", "{}", &text));
        let (mut fixture, workflows) = (Fixture::new(), [scenario.records()]);
        fixture.send(&workflows[0]);
        fixture.crash();
        fixture.start().unwrap();
        fixture.maintain();
        assert_holds(&fixture, &workflows);
    }

    #[test]
    fn records_are_pending_until_they_are_sealed() {
        let (fixture, records) = (Fixture::new(), delegation(1, false));
        fixture.send(&records);
        let stats = fixture.stats();
        assert!([stats.pending, stats.spans + stats.logs].contains(&(records.len() as u64)));
        fixture.maintain();
        let stats = fixture.stats();
        assert_eq!((stats.pending, stats.spans + stats.logs), (0, records.len() as u64));
    }
}

mod objects {
    use super::*;

    #[test]
    fn merged_and_rewritten_segments_read_the_same_and_verify() {
        let fixture = Fixture::new();
        let mut workflows: Vec<_> = (1..=3).map(|number| delegation(number, true)).collect();
        for records in &workflows {
            fixture.send(records);
            fixture.maintain();
        }
        let erased = workflows.remove(1)[0].trace_id().unwrap();
        let target = Target::Workflow(erased.to_string());
        fixture.run(fixture.store().erase(&fixture.project, &target)).unwrap();
        assert_eq!(fixture.records(erased), []);
        let erasures = || fixture.run(fixture.store().erasures(&fixture.project, None)).unwrap();
        while erasures()[0].receipt.is_none() {
            std::thread::sleep(Duration::from_millis(50));
        }
        assert_holds(&fixture, &workflows);
        assert_verifies(&fixture, workflows.concat().len());
    }
}

mod catalog {
    use super::*;

    #[test]
    fn names_of_any_length_and_with_any_character_are_listed() {
        let mut rng = fastrand::Rng::with_seed(1);
        let long: String = (0..20_000).map(|_| rng.lowercase()).collect();
        let mut scenario = Scenario::numbered(1);
        scenario.agent(&long, |s| {
            s.tool(&long, "{}", "").with("workflow.id", &*long).tool("a\0b", "{}", "");
            s.tool("a\u{fffd}b", "{}", "")
                .handoff(&long, "'?\\", |s| s)
                .with("handoff.principal", &*long)
        });
        let fixture = Fixture::new();
        fixture.send(&scenario.records());
        fixture.maintain();
        assert_eq!(fixture.list(Default::default()).len(), 1);
        let agents = fixture.run(fixture.store().agents(&fixture.project)).unwrap();
        assert!(agents.iter().any(|it| it.agent.name == "'?\\"));
    }

    #[test]
    fn a_backup_restores_to_a_store_that_reads_the_same_and_goes_on() {
        let (original, mut workflows) = (Fixture::new(), vec![delegation(1, true), oddities(2)]);
        original.send(&workflows.concat());
        let backup = original.folder().join("backup.tar");
        let file = std::fs::File::create(&backup).unwrap();
        original.run(Arc::clone(original.store()).backup(file)).unwrap();

        let mut copy = Fixture::unstarted(original.settings.clone());
        let keys = Some(original.folder().join("keys"));
        let restore = Restore { backup, data: copy.folder().into(), keys, erasure_log: None };
        original.run(restore.run(copy.settings.clone())).unwrap();
        copy.start().unwrap();
        let listed = |fixture: &Fixture| serde_json::json!(fixture.list(Default::default()));
        assert_eq!(listed(&copy), listed(&original));

        workflows.push(delegation(3, true));
        copy.send(&workflows.concat());
        copy.maintain();
        assert_holds(&copy, &workflows);
        assert_verifies(&copy, workflows.concat().len());
    }
}
