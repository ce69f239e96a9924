//! Checks every segment's files, and every record in them.

use std::panic::AssertUnwindSafe;
use std::path::Path;

use futures::FutureExt;
use itertools::Itertools;
use tracebaton_ledger::{Committer, Fault, Problem};
use tracebaton_model::Record;

use super::log::Expected;
use super::{Reader, Verification};
use crate::catalog::Catalog;
use crate::ledger::files::Files;
use crate::segment::{Extent, Part, Segment, Segments};
use crate::{Content, Error, Result, Storage};

/// Records, and whether their content could be read with them.
type Readout = (Vec<Record>, Content);

impl Verification {
    /// [`Error::Busy`] if a server replaced a segment before it was read.
    pub(super) async fn check_segments(
        &mut self,
        (data, storage): (&Path, &Storage),
        catalog: &Catalog,
        ledger: &mut Reader<'_>,
        mut expected: Expected,
    ) -> Result<()> {
        let objects = Segments::inspect(storage, data);
        let mut segments = catalog.every_segment().await?;
        // Compaction takes the small ones soonest.
        segments.sort_by_key(|segment| segment.weight);
        for segment in &segments {
            let (known, objects) =
                (self.problems.len(), objects.as_ref().map_err(Error::damaged("segments/"))?);
            self.problems.extend(Files::check(ledger, objects, segment, &Part::ALL).await?);
            let extents = catalog.extents_in(&[segment.id]).await?;
            let mut committer = Committer::default();
            for (records, content) in self.read(segment, &extents, objects).await {
                let by_seal = records.iter().into_group_map_by(|record| record.receipt().seal);
                for (number, records) in by_seal.into_iter().sorted_by_key(|(number, _)| *number) {
                    self.records += records.len() as u64;
                    let seal = expected.seals.remove(&number);
                    let seal = seal.filter(|seal| seal.project == segment.project.as_str());
                    let (Some(mut seal), Some(standing)) = (seal, ledger.standing(number).await?)
                    else {
                        let added =
                            |record| Problem::about(Fault::Added, record, "no seal covers it");
                        self.problems.extend(records.into_iter().map(added));
                        continue;
                    };
                    seal.commitment.content =
                        seal.commitment.content.filter(|_| content == Content::Shown);
                    self.problems.extend(committer.check(&seal, &standing.opening, records));
                }
            }
            ledger.forget();
            if self.problems.len() > known && was_replaced(data, storage, segment).await? {
                return Err(Error::Busy);
            }
        }
        self.segments = segments.len();
        let lost = expected.seals.into_values().filter(|seal| seal.commitment.records > 0);
        self.problems.extend(lost.map(|seal| Problem::removed(&seal, seal.commitment.records)));
        Ok(())
    }

    /// Reads as much of a segment as its state allows, so that what is wrong can be named.
    async fn read(
        &mut self,
        segment: &Segment,
        extents: &[Extent],
        objects: &Segments,
    ) -> Vec<Readout> {
        let read = async |extents: &[Extent], content| {
            // The Parquet reader can panic on a damaged file.
            let reading = AssertUnwindSafe(objects.read(&segment.project, extents, content));
            let panicked = |_| Err(Error::damaged("a table")("it cannot be decoded"));
            reading.catch_unwind().await.unwrap_or_else(panicked).map(|it| it.concat())
        };
        let subject = format!("segment {}", segment.id);
        let whole = objects.whole(segment).await;
        let tiles = |rows: fn(&Extent) -> &std::ops::Range<u64>| {
            let follow = |end, extent| (rows(extent).start == end).then_some(rows(extent).end);
            extents.iter().try_fold(0, follow) == Some(rows(&whole).end)
        };
        let aligned = tiles(|extent| &extent.spans) && tiles(|extent| &extent.logs);
        if aligned && let Ok(records) = read(extents, Content::Shown).await {
            return vec![(records, Content::Shown)];
        }
        let hidden = read(std::slice::from_ref(&whole), Content::Hidden).await;
        let hidden = hidden.map_err(|cause| self.report(Fault::Unreadable, &subject, cause));
        let Ok(hidden) = hidden else { return Vec::new() };
        if !aligned {
            self.report(Fault::Changed, subject, "its rows are not those that the catalog lists");
            return vec![(hidden, Content::Hidden)];
        }
        let mut readouts = Vec::new();
        for extent in extents.chunks(1) {
            readouts.push(match read(extent, Content::Shown).await {
                Ok(records) => (records, Content::Shown),
                Err(cause) => {
                    let records = read(extent, Content::Hidden).await.unwrap_or_default();
                    let trace = records.iter().find_map(Record::trace_id);
                    let owner = trace.map_or(subject.clone(), |trace| format!("trace {trace}"));
                    self.report(Fault::Unreadable, format!("the content of {owner}"), cause);
                    (records, Content::Hidden)
                }
            });
        }
        readouts
    }
}

async fn was_replaced(data: &Path, storage: &Storage, segment: &Segment) -> Result<bool> {
    let current = Catalog::snapshot(storage.catalog.as_deref(), data).await?;
    let listed = current.segment_ids().await;
    current.close().await;
    Ok(!listed?.contains(&segment.id))
}
