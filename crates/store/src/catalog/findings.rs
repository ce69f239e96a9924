//! Findings, kept level with the latest reading of each workflow. None holds content.

use foldhash::HashMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tracebaton_analysis::{Due, Finding, FindingGroupId, Kind, Moment, Severity, WorkflowId};
use tracebaton_model::Timestamp;

use super::page::{Page, Paging};
use super::sql::{Query, Row, query};
use super::{Catalog, FindingStatus, Transaction, nanos, to_json};
use crate::{Project, Result};

#[derive(Debug, Clone, Serialize, Deserialize, utoipa::ToSchema)]
pub struct StoredFinding {
    #[serde(flatten)]
    pub finding: Finding,
    /// When it was first raised.
    pub found_at: Timestamp,
    pub status: FindingStatus,
    pub group: FindingGroupId,
    /// Whether it rests on content, which it can quote for as long as that is kept.
    #[serde(skip)]
    pub quotes_content: bool,
}

#[derive(Debug, Clone, Default)]
pub struct FindingFilter {
    pub kind: Option<Kind>,
    pub severity: Option<Severity>,
    /// By default, those that are open or acknowledged.
    pub statuses: Option<Vec<FindingStatus>>,
    pub group: Option<FindingGroupId>,
    /// Any name for a workflow.
    pub workflow: Option<String>,
    pub since: Option<Timestamp>,
    pub limit: Option<usize>,
    pub cursor: Option<String>,
}

impl FindingFilter {
    /// Adds the `WHERE` clause that selects the visible findings that match.
    pub(super) fn push(&self, query: &mut Query, project: &Project, workflow: Option<WorkflowId>) {
        query.push(" WHERE withdrawn_at IS NULL AND project = ").push_bind(project.as_str());
        query.push(" AND found_at BETWEEN ").push_bind(nanos(self.since.unwrap_or_default()));
        query.push(" AND ").push_bind(nanos(crate::now())).push(" AND status IN");
        let unresolved = [FindingStatus::Open, FindingStatus::Acknowledged];
        let statuses = self.statuses.as_deref().unwrap_or(&unresolved);
        query.push_list(statuses.iter().map(ToString::to_string));
        if let Some(kind) = self.kind {
            query.push(" AND kind = ").push_bind(kind.to_string());
        }
        if let Some(severity) = self.severity {
            query.push(" AND severity = ").push_bind(severity.to_string());
        }
        if let Some(id) = self.group {
            query.push(" AND group_id = ").push_bind(*id.as_bytes());
        }
        if let Some(id) = workflow {
            query.push(" AND workflow_id = ").push_bind(*id.as_bytes());
        }
    }
}

/// The findings of one reading.
pub struct Publication<'a> {
    pub findings: &'a [Finding],
    /// The ids under which earlier readings may have published theirs.
    pub former_ids: &'a [WorkflowId],
    pub moment: Moment,
}

/// What it takes to bring the table level with some readings.
pub struct Changes {
    project: Project,
    raised: Vec<(usize, Finding, Timestamp)>,
    withdrawn: Vec<[u8; 16]>,
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.raised.is_empty() && self.withdrawn.is_empty()
    }
}

impl Catalog {
    /// The findings of some workflows that have not been withdrawn, each due when it was found.
    pub async fn findings_of(
        &self,
        project: &Project,
        ids: &[WorkflowId],
    ) -> Result<Vec<StoredFinding>> {
        let select = || {
            // The `+` steers SQLite to the index on `workflow_id`.
            let mut query = query("SELECT * FROM findings WHERE +project = ");
            query.push_bind(project.as_str()).push(" AND withdrawn_at IS NULL AND workflow_id IN");
            query
        };
        let ids: Vec<_> = ids.iter().map(|id| *id.as_bytes()).collect();
        let mut rows = self.select_in(select, &ids).await?;
        rows.sort_by_cached_key(|row| row.count("position").ok());
        rows.iter().map(stored).collect()
    }

    /// A workflow still in flight has many findings that will never come due, so those that are
    /// not due wait for its seal.
    pub async fn finding_changes(
        &self,
        project: &Project,
        publications: &[Publication<'_>],
        sealing: bool,
    ) -> Result<Changes> {
        let ids: Vec<_> = publications.iter().flat_map(|it| it.former_ids).copied().collect();
        let before = self.findings_of(project, &ids).await?;
        let mut before: HashMap<_, _> =
            before.iter().map(|it| (it.finding.id, it.found_at)).collect();
        let mut raised = Vec::new();
        for Publication { findings, moment, .. } in publications {
            for (position, finding) in findings.iter().enumerate() {
                let earlier = before.remove(&finding.id);
                if earlier.is_some() || sealing || moment.has_reached(finding.due) {
                    let shown = earlier.filter(|found_at| *found_at <= moment.now);
                    let found_at = shown.unwrap_or(moment.time_of(finding.due).max(moment.now));
                    raised.push((position, finding.clone(), found_at));
                }
            }
        }
        // One statement cannot change a row twice.
        let raised = raised.into_iter().unique_by(|(_, finding, _)| finding.id).collect();
        let withdrawn = before.into_keys().map(|id| *id.as_bytes()).collect();
        Ok(Changes { project: project.clone(), raised, withdrawn })
    }

    pub async fn findings(
        &self,
        project: &Project,
        filter: &FindingFilter,
        workflow: Option<WorkflowId>,
    ) -> Result<Page<StoredFinding>> {
        let paging = Paging::new(filter.limit, filter.cursor.as_deref())?;
        let mut query = query("SELECT * FROM findings");
        filter.push(&mut query, project, workflow);
        paging.push(&mut query, "found_at");
        let rows = query.fetch_all(&self.readers).await?;
        let findings = rows.iter().map(stored).collect::<Result<_>>()?;
        Ok(paging.page(findings, |it| (it.found_at, it.finding.id)))
    }
}

impl Transaction {
    pub async fn change_findings(&mut self, changes: &Changes) -> Result<()> {
        let (project, now) = (changes.project.as_str(), nanos(crate::now()));
        for id in &changes.withdrawn {
            // One that nobody could have seen leaves no trace.
            for statement in [
                "DELETE FROM findings WHERE project = $1 AND id = $2 AND found_at > $3",
                "UPDATE findings SET withdrawn_at = $3 WHERE project = $1 AND id = $2",
            ] {
                let query = query(statement).bind(project).bind(*id).bind(now);
                query.execute(self.connection()).await?;
            }
        }
        // Triage outlasts a revision, but not a withdrawal or a change of severity.
        let statement = (
            "INSERT INTO findings (project, id, workflow_id, position, kind, severity, found_at, \
             quotes_content, document, group_id, status)",
            "ON CONFLICT (project, id) DO UPDATE SET workflow_id = excluded.workflow_id, \
             position = excluded.position, severity = excluded.severity, \
             document = excluded.document, withdrawn_at = NULL, \
             quotes_content = max(findings.quotes_content, excluded.quotes_content), \
             found_at = excluded.found_at, group_id = excluded.group_id, \
             status = CASE WHEN findings.severity = excluded.severity \
             AND findings.found_at = excluded.found_at THEN findings.status ELSE excluded.status END",
        );
        let mutes = if changes.raised.is_empty() {
            HashMap::default()
        } else {
            self.mutes(&changes.project).await?
        };
        self.insert(statement, &changes.raised, |mut row, (position, finding, found_at)| {
            let group = finding.group();
            let is_muted = mutes.get(&group).is_some_and(|until| found_at < until);
            let status = if is_muted { FindingStatus::Muted } else { FindingStatus::Open };
            row.push_bind(project)
                .push_bind(*finding.id.as_bytes())
                .push_bind(*finding.workflow_id.as_bytes())
                .push_bind(*position as i64)
                .push_bind(finding.kind.to_string())
                .push_bind(finding.severity.to_string())
                .push_bind(nanos(*found_at))
                .push_bind(finding.quotes_content())
                .push_bind(to_json(&finding.clone().without_content()))
                .push_bind(*group.as_bytes())
                .push_bind(status.to_string());
        })
        .await
    }
}

pub(super) fn stored(row: &Row) -> Result<StoredFinding> {
    let found_at = row.time("found_at")?;
    let finding = Finding { due: Due::At(found_at), ..row.json("document")? };
    let (status, quotes_content) = (row.parsed("status")?, row.get("quotes_content")?);
    Ok(StoredFinding { group: finding.group(), finding, found_at, status, quotes_content })
}
