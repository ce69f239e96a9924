//! The `spans` and `logs` tables: the stored columns, and a few that are worked out as they are read.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::TimestampNanosecondType;
use arrow_array::{ArrayRef, Float64Array, RecordBatch, StringArray};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use foldhash::HashMap;
use futures::FutureExt;
use itertools::Itertools;
use tracebaton_analysis::WorkflowId;
use tracebaton_model::{Attributes, Log, Record, Signal, Withheld};

use super::{Piece, Selection, Snapshot, conform, names};
use crate::catalog::Revision;
use crate::segment::{Extent, Part, Segment, rows};
use crate::{Content, Error, Phrase, Result};

const BATCH_ROWS: usize = 8192;
/// Columns that need the content packs.
const CONTENT: [&str; 3] = ["content", "body", "status_message"];

pub fn schema(signal: Signal) -> SchemaRef {
    let log = Record::from(Log::new(Arc::default()));
    let (stored, text) = match signal {
        Signal::Traces => (rows::write(&[]), "status_message"),
        Signal::Logs => (rows::write(&[&log]), "body"),
    };
    let stored = stored.expect("the columns are equally long").schema();
    let field = |name, data_type| Arc::new(Field::new(name, data_type, true));
    let duration = (signal == Signal::Traces).then(|| field("duration_ms", DataType::Float64));
    let made =
        duration.into_iter().chain([text, "content"].map(|name| field(name, DataType::Utf8)));
    // Views are as cheap to make from a dictionary, and every SQL function takes them.
    let stored = stored.fields().iter().map(|it| match it.data_type() {
        DataType::Dictionary(..) => Arc::new(Field::new(it.name(), DataType::Utf8View, true)),
        _ => it.clone(),
    });
    let fields = [field("workflow_id", DataType::Utf8)].into_iter().chain(stored);
    Arc::new(Schema::new(fields.chain(made).collect_vec()))
}

impl Snapshot {
    pub(super) async fn record_pieces(
        self: &Arc<Self>,
        signal: Signal,
        selection: Arc<Selection>,
        only: Option<Vec<Revision>>,
    ) -> Result<Vec<Piece>> {
        let mut chosen = None;
        if let Some(revisions) = only {
            let numbers = revisions.iter().map(|revision| revision.number).collect_vec();
            let extents = self.store.catalog.extents_of(&numbers).await?;
            chosen = Some(extents.into_iter().into_group_map_by(|extent| extent.segment));
            // A segment that is not in the snapshot may have taken over from one that is.
            let listed = |id: &i64| self.segments.iter().any(|segment| segment.id == *id);
            chosen
                .iter()
                .flat_map(|it| it.keys())
                .all(listed)
                .then_some(())
                .ok_or(Error::Replaced)?;
        }
        let (snapshot, wanted) = (self.clone(), selection.clone());
        let mut pieces = vec![async move { snapshot.unsealed_records(signal, &wanted) }.boxed()];
        for (index, segment) in self.segments.iter().enumerate() {
            let extents =
                chosen.as_mut().map(|chosen| chosen.remove(&segment.id).unwrap_or_default());
            if segment.overlaps(&selection.times)
                && extents.as_ref().is_none_or(|it| !it.is_empty())
            {
                let (snapshot, selection) = (self.clone(), selection.clone());
                pieces.push(Box::pin(async move {
                    snapshot
                        .sealed_records(&snapshot.segments[index], signal, &selection, extents)
                        .await
                }));
            }
        }
        Ok(pieces)
    }

    fn unsealed_records(&self, signal: Signal, selection: &Selection) -> Result<Vec<RecordBatch>> {
        let mut rows = Vec::new();
        for unsealed in &self.unsealed {
            let id = unsealed.reading.as_ref().map(|reading| reading.workflow.id);
            let records = unsealed.records.iter().filter(|record| record.signal() == signal);
            rows.extend(records.map(|record| (id, record)));
        }
        self.batches_of(&rows, selection)
    }

    async fn sealed_records(
        &self,
        segment: &Segment,
        signal: Signal,
        selection: &Selection,
        extents: Option<Vec<Extent>>,
    ) -> Result<Vec<RecordBatch>> {
        let (catalog, segments) = (&self.store.catalog, &self.store.segments);
        let mut columns = names(&selection.schema);
        let (needs_ids, needs_content) =
            (columns.contains(&"workflow_id"), columns.iter().any(|name| CONTENT.contains(name)));
        let words = selection.phrases.iter().flat_map(Phrase::hashes).collect_vec();
        let extents = match (extents, segments.candidates(segment, &words, Content::Hidden).await) {
            (Some(extents), _) => Some(extents),
            (None, Ok(Some(it))) => Some(catalog.extents_at(segment.id, &it.ordinals).await?),
            (None, Ok(None)) if needs_ids || needs_content => {
                Some(catalog.extents_in(&[segment.id]).await?)
            }
            (None, Ok(None)) => None,
            (None, Err(error)) => return self.is_live(segment.id).await.and(Err(error)),
        };
        let mut ids = HashMap::default();
        if let Some(extents) = &extents {
            if needs_ids {
                ids = catalog
                    .workflow_ids(&extents.iter().map(|it| it.workflow).collect_vec())
                    .await?;
            }
            // Had it been replaced, the catalog would have answered with no extents.
            self.is_live(segment.id).await?;
        }
        let id_of = |extent: &Extent| ids.get(&extent.workflow).copied();

        if let Some(extents) = extents.as_ref().filter(|_| needs_content) {
            let records = match segments.read(&self.project, extents, self.content).await {
                Ok(records) => records,
                Err(error) => return self.is_live(segment.id).await.and(Err(error)),
            };
            let rows = extents.iter().zip(&records).flat_map(|(extent, records)| {
                records.iter().filter(|it| it.signal() == signal).map(|it| (id_of(extent), it))
            });
            return self.batches_of(&rows.collect_vec(), selection);
        }

        if columns.contains(&"duration_ms") {
            columns.extend(["start_time", "end_time"]);
        }
        let ranges =
            extents.as_ref().map(|it| it.iter().map(|extent| extent.rows(signal)).collect());
        let all = |total| ranges.unwrap_or_else(|| std::iter::once(0..total).collect());
        let batches = self.read(segment.id, Part::of(signal), &columns, all).await?;
        let mut ids = extents.iter().flatten().flat_map(|it| it.rows(signal).map(|_| id_of(it)));
        let batch = |stored: RecordBatch| {
            let ids = needs_ids.then(|| id_column(ids.by_ref().take(stored.num_rows())));
            conform(&selection.schema, &stored, |name| match name {
                "workflow_id" => ids.clone(),
                "duration_ms" => durations(&stored),
                _ => None,
            })
        };
        batches.into_iter().map(batch).collect()
    }

    fn batches_of(
        &self,
        rows: &[(Option<WorkflowId>, &Record)],
        selection: &Selection,
    ) -> Result<Vec<RecordBatch>> {
        let shown = |value: &tracebaton_model::Value| match self.content {
            Content::Shown => value.clone(),
            Content::Hidden => tracebaton_model::Value::Withheld(Withheld::Hidden),
        };
        let content = |record: &&Record| {
            let own = record.attributes().iter().filter(|(key, value)| key.holds_content(value));
            let own: Attributes = own.map(|(key, value)| (key.clone(), shown(value))).collect();
            (!own.is_empty()).then(|| serde_json::to_string(&own).expect("every key is text"))
        };
        let text = |record: &&Record| {
            let text = match record {
                Record::Span(span) => &span.status.message,
                Record::Log(log) => &log.body,
            };
            (!text.is_empty()).then(|| shown(text).to_string())
        };
        let batch = |rows: &[(Option<WorkflowId>, &Record)]| {
            let records = rows.iter().map(|(_, record)| *record).collect_vec();
            let stored = rows::write(&records).map_err(Error::encoding)?;
            conform(&selection.schema, &stored, |name| match name {
                "workflow_id" => Some(id_column(rows.iter().map(|(id, _)| *id))),
                "duration_ms" => durations(&stored),
                "content" => Some(Arc::new(records.iter().map(content).collect::<StringArray>())),
                "body" | "status_message" => {
                    Some(Arc::new(records.iter().map(text).collect::<StringArray>()))
                }
                _ => None,
            })
        };
        rows.chunks(BATCH_ROWS).map(batch).collect()
    }
}

fn id_column(ids: impl Iterator<Item = Option<WorkflowId>>) -> ArrayRef {
    let mut column = arrow_array::builder::StringBuilder::new();
    ids.for_each(|id| column.append_option(id.map(|id| id.hex()).as_ref().map(|hex| hex.as_str())));
    Arc::new(column.finish())
}

fn durations(stored: &RecordBatch) -> Option<ArrayRef> {
    let times = |name| stored.column_by_name(name)?.as_primitive_opt::<TimestampNanosecondType>();
    let spans = times("start_time")?.iter().zip(times("end_time")?);
    let millis = spans.map(|(start, end)| Some(end?.wrapping_sub(start?) as f64 / 1e6));
    Some(Arc::new(millis.collect::<Float64Array>()))
}
