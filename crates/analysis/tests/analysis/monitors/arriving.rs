//! Real frameworks' healthy runs, under the tightest rules, while their records are still arriving.

use std::collections::BTreeSet;

use tracebaton_analysis::learn::Learner;
use tracebaton_analysis::{Due, Moment, analyze, join, reconstruct};

use super::*;
use crate::reconstruction::{capture_folders, records_in};

#[test]
fn no_part_of_a_healthy_run_raises_an_alarm() {
    let mut false_alarms = BTreeSet::new();
    for folder in capture_folders() {
        let name = folder.file_name().unwrap().to_str().unwrap();
        if !name.ends_with("-clean") || name.contains("unpropagated") {
            continue;
        }
        let mut records = records_in(&folder);
        let mut learner = Learner::default();
        join::group(records.clone())
            .iter()
            .for_each(|it| learner.observe(&reconstruct(it).unwrap()));
        let text = learner.rules().unwrap();
        // Without its `match`, a table applies before the workflow has its name.
        let main = text.split("[[workflow]]").find(|table| table.contains(" -> ")).unwrap();
        let main =
            main.lines().filter(|line| !line.starts_with("match")).collect::<Vec<_>>().join("\n");
        let learned =
            rules(&format!("{}[[workflow]]{main}", text.split("[[workflow]]").next().unwrap()));
        let mut judge = |records: &[_], is_due: &dyn Fn(Due) -> bool| {
            for records in join::group(records.to_vec()) {
                let findings = analyze(&records, &learned).unwrap().findings.into_iter();
                let raised = findings.filter(|it| it.severity > Severity::Info && is_due(it.due));
                false_alarms
                    .extend(raised.map(|it| format!("{name}: {}: {}", it.kind, it.message)));
            }
        };
        judge(&records, &|due| Moment::SETTLED.has_reached(due));
        let mut rng = fastrand::Rng::with_seed(7);
        for _ in 0..3 {
            for arrived in (1..records.len()).step_by(1 + records.len() / 16) {
                judge(&records[..arrived], &|due| due == Due::Now);
            }
            rng.shuffle(&mut records);
        }
    }
    assert!(false_alarms.is_empty(), "{false_alarms:#?}");
}
