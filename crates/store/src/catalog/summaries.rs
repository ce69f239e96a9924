//! One row for each workflow, from which lists and counts are drawn.

use foldhash::HashMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tracebaton_analysis::join::Key;
use tracebaton_analysis::{Kind, Severity, State, Workflow, WorkflowId};
use tracebaton_model::{Timestamp, TraceId};
use utoipa::ToSchema;

use super::marks::{TEXT_COLUMNS, TextColumn, summaries_in};
use super::page::{Page, Paging};
use super::sql::{Query, Row, query};
use super::{Catalog, Transaction, nanos};
use crate::segment::Number;
use crate::{Project, Result, Stats};

pub(super) const SEPARATOR: char = '\u{1f}';

/// A workflow in a list.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Summary {
    pub id: WorkflowId,
    pub name: String,
    pub state: State,
    pub trace_ids: Vec<TraceId>,
    pub session_id: Option<String>,
    pub principal: Option<String>,
    pub environment: Option<String>,
    pub started_at: Timestamp,
    pub ended_at: Timestamp,
    pub span_count: u64,
    pub log_count: u64,
    pub error_count: u64,
    pub handoff_count: u64,
    /// That of its deepest handoff.
    pub depth: u64,
    pub usage: UsageSummary,
    pub agents: Vec<AgentSummary>,
    pub findings: Vec<FindingSummary>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct UsageSummary {
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cost_usd: Option<f64>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct AgentSummary {
    pub name: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct FindingSummary {
    pub kind: Kind,
    pub severity: Severity,
}

/// Each filter that is set must hold. Times are compared with the workflow's start.
#[derive(Debug, Clone, Default)]
pub struct WorkflowFilter {
    pub name: Option<String>,
    pub agent: Option<String>,
    pub principal: Option<String>,
    pub task: Option<String>,
    pub session: Option<String>,
    pub environment: Option<String>,
    pub finding: Option<Kind>,
    pub state: Option<State>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// Only the workflows that have one of these keys.
    pub among: Option<Vec<Key>>,
    pub limit: Option<usize>,
    pub cursor: Option<String>,
}

/// A reading to be listed.
pub struct Listing<'a> {
    pub number: Number,
    pub workflow: &'a Workflow,
    pub state_at: Timestamp,
    /// Its task ids that are not join keys.
    pub local_tasks: Vec<&'a str>,
    /// Whether the workflow has a revision, so that its row should outlive a restart.
    pub sealed: bool,
}

impl Catalog {
    /// `tasked` is the workflow that the filter's task id is a join key of, and `among` those that
    /// its keys lead to.
    pub async fn summaries(
        &self,
        project: &Project,
        filter: &WorkflowFilter,
        tasked: Option<Number>,
        among: Option<Vec<Number>>,
    ) -> Result<Page<Summary>> {
        let (paging, now) = (Paging::new(filter.limit, filter.cursor.as_deref())?, crate::now());
        // A `+` keeps SQLite from walking the whole index of times.
        let mut query = query("SELECT * FROM summaries WHERE ");
        if let Some(numbers) = &among {
            query.push("number IN").push_list(numbers.iter().copied()).push(" AND +");
        } else if filter.state == Some(State::Running) {
            query
                .push("number IN (SELECT number FROM summaries WHERE state_at > 0 AND state_at > ");
            query.push_bind(nanos(now)).push(") AND +");
        } else if tasked.is_none()
            && let Some(blocks) = self.marked_blocks(filter).await?
        {
            query = summaries_in(&blocks);
            query.push(" AND +");
        }
        query.push("project = ").push_bind(project.as_str());
        push_filter(&mut query, filter, tasked, now);
        paging.push(&mut query, "started_at");
        let rows = query.fetch_all(&self.readers).await?;
        let summaries = rows.iter().map(|row| summary(row, now)).collect::<Result<_>>()?;
        let mut page = paging.page(summaries, |it: &Summary| (it.started_at, it.id));

        let ids: Vec<_> = page.items.iter().map(|summary| summary.id).collect();
        let findings = self.findings_of(project, &ids).await?;
        let due = findings.into_iter().filter(|it| it.found_at <= now).map(|it| it.finding);
        let mut due = due
            .map(|it| (it.workflow_id, FindingSummary { kind: it.kind, severity: it.severity }))
            .into_group_map();
        for summary in &mut page.items {
            summary.findings = due.remove(&summary.id).unwrap_or_default();
        }
        Ok(page)
    }

    pub async fn names(&self, numbers: &[Number]) -> Result<HashMap<Number, (WorkflowId, String)>> {
        let select = || query("SELECT number, id, name FROM summaries WHERE number IN");
        let rows = self.select_in(select, numbers).await?;
        rows.iter()
            .map(|row| Ok((row.get("number")?, (row.key("id")?, row.get("name")?))))
            .collect()
    }

    /// Totals with nothing pending.
    pub async fn totals(&self, project: &Project) -> Result<Stats> {
        // Records that are part of no workflow have no summary.
        let query = query(
            "SELECT CAST(sum(workflows) AS BIGINT) AS workflows, \
                 CAST(coalesce(sum(spans), 0) AS BIGINT) AS spans, \
                 CAST(coalesce(sum(logs), 0) AS BIGINT) AS logs \
             FROM (SELECT count(*) AS workflows, sum(span_count) AS spans, sum(log_count) AS logs \
                   FROM summaries WHERE +project = $1 \
                   UNION ALL SELECT 0, sum(spans), sum(logs) FROM revisions \
                   JOIN extents ON workflow = number JOIN segments ON segments.id = extents.segment \
                   WHERE revisions.segment IS NULL AND segments.project = $1 AND NOT EXISTS \
                       (SELECT 1 FROM summaries WHERE summaries.number = revisions.number)) AS parts",
        );
        let row = query.bind(project.as_str()).fetch_one(&self.readers).await?;
        let (spans, logs) = (row.count("spans")?, row.count("logs")?);
        Ok(Stats { spans, logs, workflows: row.count("workflows")?, pending: 0 })
    }
}

fn push_filter(query: &mut Query, filter: &WorkflowFilter, tasked: Option<Number>, now: Timestamp) {
    for TextColumn { name, is_list, wanted, .. } in TEXT_COLUMNS {
        let Some(text) = wanted(filter) else { continue };
        match tasked.filter(|_| name == "tasks") {
            Some(number) => query.push(" AND number = ").push_bind(number),
            None if is_list => query
                .push(format_args!(" AND instr({name}, "))
                .push_bind(names([text.as_str()]))
                .push(") > 0"),
            None => query.push(format_args!(" AND {name} = ")).push_bind(text),
        };
    }
    for (comparison, time) in [(">=", filter.since), ("<=", filter.until)] {
        if let Some(time) = time {
            query.push(format_args!(" AND started_at {comparison} ")).push_bind(nanos(time));
        }
    }
    if let Some(state) = filter.state {
        query.push(" AND CASE WHEN state_at > ").push_bind(nanos(now));
        query.push(" THEN 'running' ELSE state END = ").push_bind(state.to_string());
    }
    if let Some(kind) = filter.finding {
        query.push(" AND EXISTS (SELECT 1 FROM findings WHERE workflow_id = summaries.id");
        query.push(
            " AND +findings.project = summaries.project AND withdrawn_at IS NULL AND kind = ",
        );
        query.push_bind(kind.to_string()).push(" AND found_at <= ").push_bind(nanos(now)).push(")");
    }
}

impl Transaction {
    pub async fn put_summaries(
        &mut self,
        project: &Project,
        listings: &[Listing<'_>],
    ) -> Result<()> {
        self.replace("summaries", listings, |mut row, listing| {
            let workflow = listing.workflow;
            let only_own = matches!(workflow.trace_ids[..], [id] if Key::from(id) == workflow.id);
            let trace_ids =
                || workflow.trace_ids.iter().flat_map(|id| *id.as_bytes()).collect_vec();
            row.push_bind(listing.number)
                .push_bind(project.as_str())
                .push_bind(nanos(workflow.started_at))
                .push_bind(*workflow.id.as_bytes())
                .push_bind(listing.sealed)
                .push_bind(workflow.span_count as i64)
                .push_bind(workflow.log_count as i64)
                .push_bind(workflow.state.to_string())
                .push_bind(nanos(listing.state_at))
                .push_bind(workflow.session_id.as_deref())
                .push_bind(workflow.principal.as_deref())
                .push_bind(workflow.environment.as_deref())
                .push_bind(workflow.name.as_str())
                .push_bind(names(workflow.agents.iter().map(|agent| agent.name.as_str())))
                .push_bind(names(listing.local_tasks.iter().copied()))
                .push_bind(workflow.ended_at.since(workflow.started_at).as_nanos() as i64)
                .push_bind(workflow.handoffs.len() as i64)
                .push_bind(workflow.error_count as i64)
                .push_bind(workflow.handoffs.iter().map(|handoff| handoff.depth).max().unwrap_or(0))
                .push_bind(workflow.usage.input_tokens as i64)
                .push_bind(workflow.usage.output_tokens as i64)
                .push_bind(workflow.usage.cost_usd)
                .push_bind((!only_own).then(trace_ids));
        })
        .await?;
        self.mark(listings).await
    }

    pub async fn remove_summaries(&mut self, numbers: &[Number]) -> Result<()> {
        self.execute_in("DELETE FROM summaries WHERE number IN", numbers).await
    }

    /// Their records are in the journal, and are about to be replayed under new numbers.
    pub async fn forget_unsealed_summaries(&mut self) -> Result<()> {
        query("DELETE FROM summaries WHERE sealed = 0").execute(self.connection()).await?;
        Ok(())
    }
}

fn names<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let mut list = String::from(SEPARATOR);
    for name in names {
        list.extend(name.split(SEPARATOR));
        list.push(SEPARATOR);
    }
    list
}

fn summary(row: &Row, now: Timestamp) -> Result<Summary> {
    let (id, started_at) = (row.key("id")?, row.time("started_at")?);
    let trace_ids = row.get::<Option<&[u8]>>("trace_ids")?.unwrap_or(id.as_bytes());
    let agents = row.text("agents")?.split(SEPARATOR).filter(|name| !name.is_empty());
    Ok(Summary {
        name: row.get("name")?,
        state: if row.time("state_at")? > now { State::Running } else { row.parsed("state")? },
        trace_ids: trace_ids.chunks(size_of::<TraceId>()).filter_map(TraceId::from_bytes).collect(),
        session_id: row.get("session_id")?,
        principal: row.get("principal")?,
        environment: row.get("environment")?,
        ended_at: started_at + std::time::Duration::from_nanos(row.count("duration")?),
        span_count: row.count("span_count")?,
        log_count: row.count("log_count")?,
        error_count: row.count("error_count")?,
        handoff_count: row.count("handoff_count")?,
        depth: row.count("depth")?,
        usage: UsageSummary {
            input_tokens: row.count("input_tokens")?,
            output_tokens: row.count("output_tokens")?,
            cost_usd: row.get("cost_usd")?,
        },
        agents: agents.map(|name| AgentSummary { name: name.into() }).collect(),
        findings: Vec::new(),
        id,
        started_at,
    })
}
