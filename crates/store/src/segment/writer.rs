//! Lays workflows out as a segment, in memory.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use foldhash::HashSet;
use itertools::Itertools;
use tracebaton_ledger::Hash;
use tracebaton_model::{Record, Signal, Timestamp};

use super::filter::FilterWriter;
use super::pack::PackWriter;
use super::table::{self, PAGE_ROWS};
use super::{
    Extent, Number, Operation, Part, Reading, ReadingRows, Segment, SegmentId, derived, rows,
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
    /// For each entry, where its reading lies.
    pub readings: Vec<Option<ReadingRows>>,
    /// The workflows that have a reading here and no records.
    pub bare_readings: Vec<Number>,
    pub operations: BTreeSet<Operation>,
    /// Of each object, by its path.
    pub hashes: BTreeMap<String, Hash>,
    pub(super) parts: Vec<(Part, Vec<u8>)>,
}

impl Draft {
    /// `seal` is shown each extent's records, and numbers their seal unless they have one already.
    pub fn new(
        project: &Project,
        id: SegmentId,
        entries: Vec<Entry>,
        mut seal: impl FnMut(&[&Record]) -> Option<u64>,
    ) -> Result<Self> {
        let (mut span_seals, mut log_seals) = (Vec::new(), Vec::new());
        let (mut spans, mut logs, mut extents) = (Vec::new(), Vec::new(), Vec::new());
        let mut pack = PackWriter::new().map_err(Error::encoding)?;
        let mut filters = FilterWriter::new();
        for (entry, ordinal) in entries.iter().filter(|entry| !entry.records.is_empty()).zip(0..) {
            // In time order, repeated prompts and parents' ids lie close, and compress well.
            let mut records: Vec<_> = entry.records.iter().collect();
            records.sort_by_key(|it| (it.signal() == Signal::Logs, it.trace_id(), it.time()));
            let split = records.partition_point(|record| record.signal() == Signal::Traces);
            filters.add(ordinal, &records);
            let new_seal = seal(&records);
            let seal_of = |record: &&Record| new_seal.unwrap_or(record.receipt().seal);
            span_seals.extend(records[..split].iter().map(seal_of));
            log_seals.extend(records[split..].iter().map(seal_of));
            extents.push(Extent {
                segment: id,
                ordinal,
                workflow: entry.number,
                spans: append(&mut spans, &records[..split]),
                logs: append(&mut logs, &records[split..]),
                content: pack.add(&records).map_err(Error::encoding)?,
            });
        }

        let [(label_blocks, labels), (content_blocks, content)] = filters.finish();
        let mut parts = vec![
            (Part::Content, pack.finish()),
            (Part::LabelWords, labels),
            (Part::ContentWords, content),
        ];
        for (part, records, seals) in
            [(Part::Spans, &spans, span_seals), (Part::Logs, &logs, log_seals)]
        {
            let pages = records.chunks(PAGE_ROWS).zip(seals.chunks(PAGE_ROWS));
            let file =
                table::write(project, pages.map(|(page, seals)| rows::write_sealed(page, seals)));
            parts.push((part, file.map_err(Error::encoding)?));
        }
        let readings = reading_rows(id, &entries);
        let bare = entries.iter().filter(|it| it.records.is_empty() && it.reading.is_some());
        let bare_readings = bare.map(|entry| entry.number).collect();
        for (part, batches) in
            derived::write(entries.into_iter().filter_map(|it| it.reading).collect())
        {
            parts
                .push((part, table::write(project, batches.into_iter()).map_err(Error::encoding)?));
        }

        let parts =
            parts.into_iter().filter_map(|(part, bytes)| Some((part, bytes?))).collect_vec();
        let hash =
            |(part, bytes): &(Part, Vec<u8>)| (part.path(project, id).into(), Hash::blake3(bytes));
        let records = || spans.iter().chain(&logs);
        Ok(Self {
            segment: Segment {
                id,
                project: project.clone(),
                weight: records().map(|record| record.memory_size()).sum(),
                times: bounds(records().map(|record| record.time())),
                received: bounds(records().map(|record| record.receipt().at)),
                label_blocks,
                content_blocks,
            },
            extents,
            readings,
            bare_readings,
            operations: operations(&spans),
            hashes: parts.iter().map(hash).collect(),
            parts,
        })
    }
}

fn append<'a>(table: &mut Vec<&'a Record>, rows: &[&'a Record]) -> Range<u64> {
    table.extend(rows);
    (table.len() - rows.len()) as u64..table.len() as u64
}

fn bounds(times: impl Iterator<Item = Timestamp>) -> (Timestamp, Timestamp) {
    times.minmax().into_option().unwrap_or_default()
}

fn reading_rows(segment: SegmentId, entries: &[Entry]) -> Vec<Option<ReadingRows>> {
    let (mut workflows, mut handoffs) = (0, 0);
    let rows = |entry: &Entry| {
        let count = entry.reading.as_ref()?.workflow.handoffs.len() as u64;
        (workflows, handoffs) = (workflows + 1, handoffs + count);
        Some(ReadingRows { segment, workflow: workflows - 1, handoffs: handoffs - count..handoffs })
    };
    entries.iter().map(rows).collect()
}

fn operations(spans: &[&Record]) -> BTreeSet<Operation> {
    let spans = spans.iter().filter_map(|record| record.as_span());
    let distinct: HashSet<_> = spans.map(|span| (span.emitter.service(), &span.name)).collect();
    distinct.into_iter().map(|(service, name)| (service.into(), name.clone())).collect()
}
