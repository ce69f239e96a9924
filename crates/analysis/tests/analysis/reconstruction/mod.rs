//! From records to agents, handoffs and the findings that need no rules.

mod captures;

use std::{fs, path::PathBuf};

use tracebaton_analysis::{Moment, Rules, Workflow, analyze, join};
use tracebaton_model::{Record, files};

/// The folders of recorded telemetry, by name.
pub fn capture_folders() -> Vec<PathBuf> {
    let all =
        fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/captures")).unwrap();
    let mut folders: Vec<_> = all.map(|it| it.unwrap().path()).collect();
    folders.retain(|it| it.join("expected.json").exists());
    folders.sort();
    folders
}

pub fn records_in(folder: &PathBuf) -> Vec<Record> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()).collect();
    paths.sort();
    let mut records = Vec::new();
    for path in paths.iter().filter(|it| !it.ends_with("expected.json")) {
        let keep = |batch: tracebaton_model::Batch| {
            records.extend(batch.records);
            Ok(())
        };
        files::read(fs::File::open(path).unwrap(), keep).unwrap();
    }
    records
}

/// The workflows among the records once nothing more can arrive, by start.
fn workflows(records: Vec<Record>) -> Vec<Workflow> {
    let groups = join::group(records);
    let read = groups.iter().map(|it| analyze(it, &Rules::default()).unwrap().at(Moment::SETTLED));
    let mut workflows: Vec<_> = read.filter(|it| !it.setup_only).collect();
    workflows.sort_by_key(|it| (it.started_at, it.id));
    workflows
}
