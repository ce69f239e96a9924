//! Why: a workflow's suspects, a value's trail, a step's reasons, and where two workflows part.

use std::ops::ControlFlow;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use itertools::Itertools;
use serde::Deserialize;
use tokio::task::block_in_place;
use tracebaton_analysis::explain::{
    self, Case, Comparison, InfluenceKind, Reasons, Suspects, Trail,
};
use tracebaton_analysis::join::{self, Key};
use tracebaton_analysis::reconstruct::StepIx;
use tracebaton_analysis::{Reconstruction, Workflow, reconstruct};
use tracebaton_model::{Record, Timestamp};
use tracebaton_store::{Content, Phrase, Scan, WorkflowFilter};
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::parameters::Query;
use super::workflows::{no_such_step, no_such_workflow};
use crate::caller::Caller;
use crate::problem::{Problem, Result};
use crate::{App, AppState};

/// The most earlier workflows that are read for one session, and for one memory.
const MOST_EARLIER: usize = 12;

/// The most remembered texts that the whole project is searched for.
const MOST_SEARCHES: usize = 6;

pub fn routes() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new()
        .routes(routes!(list_suspects))
        .routes(routes!(get_trail))
        .routes(routes!(get_reasons))
        .routes(routes!(get_case))
        .routes(routes!(compare_workflows))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Sought {
    /// An amount, a date, an identifier or any other words.
    value: String,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Other {
    /// The workflow to compare it with.
    with: String,
}

/// Rank the steps most likely to have made a workflow go wrong.
#[utoipa::path(get, path = "/api/v1/workflows/{id}/suspects", tag = "explain",
    params(("id" = String, Path)), responses((status = 200, body = Suspects)))]
async fn list_suspects(
    State(app): AppState,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<Json<Suspects>> {
    let (records, workflow) = app.records_and_reading(&caller, &id).await?;
    block_in_place(|| {
        Ok(Json(explain::suspects(&rebuilt(&records)?, &app.store.rules(), &workflow.findings)))
    })
}

/// Follow a value back to its source, and forward to everything that consumed it.
#[utoipa::path(get, path = "/api/v1/workflows/{id}/trail", tag = "explain",
    params(("id" = String, Path), Sought), responses((status = 200, body = Trail)))]
async fn get_trail(
    State(app): AppState,
    caller: Caller,
    Path(id): Path<String>,
    Query(Sought { value }): Query<Sought>,
) -> Result<Json<Trail>> {
    needs_content(&caller)?;
    if value.trim().is_empty() {
        return Err(Problem::bad_request("give a value to follow"));
    }
    let (records, workflow) = app.records_and_reading(&caller, &id).await?;
    block_in_place(|| {
        Ok(Json(explain::trail(
            &rebuilt(&records)?,
            &app.store.rules(),
            &workflow.findings,
            &value,
        )))
    })
}

/// Say why a step happened. Memories and earlier turns are followed into earlier workflows.
#[utoipa::path(get, path = "/api/v1/workflows/{id}/steps/{step}/reasons", tag = "explain",
    params(("id" = String, Path), ("step" = String, Path, description = "A step id or a span id")),
    responses((status = 200, body = Reasons)))]
async fn get_reasons(
    State(app): AppState,
    caller: Caller,
    Path((id, step)): Path<(String, String)>,
) -> Result<Json<Reasons>> {
    let (records, workflow) = app.records_and_reading(&caller, &id).await?;
    let mut reasons = at_step(&records, &step, |it, at| {
        explain::reasons(it, &app.store.rules(), &workflow.findings, at)
    })?;
    if caller.content == Content::Shown {
        app.follow_influences(&caller, &workflow, &mut reasons).await?;
    }
    Ok(Json(reasons))
}

/// Get a model call in the form that `tracebaton replay` runs again. The server calls no model.
#[utoipa::path(get, path = "/api/v1/workflows/{id}/steps/{step}/case", tag = "explain",
    params(("id" = String, Path), ("step" = String, Path, description = "A step id or a span id")),
    responses((status = 200, body = Case)))]
async fn get_case(
    State(app): AppState,
    caller: Caller,
    Path((id, step)): Path<(String, String)>,
) -> Result<Json<Case>> {
    needs_content(&caller)?;
    let records = app.workflow_records(&caller, &id).await?;
    let case = at_step(&records, &step, explain::case)?;
    case.map(Json).map_err(|why| Problem::new(StatusCode::UNPROCESSABLE_ENTITY, why))
}

/// Show where two workflows first part.
#[utoipa::path(get, path = "/api/v1/workflows/{id}/comparison", tag = "explain",
    params(("id" = String, Path), Other), responses((status = 200, body = Comparison)))]
async fn compare_workflows(
    State(app): AppState,
    caller: Caller,
    Path(id): Path<String>,
    Query(other): Query<Other>,
) -> Result<Json<Comparison>> {
    let right = app.workflow_records(&caller, &other.with).await?;
    let left = app.workflow_records(&caller, &id).await?;
    block_in_place(|| Ok(Json(explain::compare(&rebuilt(&left)?, &rebuilt(&right)?))))
}

fn needs_content(caller: &Caller) -> Result<()> {
    let refusal = || Problem::new(StatusCode::FORBIDDEN, "this role may not see content");
    (caller.content == Content::Shown).then_some(()).ok_or_else(refusal)
}

fn rebuilt(records: &[Record]) -> Result<Reconstruction<'_>> {
    reconstruct(records).ok_or_else(no_such_workflow)
}

fn at_step<T>(
    records: &[Record],
    step: &str,
    read: impl FnOnce(&Reconstruction, StepIx) -> T,
) -> Result<T> {
    block_in_place(|| {
        let workflow = rebuilt(records)?;
        Ok(read(&workflow, workflow.find_step(step).ok_or_else(no_such_step)?))
    })
}

impl App {
    async fn records_and_reading(
        &self,
        caller: &Caller,
        name: &str,
    ) -> Result<(Vec<Record>, Workflow)> {
        let key = self.find_workflow(caller, name).await?;
        let workflow = self.store.workflow(&caller.project, key, caller.content).await?;
        let records = self.store.records(&caller.project, key, caller.content).await?;
        Ok((records, workflow.ok_or_else(no_such_workflow)?))
    }

    /// Looks for what wrote each influence: in the session, then wherever its words occur.
    async fn follow_influences(
        &self,
        caller: &Caller,
        workflow: &Workflow,
        reasons: &mut Reasons,
    ) -> Result<()> {
        let mut earlier = Vec::new();
        if workflow.session_id.is_some()
            && reasons.drew_on.iter().any(|it| !it.unexplained().is_empty())
        {
            let session = workflow.session_id.as_deref().map(Into::into);
            let filter = WorkflowFilter {
                session,
                until: Some(workflow.started_at),
                limit: Some(MOST_EARLIER),
                ..Default::default()
            };
            earlier.extend(
                self.store.workflows(&caller.project, &filter).await?.items.iter().map(|it| it.id),
            );
        }
        // Anyone may have said "yes", so a turn is looked for in its own session only.
        let stored =
            reasons.drew_on.iter().rev().filter(|it| it.kind != InfluenceKind::EarlierTurn);
        for text in stored.flat_map(|it| it.unexplained()).take(MOST_SEARCHES).collect::<Vec<_>>() {
            earlier.extend(self.writers_of(caller, &text, reasons.step.time).await?);
        }
        for key in earlier.into_iter().unique() {
            let records = self.store.records(&caller.project, key, caller.content).await;
            let records = tracebaton_store::unless_too_large(records)?;
            block_in_place(|| {
                if let Some(earlier) = reconstruct(&records) {
                    reasons.follow_into(&earlier, workflow.session_id.as_deref());
                }
            });
        }
        Ok(())
    }

    /// The workflows that stored these words before `until`, newest first.
    async fn writers_of(&self, caller: &Caller, text: &str, until: Timestamp) -> Result<Vec<Key>> {
        // A memory may be given back with a date or a label before it.
        let words: Vec<&str> = text.split_whitespace().collect();
        let phrase = Phrase::new(&words[words.len().saturating_sub(6)..].join(" "));
        let scan = Scan {
            phrases: vec![phrase.clone()],
            content: caller.content,
            times: Timestamp::default()..=until,
        };
        let mut found = Vec::new();
        let visit = |records: &[Record]| {
            let mut has_words = false;
            for record in records.iter().filter(|it| it.time() < until) {
                record.for_each_content(|value| {
                    has_words = has_words || phrase.find(&value.to_string()).is_some()
                });
            }
            // Most workflows that hold a memory's words have only read it.
            if has_words && reconstruct(records).is_some_and(|it| it.stored(text)) {
                found.extend(records.iter().find_map(join::home));
            }
            if found.is_empty() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        self.store.scan(&caller.project, &scan, visit).await?;
        Ok(found)
    }
}
