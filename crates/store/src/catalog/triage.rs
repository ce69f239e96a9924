//! What people have said about findings, one at a time or a group at once.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use tracebaton_analysis::{Finding, FindingGroup, FindingGroupId, FindingId, Grouping, WorkflowId};
use tracebaton_model::Timestamp;

use super::sql::{Row, query};
use super::{Catalog, FindingFilter, Transaction, nanos};
use crate::{Project, Result};

/// The most groups in one answer.
const MOST_GROUPS: i64 = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum FindingStatus {
    Open,
    /// Someone is looking into it. It is still listed, and its alert still fires.
    Acknowledged,
    Resolved,
    Muted,
}

tracebaton_model::named_variants!(FindingStatus);

impl FindingStatus {
    pub const ALL: [Self; 4] = [Self::Open, Self::Acknowledged, Self::Resolved, Self::Muted];
}

/// What a status is given to.
#[derive(Debug, Clone, Copy)]
pub enum Triaged {
    Finding(FindingId),
    /// The group's present findings. A mute also covers those raised until the given time.
    Group {
        id: FindingGroupId,
        mute_until: Timestamp,
    },
}

impl Catalog {
    pub async fn projects_with_findings(&self) -> Result<Vec<Project>> {
        let rows = query("SELECT DISTINCT project FROM findings").fetch_all(&self.readers).await?;
        rows.iter().map(|row| row.parsed("project")).collect()
    }

    pub async fn finding_groups(
        &self,
        project: &Project,
        filter: &FindingFilter,
        workflow: Option<WorkflowId>,
    ) -> Result<Vec<FindingGroup>> {
        let mut query = query(
            "SELECT *, (SELECT document FROM findings WHERE project = groups.project \
             AND group_id = groups.group_id AND found_at = last_seen AND withdrawn_at IS NULL",
        );
        if let Some(id) = workflow {
            query.push(" AND workflow_id = ").push_bind(*id.as_bytes());
        }
        query.push(
            " LIMIT 1) AS document FROM (SELECT project, group_id, count(*) AS count, \
             min(found_at) AS first_seen, max(found_at) AS last_seen FROM findings",
        );
        filter.push(&mut query, project, workflow);
        query.push(" GROUP BY project, group_id ORDER BY last_seen DESC LIMIT ");
        query.push_bind(MOST_GROUPS).push(") AS groups");
        let mut groups = Grouping::default();
        for row in query.fetch_all(&self.readers).await? {
            let latest =
                FindingGroup::of(&row.json::<Finding>("document")?, row.time("last_seen")?);
            let (count, first_seen) = (row.count("count")?, row.time("first_seen")?);
            groups.add(FindingGroup { count, first_seen, ..latest });
        }
        Ok(groups.into_groups())
    }
}

impl Transaction {
    /// Returns how many findings that was.
    pub async fn triage(
        &mut self,
        project: &Project,
        what: Triaged,
        status: FindingStatus,
    ) -> Result<u64> {
        let mut update = query("UPDATE findings SET status = ");
        update.push_bind(status.to_string()).push(" WHERE project = ").push_bind(project.as_str());
        match what {
            Triaged::Finding(id) => update.push(" AND id = ").push_bind(*id.as_bytes()),
            Triaged::Group { id, mute_until } => {
                let until = if status == FindingStatus::Muted { nanos(mute_until) } else { 0 };
                let mute = query(
                    "INSERT INTO mutes VALUES ($1, $2, $3) \
                     ON CONFLICT (project, group_id) DO UPDATE SET until = excluded.until",
                );
                let mute = mute.bind(project.as_str()).bind(*id.as_bytes()).bind(until);
                mute.execute(self.connection()).await?;
                // Those with a deadline ahead follow the mute, and nothing else that is said now.
                let ahead = "UPDATE findings SET status = CASE WHEN found_at < $3 THEN 'muted' \
                     ELSE 'open' END WHERE project = $1 AND group_id = $2 AND found_at > $4";
                let ahead = query(ahead).bind(project.as_str()).bind(*id.as_bytes());
                ahead.bind(until).bind(nanos(crate::now())).execute(self.connection()).await?;
                update.push(" AND group_id = ").push_bind(*id.as_bytes())
            }
        };
        update.push(" AND withdrawn_at IS NULL AND found_at <= ").push_bind(nanos(crate::now()));
        update.execute(self.connection()).await
    }

    /// Until when each muted group is muted.
    pub(super) async fn mutes(
        &mut self,
        project: &Project,
    ) -> Result<HashMap<FindingGroupId, Timestamp>> {
        let query = query("SELECT * FROM mutes WHERE project = $1 AND until > 0");
        let rows = query.bind(project.as_str()).fetch_all(self.connection()).await?;
        let mute = |row: &Row| {
            FindingGroupId::from_bytes(row.get("group_id").ok()?).zip(row.time("until").ok())
        };
        Ok(rows.iter().filter_map(mute).collect())
    }
}
