//! An erasure from its request to its end: hidden, swept away, announced, and given a receipt.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use foldhash::HashMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tracebaton_analysis::join::Key;
use tracebaton_model::{Timestamp, hex_id};
use utoipa::ToSchema;

use super::survey::Survey;
use super::tombstones::Tombstone;
use super::{Affected, ErasureEffect, LogEntry, Scrubber, Target};
use crate::catalog::{Condemnation, Queue};
use crate::keeper::uninterrupted;
use crate::open::Open;
use crate::{Error, Project, Result, Store, now};

const RETRY_AFTER: Duration = Duration::from_secs(5);
/// How often to look whether the recipients of an announcement have taken it.
const WATCH_EVERY: Duration = Duration::from_millis(100);

hex_id!(
    /// Random, so it says nothing of the subject.
    ErasureId, 8, "erasure id"
);

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Erasure {
    pub id: ErasureId,
    pub state: ErasureState,
    pub cause: ErasureCause,
    pub requested_at: Timestamp,
    /// When the last of it left the disk.
    pub erased_at: Option<Timestamp>,
    pub workflows: Vec<Affected>,
    /// Why it is not advancing. It is tried again until it does.
    pub error: Option<String>,
    /// Signed. There once the state is `done`.
    #[schema(value_type = Option<Object>)]
    pub receipt: Option<serde_json::Value>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ErasureState {
    /// It is in no answer, and is being removed from the files.
    Erasing,
    /// It is in no file, and the recipients are being told.
    Announcing,
    Done,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ErasureCause {
    Subject,
    Workflow,
    /// Records of an erased subject came after the erasure.
    LateRecords,
    /// A backup held what had since been erased.
    Restore,
}

tracebaton_model::named_variants!(ErasureState, ErasureCause);

impl Store {
    /// Returns once what it erases is in no answer. From then on it survives a crash.
    pub async fn erase(self: &Arc<Self>, project: &Project, target: &Target) -> Result<Erasure> {
        let survey = self.survey(project, target).await?;
        let cause = match target {
            Target::Subject(_) => ErasureCause::Subject,
            Target::Workflow(_) => ErasureCause::Workflow,
        };
        let (store, project) = (self.clone(), project.clone());
        uninterrupted(async move { store.begin_erasure(&project, cause, survey, &[], &[]).await })
            .await
    }

    /// A project's erasures, newest first, or only the one with this id.
    pub async fn erasures(&self, project: &Project, id: Option<ErasureId>) -> Result<Vec<Erasure>> {
        let mut erasures = self.catalog.erasures(project, id).await?;
        for erasure in erasures.iter_mut().filter(|it| it.state != ErasureState::Done) {
            erasure.error = self.privacy.trouble.lock().clone();
        }
        Ok(erasures)
    }

    /// Besides what the survey found, `stragglers` get a tombstone and `adopted` enter the catalog.
    pub(super) async fn begin_erasure(
        &self,
        project: &Project,
        cause: ErasureCause,
        Survey { sought, mut affected }: Survey,
        stragglers: &[Key],
        adopted: &[LogEntry],
    ) -> Result<Erasure> {
        let empty = self.no_tombstones(project).await?;
        let mut open = self.lock_while_running().await?;
        self.empty_journal(&mut open).await?;
        for it in &mut affected {
            // A backup's holds were released before the erasures that it lacks could touch them.
            it.holds = match cause {
                ErasureCause::Restore => Vec::new(),
                _ => self.catalog.holds_on(project, &it.keys).await?,
            };
        }
        let keys = |wanted: &dyn Fn(&Affected) -> bool| {
            affected.iter().filter(|it| wanted(it)).flat_map(|it| it.keys.clone()).collect_vec()
        };
        let kept = keys(&|it| !it.holds.is_empty());
        let goes = |it: &Affected| it.holds.is_empty() && it.effect == ErasureEffect::Whole;
        let mut gone = keys(&goes);
        // An evaluator may yet quote a reply. One that a cache gave a held workflow too is kept.
        let replies = affected.iter().filter(|it| goes(it)).flat_map(|it| it.replies.clone());
        let replies = replies.collect_vec();
        let held: HashMap<_, _> =
            self.catalog.held_among(project, &replies).await?.into_iter().collect();
        gone.extend(replies.into_iter().filter(|reply| !held.contains_key(reply)));
        gone.extend(stragglers.iter().filter(|key| !kept.contains(key)));
        let mentioning = keys(&|it| it.holds.is_empty() && it.effect == ErasureEffect::Mentions);
        let (gone_numbers, mentioning_numbers) = (
            self.numbers(&open, project, &gone).await?,
            self.numbers(&open, project, &mentioning).await?,
        );
        let id = ErasureId::from_hash(tracebaton_ledger::random());
        let (reason, scrubber) = (format!("erasure {id}"), Scrubber::new(&sought, |_| true));

        let mut transaction = self.catalog.begin().await?;
        transaction.forget_sightings(project, &gone_numbers).await?;
        gone.extend(transaction.forget(&gone_numbers, &reason).await?);
        transaction.condemn(&mentioning_numbers, &reason).await?;
        transaction.scrub_rows(project, &mentioning_numbers, &mentioning, &scrubber).await?;
        transaction.scrub_sightings(project, &scrubber).await?;
        transaction.remove_stragglers(project, stragglers).await?;
        let marks = |keys: &[Key]| keys.iter().unique().map(|key| sought.mark(*key)).collect();
        let (gone, late) = match cause {
            ErasureCause::LateRecords => (Vec::new(), marks(&gone)),
            _ => (marks(&gone), Vec::new()),
        };
        let tombstone = Tombstone {
            subjects: sought.subjects().to_vec(),
            gone,
            late,
            mentioning: marks(&mentioning),
            kept: marks(&kept),
        };
        let erasure = Erasure {
            id,
            state: ErasureState::Erasing,
            cause,
            requested_at: now(),
            erased_at: None,
            workflows: affected,
            error: None,
            receipt: None,
        };
        let entry = LogEntry { project: project.clone(), erasure, tombstone };
        let mut added = Vec::new();
        for entry in adopted.iter().chain([&entry]) {
            added.push((transaction.add_erasure(entry).await?, &entry.tombstone));
        }
        transaction.commit().await?;
        added.into_iter().for_each(|tombstone| self.raise_tombstone(project, &empty, tombstone));
        self.privacy.screen.is_needed_for_reads.store(true, SeqCst);
        drop(open);

        self.findings_changed.send_replace(());
        self.privacy.begun.notify_one();
        if cause != ErasureCause::Restore {
            self.write_erasure_log().await?;
        }
        Ok(entry.erasure)
    }

    /// Seals every record acknowledged so far and deletes its journal file, while more arrive.
    pub(crate) async fn empty_journal(&self, open: &mut Open) -> Result<()> {
        self.journal.close_file().await?;
        self.seal_everything(open, false).await
    }

    pub(super) async fn keep_erasing(self: Arc<Self>) {
        loop {
            let outcome = self.advance_erasures().await;
            if self.stop.is_cancelled() {
                return;
            }
            *self.privacy.trouble.lock() = outcome.as_ref().err().map(Error::to_string);
            let wait = match outcome {
                Ok(0) => Duration::MAX,
                Ok(_) => WATCH_EVERY,
                Err(error) => {
                    tracing::error!("an erasure could not advance, and will be retried: {error}");
                    RETRY_AFTER
                }
            };
            self.stop
                .run_until_cancelled(tokio::time::timeout(wait, self.privacy.begun.notified()))
                .await;
        }
    }

    /// Takes every erasure as far as it can go now, and counts those that wait for recipients.
    pub(crate) async fn advance_erasures(self: &Arc<Self>) -> Result<usize> {
        let _alone = self.privacy.advancing.lock().await;
        for (project, keys) in self.catalog.stragglers().await?.into_iter().into_group_map() {
            self.settle().await?;
            let survey = self.survey_late(&project, keys.clone()).await?;
            self.begin_erasure(&project, ErasureCause::LateRecords, survey, &keys, &[]).await?;
        }
        let erasing = self.catalog.erasures_in(ErasureState::Erasing).await?;
        self.sweep(Condemnation::Erasure).await?;
        if !erasing.is_empty() {
            self.clear_remains().await?;
        }
        for (project, erasure, _) in erasing {
            self.announce_erasure(&project, erasure).await?;
        }
        let open = self.open.lock().await;
        self.load_tombstones().await?;
        drop(open);
        self.issue_receipts().await
    }

    /// Removes the copies that lie outside the listed segments.
    async fn clear_remains(&self) -> Result<()> {
        if let Some((_, streams)) = self.cluster() {
            streams.shred().await?;
        }
        let mut open = self.lock_while_running().await?;
        self.catch_up(&mut open).await?;
        let is_tainted = &self.privacy.screen.journal_is_tainted;
        if is_tainted.swap(false, SeqCst) {
            self.empty_journal(&mut open).await.inspect_err(|_| is_tainted.store(true, SeqCst))?;
        }
        drop(open);
        self.scrub_queue(Queue::Forwards).await?;
        self.scrub_queue(Queue::Siem).await?;
        self.remove_unlisted_segments().await?;
        self.catalog.shred().await
    }
}
