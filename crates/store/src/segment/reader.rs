//! Reads extents back as records.

use arrow_array::RecordBatch;
use bytes::Bytes;
use foldhash::HashMap;
use tracebaton_model::{Record, Withheld};

use super::{Extent, Number, Part, Segments, pack, rows};
use crate::{Content, Error, Project, Result, boxed};

impl Segments {
    /// The records of each extent, without what has been erased. The extents are sorted by segment
    /// and ordinal.
    pub async fn read(
        &self,
        project: &Project,
        extents: &[Extent],
        content: Content,
    ) -> Result<Vec<Vec<Record>>> {
        let mut all = self.read_as_stored(project, extents, content).await?;
        for records in &mut all {
            self.screen.hide(project, records);
        }
        Ok(all)
    }

    /// The same, by the workflow that they are of.
    pub async fn read_workflows(
        &self,
        project: &Project,
        extents: &[Extent],
        content: Content,
    ) -> Result<HashMap<Number, Vec<Record>>> {
        let mut workflows = HashMap::<_, Vec<_>>::default();
        for (extent, records) in extents.iter().zip(self.read(project, extents, content).await?) {
            workflows.entry(extent.workflow).or_default().extend(records);
        }
        Ok(workflows)
    }

    #[boxed]
    pub async fn read_as_stored(
        &self,
        project: &Project,
        extents: &[Extent],
        content: Content,
    ) -> Result<Vec<Vec<Record>>> {
        let (mut records, mut rest) = (Vec::with_capacity(extents.len()), extents);
        while let Some(first) = rest.first() {
            let together;
            (together, rest) =
                rest.split_at(rest.partition_point(|it| it.segment == first.segment));
            records.append(&mut self.read_segment(project, together, content).await?);
        }
        Ok(records)
    }

    async fn read_segment(
        &self,
        project: &Project,
        extents: &[Extent],
        content: Content,
    ) -> Result<Vec<Vec<Record>>> {
        let segment = extents[0].segment;
        let path = |part: Part| part.path(project, segment);
        let (spans, logs): (Vec<_>, Vec<_>) =
            extents.iter().map(|extent| (extent.spans.clone(), extent.logs.clone())).unzip();
        let (spans, logs, frames) = futures::try_join!(
            self.read_rows(project, segment, Part::Spans, spans.into_iter()),
            self.read_rows(project, segment, Part::Logs, logs.into_iter()),
            self.frames(project, if content == Content::Shown { extents } else { &[] }),
        )?;
        let records = |part, batches: Vec<RecordBatch>| {
            let mut records = Vec::new();
            let read = batches.iter().try_for_each(|batch| rows::read(batch, &mut records));
            read.map(|()| records.into_iter()).map_err(Error::damaged(path(part)))
        };
        let (mut spans, mut logs) = (records(Part::Spans, spans)?, records(Part::Logs, logs)?);
        let mut frames = frames.into_iter();
        let assemble = |extent: &Extent| {
            let spans = spans.by_ref().take(extent.spans.clone().count());
            let mut records: Vec<_> =
                spans.chain(logs.by_ref().take(extent.logs.clone().count())).collect();
            if content == Content::Hidden {
                records.iter_mut().for_each(|record| record.withhold_content(Withheld::Hidden));
            } else {
                let filled = pack::fill(&mut records, &frames.next().unwrap_or_default());
                filled.map_err(|cause| Error::damaged(path(Part::Content))(cause))?;
            }
            Ok(records)
        };
        extents.iter().map(assemble).collect()
    }

    /// The frame of each of some extents of one segment. It is empty for one without content.
    pub(super) async fn frames(&self, project: &Project, extents: &[Extent]) -> Result<Vec<Bytes>> {
        let filled = || extents.iter().filter(|extent| !extent.content.is_empty());
        let mut frames = Vec::new().into_iter();
        if let Some(first) = filled().next() {
            let ranges: Vec<_> = filled().map(|extent| extent.content.clone()).collect();
            let path = Part::Content.path(project, first.segment);
            frames = self.ranges.read(&path, &ranges).await?.into_iter();
        }
        let frame = |extent: &Extent| (!extent.content.is_empty()).then(|| frames.next())?;
        Ok(extents.iter().map(frame).map(Option::unwrap_or_default).collect())
    }
}
