//! Lays workflows out as a segment, in memory.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use arrow_array::RecordBatch;
use foldhash::HashSet;
use itertools::Itertools;
use tracebaton_analysis::Moment;
use tracebaton_ledger::Hash;
use tracebaton_model::{Record, Signal, Timestamp};

use super::conversation::additions;
use super::filter::{CONTENT, Filter, LABELS};
use super::pack::PackWriter;
use super::table::{PAGE_ROWS, TableWriter};
use super::{
    Extent, Number, Operation, Part, Reading, ReadingRows, Remainder, Segment, SegmentId, derived,
    rows,
};
use crate::{Error, Project, Result};

/// What one workflow adds to a segment. Either half may be missing.
pub struct Entry<'a> {
    pub number: Number,
    pub records: &'a [Record],
    pub reading: Option<Reading>,
}

/// A segment that is not yet stored.
pub struct Draft {
    pub segment: Segment,
    pub extents: Vec<Extent>,
    /// Where each reading of the remainder lies, and then that of each entry.
    pub readings: Vec<Option<ReadingRows>>,
    /// The workflows that have a reading here and no records.
    pub bare_readings: Vec<Number>,
    pub operations: BTreeSet<Operation>,
    /// Of each object, by its path.
    pub hashes: BTreeMap<String, Hash>,
    pub(super) parts: Vec<(Part, Vec<u8>)>,
}

impl Draft {
    /// `seal` is shown each entry's records, and numbers their seal unless they have one already.
    pub fn new(
        project: &Project,
        id: SegmentId,
        remainder: Option<Remainder>,
        entries: Vec<Entry>,
        mut seal: impl FnMut(&[&Record]) -> Option<u64>,
    ) -> Result<Self> {
        let mut writer = Writer::new(project, id)?;
        remainder.map(|remainder| writer.copy(remainder)).transpose()?;
        for entry in entries.iter().filter(|entry| !entry.records.is_empty()) {
            // In time order, repeated prompts and parents' ids lie close, and compress well.
            let mut records: Vec<_> = entry.records.iter().collect();
            records
                .sort_by_cached_key(|it| (it.signal() == Signal::Logs, it.trace_id(), it.time()));
            writer.add_records(entry.number, &records, seal(&records))?;
        }
        writer.add_readings(entries)?;
        writer.finish()
    }
}

/// The earliest and latest of some times.
type Bounds = Option<(Timestamp, Timestamp)>;

fn widen(bounds: &mut Bounds, time: Timestamp) {
    let (first, last) = bounds.unwrap_or((time, time));
    *bounds = Some((first.min(time), last.max(time)));
}

struct Writer<'a> {
    project: &'a Project,
    id: SegmentId,
    weight: usize,
    times: Bounds,
    received: Bounds,
    extents: Vec<Extent>,
    readings: Vec<Option<(Number, ReadingRows)>>,
    /// How many rows the readings so far take in the workflows and the handoffs table.
    reading_rows: (u64, u64),
    spans: RecordTable<'a>,
    logs: RecordTable<'a>,
    /// Workflows, handoffs and findings.
    derived: [TableWriter<'a>; 3],
    pack: PackWriter,
    labels: Filter,
    content: Filter,
}

impl<'a> Writer<'a> {
    fn new(project: &'a Project, id: SegmentId) -> Result<Self> {
        Ok(Self {
            project,
            id,
            weight: 0,
            times: None,
            received: None,
            extents: Vec::new(),
            readings: Vec::new(),
            reading_rows: (0, 0),
            spans: RecordTable::new(project),
            logs: RecordTable::new(project),
            derived: [(); 3].map(|()| TableWriter::of_readings(project)),
            pack: PackWriter::new().map_err(Error::encoding)?,
            labels: Filter::new(LABELS),
            content: Filter::new(CONTENT),
        })
    }

    /// Must come first.
    fn copy(&mut self, remainder: Remainder) -> Result<()> {
        let Remainder { segment, extents, readings, tables, labels, content } = remainder;
        (self.labels, self.content) = (labels, content);
        if !extents.is_empty() {
            self.weight = segment.weight;
            (self.times, self.received) = (Some(segment.times), Some(segment.received));
        }
        for (old, frame) in extents {
            let content = self.pack.copy(&frame);
            self.add_extent(old.workflow, (old.spans.count(), old.logs.count()), content);
        }
        let mut findings = Vec::new();
        for kept in readings {
            self.place_reading(kept.number, kept.rows.handoffs.count());
            findings.extend(derived::finding_rows(kept.findings, kept.revision, Moment::SETTLED));
        }
        let [spans, logs, workflows, handoffs] = tables;
        spans.into_iter().try_for_each(|batch| self.spans.write(&batch))?;
        logs.into_iter().try_for_each(|batch| self.logs.write(&batch))?;
        let findings = derived::batches(&derived::FINDINGS, &findings).into_iter();
        let findings = findings.try_collect().map_err(Error::encoding)?;
        for (table, batches) in self.derived.iter_mut().zip([workflows, handoffs, findings]) {
            batches.iter().try_for_each(|batch| table.write(batch))?;
        }
        Ok(())
    }

    /// Everything is done to one extent before the next, while it is in the processor's cache.
    fn add_records(
        &mut self,
        workflow: Number,
        records: &[&'a Record],
        seal: Option<u64>,
    ) -> Result<()> {
        let (ordinal, content) = (self.extents.len() as u32, additions(records));
        self.labels.add_labels(ordinal, records);
        self.content.add_content(ordinal, &content);
        let content = self.pack.add(&content).map_err(Error::encoding)?;
        let spans = records.partition_point(|record| record.signal() == Signal::Traces);
        self.add_extent(workflow, (spans, records.len() - spans), content);
        for record in records {
            self.weight += record.memory_size();
            widen(&mut self.times, record.time());
            widen(&mut self.received, record.receipt().at);
            let table = if record.as_span().is_some() { &mut self.spans } else { &mut self.logs };
            table.push(record, seal.unwrap_or(record.receipt().seal))?;
        }
        Ok(())
    }

    fn add_extent(&mut self, workflow: Number, (spans, logs): (usize, usize), content: Range<u64>) {
        let (first_span, first_log) =
            self.extents.last().map_or((0, 0), |last| (last.spans.end, last.logs.end));
        self.extents.push(Extent {
            segment: self.id,
            ordinal: self.extents.len() as u32,
            workflow,
            spans: first_span..first_span + spans as u64,
            logs: first_log..first_log + logs as u64,
            content,
        });
    }

    fn add_readings(&mut self, entries: Vec<Entry>) -> Result<()> {
        for entry in &entries {
            match &entry.reading {
                Some(reading) => self.place_reading(entry.number, reading.workflow.handoffs.len()),
                None => self.readings.push(None),
            }
        }
        let tables = derived::write(entries.into_iter().filter_map(|it| it.reading).collect());
        for (table, (_, batches)) in self.derived.iter_mut().zip(tables) {
            batches.into_iter().try_for_each(|it| table.write(&it.map_err(Error::encoding)?))?;
        }
        Ok(())
    }

    fn place_reading(&mut self, number: Number, handoffs: usize) {
        let (workflow, first) = self.reading_rows;
        let handoffs = first..first + handoffs as u64;
        self.reading_rows = (workflow + 1, handoffs.end);
        let rows = ReadingRows { segment: self.id, workflow, handoffs };
        self.weight += rows.weight();
        self.readings.push(Some((number, rows)));
    }

    fn finish(mut self) -> Result<Draft> {
        let Self { project, id, .. } = self;
        self.spans.flush()?;
        self.logs.flush()?;
        let (label_blocks, labels) = self.labels.finish();
        let (content_blocks, content) = self.content.finish();
        let [workflows, handoffs, findings] = self.derived;
        let parts = [
            (Part::Spans, self.spans.table.finish()?),
            (Part::Logs, self.logs.table.finish()?),
            (Part::Workflows, workflows.finish()?),
            (Part::Handoffs, handoffs.finish()?),
            (Part::Findings, findings.finish()?),
            (Part::Content, self.pack.finish()),
            (Part::LabelWords, labels),
            (Part::ContentWords, content),
        ];
        let parts =
            parts.into_iter().filter_map(|(part, bytes)| Some((part, bytes?))).collect_vec();
        let hash =
            |(part, bytes): &(Part, Vec<u8>)| (part.path(project, id).into(), Hash::blake3(bytes));
        let with_records: HashSet<_> = self.extents.iter().map(|it| it.workflow).collect();
        let read = self.readings.iter().flatten().map(|(number, _)| *number);
        Ok(Draft {
            segment: Segment {
                id,
                project: project.clone(),
                weight: self.weight,
                times: self.times.unwrap_or_default(),
                received: self.received.unwrap_or_default(),
                label_blocks,
                content_blocks,
            },
            extents: self.extents,
            bare_readings: read.filter(|number| !with_records.contains(number)).collect(),
            readings: self.readings.into_iter().map(|it| Some(it?.1)).collect(),
            operations: self.spans.operations,
            hashes: parts.iter().map(hash).collect(),
            parts,
        })
    }
}

/// The table of spans or of logs, which turns records into rows a page at a time.
struct RecordTable<'a> {
    table: TableWriter<'a>,
    records: Vec<&'a Record>,
    seals: Vec<u64>,
    operations: BTreeSet<Operation>,
}

impl<'a> RecordTable<'a> {
    fn new(project: &'a Project) -> Self {
        let (records, seals, operations) = Default::default();
        Self { table: TableWriter::of_records(project), records, seals, operations }
    }

    fn push(&mut self, record: &'a Record, seal: u64) -> Result<()> {
        self.records.push(record);
        self.seals.push(seal);
        if self.records.len() == PAGE_ROWS { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        if !self.records.is_empty() {
            let page = rows::write_sealed(&self.records, &self.seals).map_err(Error::encoding)?;
            self.write(&page)?;
            self.records.clear();
            self.seals.clear();
        }
        Ok(())
    }

    fn write(&mut self, rows: &RecordBatch) -> Result<()> {
        self.operations.extend(rows::operations(rows));
        self.table.write(rows)
    }
}
