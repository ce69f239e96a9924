//! From records to agents, handoffs and the findings that need no rules.

mod captures;
mod field_faults;
mod inferred;
mod joining;
mod properties;
mod recorded;

pub use captures::each_capture;

use std::fs;
use std::path::{Path, PathBuf};

use tracebaton_analysis::scenario::Scenario;
use tracebaton_analysis::{Kind, Moment, Rules, Severity, Workflow, analyze, join};
use tracebaton_model::{Record, files};

/// The folders of recorded telemetry, by name.
pub fn capture_folders() -> Vec<PathBuf> {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures");
    let all = ["captures", "topologies"]
        .into_iter()
        .flat_map(|it| fs::read_dir(fixtures.join(it)).unwrap());
    let mut folders: Vec<_> = all.map(|it| it.unwrap().path()).collect();
    folders.retain(|it| it.join("expected.json").exists());
    folders.sort();
    folders
}

pub fn records_in(folder: &Path) -> Vec<Record> {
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

fn records(build: impl FnOnce(&mut Scenario) -> &mut Scenario) -> Vec<Record> {
    build(&mut Scenario::new()).records()
}

/// The one workflow that the scenario's records join into.
#[track_caller]
fn workflow(build: impl FnOnce(&mut Scenario) -> &mut Scenario) -> Workflow {
    let [only] = workflows(records(build)).try_into().expect("one workflow");
    only
}

/// Such as `a > b switch`.
fn hops(workflow: &Workflow) -> Vec<String> {
    let line = |it: &tracebaton_analysis::Handoff| {
        format!("{} > {} {}", it.sender, it.receiver.as_deref().unwrap_or("?"), it.shape)
    };
    workflow.handoffs.iter().map(line).collect()
}

fn findings(workflow: &Workflow) -> Vec<(Kind, Severity)> {
    workflow.findings.iter().map(|it| (it.kind, it.severity)).collect()
}

/// An agent that does nothing.
fn idle<'s>(s: &'s mut Scenario, name: &str) -> &'s mut Scenario {
    s.agent(name, |s| s)
}

const UUID: &str = "7c9e6679-7425-40de-944b-e07fc1f90ae7";
const SECOND: std::time::Duration = std::time::Duration::from_secs(1);
