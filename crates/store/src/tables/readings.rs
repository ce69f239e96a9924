//! The `workflows`, `handoffs` and `findings` tables, with only the latest reading of each workflow.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use arrow_array::RecordBatch;
use arrow_schema::{ArrowError, SchemaRef};
use futures::FutureExt;
use itertools::Itertools;

use super::{Piece, Selection, Snapshot, conform, names};
use crate::catalog::Revision;
use crate::segment::{Part, ReadingRows, SegmentId, derived};
use crate::{Error, FindingFilter, FindingStatus, Result, StoredFinding};

pub static FINDINGS: LazyLock<SchemaRef> =
    LazyLock::new(|| derived::schema::<StoredFinding>(&derived::QUOTED));

fn rows_of(reading: &ReadingRows, part: Part) -> Range<u64> {
    if part == Part::Workflows { reading.workflow_rows() } else { reading.handoffs.clone() }
}

fn conform_all(
    selection: &Selection,
    batches: impl IntoIterator<Item = Result<RecordBatch, ArrowError>>,
) -> Result<Vec<RecordBatch>> {
    let batches = batches.into_iter().map(|batch| batch.map_err(Error::encoding));
    batches.map(|batch| conform(&selection.schema, &batch?, |_| None)).collect()
}

impl Snapshot {
    pub(super) fn reading_pieces(
        self: &Arc<Self>,
        part: Part,
        selection: Arc<Selection>,
        only: Option<Vec<Revision>>,
    ) -> Vec<Piece> {
        // A workflow that was sealed since the snapshot was taken has moved, so all are read.
        let only: Option<Vec<_>> =
            only.map(|it| it.into_iter().filter_map(|it| it.reading).collect());
        let listed =
            |rows: &ReadingRows| self.segments.iter().any(|segment| segment.id == rows.segment);
        let only = only.filter(|readings| readings.iter().all(listed));
        let mut only = only.map(|it| it.into_iter().into_group_map_by(|rows| rows.segment));

        let (snapshot, wanted) = (self.clone(), selection.clone());
        let unsealed = async move {
            let readings = snapshot.unsealed.iter().filter_map(|it| it.reading.clone()).collect();
            let tables = derived::write(readings).into_iter();
            conform_all(
                &wanted,
                tables.filter(|(it, _)| *it == part).flat_map(|(_, batches)| batches),
            )
        };
        let mut pieces = vec![unsealed.boxed()];
        for id in self.segments.iter().map(|segment| segment.id) {
            let chosen = only.as_mut().map(|only| only.remove(&id).unwrap_or_default());
            if chosen.as_ref().is_none_or(|chosen| !chosen.is_empty()) {
                pieces.push(
                    self.clone().sealed_readings(id, part, selection.clone(), chosen).boxed(),
                );
            }
        }
        pieces
    }

    async fn sealed_readings(
        self: Arc<Self>,
        segment: SegmentId,
        part: Part,
        selection: Arc<Selection>,
        chosen: Option<Vec<ReadingRows>>,
    ) -> Result<Vec<RecordBatch>> {
        let superseded = self.superseded.get(&segment).map_or(&[][..], Vec::as_slice);
        let in_order = |readings: &[ReadingRows]| {
            let readings = readings.iter().sorted_by_key(|rows| rows.workflow);
            readings
                .dedup_by(|a, b| a.workflow == b.workflow)
                .map(|it| rows_of(it, part))
                .collect_vec()
        };
        let rows = |total: u64| match chosen {
            Some(mut chosen) => {
                chosen.retain(|rows| superseded.iter().all(|it| it.workflow != rows.workflow));
                in_order(&chosen)
            }
            None => {
                let gaps = in_order(superseded).into_iter().flat_map(|gap| [gap.start, gap.end]);
                let edges = [0].into_iter().chain(gaps).chain([total]);
                edges.tuples().map(|(start, end)| start..end).collect()
            }
        };
        let batches = self.read(segment, part, &names(&selection.schema), rows).await?;
        conform_all(&selection, batches.into_iter().map(Ok))
    }

    pub(super) async fn findings(
        self: Arc<Self>,
        selection: Arc<Selection>,
    ) -> Result<Vec<RecordBatch>> {
        let statuses = Some(FindingStatus::ALL.into());
        let mut filter = FindingFilter { statuses, limit: Some(usize::MAX), ..Default::default() };
        let mut batches = Vec::new();
        loop {
            let page = self.store.catalog.findings(&self.project, &filter, None).await?;
            batches.extend(conform_all(&selection, derived::batches(&FINDINGS, &page.items))?);
            filter.cursor = page.next;
            if filter.cursor.is_none() {
                return Ok(batches);
            }
        }
    }
}
