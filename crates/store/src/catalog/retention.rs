//! The workflows that retention or sampling may have a say about.

use tracebaton_analysis::Significance;
use tracebaton_model::Timestamp;

use super::revisions::revision;
use super::sql::{Row, query};
use super::{Catalog, Revision, Transaction, nanos, to_json};
use crate::segment::Number;
use crate::{Project, Result, Stats};

/// A workflow may be affected only if its last record was received by then.
#[derive(Clone, Copy)]
pub struct Cutoffs {
    pub metadata: Timestamp,
    pub content: Timestamp,
    pub sampling: Timestamp,
}

pub struct Aged {
    pub project: Project,
    pub revision: Revision,
    pub name: String,
    pub has_content: bool,
    /// Known if it has errors or findings, or was worked out for this revision before.
    pub significance: Option<Significance>,
}

impl Catalog {
    /// The next few after the given number. None of them is held.
    pub async fn aged(&self, cutoffs: Cutoffs, after: Number) -> Result<Vec<Aged>> {
        let query = query(
            "SELECT * FROM (SELECT revisions.*, coalesce(name, '') AS name, handoff_count, \
               coalesce(summaries.project, (SELECT project FROM extents JOIN segments \
                 ON segments.id = extents.segment WHERE workflow = revisions.number)) AS project, \
               EXISTS (SELECT 1 FROM extents WHERE workflow = revisions.number AND content_size > 0) \
                 AS has_content, \
               CASE WHEN error_count > 0 OR EXISTS (SELECT 1 FROM findings WHERE workflow_id = \
                 revisions.id AND +findings.project = summaries.project AND withdrawn_at IS NULL) \
               THEN 'flagged' ELSE (SELECT significance FROM significances WHERE workflow = \
                 revisions.number AND significances.revision = revisions.revision) END AS significance \
             FROM revisions LEFT JOIN summaries USING (number)) AS aged \
             WHERE number > $1 AND (last_received <= $2 OR last_received <= $3 AND has_content \
               OR last_received <= $4 AND handoff_count = 0 AND coalesce(significance, 'quiet') = 'quiet') \
             AND project IS NOT NULL AND number NOT IN (SELECT * FROM held_workflows) \
             ORDER BY number LIMIT 8192",
        );
        let Cutoffs { metadata, content, sampling } = cutoffs;
        let query =
            query.bind(after).bind(nanos(metadata)).bind(nanos(content)).bind(nanos(sampling));
        let aged = |row: &Row| {
            let is_known = row.get::<Option<&str>>("significance")?.is_some();
            Ok(Aged {
                project: row.parsed("project")?,
                revision: revision(row)?,
                name: row.get("name")?,
                has_content: row.get("has_content")?,
                significance: is_known.then(|| row.parsed("significance")).transpose()?,
            })
        };
        query.fetch_all(&self.readers).await?.iter().map(aged).collect()
    }

    /// Those of the revisions that are still their workflow's latest, and not held.
    pub async fn still_removable(&self, revisions: &[(Number, u32)]) -> Result<Vec<Number>> {
        let select = || {
            query(
                "SELECT number, revision FROM revisions \
                 WHERE number NOT IN (SELECT * FROM held_workflows) AND number IN",
            )
        };
        let numbers: Vec<_> = revisions.iter().map(|(number, _)| *number).collect();
        let rows = self.select_in(select, &numbers).await?;
        let latest = rows.iter().map(|row| Ok((row.at(0)?, row.at(1)?)));
        let latest = latest.collect::<Result<foldhash::HashSet<(Number, u32)>>>()?;
        Ok(revisions.iter().filter(|it| latest.contains(it)).map(|(number, _)| *number).collect())
    }

    pub async fn add_sampled_out(&self, project: &Project, stats: &mut Stats) -> Result<()> {
        let query = query("SELECT * FROM sampled_out WHERE project = $1").bind(project.as_str());
        if let Some(row) = query.fetch_optional(&self.readers).await? {
            stats.workflows += row.count("workflows")?;
            stats.spans += row.count("spans")?;
            stats.logs += row.count("logs")?;
        }
        Ok(())
    }
}

impl Transaction {
    pub async fn note_significances(&mut self, judged: &[(&Revision, Significance)]) -> Result<()> {
        self.replace("significances", judged, |mut row, (it, significance)| {
            row.push_bind(it.number)
                .push_bind(it.version.revision)
                .push_bind(significance.to_string());
        })
        .await
    }

    pub async fn count_sampled_out(&mut self, numbers: &[Number]) -> Result<()> {
        let query = query(
            "INSERT INTO sampled_out SELECT project, count(*), sum(span_count), sum(log_count) \
             FROM summaries WHERE number IN (SELECT CAST(value AS BIGINT) FROM json_each($1)) GROUP BY project \
             ON CONFLICT (project) DO UPDATE SET \
             workflows = sampled_out.workflows + excluded.workflows, \
             spans = sampled_out.spans + excluded.spans, logs = sampled_out.logs + excluded.logs",
        );
        query.bind(to_json(&numbers)).execute(self.connection()).await?;
        Ok(())
    }
}
