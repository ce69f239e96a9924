//! What sealing and rewriting enter in the ledger.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::task::block_in_place;
use tracebaton_ledger::{Amendment, Committer, Entry, Hash, Opening, Seal};
use tracebaton_model::{Record, Text, Timestamp};

use super::files::Files;
use super::reader::{Reader, Standing};
use crate::catalog::Transaction;
use crate::segment::Draft;
use crate::{Project, Result, Store, now};

/// Commits to each extent of a new segment, while its records are still in the processor's cache.
pub struct Sealer {
    project: Text,
    at: Timestamp,
    last: u64,
    committer: Committer,
    entries: Vec<Entry>,
    openings: Vec<Opening>,
}

impl Sealer {
    /// Returns the number of the seal.
    pub fn seal(&mut self, records: &[&Record]) -> u64 {
        let (commitment, opening) = self.committer.commit(records.iter().copied());
        let trace_id = records.iter().find_map(|record| record.trace_id());
        self.last += 1;
        let (seal, project, at) = (self.last, self.project.clone(), self.at);
        self.entries.push(Entry::Seal(Seal { seal, project, at, trace_id, commitment }));
        self.openings.push(opening);
        seal
    }
}

/// The records of each seal that a rewrite changed, before and after.
#[derive(Default)]
pub struct Revised(BTreeMap<u64, [Vec<Record>; 2]>);

impl Revised {
    /// Notes what became of one workflow's records.
    pub fn note(&mut self, before: Vec<Record>, after: &[Record]) {
        let address = |record: &Record| match record {
            Record::Span(span) => Arc::as_ptr(span).addr(),
            Record::Log(log) => Arc::as_ptr(log).addr(),
        };
        // `before` shares each record, so one that was edited is a copy at another address.
        if before.iter().map(address).eq(after.iter().map(address)) {
            return;
        }
        for (side, records) in [before, after.to_vec()].into_iter().enumerate() {
            for record in records {
                self.0.entry(record.receipt().seal).or_default()[side].push(record);
            }
        }
    }
}

/// The holder of the lock on the open workflows is the only one to seal or amend.
impl Store {
    /// Its seals come after `last`, or else after the ledger's last.
    pub(crate) async fn sealer(&self, project: &Project, last: Option<u64>) -> Result<Sealer> {
        let last = match last {
            Some(last) => last,
            None => self.catalog.ledger_counts().await?.0,
        };
        Ok(Sealer {
            project: project.as_str().into(),
            at: now(),
            last,
            committer: Committer::default(),
            entries: Vec::new(),
            openings: Vec::new(),
        })
    }

    /// Lists a segment, and enters it in the ledger with the seals that it is the first to hold.
    pub(crate) async fn enter_segment(
        &self,
        transaction: &mut Transaction,
        draft: &Draft,
        sealer: Option<Sealer>,
    ) -> Result<()> {
        let (id, listing) = (draft.segment.id, Files::listing(draft));
        let (mut entries, openings) =
            sealer.map(|it| (it.entries, it.openings)).unwrap_or_default();
        entries.push(Entry::Segment { id, sha256: Hash::sha256(&[listing.as_bytes()]) });
        transaction.add_segment(draft).await?;
        let first = transaction.append_to_ledger(&self.signing_key, &entries, openings).await?;
        transaction.add_segment_files(id, first + entries.len() as u64 - 1, &listing).await
    }

    /// Enters what a rewrite removed and why, and destroys the salts that covered it.
    pub(crate) async fn enter_removals(
        &self,
        transaction: &mut Transaction,
        revised: Revised,
        reason: &str,
    ) -> Result<()> {
        if revised.0.is_empty() {
            return Ok(());
        }
        let (mut ledger, mut committer) = (Reader::new(&self.catalog).await?, Committer::default());
        let (at, mut entries, mut amended) = (now(), Vec::new(), Vec::new());
        for (number, [before, after]) in revised.0 {
            // A record that no seal covers stays that way, for verification to find.
            let Some(Standing { index, seal, opening: old }) = ledger.standing(number).await?
            else {
                continue;
            };
            let mut opening = old.clone();
            let commitment =
                block_in_place(|| committer.amend(seal.commitment, &mut opening, &before, &after));
            if opening != old {
                let reason = reason.into();
                entries.push(Entry::Amendment(Amendment { seal: number, at, reason, commitment }));
                amended.push((index, opening));
            }
        }
        let first = transaction.append_to_ledger(&self.signing_key, &entries, Vec::new()).await?;
        for ((index, mut opening), amendment) in amended.into_iter().zip(first..) {
            opening.amendments.push(amendment);
            *ledger.opening(index).expect("it was just read") = opening;
        }
        for batch in ledger.batches.into_values().filter(|it| !it.openings.is_empty()) {
            transaction.replace_openings(batch).await?;
        }
        Ok(())
    }
}
