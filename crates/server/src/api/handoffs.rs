//! One handoff in full.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use tokio::task::block_in_place;
use tracebaton_analysis::{HandoffId, Inspection, reconstruct};
use tracebaton_store::Content;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::caller::Caller;
use crate::problem::{Problem, Result};
use crate::{App, AppState};

pub fn routes() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new().routes(routes!(get_handoff))
}

/// Get what a handoff's sender produced and sent and its receiver was given, with its task states
/// and contracts.
#[utoipa::path(get, path = "/api/v1/workflows/{id}/handoffs/{handoff}", tag = "workflows",
    params(("id" = String, Path), ("handoff" = String, Path)),
    responses((status = 200, body = Inspection)))]
async fn get_handoff(
    State(app): AppState,
    caller: Caller,
    Path((id, handoff)): Path<(String, HandoffId)>,
) -> Result<Json<Inspection>> {
    let records = app.whole_records(&caller, &id).await?;
    let inspection = block_in_place(|| reconstruct(&records)?.inspect(handoff, &app.store.rules()))
        .ok_or_else(|| Problem::not_found("the workflow's records show no handoff with that id"))?;
    let shown = caller.content == Content::Shown;
    Ok(Json(if shown { inspection } else { inspection.without_content() }))
}
