//! Workflows: the list, and one workflow's reading, steps and records.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;
use tracebaton_analysis::join::Key;
use tracebaton_analysis::{
    self as analysis, Instrumentation, Kind, StepDetail, StepView, Workflow,
};
use tracebaton_model::otlp::json;
use tracebaton_model::{Record, Signal, Timestamp};
use tracebaton_store::{Content, Summary, WorkflowFilter};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::parameters::{Query, parsed, time};
use crate::caller::Caller;
use crate::problem::{Problem, Result};
use crate::streamed::Streamed;
use crate::{App, AppState};

/// Records in one line of an export, so that each line can be sent on as a request.
const EXPORT_LINE: usize = 512;

pub fn routes() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new()
        .routes(routes!(list_workflows))
        .routes(routes!(get_workflow))
        .routes(routes!(list_steps))
        .routes(routes!(get_step))
        .routes(routes!(get_instrumentation))
        .routes(routes!(export_records))
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct WorkflowList {
    pub workflows: Vec<Summary>,
    /// The `cursor` of the next page.
    pub next: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct StepList {
    pub steps: Vec<StepView>,
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Filters {
    /// Words and "quoted phrases", all of which one of its records must hold.
    q: String,
    /// `key=value`, which the same record must have; may be repeated.
    attribute: Vec<String>,
    name: Option<String>,
    agent: Option<String>,
    principal: Option<String>,
    task: Option<String>,
    session: Option<String>,
    environment: Option<String>,
    #[serde(deserialize_with = "parsed")]
    finding: Option<Kind>,
    #[serde(deserialize_with = "parsed")]
    state: Option<analysis::State>,
    /// Started at or after this time, date or age.
    #[serde(deserialize_with = "time")]
    #[param(value_type = Option<String>)]
    since: Option<Timestamp>,
    /// Started at or before this time, date or age.
    #[serde(deserialize_with = "time")]
    #[param(value_type = Option<String>)]
    until: Option<Timestamp>,
    /// 50 by default, and at most 1000.
    limit: Option<usize>,
    cursor: Option<String>,
}

/// List workflows, newest first.
#[utoipa::path(get, path = "/api/v1/workflows", tag = "workflows", params(Filters),
    responses((status = 200, body = WorkflowList)))]
async fn list_workflows(
    State(app): AppState,
    caller: Caller,
    Query(filters): Query<Filters>,
) -> Result<Json<WorkflowList>> {
    let filter = WorkflowFilter {
        name: filters.name,
        agent: filters.agent,
        principal: filters.principal,
        task: filters.task,
        session: filters.session,
        environment: filters.environment,
        finding: filters.finding,
        state: filters.state,
        since: filters.since,
        until: filters.until,
        among: None,
        limit: filters.limit,
        cursor: filters.cursor,
    };
    let page = if filters.q.trim().is_empty() && filters.attribute.is_empty() {
        caller.trail.skip();
        app.store.workflows(&caller.project, &filter).await?
    } else {
        let search = app.search(&caller, &filters.q, &filters.attribute).await?;
        search.workflows(&app.view(&caller), filter).await?
    };
    Ok(Json(WorkflowList { workflows: page.items, next: page.next }))
}

/// Get a workflow by its id, any of its trace ids or its `workflow.id`.
#[utoipa::path(get, path = "/api/v1/workflows/{id}", tag = "workflows",
    params(("id" = String, Path)), responses((status = 200, body = Workflow)))]
async fn get_workflow(
    State(app): AppState,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<Json<Workflow>> {
    let key = app.find_workflow(&caller, &id).await?;
    let workflow = app.store.workflow(&caller.project, key, caller.content).await?;
    let workflow = workflow.ok_or_else(no_such_workflow)?;
    if workflow.findings.is_empty() {
        caller.trail.skip();
    }
    Ok(Json(workflow))
}

/// List a workflow's steps as a tree, in the order they are shown.
#[utoipa::path(get, path = "/api/v1/workflows/{id}/steps", tag = "workflows",
    params(("id" = String, Path)), responses((status = 200, body = StepList)))]
async fn list_steps(
    State(app): AppState,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<Json<StepList>> {
    let mut steps = {
        let records = app.whole_records(&caller, &id).await?;
        block_in_place(|| analysis::steps(&records))
    };
    if caller.content == Content::Hidden {
        steps = steps.into_iter().map(StepView::without_content).collect();
    }
    Ok(Json(StepList { steps }))
}

/// Get one step, with its messages.
#[utoipa::path(get, path = "/api/v1/workflows/{id}/steps/{step}", tag = "workflows",
    params(("id" = String, Path), ("step" = String, Path)), responses((status = 200, body = StepDetail)))]
async fn get_step(
    State(app): AppState,
    caller: Caller,
    Path((id, step)): Path<(String, String)>,
) -> Result<Json<StepDetail>> {
    let records = app.workflow_records(&caller, &id).await?;
    let detail = block_in_place(|| analysis::step_detail(&records, &step, &app.store.rules()));
    detail.map(Json).ok_or_else(no_such_step)
}

/// Report what each hop's telemetry holds, and how to add what it lacks.
#[utoipa::path(get, path = "/api/v1/workflows/{id}/instrumentation", tag = "workflows",
    params(("id" = String, Path)), responses((status = 200, body = Instrumentation)))]
async fn get_instrumentation(
    State(app): AppState,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<Json<Instrumentation>> {
    let records = app.workflow_records(&caller, &id).await?;
    Ok(Json(block_in_place(|| analysis::instrumentation(&records))))
}

/// Export a workflow's records as OTLP/JSON Lines.
#[utoipa::path(get, path = "/api/v1/workflows/{id}/records", tag = "workflows",
    params(("id" = String, Path)),
    responses((status = 200, body = String, content_type = "application/jsonl")))]
async fn export_records(
    State(app): AppState,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<Streamed> {
    let mut records = app.workflow_records(&caller, &id).await?;
    records.extend(app.store.evaluations_of(&caller.project, &records, caller.content).await?);
    let records = block_in_place(|| analysis::distinct(&records));
    let mut answer = Streamed::new("application/jsonl");
    for signal in [Signal::Traces, Signal::Logs] {
        let records = records.iter().copied().filter(|record| record.signal() == signal);
        for line in &records.cloned().chunks(EXPORT_LINE) {
            let line = line.collect_vec();
            answer.part(move |out| json::encode(signal, &line, out)).text("\n");
        }
    }
    Ok(answer)
}

pub(super) fn no_such_step() -> Problem {
    Problem::not_found("the workflow has no step with that id")
}

pub fn no_such_workflow() -> Problem {
    Problem::not_found("no workflow has that id, trace id or workflow.id")
}

impl App {
    pub(crate) async fn find_workflow(&self, caller: &Caller, name: &str) -> Result<Key> {
        let key = self.store.find(&caller.project, name).await?.ok_or_else(no_such_workflow)?;
        caller.trail.about(key);
        Ok(key)
    }

    /// A workflow's records with their content, whoever asks: some frameworks name their agents
    /// and handoffs only there. What is made of them must be stripped for a caller who may not see it.
    pub(super) async fn whole_records(&self, caller: &Caller, name: &str) -> Result<Vec<Record>> {
        let key = self.find_workflow(caller, name).await?;
        Ok(self.store.records(&caller.project, key, Content::Shown).await?)
    }

    /// A workflow's records, with content if the caller may see it.
    pub(crate) async fn workflow_records(
        &self,
        caller: &Caller,
        name: &str,
    ) -> Result<Vec<Record>> {
        let key = self.find_workflow(caller, name).await?;
        let records = self.store.records(&caller.project, key, caller.content).await?;
        caller.trail.about_traces(&records);
        Ok(records)
    }
}
