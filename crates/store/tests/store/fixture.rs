//! A store in a scratch folder that can be stopped, crashed and opened again.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tempfile::TempDir;
use tokio::runtime::Runtime;
use tracebaton_analysis::join::Key;
use tracebaton_analysis::{Rules, Workflow};
use tracebaton_model::Record;
use tracebaton_store::{Content, Project, Settings, Stats, Store, Summary, WorkflowFilter};

use crate::engines;

pub struct Fixture {
    running: Option<(Arc<Store>, Runtime)>,
    pub settings: Settings,
    pub project: Project,
    folder: TempDir,
}

impl Fixture {
    /// Nothing is sealed unless a test asks for it.
    pub fn new() -> Self {
        Self::with(Settings { seal_after: Duration::from_secs(3600), ..Settings::default() })
    }

    pub fn with(settings: Settings) -> Self {
        let mut fixture = Self::unstarted(settings);
        fixture.start().unwrap();
        fixture
    }

    pub fn unstarted(settings: Settings) -> Self {
        let (folder, settings) =
            (TempDir::new().unwrap(), Settings { storage: engines::storage(), ..settings });
        Self { running: None, settings, project: Project::default(), folder }
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn files(&self, folder: &str) -> Vec<PathBuf> {
        let entries = std::fs::read_dir(self.folder().join(folder)).into_iter().flatten();
        let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
        files.sort();
        files
    }

    pub fn start(&mut self) -> tracebaton_store::Result<()> {
        let runtime = Runtime::new().unwrap();
        let opening = Store::open(self.folder.path(), self.settings.clone(), Rules::default());
        self.running = Some((runtime.block_on(opening)?, runtime));
        Ok(())
    }

    pub fn start_if_stopped(&mut self) {
        if self.running.is_none() {
            self.start().unwrap();
        }
    }

    /// Drops every task wherever it is.
    pub fn crash(&mut self) {
        let (store, runtime) = self.running.take().unwrap();
        drop(runtime);
        drop(store);
        engines::end_leases(&self.settings.storage);
    }

    pub fn stop(&mut self) {
        self.run(self.store().close()).unwrap();
        self.crash();
    }

    pub fn store(&self) -> &Arc<Store> {
        &self.running.as_ref().unwrap().0
    }

    pub fn run<T>(&self, work: impl Future<Output = T>) -> T {
        self.running.as_ref().unwrap().1.block_on(work)
    }

    /// Sends records as one request, received now.
    pub fn send(&self, records: &[Record]) {
        self.try_send(records).unwrap();
    }

    pub fn try_send(&self, records: &[Record]) -> tracebaton_store::Result<()> {
        let (mut records, now) = (records.to_vec(), tracebaton_store::now());
        for record in &mut records {
            match record {
                Record::Span(span) => Arc::make_mut(span).receipt.at = now,
                Record::Log(log) => Arc::make_mut(log).receipt.at = now,
            }
        }
        self.run(self.store().append(&self.project, records))
    }

    pub fn maintain(&self) {
        self.run(self.store().maintain()).unwrap();
    }

    pub fn stats(&self) -> Stats {
        self.run(self.store().stats(&self.project)).unwrap()
    }

    pub fn workflow(&self, key: impl Into<Key>) -> Option<Workflow> {
        self.run(self.store().workflow(&self.project, key.into(), Content::Shown)).unwrap()
    }

    pub fn records(&self, key: impl Into<Key>) -> Vec<Record> {
        self.run(self.store().records(&self.project, key.into(), Content::Shown)).unwrap()
    }

    pub fn list(&self, filter: WorkflowFilter) -> Vec<Summary> {
        self.run(self.store().workflows(&self.project, &filter)).unwrap().items
    }
}

#[track_caller]
pub fn assert_same_records(found: &[Record], expected: &[Record]) {
    assert_eq!(found.len(), expected.len(), "the number of records");
    for record in expected {
        // Withheld content equals anything, so compare it as it prints, too.
        let content = |record: &Record| {
            let mut content = Vec::new();
            record.for_each_content(|value| content.push(value.to_string()));
            content
        };
        let same = |it: &Record| it == record && content(it) == content(record);
        assert!(found.iter().any(same), "{record:#?} is missing");
    }
}
