//! The records of workflows and traces, sealed and open together.

use futures::TryStreamExt;
use futures::stream::{self, BoxStream, StreamExt};
use itertools::Itertools;
use tracebaton_analysis::join::{self, Key};
use tracebaton_model::{Record, TraceId, Withheld};

use crate::catalog::Revision;
use crate::open::drop_repeats;
use crate::{Content, Error, Project, Result, Store, boxed};

/// Enough workflows to fill a page or two of each column.
const READ_TOGETHER: usize = 64;

/// For work over many workflows, which passes over one that is too large to read.
pub fn unless_too_large(records: Result<Vec<Record>>) -> Result<Vec<Record>> {
    if matches!(records, Err(Error::TooLarge)) { Ok(Vec::new()) } else { records }
}

impl Store {
    /// Every distinct record of the workflow that has this key, a superseded span included.
    pub async fn records(
        &self,
        project: &Project,
        key: Key,
        content: Content,
    ) -> Result<Vec<Record>> {
        let limit = self.settings.max_workflow_size;
        Ok(self.records_within(limit, project, &[key], content).await?.remove(0))
    }

    /// Those of the workflow that has each key, or none if it is too large to read. Neighbours
    /// share their pages, so they are read together, as many as memory allows at a time.
    pub fn records_of_each<'a>(
        &'a self,
        project: &'a Project,
        keys: &'a [Key],
        content: Content,
    ) -> BoxStream<'a, Result<Vec<Record>>> {
        let read = move |keys: &'a [Key]| async move {
            let limit = self.settings.segment_weight().min(self.settings.large_workflow());
            match self.records_within(limit, project, keys, content).await {
                Ok(together) => stream::iter(together).map(Ok).boxed(),
                Err(Error::TooLarge) => stream::iter(keys)
                    .then(move |key| self.records(project, *key, content))
                    .map(unless_too_large)
                    .boxed(),
                Err(error) => stream::iter([Err(error)]).boxed(),
            }
        };
        stream::iter(keys.chunks(READ_TOGETHER)).then(read).flatten().boxed()
    }

    /// The evaluations that name only a reply of one of these model calls, and so are filed apart.
    #[boxed]
    pub async fn evaluations_of(
        &self,
        project: &Project,
        records: &[Record],
        content: Content,
    ) -> Result<Vec<Record>> {
        self.records_of_each(project, &join::reply_keys(records), content).try_concat().await
    }

    /// Fails if the workflows together weigh more than `limit`.
    #[boxed]
    pub(crate) async fn records_within(
        &self,
        limit: usize,
        project: &Project,
        keys: &[Key],
        content: Content,
    ) -> Result<Vec<Vec<Record>>> {
        self.persistently(|| self.read_records(limit, project, keys, content)).await
    }

    async fn read_records(
        &self,
        limit: usize,
        project: &Project,
        keys: &[Key],
        content: Content,
    ) -> Result<Vec<Vec<Record>>> {
        let mut turn = None;
        let (open, parts) = loop {
            let mut open = self.open.lock().await;
            self.catch_up(&mut open).await?;
            let found = self.locate_each(&open, project, keys).await?.into_iter();
            let parts =
                found.map(|it| it.map(|it| it.parts(&open)).unwrap_or_default()).collect_vec();
            match parts.iter().flat_map(|(bases, _)| bases).map(|base| base.weight).sum::<usize>() {
                weight if weight > limit => return Err(Error::TooLarge),
                weight if weight > self.settings.large_workflow() && turn.is_none() => drop(open),
                _ => break (open, parts),
            }
            turn = Some(self.reading_large.lock().await);
        };
        let bases = parts.iter().flat_map(|(bases, _)| bases).map(|base| base.number);
        let bases = bases.unique().collect_vec();
        let extents = self.catalog.extents_of(&bases).await?;
        if self.is_cluster() && extents.iter().unique_by(|it| it.workflow).count() < bases.len() {
            // Another node has merged a workflow since it was located.
            return Err(Error::Replaced);
        }
        let _in_use = self.in_use.read().await;
        drop(open);

        let sealed = self.segments.read_workflows(project, &extents, content).await?;
        let whole = |(bases, mut fresh): (Vec<Revision>, Vec<Record>)| {
            // Several keys may be of one workflow.
            let own = bases.iter().filter_map(|base| sealed.get(&base.number));
            let mut records = own.flatten().cloned().collect_vec();
            if !fresh.is_empty() {
                drop_repeats(&records, &mut fresh);
            }
            if content == Content::Hidden {
                fresh.iter_mut().for_each(|record| record.withhold_content(Withheld::Hidden));
            }
            records.append(&mut fresh);
            records
        };
        Ok(parts.into_iter().map(whole).collect())
    }

    /// The spans and logs of one trace.
    pub async fn trace(
        &self,
        project: &Project,
        id: TraceId,
        content: Content,
    ) -> Result<Vec<Record>> {
        Ok(only_trace(self.records(project, id.into(), content).await?, id))
    }

    /// Those of each trace, or none if its workflow is too large to read.
    #[boxed]
    pub async fn traces(
        &self,
        project: &Project,
        ids: &[TraceId],
        content: Content,
    ) -> Result<Vec<Vec<Record>>> {
        let keys = ids.iter().map(|id| Key::from(*id)).collect_vec();
        let (mut workflows, mut traces) =
            (self.records_of_each(project, &keys, content), Vec::new());
        while let Some(records) = workflows.next().await {
            traces.push(only_trace(records?, ids[traces.len()]));
        }
        Ok(traces)
    }
}

fn only_trace(mut records: Vec<Record>, id: TraceId) -> Vec<Record> {
    records.retain(|record| record.trace_id() == Some(id));
    tracebaton_analysis::distinct(&records).into_iter().cloned().collect()
}
