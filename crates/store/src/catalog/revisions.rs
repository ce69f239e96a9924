//! Sealed workflows, and the join keys that lead to them.

use foldhash::HashMap;
use tracebaton_analysis::WorkflowId;
use tracebaton_analysis::join::Key;
use tracebaton_model::Timestamp;

use super::sql::{Row, query};
use super::{Catalog, Transaction, nanos};
use crate::segment::{Number, ReadingRows, SegmentId, Version};
use crate::{Project, Result};

/// The latest sealed revision of a workflow.
#[derive(Debug, Clone)]
pub struct Revision {
    pub number: Number,
    /// `None`, as is `reading`, for logs that join nothing.
    pub id: Option<WorkflowId>,
    pub version: Version,
    /// The memory that all its records would hold.
    pub weight: usize,
    pub last_received: Timestamp,
    /// Until then its state is `running`.
    pub state_at: Timestamp,
    pub reading: Option<ReadingRows>,
}

impl Revision {
    /// Whether its records would now be read differently, or some were sealed without being read.
    pub fn is_stale(&self) -> bool {
        self.version.analysis_version < tracebaton_analysis::VERSION
    }
}

impl Catalog {
    /// The sealed workflow that each key leads to, for those that lead to one.
    pub async fn resolve(&self, project: &Project, keys: &[Key]) -> Result<Vec<(Key, Revision)>> {
        let select = || {
            let mut query = query(
                "SELECT key, revisions.* FROM join_keys JOIN revisions ON number = workflow \
                 WHERE project = ",
            );
            query.push_bind(project.as_str()).push(" AND key IN");
            query
        };
        let keys: Vec<_> = keys.iter().map(|key| *key.as_bytes()).collect();
        let rows = self.select_in(select, &keys).await?;
        rows.iter().map(|row| Ok((row.key("key")?, revision(row)?))).collect()
    }

    /// The latest revisions of those of these workflows that still exist.
    pub async fn revisions(&self, numbers: &[Number]) -> Result<Vec<Revision>> {
        let select = || query("SELECT * FROM revisions WHERE number IN");
        self.select_in(select, numbers).await?.iter().map(revision).collect()
    }

    /// The revisions whose readings lie in these segments.
    pub async fn revisions_in(&self, segments: &[SegmentId]) -> Result<Vec<Revision>> {
        let select = || query("SELECT * FROM revisions WHERE segment IN");
        self.select_in(select, segments).await?.iter().map(revision).collect()
    }

    pub async fn workflow_ids(&self, numbers: &[Number]) -> Result<HashMap<Number, WorkflowId>> {
        let select =
            || query("SELECT number, id FROM revisions WHERE id IS NOT NULL AND number IN");
        let rows = self.select_in(select, numbers).await?;
        rows.iter().map(|row| Ok((row.get("number")?, row.key("id")?))).collect()
    }

    pub async fn superseded(&self) -> Result<Vec<ReadingRows>> {
        let rows = query("SELECT * FROM superseded").fetch_all(&self.readers).await?;
        rows.iter().filter_map(|row| reading_rows(row).transpose()).collect()
    }

    /// The next few stale revisions after the given number.
    pub async fn stale_revisions(&self, after: Number) -> Result<Vec<(Project, Revision)>> {
        let query = query(
            "SELECT project, revisions.* FROM revisions JOIN summaries USING (number) \
             WHERE number > $1 AND +analysis_version < $2 ORDER BY number LIMIT CASE \
               WHEN EXISTS (SELECT 1 FROM revisions WHERE analysis_version < $2) THEN 256 ELSE 0 END",
        );
        let rows =
            query.bind(after).bind(tracebaton_analysis::VERSION).fetch_all(&self.readers).await?;
        rows.iter().map(|row| Ok((row.parsed("project")?, revision(row)?))).collect()
    }
}

impl Transaction {
    pub async fn put_revisions(&mut self, revisions: &[Revision]) -> Result<()> {
        self.replace("revisions", revisions, |mut row, it| {
            let reading = it.reading.as_ref();
            let handoffs = reading.map_or(0..0, |rows| rows.handoffs.clone());
            row.push_bind(it.number)
                .push_bind(it.id.map(|id| *id.as_bytes()))
                .push_bind(it.version.revision)
                .push_bind(it.version.rules_version)
                .push_bind(it.version.analysis_version)
                .push_bind(it.weight as i64)
                .push_bind(nanos(it.last_received))
                .push_bind(nanos(it.state_at))
                .push_bind(reading.map(|rows| rows.segment))
                .push_bind(reading.map_or(0, |rows| rows.workflow as i64))
                .push_bind(handoffs.start as i64)
                .push_bind(handoffs.count() as i64);
        })
        .await
    }

    pub async fn supersede(&mut self, readings: &[ReadingRows]) -> Result<()> {
        self.insert(
            ("INSERT INTO superseded", "ON CONFLICT DO NOTHING"),
            readings,
            |mut row, it| {
                let (first, count) = (it.handoffs.start as i64, it.handoffs.clone().count() as i64);
                row.push_bind(it.segment)
                    .push_bind(it.workflow as i64)
                    .push_bind(first)
                    .push_bind(count);
            },
        )
        .await
    }

    pub async fn put_keys(
        &mut self,
        project: &Project,
        mut keys: Vec<(Key, Number)>,
    ) -> Result<()> {
        keys.sort_unstable();
        keys.dedup_by_key(|(key, _)| *key);
        self.replace("join_keys", &keys, |mut row, (key, number)| {
            row.push_bind(project.as_str()).push_bind(*key.as_bytes()).push_bind(*number);
        })
        .await
    }

    /// Gives the records of one workflow to another that it has turned out to be part of.
    pub async fn merge(&mut self, from: Number, into: Number) -> Result<()> {
        let update = query("UPDATE extents SET workflow = $1 WHERE workflow = $2");
        update.bind(into).bind(from).execute(self.connection()).await?;
        let update = query("UPDATE bare_readings SET workflow = $1 WHERE workflow = $2");
        update.bind(into).bind(from).execute(self.connection()).await?;
        let query = query(
            "INSERT INTO condemned SELECT segment, reason, $1, 0 FROM condemned \
             WHERE workflow = $2 ON CONFLICT DO NOTHING",
        );
        query.bind(into).bind(from).execute(self.connection()).await?;
        self.execute_in("DELETE FROM revisions WHERE number IN", &[from]).await
    }
}

fn reading_rows(row: &Row) -> Result<Option<ReadingRows>> {
    let (workflow, handoffs) =
        (row.count("workflow_row")?, row.range("first_handoff", "handoffs")?);
    let segment: Option<SegmentId> = row.get("segment")?;
    Ok(segment.map(|segment| ReadingRows { segment, workflow, handoffs }))
}

pub(super) fn revision(row: &Row) -> Result<Revision> {
    Ok(Revision {
        number: row.get("number")?,
        id: row.get::<Option<&[u8]>>("id")?.and_then(WorkflowId::from_bytes),
        version: Version {
            revision: row.get("revision")?,
            rules_version: row.get("rules_version")?,
            analysis_version: row.get("analysis_version")?,
        },
        weight: row.count("weight")? as usize,
        last_received: row.time("last_received")?,
        state_at: row.time("state_at")?,
        reading: reading_rows(row)?,
    })
}
