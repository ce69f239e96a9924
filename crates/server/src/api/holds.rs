//! Legal holds.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use serde::{Deserialize, Serialize};
use tracebaton_store::Hold;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::ErasureRequest;
use crate::caller::Caller;
use crate::problem::{Problem, Result};
use crate::{App, AppState};

pub fn routes() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new().routes(routes!(place_hold, list_holds)).routes(routes!(release_hold))
}

/// Either `workflow` or `subject`.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct HoldRequest {
    /// A workflow's id, any of its trace ids or its `workflow.id`.
    pub workflow: Option<String>,
    /// Holds every workflow that an erasure of this subject would touch now.
    pub subject: Option<String>,
    /// Such as the reference of the case.
    #[serde(default)]
    pub reason: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct HoldList {
    pub holds: Vec<Hold>,
}

/// Keep workflows from retention, sampling and erasure until the hold is released.
#[utoipa::path(post, path = "/api/v1/holds", tag = "privacy", request_body = HoldRequest,
    responses((status = 200, body = Hold)))]
async fn place_hold(
    State(app): AppState,
    caller: Caller,
    Json(request): Json<HoldRequest>,
) -> Result<Json<Hold>> {
    let HoldRequest { workflow, subject, reason } = request;
    let target = ErasureRequest { subject, workflow }.target(&caller)?;
    let hold = app.store.place_hold(&caller.project, &target, &reason).await?;
    let hold =
        hold.ok_or_else(|| Problem::not_found("no workflow matches, so nothing was held"))?;
    caller.trail.about(hold.id);
    Ok(Json(hold))
}

/// List the holds in force, oldest first.
#[utoipa::path(get, path = "/api/v1/holds", tag = "privacy", responses((status = 200, body = HoldList)))]
async fn list_holds(State(app): AppState, caller: Caller) -> Result<Json<HoldList>> {
    Ok(Json(HoldList { holds: app.store.holds(&caller.project).await? }))
}

/// Release a hold.
#[utoipa::path(delete, path = "/api/v1/holds/{id}", tag = "privacy", params(("id" = String, Path)),
    responses((status = 200, body = Hold)))]
async fn release_hold(
    State(app): AppState,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<Json<Hold>> {
    let unknown = || Problem::not_found("there is no such hold");
    let hold = app.store.release_hold(&caller.project, id.parse().map_err(|_| unknown())?).await?;
    let hold = hold.ok_or_else(unknown)?;
    caller.trail.about(hold.id);
    Ok(Json(hold))
}
