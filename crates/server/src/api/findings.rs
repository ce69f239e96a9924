//! Findings across workflows.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, State};
use serde::{Deserialize, Serialize};
use tracebaton_analysis::{Kind, Severity};
use tracebaton_model::Timestamp;
use tracebaton_store::{FindingFilter, StoredFinding};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::parameters::{optional, time};
use crate::caller::Caller;
use crate::problem::Result;
use crate::{App, AppState};

pub fn routes() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new().routes(routes!(list_findings))
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct FindingList {
    pub findings: Vec<StoredFinding>,
    /// The `cursor` of the next page.
    pub next: Option<String>,
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Filters {
    #[serde(deserialize_with = "optional")]
    kind: Option<Kind>,
    /// Exactly this severity.
    #[serde(deserialize_with = "optional")]
    severity: Option<Severity>,
    /// A workflow's id, any of its trace ids or its `workflow.id`.
    #[serde(deserialize_with = "optional")]
    workflow: Option<String>,
    /// Found at or after this time, date or age.
    #[serde(deserialize_with = "time")]
    #[param(value_type = Option<String>)]
    since: Option<Timestamp>,
    /// 50 by default, and at most 1000.
    #[serde(deserialize_with = "optional")]
    limit: Option<usize>,
    #[serde(deserialize_with = "optional")]
    cursor: Option<String>,
}

/// List findings, newest first.
#[utoipa::path(get, path = "/api/v1/findings", tag = "findings", params(Filters),
    responses((status = 200, body = FindingList)))]
async fn list_findings(
    State(app): AppState,
    caller: Caller,
    Query(filters): Query<Filters>,
) -> Result<Json<FindingList>> {
    let Filters { kind, severity, workflow, since, limit, cursor } = filters;
    let filter = FindingFilter { kind, severity, workflow, since, limit, cursor };
    let page = app.store.findings(&caller.project, &filter, caller.content).await?;
    Ok(Json(FindingList { findings: page.items, next: page.next }))
}
