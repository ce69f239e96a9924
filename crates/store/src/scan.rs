//! Walks through records that may hold some words, newest first.

use std::ops::{ControlFlow, RangeInclusive};

use futures::future::join_all;
use itertools::Itertools;
use tracebaton_model::{Record, Timestamp, Withheld};

use crate::segment::{Candidates, Patterns, Segment};
use crate::{Content, Phrase, Project, Result, Store, boxed};

/// Extents are read in growing batches: a search that ends early reads little, a long one reads well.
const FIRST_BATCH: usize = 32;
const LARGEST_BATCH: usize = 512;
/// So many segments' filters are asked at once, which saves a bucket's round trips.
const PROBES: usize = 16;

/// What narrows a scan. It only rules workflows out, so the visitor must still test each record.
pub struct Scan {
    /// Texts whose words must all be in a workflow.
    pub phrases: Vec<Phrase>,
    /// Whether words may be in content, and records come with it.
    pub content: Content,
    /// When records started.
    pub times: RangeInclusive<Timestamp>,
}

type Visitor<'a> = dyn FnMut(&[Record]) -> ControlFlow<()> + Send + 'a;

impl Store {
    /// Shows `visit` records of one workflow at a time. A workflow that was sealed in parts comes
    /// in parts, and a record may come twice.
    pub async fn scan(
        &self,
        project: &Project,
        scan: &Scan,
        mut visit: impl FnMut(&[Record]) -> ControlFlow<()> + Send,
    ) -> Result<()> {
        self.scan_with(project, scan, &mut visit).await
    }

    #[boxed]
    async fn scan_with<'a>(
        &self,
        project: &Project,
        scan: &Scan,
        visit: &'a mut Visitor<'a>,
    ) -> Result<()> {
        let mut open = self.open.lock().await;
        self.catch_up(&mut open).await?;
        let newest_first = open.of(project).sorted_by_key(|group| group.touched).rev();
        let unsealed = newest_first.map(|group| group.fresh.clone()).collect_vec();
        let mut segments = self.catalog.segments(project).await?;
        drop(open);

        for mut records in unsealed {
            if scan.content == Content::Hidden {
                records.iter_mut().for_each(|record| record.withhold_content(Withheld::Hidden));
            }
            if visit(&records).is_break() {
                return Ok(());
            }
        }
        // A long scan must not hold up compaction, so a segment may be replaced under it. What it
        // held is then in one that is new.
        let words = scan.phrases.iter().flat_map(Phrase::hashes).unique().collect_vec();
        let (mut visited, mut patterns) = (foldhash::HashSet::default(), Patterns::default());
        loop {
            let mut replaced = false;
            segments.retain(|it| it.overlaps(&scan.times) && visited.insert(it.id));
            for some in segments.chunks(PROBES) {
                let probes =
                    some.iter().map(|it| self.segments.candidates(it, &words, scan.content));
                for (segment, candidates) in some.iter().zip(join_all(probes.collect_vec()).await) {
                    match self.scan_segment(segment, candidates, scan, &mut patterns, visit).await?
                    {
                        Visit::Stopped => return Ok(()),
                        Visit::Finished => {}
                        Visit::Replaced => replaced = true,
                    }
                }
            }
            if !replaced {
                return Ok(());
            }
            segments = self.catalog.segments(project).await?;
        }
    }

    async fn scan_segment(
        &self,
        segment: &Segment,
        candidates: Result<Option<Candidates>>,
        scan: &Scan,
        patterns: &mut Patterns,
        visit: &mut Visitor<'_>,
    ) -> Result<Visit> {
        let _in_use = self.in_use.read().await;
        let mut sieve = None;
        let mut extents = match candidates {
            Ok(Some(candidates)) if candidates.ordinals.is_empty() => return Ok(Visit::Finished),
            Ok(Some(candidates)) => {
                sieve = patterns.sieve(&scan.phrases, &candidates);
                self.catalog.extents_at(segment.id, &candidates.ordinals).await?
            }
            Ok(None) => self.catalog.extents_in(&[segment.id]).await?,
            // Unless the segment has been replaced, its records are read without the filter's help.
            Err(error) => {
                let extents = self.catalog.extents_in(&[segment.id]).await?;
                if !extents.is_empty() {
                    tracing::error!("a word filter is unreadable: {error}");
                }
                extents
            }
        };
        if extents.is_empty() {
            return Ok(Visit::Replaced);
        }
        let mut size = FIRST_BATCH;
        while !extents.is_empty() {
            let mut batch = extents.split_off(extents.len().saturating_sub(size));
            let read = async {
                if let Some(word) = &sieve {
                    let passed = self.segments.sift(segment, &batch, word).await?;
                    // A common word is not worth a second reading.
                    sieve.take_if(|_| passed.len() > batch.len() / 2);
                    batch = passed;
                }
                self.segments.read(&segment.project, &batch, scan.content).await
            };
            let records = match read.await {
                Err(error)
                    if error.is_replaced() && !self.catalog.has_segment(segment.id).await? =>
                {
                    return Ok(Visit::Replaced);
                }
                records => records?,
            };
            if records.iter().rev().try_for_each(|records| visit(records)).is_break() {
                return Ok(Visit::Stopped);
            }
            size = LARGEST_BATCH.min(size * 2);
        }
        Ok(Visit::Finished)
    }
}

enum Visit {
    Stopped,
    Finished,
    Replaced,
}
