//! The erasure log: every erasure with its tombstone, in a file that can be kept apart from backups.
//!
//! A store that finds entries there which its catalog lacks is older than they are, and carries
//! them out before it serves anything.

use std::path::Path;
use std::sync::Arc;

use foldhash::HashSet;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::tombstones::Tombstone;
use super::{Erasure, ErasureCause};
use crate::{Error, FORMAT_VERSION, Project, Result, Store, folder};

/// The file's name in the data folder.
pub const ERASURE_LOG: &str = "erasures.json";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LogEntry {
    pub project: Project,
    pub erasure: Erasure,
    pub tombstone: Tombstone,
}

/// One JSON document, so that a copy that was cut short is not mistaken for a shorter log.
#[derive(Serialize, Deserialize)]
struct Log {
    format: u32,
    /// Tells this store's log from another's, whose hashes would match nothing here.
    store: String,
    erasures: Vec<LogEntry>,
}

impl Store {
    /// The erasure log of every project, as it is in the data folder.
    pub async fn erasure_log(&self) -> Result<String> {
        let erasures = self.catalog.erasure_log().await?;
        let log = Log { format: FORMAT_VERSION, store: self.log_owner().await?, erasures };
        serde_json::to_string(&log).map_err(Error::encoding)
    }

    async fn log_owner(&self) -> Result<String> {
        let hash = self.maskers(&Project::default()).await?[0].key().hash("erasure log", "");
        Ok(tracebaton_model::const_hex::encode(&hash[..8]))
    }

    pub(super) async fn write_erasure_log(&self) -> Result<()> {
        // One node's file would lack the erasures of the others.
        if self.is_cluster() {
            return Ok(());
        }
        let _alone = self.privacy.logging.lock().await;
        let (path, log) = (self.folder.join(ERASURE_LOG), self.erasure_log().await?);
        // On a full disk the server must still start.
        let is_current = folder::read_secret(&path).is_ok_and(|written| written == log);
        if is_current { Ok(()) } else { folder::write_secret(&path, &log) }
    }

    pub(crate) async fn adopt_erasure_log(self: &Arc<Self>) -> Result<()> {
        let path = self.folder.join(ERASURE_LOG);
        let mut missing =
            if path.exists() { self.read_erasure_log(&path).await? } else { Vec::new() };
        let known: HashSet<_> =
            self.catalog.erasure_log().await?.iter().map(|it| it.erasure.id).collect();
        missing.retain(|entry| !known.contains(&entry.erasure.id));
        let is_behind = !missing.is_empty();
        for (project, entries) in missing.into_iter().into_group_map_by(|it| it.project.clone()) {
            tracing::info!("carrying out {} erasures that this store has not seen", entries.len());
            let mut sought = self.no_tombstones(&project).await?;
            entries.iter().for_each(|entry| sought.add(&entry.tombstone));
            let survey = self.survey_everything(&project, sought).await?;
            self.begin_erasure(&project, ErasureCause::Restore, survey, &[], &entries).await?;
        }
        self.write_erasure_log().await?;
        if is_behind { self.advance_erasures().await.map(drop) } else { Ok(()) }
    }

    async fn read_erasure_log(&self, path: &Path) -> Result<Vec<LogEntry>> {
        let log: Log = serde_json::from_str(&folder::read_secret(path)?)
            .map_err(Error::damaged("the erasure log"))?;
        if log.format != FORMAT_VERSION {
            return Err(Error::Format { what: "the erasure log".into(), found: log.format });
        }
        if log.store != self.log_owner().await? {
            return Err(Error::BadRequest(
                "the erasure log is another store's, or these are another store's keys".into(),
            ));
        }
        Ok(log.erasures)
    }
}
