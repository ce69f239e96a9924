//! A project's records and readings as Arrow tables, sealed and fresh alike, for SQL to scan.
//!
//! A [`Snapshot`] pins nothing. If compaction replaces a segment under it, a read fails with
//! [`Error::Replaced`] and the query starts again, so that no query can hold up ingest.

mod readings;
mod records;

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions, new_null_array};
use arrow_schema::SchemaRef;
use foldhash::HashMap;
use futures::future::BoxFuture;
use tracebaton_analysis::join::Key;
use tracebaton_model::{Record, Signal, Timestamp};

use crate::catalog::Revision;
use crate::segment::{Part, Reading, ReadingRows, Segment, SegmentId, Version};
use crate::{Content, Error, Phrase, Project, Result, Store};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Table {
    Spans,
    Logs,
    Workflows,
    Handoffs,
    Findings,
}

impl Table {
    pub fn schema(self) -> SchemaRef {
        match self {
            Self::Spans => records::schema(Signal::Traces),
            Self::Logs => records::schema(Signal::Logs),
            Self::Workflows => crate::segment::derived::WORKFLOWS.clone(),
            Self::Handoffs => crate::segment::derived::HANDOFFS.clone(),
            Self::Findings => readings::FINDINGS.clone(),
        }
    }
}

/// What a scan needs. The conditions only save work: rows that fail them may still come.
#[derive(Clone)]
pub struct Selection {
    /// Some of the table's columns.
    pub schema: SchemaRef,
    /// Only the workflows that have these keys.
    pub keys: Option<Vec<Key>>,
    /// Only records that started then.
    pub times: RangeInclusive<Timestamp>,
    /// Only records with these among their labels.
    pub phrases: Vec<Phrase>,
}

/// A part of a scan that can run beside the others.
pub type Piece = BoxFuture<'static, Result<Vec<RecordBatch>>>;

/// A project as it was at one moment.
pub struct Snapshot {
    store: Arc<Store>,
    project: Project,
    content: Content,
    segments: Vec<Arc<Segment>>,
    /// Readings that a later one has taken the place of.
    superseded: HashMap<SegmentId, Vec<ReadingRows>>,
    unsealed: Vec<Unsealed>,
}

struct Unsealed {
    records: Vec<Record>,
    reading: Option<Reading>,
}

impl Store {
    pub async fn snapshot(
        self: &Arc<Self>,
        project: &Project,
        content: Content,
    ) -> Result<Arc<Snapshot>> {
        self.await_erasures().await?;
        let mut open = self.open.lock().await;
        self.publish(&mut open, project).await?;
        let catalog = self.catalog.frozen().await?;
        let (mut superseded, mut unsealed) = (catalog.superseded().await?, Vec::new());
        for group in open.of(project) {
            let moment = group.moment(self.settings.seal_after);
            if group.is_read() {
                superseded.extend(group.bases.iter().filter_map(|base| base.reading.clone()));
            }
            let reading =
                group.workflow().zip(group.checked.as_ref()).map(|(workflow, checked)| {
                    let version = Version {
                        revision: group.revisions() + 1,
                        rules_version: checked.rules_version,
                        analysis_version: tracebaton_analysis::VERSION,
                    };
                    Reading { workflow: workflow.clone().at(moment), version, moment }
                });
            unsealed.push(Unsealed { records: group.fresh.clone(), reading });
        }
        let mut by_segment = HashMap::<_, Vec<_>>::default();
        superseded
            .into_iter()
            .for_each(|rows| by_segment.entry(rows.segment).or_default().push(rows));
        let segments = catalog.segments(project).await?;
        catalog.thaw().await;
        let (store, project) = (self.clone(), project.clone());
        Ok(Arc::new(Snapshot {
            store,
            project,
            content,
            segments,
            superseded: by_segment,
            unsealed,
        }))
    }
}

impl Snapshot {
    pub async fn scan(self: &Arc<Self>, table: Table, selection: Selection) -> Result<Vec<Piece>> {
        let mut only = None;
        if let Some(keys) = &selection.keys {
            let found = self.store.catalog.resolve(&self.project, keys).await?;
            let mut revisions: Vec<Revision> =
                found.into_iter().map(|(_, revision)| revision).collect();
            revisions.sort_by_key(|revision| revision.number);
            revisions.dedup_by_key(|revision| revision.number);
            only = Some(revisions);
        }
        let selection = Arc::new(selection);
        match table {
            Table::Spans => self.record_pieces(Signal::Traces, selection, only).await,
            Table::Logs => self.record_pieces(Signal::Logs, selection, only).await,
            Table::Workflows => Ok(self.reading_pieces(Part::Workflows, selection, only)),
            Table::Handoffs => Ok(self.reading_pieces(Part::Handoffs, selection, only)),
            Table::Findings => Ok(vec![Box::pin(self.clone().findings(selection))]),
        }
    }

    /// A segment with no rows for a table has no file for it.
    async fn read(
        &self,
        segment: SegmentId,
        part: Part,
        columns: &[&str],
        rows: impl FnOnce(u64) -> Vec<Range<u64>> + Send,
    ) -> Result<Vec<RecordBatch>> {
        let Store { segments, catalog, .. } = &*self.store;
        match segments.read_columns(&self.project, segment, part, Some(columns), rows).await {
            Err(missing @ Error::Objects(object_store::Error::NotFound { .. })) => {
                let is_lost = catalog.has_rows(segment, part).await?;
                self.is_live(segment).await?;
                if is_lost { Err(missing) } else { Ok(Vec::new()) }
            }
            read => read,
        }
    }

    async fn is_live(&self, segment: SegmentId) -> Result<()> {
        self.store.catalog.has_segment(segment).await?.then_some(()).ok_or(Error::Replaced)
    }
}

/// A batch of the selected columns. One that `made` and the batch both lack is null.
fn conform(
    schema: &SchemaRef,
    batch: &RecordBatch,
    made: impl Fn(&str) -> Option<ArrayRef>,
) -> Result<RecordBatch> {
    let column = |field: &Arc<arrow_schema::Field>| {
        let found = made(field.name()).or_else(|| batch.column_by_name(field.name()).cloned());
        let found = found.unwrap_or_else(|| new_null_array(field.data_type(), batch.num_rows()));
        arrow_cast::cast(&found, field.data_type())
    };
    let rows = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    let columns = schema.fields().iter().map(column).collect::<Result<_, _>>();
    let columns = columns.map_err(Error::encoding)?;
    RecordBatch::try_new_with_options(schema.clone(), columns, &rows).map_err(Error::encoding)
}

fn names(schema: &SchemaRef) -> Vec<&str> {
    schema.fields().iter().map(|field| field.name().as_str()).collect()
}
