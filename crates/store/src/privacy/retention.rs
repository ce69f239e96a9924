//! Retention and tail sampling: what goes with age, by how much a workflow matters.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;
use itertools::Itertools;
use serde::Deserialize;
use tokio::task::block_in_place;
use tracebaton_analysis::settings::Interval;
use tracebaton_analysis::{Significance, significance};
use tracebaton_model::Timestamp;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::catalog::{Aged, Condemnation, Cutoffs};
use crate::clock::earliest_now;
use crate::{Content, Result, Store};

/// The `[retention]` table of the configuration file. What has no age is kept.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    pub metadata: Option<Interval>,
    /// Of ordinary workflows.
    pub content: Option<Interval>,
    /// Of those with errors, findings, denials or high-stakes actions.
    pub flagged_content: Option<Interval>,
    /// The ordinary workflows whose content is kept as long as that of flagged ones.
    pub baseline_sample: Share,
}

/// The `[sampling]` table of the configuration file.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sampling {
    /// Those kept of the workflows with no handoff, error, finding, decision or high-stakes action.
    pub quiet_traces: Share,
}

impl Default for Sampling {
    fn default() -> Self {
        Self { quiet_traces: Share(1.0) }
    }
}

#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(try_from = "f64")]
pub struct Share(f64);

impl TryFrom<f64> for Share {
    type Error = &'static str;

    fn try_from(share: f64) -> Result<Self, Self::Error> {
        (0.0..=1.0)
            .contains(&share)
            .then_some(Self(share))
            .ok_or("a share is between 0 and 1, such as 0.02 for 2%")
    }
}

/// Each kind of sample draws its own lots.
#[derive(Clone, Copy)]
enum Lottery {
    Baseline,
    Sampling,
}

impl Share {
    /// The same for a workflow whenever it is asked.
    fn includes(self, aged: &Aged, lottery: Lottery) -> bool {
        let number = aged.revision.number.to_le_bytes();
        let ticket = aged.revision.id.as_ref().map_or(&number[..], |id| id.as_bytes());
        let draw = xxh3_64_with_seed(ticket, lottery as u64) >> 32;
        (draw as f64) < self.0 * f64::from(u32::MAX) + self.0
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Keep,
    ExpireContent,
    Expire,
    SampleOut,
}

impl Store {
    pub(super) async fn keep_retaining(self: Arc<Self>) {
        let (retention, is_sampling) = (&self.settings.privacy.retention, self.is_sampling());
        let ages = [retention.metadata, retention.content, retention.flagged_content];
        // Each pass rewrites segments, so data may outstay its age by a tenth, or at most an hour.
        let pauses = ages.into_iter().flatten().map(|age| age.0 / 10);
        let Some(pause) = pauses.chain(is_sampling.then_some(Duration::from_secs(60))).min() else {
            return;
        };
        let pause = pause.clamp(Duration::from_secs(1), Duration::from_secs(3600));
        loop {
            if let Err(error) = self.apply_retention().await
                && !self.stop.is_cancelled()
            {
                tracing::error!("retention failed, and will be retried: {error}");
            }
            if self.stop.run_until_cancelled(tokio::time::sleep(pause)).await.is_none() {
                return;
            }
        }
    }

    fn is_sampling(&self) -> bool {
        self.settings.privacy.sampling.quiet_traces.0 < 1.0
    }

    /// Removes what has outlived its age or is sampled out, and returns when it has left the disk.
    pub(crate) async fn apply_retention(self: &Arc<Self>) -> Result<()> {
        let (retention, now) = (&self.settings.privacy.retention, earliest_now());
        let cutoff = |age: Option<Interval>| age.map_or(Timestamp::default(), |age| now - age.0);
        let cutoffs = Cutoffs {
            metadata: cutoff(retention.metadata),
            content: cutoff(retention.content).max(cutoff(retention.flagged_content)),
            sampling: cutoff(self.is_sampling().then(Interval::default)),
        };
        let is_on =
            [cutoffs.metadata, cutoffs.content, cutoffs.sampling].iter().any(|it| it.is_set());
        let mut after = is_on.then_some(0);
        while let Some(number) = after {
            let aged = self.catalog.aged(cutoffs, number).await?;
            after = aged.last().map(|it| it.revision.number);
            self.retain(&aged, now).await?;
        }
        self.sweep(Condemnation::Any).await
    }

    async fn retain(&self, all: &[Aged], now: Timestamp) -> Result<()> {
        let (mut verdicts, mut judged) = (Vec::new(), Vec::new());
        for aged in all {
            let verdict = |significance| self.verdict(aged, significance, now);
            let mut significance = aged.significance.unwrap_or(Significance::Quiet);
            let is_decisive = [Significance::Ordinary, Significance::Flagged].map(verdict)
                != [verdict(significance); 2];
            if aged.significance.is_none() && is_decisive {
                significance = match self.significance_of(aged).await {
                    Ok(significance) => significance,
                    Err(error) => {
                        tracing::error!("retention passed over an unreadable workflow: {error}");
                        continue;
                    }
                };
                judged.push((&aged.revision, significance));
            }
            verdicts.extend(
                Some((&aged.revision, verdict(significance))).filter(|it| it.1 != Verdict::Keep),
            );
        }
        if verdicts.is_empty() && judged.is_empty() {
            return Ok(());
        }

        // A record or a hold may have come since, and makes the workflow young again or safe.
        let mut open = self.lock_while_running().await?;
        self.catch_up(&mut open).await?;
        let resting = verdicts.iter().filter(|(it, _)| open.with_base(it.number).is_none());
        let resting = resting.map(|(it, _)| (it.number, it.version.revision)).collect_vec();
        let removable: HashSet<_> =
            self.catalog.still_removable(&resting).await?.into_iter().collect();
        let with = |wanted| {
            let numbers = verdicts.iter().filter(|it| it.1 == wanted).map(|it| it.0.number);
            numbers.filter(|number| removable.contains(number)).collect_vec()
        };
        let mut transaction = self.catalog.begin().await?;
        transaction.note_significances(&judged).await?;
        transaction.condemn_content(&with(Verdict::ExpireContent), "retention").await?;
        transaction.forget(&with(Verdict::Expire), "retention").await?;
        transaction.count_sampled_out(&with(Verdict::SampleOut)).await?;
        transaction.forget(&with(Verdict::SampleOut), "sampling").await?;
        transaction.commit().await?;
        // On a quiet server the file being written could otherwise outlast the records in it.
        self.journal.close_file().await?;
        self.journal.trim(open.sealed_up_to()).await
    }

    fn verdict(&self, aged: &Aged, significance: Significance, now: Timestamp) -> Verdict {
        let (retention, sampling) =
            (&self.settings.privacy.retention, &self.settings.privacy.sampling);
        let age = now.since(aged.revision.last_received);
        let has_outlived = |limit: Option<Interval>| limit.is_some_and(|limit| age >= limit.0);
        let is_kept_long = significance == Significance::Flagged
            || retention.baseline_sample.includes(aged, Lottery::Baseline);
        // Until it has settled, a handoff or an error may still be on its way.
        let has_settled = || {
            aged.revision.state_at <= now
                && age >= self.rules().for_workflow(&aged.name).orphan_after.0
        };
        if has_outlived(retention.metadata) {
            Verdict::Expire
        } else if significance == Significance::Quiet
            && !sampling.quiet_traces.includes(aged, Lottery::Sampling)
            && has_settled()
        {
            Verdict::SampleOut
        } else if aged.has_content
            && has_outlived(if is_kept_long {
                retention.flagged_content
            } else {
                retention.content
            })
        {
            Verdict::ExpireContent
        } else {
            Verdict::Keep
        }
    }

    /// By the rules of its time or by today's, whichever make more of it.
    async fn significance_of(&self, aged: &Aged) -> Result<Significance> {
        // What was never read in full is not known to be ordinary.
        if aged.revision.weight > self.settings.max_workflow_size
            || (aged.revision.id.is_some() && aged.revision.is_stale())
        {
            return Ok(Significance::Flagged);
        }
        let in_use = self.in_use.read().await;
        let extents = self.catalog.extents_of(&[aged.revision.number]).await?;
        let records = self.segments.read(&aged.project, &extents, Content::Shown).await?.concat();
        drop(in_use);
        let rules = [self.rules_of(&aged.revision).await?.1, self.rules()];
        Ok(block_in_place(|| significance(&records, &[&rules[0], &rules[1]])))
    }
}
