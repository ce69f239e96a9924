//! The list of live segments, and where each workflow's records lie in them.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;

use super::sql::{Row, query};
use super::{Catalog, Condemnation, Transaction, nanos, to_json};
use crate::segment::{Draft, Extent, Number, Operation, Part, Segment, SegmentId};
use crate::{Project, Result};

const COLUMNS: &str = "SELECT id, project, weight, first_time, last_time, first_received, \
    last_received, label_blocks, content_blocks FROM segments";

impl Catalog {
    pub async fn segment_ids(&self) -> Result<Vec<SegmentId>> {
        query("SELECT id FROM segments").scalars(&self.readers).await
    }

    pub async fn has_segment(&self, id: SegmentId) -> Result<bool> {
        let query = query("SELECT EXISTS (SELECT 1 FROM segments WHERE id = $1)");
        query.bind(id).scalar(&self.readers).await
    }

    /// Whether anything that is looked up lies in one of a segment's tables.
    pub async fn has_rows(&self, id: SegmentId, part: Part) -> Result<bool> {
        let rows = match part {
            Part::Spans => "extents WHERE spans > 0 AND",
            Part::Logs => "extents WHERE logs > 0 AND",
            Part::Workflows => "revisions WHERE",
            Part::Handoffs => "revisions WHERE handoffs > 0 AND",
            _ => return Ok(false),
        };
        let query = query(format!("SELECT EXISTS (SELECT 1 FROM {rows} segment = $1)"));
        query.bind(id).scalar(&self.readers).await
    }

    /// Whether they are all still listed, and none is condemned.
    pub async fn are_undisturbed(&self, ids: &[SegmentId]) -> Result<bool> {
        let select = || {
            query(
                "SELECT id FROM segments WHERE id NOT IN (SELECT segment FROM condemned) AND id IN",
            )
        };
        Ok(self.select_in(select, ids).await?.len() == ids.len())
    }

    /// A project's segments, newest records first.
    pub async fn segments(&self, project: &Project) -> Result<Vec<Arc<Segment>>> {
        loop {
            let listed =
                query("SELECT id FROM segments WHERE project = $1 ORDER BY last_time DESC")
                    .look_up();
            let ids: Vec<SegmentId> = listed.bind(project.as_str()).scalars(&self.readers).await?;
            let known = ids.iter().filter_map(|id| Some((*id, self.segment_rows.get(id)?)));
            let mut found: HashMap<_, _> = known.collect();
            let unknown = ids.iter().copied().filter(|id| !found.contains_key(id)).collect_vec();
            for row in self.select_in(|| query(format!("{COLUMNS} WHERE id IN")), &unknown).await? {
                let segment = Arc::new(segment(&row)?);
                self.segment_rows.insert(segment.id, segment.clone());
                found.insert(segment.id, segment);
            }
            // Unless one was replaced between the two queries.
            if let Some(segments) = ids.iter().map(|id| found.remove(id)).collect() {
                return Ok(segments);
            }
        }
    }

    pub async fn every_segment(&self) -> Result<Vec<Segment>> {
        query(COLUMNS).fetch_all(&self.readers).await?.iter().map(segment).collect()
    }

    /// The segments that wait to be rewritten.
    pub async fn condemned_segments(&self, by: Condemnation) -> Result<Vec<Segment>> {
        let mut query = query(COLUMNS);
        query.push(" WHERE id IN (SELECT segment FROM condemned WHERE reason LIKE ");
        query.push_bind(by.reasons()).push(")");
        query.fetch_all(&self.readers).await?.iter().map(segment).collect()
    }

    /// The segments of every project that weigh less than `weight` and are not condemned, oldest
    /// first.
    pub async fn segments_lighter_than(&self, weight: usize) -> Result<Vec<Segment>> {
        let mut query = query(COLUMNS);
        query.push(" WHERE weight < ").push_bind(weight as i64);
        query.push(" AND id NOT IN (SELECT segment FROM condemned) ORDER BY first_received");
        query.fetch_all(&self.readers).await?.iter().map(segment).collect()
    }

    pub async fn operations(&self, project: &Project) -> Result<BTreeSet<Operation>> {
        let query = query("SELECT DISTINCT operations FROM segments WHERE project = $1");
        let mut operations = BTreeSet::new();
        for row in query.bind(project.as_str()).fetch_all(&self.readers).await? {
            operations.extend(row.json::<Vec<Operation>>("operations")?);
        }
        Ok(operations)
    }

    /// Sorted by segment and ordinal, as are all lists of extents.
    pub async fn extents_of(&self, workflows: &[Number]) -> Result<Vec<Extent>> {
        let select = || query("SELECT * FROM extents WHERE workflow IN");
        extents(&self.select_in(select, workflows).await?)
    }

    pub async fn extents_in(&self, segments: &[SegmentId]) -> Result<Vec<Extent>> {
        let select = || query("SELECT * FROM extents WHERE segment IN");
        extents(&self.select_in(select, segments).await?)
    }

    pub async fn extents_at(&self, segment: SegmentId, ordinals: &[u32]) -> Result<Vec<Extent>> {
        let select = || {
            let mut query = query("SELECT * FROM extents WHERE segment = ");
            query.push_bind(segment).push(" AND ordinal IN");
            query
        };
        extents(&self.select_in(select, ordinals).await?)
    }
}

impl Transaction {
    pub async fn add_segment(&mut self, draft: &Draft) -> Result<()> {
        let segment = &draft.segment;
        self.refuse_abandoned(segment.id).await?;
        query("INSERT INTO segments VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)")
            .bind(segment.id)
            .bind(segment.project.as_str())
            .bind(segment.weight as i64)
            .bind(nanos(segment.times.0))
            .bind(nanos(segment.times.1))
            .bind(nanos(segment.received.0))
            .bind(nanos(segment.received.1))
            .bind(to_json(&segment.label_blocks))
            .bind(to_json(&segment.content_blocks))
            .bind(to_json(&draft.operations))
            .execute(self.connection())
            .await?;
        self.insert(("INSERT INTO bare_readings", ""), &draft.bare_readings, |mut row, number| {
            row.push_bind(segment.id).push_bind(*number);
        })
        .await?;
        self.insert(("INSERT INTO extents", ""), &draft.extents, |mut row, extent| {
            row.push_bind(extent.segment).push_bind(extent.ordinal).push_bind(extent.workflow);
            for range in [&extent.spans, &extent.logs, &extent.content] {
                row.push_bind(range.start as i64).push_bind((range.end - range.start) as i64);
            }
        })
        .await
    }

    pub async fn remove_segments(&mut self, segments: &[SegmentId]) -> Result<()> {
        self.execute_in("DELETE FROM extents WHERE segment IN", segments).await?;
        self.execute_in("DELETE FROM superseded WHERE segment IN", segments).await?;
        self.execute_in("DELETE FROM segment_files WHERE segment IN", segments).await?;
        self.execute_in("DELETE FROM bare_readings WHERE segment IN", segments).await?;
        self.execute_in("DELETE FROM condemned WHERE segment IN", segments).await?;
        self.execute_in("DELETE FROM segments WHERE id IN", segments).await
    }
}

fn segment(row: &Row) -> Result<Segment> {
    Ok(Segment {
        id: row.get("id")?,
        project: row.parsed("project")?,
        weight: row.count("weight")? as usize,
        times: (row.time("first_time")?, row.time("last_time")?),
        received: (row.time("first_received")?, row.time("last_received")?),
        label_blocks: row.json("label_blocks")?,
        content_blocks: row.json("content_blocks")?,
    })
}

fn extents(rows: &[Row]) -> Result<Vec<Extent>> {
    let extent = |row: &Row| {
        Ok(Extent {
            segment: row.get("segment")?,
            ordinal: row.get("ordinal")?,
            workflow: row.get("workflow")?,
            spans: row.range("first_span", "spans")?,
            logs: row.range("first_log", "logs")?,
            content: row.range("content_offset", "content_size")?,
        })
    };
    let mut extents = rows.iter().map(extent).collect::<Result<Vec<_>>>()?;
    extents.sort_by_key(|extent| (extent.segment, extent.ordinal));
    Ok(extents)
}
