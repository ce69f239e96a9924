//! Acknowledging, resolving and muting findings.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use serde::{Deserialize, Serialize};
use tracebaton_analysis::settings::Interval;
use tracebaton_model::Timestamp;
use tracebaton_store::{FindingStatus, Triaged, now};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::caller::Caller;
use crate::problem::{Problem, Result};
use crate::{App, AppState};

pub fn routes() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new().routes(routes!(set_finding_status))
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct StatusChange {
    pub status: FindingStatus,
    /// When muting a group: for how long its new findings are muted too, such as `2h`. By default,
    /// until the group is given another status.
    #[serde(rename = "for")]
    #[schema(value_type = Option<String>)]
    pub mute_for: Option<Interval>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct StatusChanged {
    pub status: FindingStatus,
    /// How many findings were given it.
    pub findings: u64,
}

/// Give a status to a finding, or to every finding of a group.
#[utoipa::path(post, path = "/api/v1/findings/{id}/status", tag = "findings",
    params(("id", description = "A finding's id, or a group's")), request_body = StatusChange,
    responses((status = 200, body = StatusChanged)))]
async fn set_finding_status(
    State(app): AppState,
    caller: Caller,
    Path(id): Path<String>,
    Json(StatusChange { status, mute_for }): Json<StatusChange>,
) -> Result<Json<StatusChanged>> {
    let mute_until = mute_for.map_or(Timestamp::MAX, |length| now() + length.0);
    let group = id.parse().map(|id| Triaged::Group { id, mute_until });
    if mute_for.is_some() && !(group.is_ok() && status == FindingStatus::Muted) {
        return Err(Problem::bad_request("a length of time goes only with muting a group"));
    }
    let unknown = || Problem::not_found("no finding or group of findings has that id");
    let what = group.or_else(|_| id.parse().map(Triaged::Finding)).map_err(|_| unknown())?;
    match app.store.triage(&caller.project, what, status).await? {
        0 => Err(unknown()),
        findings => Ok(Json(StatusChanged { status, findings })),
    }
}
