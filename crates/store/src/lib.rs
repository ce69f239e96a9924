//! Keeps records: first in the journal, then in open workflows, at last in segments.
//!
//! Invariants:
//! - [`Store::append`] returns only once its records are on disk, and a journal file is deleted
//!   only once every record in it is in a segment that the catalog lists.
//! - [`Store::append`] masks, so nothing unmasked is ever written.
//! - A record is stored once, however often it is delivered or replayed.
//! - Everything that changes the catalog or the segments holds the lock on the open workflows, so
//!   there is one writer, and a reader that takes the lock sees every acknowledged record. The
//!   `cluster` module says what takes the lock's place among many nodes.

mod audit;
mod backup;
mod catalog;
mod clock;
mod cluster;
mod compaction;
mod credentials;
mod error;
mod folder;
mod intake;
mod journal;
mod keeper;
mod ledger;
mod open;
mod privacy;
mod project;
mod read;
mod rewrite;
mod scan;
mod segment;
mod shares;
mod storage;
mod tables;
mod watch;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

/// The body of an `async fn` is compiled again in every crate that awaits it, unless it is boxed.
use async_recursion::async_recursion as boxed;
use tokio::sync::{
    Mutex, RwLock,
    watch::{Receiver, Sender},
};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracebaton_analysis::Rules;
use tracebaton_analysis::explain::Precedents;
use tracebaton_ledger::SigningKey;

pub use audit::{AuditEntry, AuditEvent, AuditFilter};
pub use backup::{Restore, Restored};
pub use catalog::{Approval, ApprovalState, Backlog, SIEM_READER};
pub use catalog::{
    Change, FeedEntry, FindingStatus, Interest, News, Notice, Sequence, Sighted, SightedAgent,
    Triaged,
};
pub use catalog::{FindingFilter, Page, StoredFinding, Summary, WorkflowFilter};
pub use catalog::{Forwarding, Parcel};
pub use clock::now;
pub use credentials::{ApiKey, Binding, Credentials, Grant, Holder, NewKey, Reach, Role, Session};
pub use error::{Error, Result};
pub use folder::{read_secret, write_secret};
pub use ledger::{Consistency, Exhibit, Verification, verify};
pub use privacy::{
    Affected, CopyHolder, Erasure, ErasureCause, ErasureEffect, ErasureId, ErasurePreview,
    ErasureSettings, ErasureState, Hold, HoldId, PrivacySettings, Recipient, Retention, Sampling,
    Target,
};
pub use project::Project;
pub use read::{Content, Stats, unless_too_large};
pub use scan::Scan;
pub use segment::{Phrase, Version};
pub use shares::Shares;
pub use storage::{ClusterSettings, NodeRole, Storage};
pub use tables::{Piece, Selection, Snapshot, Table};
pub use watch::{Announced, Load, Observer};

use catalog::Catalog;
use cluster::Membership;
use intake::Intake;
use journal::{Journal, Streams};
use open::{Numbers, OpenLock};
use privacy::Privacy;
use segment::Segments;

/// The version of every stored format: the journal, segments and the catalog.
pub const FORMAT_VERSION: u32 = 1;

#[derive(Debug, Clone)]
pub struct Settings {
    /// How long a workflow is quiet before it is sealed.
    pub seal_after: Duration,
    /// The bytes that unsealed records may hold in memory.
    pub memory_budget: usize,
    /// A workflow whose sealed records would hold more is stored, but never read as a whole.
    pub max_workflow_size: usize,
    /// Ingest stops with less free disk than this. By default a tenth of the disk, at most 256 MiB.
    pub min_free_disk: Option<u64>,
    /// Where the signing and pseudonym keys are. By default `keys` in the data folder.
    pub keys: Option<PathBuf>,
    pub forwarding: Forwarding,
    /// Whether decisions are queued for a SIEM.
    pub siem: bool,
    pub privacy: PrivacySettings,
    pub storage: Storage,
    pub cluster: ClusterSettings,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            seal_after: Duration::from_secs(10),
            memory_budget: 128 << 20,
            max_workflow_size: 1 << 30,
            min_free_disk: None,
            keys: None,
            forwarding: Forwarding::default(),
            siem: false,
            privacy: PrivacySettings::default(),
            storage: Storage::default(),
            cluster: ClusterSettings::default(),
        }
    }
}

pub struct Store {
    settings: Settings,
    intake: Arc<Intake>,
    journal: Journal,
    open: OpenLock,
    /// Held for reading while segments are read without that lock, and for writing to delete one.
    in_use: RwLock<()>,
    /// Held for reading through a rewrite, and for writing to keep all segments where they are.
    rewriting: RwLock<()>,
    /// Held while a large workflow is read, so that few are in memory at once.
    reading_large: Mutex<()>,
    /// The segments that compaction could not read, and when it tried.
    unreadable: parking_lot::Mutex<foldhash::HashMap<segment::SegmentId, std::time::Instant>>,
    privacy: Privacy,
    catalog: Catalog,
    /// There if the catalog is in PostgreSQL.
    membership: Option<Membership>,
    segments: Segments,
    signing_key: SigningKey,
    rules: parking_lot::RwLock<Arc<Rules>>,
    past_rules: quick_cache::sync::Cache<i64, Arc<Rules>>,
    /// What recent prompts led to. It is kept in memory only.
    precedents: parking_lot::Mutex<foldhash::HashMap<Project, Precedents>>,
    findings_changed: Sender<()>,
    feed_grew: Sender<()>,
    forwards_queued: Sender<()>,
    observer: OnceLock<Arc<dyn Observer>>,
    stop: CancellationToken,
    /// What has to finish once told to stop.
    tasks: TaskTracker,
    /// Cancelled once that is over, and the lease is no longer needed.
    stopped: CancellationToken,
    folder: PathBuf,
    _lock: folder::Lock,
}

impl Store {
    /// Opens or creates the store in `folder`, recovers what was not sealed, and starts the
    /// background work. Needs a multi-threaded runtime.
    #[boxed]
    pub async fn open(folder: &Path, settings: Settings, rules: Rules) -> Result<Arc<Self>> {
        let storage = &settings.storage;
        storage.check(&settings.cluster)?;
        let lock = folder::lock(folder)?;
        if storage.is_cluster() && Journal::has_files(&folder.join("journal")) {
            return Err(Error::Storage(format!(
                "{} holds unsealed records; serve it once more without `storage.journal`",
                folder.display()
            )));
        }
        folder::remove(&folder.join(backup::CATALOG_COPY))?;
        let catalog = Catalog::connect(storage.catalog.as_deref(), folder).await?;
        let keys = settings.keys.clone().unwrap_or_else(|| folder.join("keys"));
        let signing_key = ledger::open_signing_key(&keys, &catalog).await?;
        let segments = Segments::open(storage, folder, &catalog).await?;
        let numbers = Numbers::default();
        let membership = Membership::join(&catalog, &settings, &numbers).await?;
        if membership.is_none() {
            numbers.skip_to(catalog.next_number().await?);
        }
        let (intake, files) =
            (Arc::new(Intake::new(settings.memory_budget)), folder.join("journal"));
        let partitions = membership.as_ref().and_then(|it| it.partitions);
        let (journal, unsealed) = match storage.journal.as_ref().zip(partitions) {
            Some((urls, partitions)) => {
                let id = catalog.store_id().await?;
                let streams = Streams::connect(urls, &id, partitions, &settings.cluster).await?;
                (Journal::Stream(streams.into()), Vec::new())
            }
            None => Journal::open(&files, settings.min_free_disk, intake.clone())?,
        };
        let store = Arc::new(Self {
            open: OpenLock::new(numbers, storage.is_cluster()),
            in_use: RwLock::new(()),
            rewriting: RwLock::new(()),
            reading_large: Mutex::new(()),
            unreadable: Default::default(),
            privacy: Privacy::new(keys, segments.screen.clone()),
            rules: Arc::new(rules).into(),
            past_rules: quick_cache::sync::Cache::new(16),
            precedents: Default::default(),
            findings_changed: Sender::new(()),
            feed_grew: Sender::new(()),
            forwards_queued: Sender::new(()),
            observer: OnceLock::new(),
            stop: CancellationToken::new(),
            tasks: TaskTracker::new(),
            stopped: CancellationToken::new(),
            folder: folder.into(),
            _lock: lock,
            settings,
            intake,
            journal,
            catalog,
            membership,
            segments,
            signing_key,
        });
        store.load_privacy().await?;
        store.keep_lease();
        let started = store.start(unsealed).await;
        started.inspect_err(|_| store.stopped.cancel())?;
        tokio::spawn(store.clone().keep_audit());
        Ok(store)
    }

    async fn start(self: &Arc<Self>, unsealed: Vec<journal::JournalFile>) -> Result<()> {
        if self.is_cluster() {
            self.start_node();
            return Ok(());
        }
        self.recover(unsealed).await?;
        self.adopt_erasure_log().await?;
        tokio::spawn(keeper::in_background(self.clone().keep_privacy()));
        tokio::spawn(keeper::in_background(self.clone().keep()));
        Ok(())
    }

    /// Seals everything and stops. Without this, the next start replays the journal.
    #[boxed]
    pub async fn close(&self) -> Result<()> {
        self.stop.cancel();
        self.tasks.close();
        self.tasks.wait().await;
        let mut open = self.open.lock().await;
        self.seal_everything(&mut open, false).await?;
        self.commit_audit().await?;
        self.stopped.cancel();
        if let Some(membership) = &self.membership {
            membership.leave(&self.catalog).await?;
        }
        self.catalog.close().await;
        Ok(())
    }

    /// The rules for workflows checked from now on. Sealed revisions keep their own.
    pub fn set_rules(&self, rules: Rules) {
        *self.rules.write() = Arc::new(rules);
    }

    pub fn rules(&self) -> Arc<Rules> {
        self.rules.read().clone()
    }

    /// Signals whenever findings are added, withdrawn or given a new deadline.
    pub fn watch_findings(&self) -> Receiver<()> {
        self.findings_changed.subscribe()
    }
}
