//! Everything that keeps personal data out of the store, or takes it out again.
//!
//! Retention, sampling and erasure all remove in two steps. One catalog transaction makes the data
//! unreachable and condemns the segments that hold it; then the [`sweep`] rewrites those. A crash
//! can therefore only delay a removal, and never leaves a part of a workflow on show.

mod erasure;
mod erasure_log;
mod holds;
mod pseudonyms;
mod receipt;
mod retention;
mod screen;
mod scrub;
mod spared;
mod survey;
mod sweep;
mod tombstones;

use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::{Mutex, Notify};

pub use erasure::{Erasure, ErasureCause, ErasureId, ErasureState};
pub use erasure_log::{ERASURE_LOG, LogEntry};
pub use holds::{Hold, HoldId};
pub use receipt::{CopyHolder, ErasureSettings, Recipient};
pub use retention::{Retention, Sampling};
pub use screen::Screen;
pub use scrub::Scrubber;
pub use survey::{Affected, ErasureEffect, ErasurePreview, Target};

use crate::{Result, Store};

#[derive(Debug, Clone, Default)]
pub struct PrivacySettings {
    pub masking: tracebaton_masking::Settings,
    pub retention: Retention,
    pub sampling: Sampling,
    pub erasure: ErasureSettings,
    /// Everyone to whom the server sends anything.
    pub recipients: Vec<Recipient>,
}

pub struct Privacy {
    pseudonyms: pseudonyms::Pseudonyms,
    pub screen: Arc<Screen>,
    /// Held while the erasure log is written.
    logging: Mutex<()>,
    /// Held while tombstones are read from the catalog.
    loading: Mutex<()>,
    /// Held by whoever carries erasures forward.
    advancing: Mutex<()>,
    /// Held through a sweep of each kind.
    sweeping: [Mutex<()>; 2],
    /// Wakes the work that carries erasures to their end.
    begun: Notify,
    /// Why that work last failed, until it next succeeds.
    trouble: parking_lot::Mutex<Option<String>>,
}

impl Privacy {
    pub fn new(keys: PathBuf, screen: Arc<Screen>) -> Self {
        Self {
            pseudonyms: pseudonyms::Pseudonyms::new(keys),
            screen,
            logging: Mutex::default(),
            loading: Mutex::default(),
            advancing: Mutex::default(),
            sweeping: Default::default(),
            begun: Notify::new(),
            trouble: None.into(),
        }
    }
}

impl Store {
    /// What must be in place before the journal is replayed.
    pub(crate) async fn load_privacy(&self) -> Result<()> {
        self.check_pseudonym_keys().await?;
        self.load_tombstones().await
    }

    /// Carries out erasures and retention until the store stops.
    pub(crate) async fn keep_privacy(self: Arc<Self>) {
        futures::future::join(self.clone().keep_erasing(), self.keep_retaining()).await;
    }
}
