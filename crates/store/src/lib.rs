//! Keeps records: first in the journal, then in open workflows, at last in segments.
//!
//! Invariants:
//! - [`Store::append`] returns only once its records are on disk, and a journal file is deleted
//!   only once every record in it is in a segment that the catalog lists.
//! - [`Store::append`] masks, so nothing unmasked is ever written.
//! - A record is stored once, however often it is delivered or replayed.
//! - Everything that changes the catalog or the segments holds the lock on the open workflows, so
//!   there is one writer, and a reader that takes the lock sees every acknowledged record.

mod audit;
mod backup;
mod catalog;
mod clock;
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
mod tables;
mod watch;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::sync::{
    Mutex, MutexGuard, RwLock,
    watch::{Receiver, Sender},
};
use tokio_util::sync::CancellationToken;
use tracebaton_analysis::Rules;
use tracebaton_analysis::explain::Precedents;
use tracebaton_ledger::SigningKey;

pub use audit::{AuditEntry, AuditEvent, AuditFilter};
pub use backup::{Restore, Restored};
pub use catalog::{Approval, ApprovalState, Backlog, SIEM_READER};
pub use catalog::{
    Change, FeedEntry, FindingStatus, Interest, News, Sequence, Sighted, SightedAgent, Triaged,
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
pub use segment::Version;
pub use segment::words::Phrase;
pub use shares::Shares;
pub use tables::{Piece, Selection, Snapshot, Table};
pub use watch::{Announced, Load, Observer};

use catalog::Catalog;
use intake::Intake;
use journal::Journal;
use open::Open;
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
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            seal_after: Duration::from_secs(10),
            memory_budget: 192 << 20,
            max_workflow_size: 1 << 30,
            min_free_disk: None,
            keys: None,
            forwarding: Forwarding::default(),
            siem: false,
            privacy: PrivacySettings::default(),
        }
    }
}

pub struct Store {
    settings: Settings,
    intake: Arc<Intake>,
    journal: Journal,
    open: Mutex<Open>,
    /// Held for reading while segments are read without that lock, and for writing to delete one.
    in_use: RwLock<()>,
    /// Held for reading through a rewrite, and for writing to keep all segments where they are.
    rewriting: RwLock<()>,
    /// Held while a large workflow is read, so that few are in memory at once.
    reading_large: Mutex<()>,
    privacy: Privacy,
    catalog: Catalog,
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
    folder: PathBuf,
    _lock: folder::Lock,
}

impl Store {
    /// Opens or creates the store in `folder`, recovers what was not sealed, and starts the
    /// background work. Needs a multi-threaded runtime.
    pub async fn open(folder: &Path, settings: Settings, rules: Rules) -> Result<Arc<Self>> {
        let lock = folder::lock(folder)?;
        folder::remove(&folder.join(backup::CATALOG_COPY))?;
        let catalog = Catalog::open(folder).await?;
        let keys = settings.keys.clone().unwrap_or_else(|| folder.join("keys"));
        let signing_key = ledger::open_signing_key(&keys, &catalog).await?;
        let mut transaction = catalog.begin().await?;
        transaction.forget_unsealed_summaries().await?;
        transaction.commit().await?;
        let segments = Segments::open(&folder.join("segments"))?;
        segments.remove_unlisted(&catalog.segment_ids().await?).await?;
        let intake = Arc::new(Intake::new(settings.memory_budget));
        let (journal, unsealed) =
            Journal::open(&folder.join("journal"), settings.min_free_disk, intake.clone())?;
        let store = Arc::new(Self {
            open: Mutex::new(Open::new(catalog.next_number().await?)),
            in_use: RwLock::new(()),
            rewriting: RwLock::new(()),
            reading_large: Mutex::new(()),
            privacy: Privacy::new(keys, segments.screen.clone()),
            rules: Arc::new(rules).into(),
            past_rules: quick_cache::sync::Cache::new(16),
            precedents: Default::default(),
            findings_changed: Sender::new(()),
            feed_grew: Sender::new(()),
            forwards_queued: Sender::new(()),
            observer: OnceLock::new(),
            stop: CancellationToken::new(),
            folder: folder.into(),
            _lock: lock,
            settings,
            intake,
            journal,
            catalog,
            segments,
            signing_key,
        });
        store.load_privacy().await?;
        store.recover(unsealed).await?;
        store.start_privacy().await?;
        tokio::spawn(store.clone().keep());
        tokio::spawn(store.clone().keep_audit());
        Ok(store)
    }

    /// Seals everything and stops. Without this, the next start replays the journal.
    pub async fn close(&self) -> Result<()> {
        self.stop.cancel();
        let mut open = self.open.lock().await;
        self.seal_everything(&mut open, false).await?;
        self.commit_audit().await?;
        self.catalog.close().await;
        Ok(())
    }

    /// The lock on the open workflows, for work that must not outlast [`Store::close`].
    async fn lock_while_running(&self) -> Result<MutexGuard<'_, Open>> {
        let open = self.open.lock().await;
        if self.stop.is_cancelled() { Err(Error::Closed) } else { Ok(open) }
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
