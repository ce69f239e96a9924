//! Finding the workflows that an erasure or a hold is about.

use std::collections::VecDeque;
use std::ops::ControlFlow;

use foldhash::HashSet;
use futures::TryStreamExt;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;
use tracebaton_analysis::WorkflowId;
use tracebaton_analysis::join::{self, Key};
use tracebaton_model::{Record, Timestamp, TraceId};
use utoipa::ToSchema;

use super::HoldId;
use super::scrub::{Scrubbed, Scrubber};
use super::spared::is_spared;
use super::tombstones::{Fate, Tombstone, Tombstones, keys_of};
use crate::{Content, Error, Phrase, Project, Result, Scan, Store, boxed, now};

const LONGEST_SUBJECT: usize = 1024;

#[derive(Debug, Clone)]
pub enum Target {
    /// A principal, a user id, a `data_subject.id`, or any text.
    Subject(String),
    /// Any name for one workflow.
    Workflow(String),
}

/// What an erasure would do.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct ErasurePreview {
    pub workflows: Vec<Affected>,
}

/// One workflow, or some logs that belong to none.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Affected {
    pub workflow_id: Option<WorkflowId>,
    pub trace_ids: Vec<TraceId>,
    pub effect: ErasureEffect,
    /// The holds that keep it as it is. The counts then say what they keep.
    pub holds: Vec<HoldId>,
    /// The spans that go.
    pub spans: u64,
    /// The log records that go.
    pub logs: u64,
    /// The prompts, outputs and other content that go from records that stay.
    pub content_values: u64,
    /// The names and attributes that lose a mention.
    pub labels: u64,
    #[serde(skip)]
    pub(super) keys: Vec<Key>,
    /// The keys under which evaluations of its model calls are filed, if any come.
    #[serde(skip)]
    pub(super) replies: Vec<Key>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ErasureEffect {
    /// It is the subject's own, or was named, and goes whole.
    Whole,
    /// It is someone else's, and loses what mentions the subject.
    Mentions,
}

/// What was looked for, and where it was found.
pub(super) struct Survey {
    pub sought: Tombstones,
    pub affected: Vec<Affected>,
}

/// What is to go of the workflows that are looked at.
#[derive(Clone, Copy, PartialEq)]
enum Going {
    /// Whatever is the subjects' own, or mentions them.
    Sought,
    All,
    /// All but what [`is_spared`], given when the last subject was erased.
    AllButSpared(Timestamp),
}

impl Store {
    pub async fn preview_erasure(
        &self,
        project: &Project,
        target: &Target,
    ) -> Result<ErasurePreview> {
        Ok(ErasurePreview { workflows: self.survey(project, target).await?.affected })
    }

    #[boxed]
    pub(super) async fn survey(&self, project: &Project, target: &Target) -> Result<Survey> {
        self.settle().await?;
        match target {
            Target::Subject(text) => self.survey_subject(project, text.trim()).await,
            Target::Workflow(name) => match self.find_some(project, name.trim(), 2).await? {
                keys if keys.len() < 2 => self.survey_named(project, keys, Going::All).await,
                _ => Err(Error::BadRequest("several workflows have that name; give an id".into())),
            },
        }
    }

    /// For the traces that late telemetry has shown to be an erased subject's.
    pub(super) async fn survey_late(&self, project: &Project, keys: Vec<Key>) -> Result<Survey> {
        let erased_at = self.privacy.screen.of(project).map(|it| it.last_erased_at);
        self.survey_named(project, keys, Going::AllButSpared(erased_at.unwrap_or_default())).await
    }

    async fn survey_named(
        &self,
        project: &Project,
        keys: Vec<Key>,
        going: Going,
    ) -> Result<Survey> {
        let sought = self.no_tombstones(project).await?;
        let affected = self.assess_all(project, keys, &sought, going).await?;
        Ok(Survey { sought, affected })
    }

    async fn survey_subject(&self, project: &Project, text: &str) -> Result<Survey> {
        if Phrase::new(text).is_empty() || text.len() > LONGEST_SUBJECT {
            let rule =
                format!("a subject has a letter or a digit, and at most {LONGEST_SUBJECT} bytes");
            return Err(Error::BadRequest(rule));
        }
        let maskers = self.maskers(project).await?;
        let spellings = maskers.iter().flat_map(|masker| masker.spellings(text));
        let spellings = spellings.chain([text.replace(' ', "%20")]).unique().collect_vec();
        let mut sought = self.no_tombstones(project).await?;
        sought.add(&Tombstone {
            subjects: vec![sought.subject(&spellings, now())],
            ..Default::default()
        });

        let mut keys = Vec::new();
        for spelling in &spellings {
            let phrase = Phrase::verbatim(spelling);
            let content = if phrase.is_distinctive() { Content::Shown } else { Content::Hidden };
            if phrase.is_distinctive() {
                let in_keys = Some(phrase.clone().in_keys());
                keys.extend(self.candidates(project, &sought, in_keys, Content::Hidden).await?);
            }
            keys.extend(self.candidates(project, &sought, Some(phrase), content).await?);
        }
        // `user:amara` also owns what has the user id `amara`.
        let bare = text.get(..5).filter(|it| it.eq_ignore_ascii_case("user:")).map(|_| &text[5..]);
        if let Some(bare) = bare.map(Phrase::verbatim).filter(Phrase::is_distinctive) {
            keys.extend(self.candidates(project, &sought, Some(bare), Content::Hidden).await?);
        }
        let affected = self.assess_all(project, keys, &sought, Going::Sought).await?;
        Ok(Survey { sought, affected })
    }

    /// For tombstones whose text is not known, so every record has to be read.
    pub(super) async fn survey_everything(
        &self,
        project: &Project,
        sought: Tombstones,
    ) -> Result<Survey> {
        let content = if sought.subjects().is_empty() { Content::Hidden } else { Content::Shown };
        let keys = self.candidates(project, &sought, None, content).await?;
        let affected = self.assess_all(project, keys, &sought, Going::Sought).await?;
        Ok(Survey { sought, affected })
    }

    /// A key of each workflow that has a record worth a closer look.
    async fn candidates(
        &self,
        project: &Project,
        sought: &Tombstones,
        phrase: Option<Phrase>,
        content: Content,
    ) -> Result<Vec<Key>> {
        let (scrubber, mut keys) = (Scrubber::new(sought, |_| true), Vec::new());
        let is_touched = |record: &Record| {
            sought.fate(record) == Some(&Fate::Gone)
                || scrubber.is_own(record)
                || scrubber.record(&mut record.clone()) != Scrubbed::default()
        };
        let visit = |records: &[Record]| {
            keys.extend(records.iter().find(|it| is_touched(it)).map(|record| keys_of(record)[0]));
            ControlFlow::Continue(())
        };
        let times = Timestamp::default()..=Timestamp(u64::MAX);
        self.scan(project, &Scan { phrases: Vec::from_iter(phrase), content, times }, visit)
            .await?;
        Ok(keys)
    }

    async fn assess_all(
        &self,
        project: &Project,
        keys: Vec<Key>,
        sought: &Tombstones,
        going: Going,
    ) -> Result<Vec<Affected>> {
        let (mut seen, mut all) = (HashSet::default(), Vec::new());
        let mut waiting: VecDeque<_> = keys.into_iter().map(|key| (key, going)).collect();
        while let Some((key, going)) = waiting.pop_front() {
            if seen.contains(&key) {
                continue;
            }
            let records =
                self.records_within(usize::MAX, project, &[key], Content::Shown).await?.remove(0);
            let Some(mut affected) = block_in_place(|| assess(records, sought, going)) else {
                continue;
            };
            let workflow = self.workflow(project, key, Content::Hidden).await?;
            affected.workflow_id = workflow.map(|workflow| workflow.id);
            affected.holds = self.catalog.holds_on(project, &affected.keys).await?;
            if affected.effect == ErasureEffect::Whole && affected.holds.is_empty() {
                let evaluations = self.records_of_each(project, &affected.replies, Content::Hidden);
                let evaluations = evaluations.try_concat().await?;
                for key in evaluations.iter().filter_map(join::home).unique() {
                    // It may have been looked at already, for what it mentions.
                    if seen.remove(&key) {
                        all.retain(|it: &Affected| !it.keys.contains(&key));
                    }
                    waiting.push_front((key, Going::All));
                }
            }
            seen.extend(affected.keys.iter().copied());
            all.push(affected);
        }
        all.sort_by_key(|it| (it.effect != ErasureEffect::Whole, it.workflow_id));
        Ok(all)
    }
}

/// What erasing would do to the records of one workflow, if anything.
fn assess(mut records: Vec<Record>, sought: &Tombstones, going: Going) -> Option<Affected> {
    if records.is_empty() || records.iter().any(|it| sought.fate(it) == Some(&Fate::Kept)) {
        return None;
    }
    let scrubber = Scrubber::new(sought, |_| true);
    let keys = records.iter().flat_map(keys_of).unique().collect();
    let replies = join::reply_keys(&records);
    let trace_ids = records.iter().filter_map(Record::trace_id).unique().sorted().collect();
    if let Going::AllButSpared(erased_at) = going {
        records.retain(|record| !is_spared(record, erased_at));
    }
    let is_named = going != Going::Sought;
    let is_own =
        |record: &Record| sought.fate(record) == Some(&Fate::Gone) || scrubber.is_own(record);
    let is_whole = is_named || (join::home(&records[0]).is_some() && records.iter().any(is_own));
    let gone = records
        .extract_if(.., |record| is_whole || is_own(record))
        .counts_by(|it| it.as_span().is_some());
    let mut scrubbed = Scrubbed::default();
    records.iter_mut().for_each(|record| scrubbed += scrubber.record(record));
    let count = |is_span| gone.get(&is_span).map_or(0, |count| *count as u64);
    (is_named || !gone.is_empty() || scrubbed != Scrubbed::default()).then(|| Affected {
        workflow_id: None,
        trace_ids,
        effect: if is_whole { ErasureEffect::Whole } else { ErasureEffect::Mentions },
        holds: Vec::new(),
        spans: count(true),
        logs: count(false),
        content_values: scrubbed.content,
        labels: scrubbed.labels,
        keys,
        replies,
    })
}
