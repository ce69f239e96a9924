//! What a rewrite leaves alone in a segment. It is copied as columns, frames and filter blocks, so
//! that removing one workflow costs far less than decoding and encoding all the others.

use std::ops::RangeInclusive;

use arrow_array::RecordBatch;
use bytes::Bytes;
use itertools::Itertools;
use tracebaton_analysis::Finding;

use super::conversation::additions;
use super::filter::{CONTENT, Filter, LABELS, Shape};
use super::{Extent, Number, Part, ReadingRows, Segment, Segments};
use crate::{Content, Result};

/// A stored reading that is to be copied. The catalog has its findings.
pub struct KeptReading {
    pub number: Number,
    pub revision: u32,
    pub rows: ReadingRows,
    pub findings: Vec<Finding>,
}

pub struct Remainder {
    /// Its weight is that of the remainder's records alone.
    pub(super) segment: Segment,
    /// With the frame of each. They are the first extents of the new segment.
    pub(super) extents: Vec<(Extent, Bytes)>,
    pub(super) readings: Vec<KeptReading>,
    /// The rows of the spans, logs, workflows and handoffs tables.
    pub(super) tables: [Vec<RecordBatch>; 4],
    pub(super) labels: Filter,
    pub(super) content: Filter,
}

impl Segments {
    /// `extents` and `readings` are those to keep, in the order of their rows.
    pub async fn remainder(
        &self,
        segment: Segment,
        extents: Vec<Extent>,
        readings: Vec<KeptReading>,
    ) -> Result<Remainder> {
        let (project, id) = (&segment.project, segment.id);
        let rows = [
            (Part::Spans, extents.iter().map(|it| it.spans.clone()).collect_vec()),
            (Part::Logs, extents.iter().map(|it| it.logs.clone()).collect()),
            (Part::Workflows, readings.iter().map(|it| it.rows.workflow_rows()).collect()),
            (Part::Handoffs, readings.iter().map(|it| it.rows.handoffs.clone()).collect()),
        ];
        let mut tables = <[_; 4]>::default();
        for (table, (part, rows)) in tables.iter_mut().zip(rows) {
            *table = self.read_rows(project, id, part, rows.into_iter()).await?;
        }
        let frames = self.frames(project, &extents).await?;
        let labels = self.filter_of(&segment, LABELS, &extents).await?;
        let content = self.filter_of(&segment, CONTENT, &extents).await?;
        let extents = extents.into_iter().zip(frames).collect();
        Ok(Remainder { segment, extents, readings, tables, labels, content })
    }

    /// A filter of only the `kept` extents. Bits cannot be taken out of a block, so one that covered
    /// any other is made again from the records of those that stay.
    async fn filter_of(&self, segment: &Segment, shape: Shape, kept: &[Extent]) -> Result<Filter> {
        let within = |block: &RangeInclusive<u32>| {
            let before = |end: u32| kept.partition_point(|extent| extent.ordinal < end);
            before(*block.start())..before(block.end() + 1)
        };
        let is_intact = |block: &RangeInclusive<u32>| within(block).len() == block.clone().count();
        let renumber = |block| {
            let places = is_intact(&block).then(|| within(&block))?;
            Some((places.start as u32, places.end as u32 - 1))
        };
        let mut filter = self.copy_filter(segment, shape, renumber).await?;

        let broken = shape.blocks(segment).ranges().filter(|block| !is_intact(block));
        let places = broken.flat_map(|block| within(&block)).sorted().dedup().collect_vec();
        let extents = places.iter().map(|place| kept[*place].clone()).collect_vec();
        let content =
            if shape.part == Part::ContentWords { Content::Shown } else { Content::Hidden };
        let records = self.read_as_stored(&segment.project, &extents, content).await?;
        for (place, records) in places.into_iter().zip(&records) {
            let records = records.iter().collect_vec();
            match content {
                Content::Hidden => filter.add_labels(place as u32, &records),
                Content::Shown => filter.add_content(place as u32, &additions(&records)),
            }
        }
        Ok(filter)
    }
}
