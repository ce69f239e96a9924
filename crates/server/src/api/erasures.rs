//! Erasure by subject or by workflow.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use serde::{Deserialize, Serialize};
use tracebaton_store::{Erasure, ErasureId, ErasurePreview, Target};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::caller::Caller;
use crate::problem::{Problem, Result};
use crate::{App, AppState};

pub fn routes() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new()
        .routes(routes!(request_erasure, list_erasures))
        .routes(routes!(preview_erasure))
        .routes(routes!(get_erasure))
}

/// Exactly one of the two.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ErasureRequest {
    /// A principal, a user id, a `data_subject.id`, or any text.
    pub subject: Option<String>,
    /// A workflow's id, any of its trace ids or its `workflow.id`.
    pub workflow: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ErasureList {
    pub erasures: Vec<Erasure>,
}

impl ErasureRequest {
    pub(super) fn target(self, caller: &Caller) -> Result<Target> {
        let (text, target): (_, fn(_) -> _) = match (self.subject, self.workflow) {
            (Some(subject), None) => (subject, Target::Subject),
            (None, Some(workflow)) => (workflow, Target::Workflow),
            _ => return Err(Problem::bad_request("give either `subject` or `workflow`")),
        };
        caller.trail.asked(&text);
        Ok(target(text))
    }
}

/// Say what an erasure would remove, and change nothing.
#[utoipa::path(post, path = "/api/v1/erasures/preview", tag = "privacy", request_body = ErasureRequest,
    responses((status = 200, body = ErasurePreview)))]
async fn preview_erasure(
    State(app): AppState,
    caller: Caller,
    Json(request): Json<ErasureRequest>,
) -> Result<Json<ErasurePreview>> {
    Ok(Json(app.store.preview_erasure(&caller.project, &request.target(&caller)?).await?))
}

/// Erase a subject or a workflow. By the time of the answer it is in no other answer.
#[utoipa::path(post, path = "/api/v1/erasures", tag = "privacy", request_body = ErasureRequest,
    responses((status = 200, body = Erasure)))]
async fn request_erasure(
    State(app): AppState,
    caller: Caller,
    Json(request): Json<ErasureRequest>,
) -> Result<Json<Erasure>> {
    let erasure = app.store.erase(&caller.project, &request.target(&caller)?).await?;
    caller.trail.about(erasure.id);
    Ok(Json(erasure))
}

/// List erasures, newest first.
#[utoipa::path(get, path = "/api/v1/erasures", tag = "privacy", responses((status = 200, body = ErasureList)))]
async fn list_erasures(State(app): AppState, caller: Caller) -> Result<Json<ErasureList>> {
    Ok(Json(ErasureList { erasures: app.store.erasures(&caller.project, None).await? }))
}

/// Get an erasure. Once its state is `done` it has its receipt.
#[utoipa::path(get, path = "/api/v1/erasures/{id}", tag = "privacy", params(("id" = String, Path)),
    responses((status = 200, body = Erasure)))]
async fn get_erasure(
    State(app): AppState,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<Json<Erasure>> {
    let unknown = || Problem::not_found("there is no such erasure");
    let id: ErasureId = id.parse().map_err(|_| unknown())?;
    app.store.erasures(&caller.project, Some(id)).await?.pop().map(Json).ok_or_else(unknown)
}
