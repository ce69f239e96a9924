//! One trace, as it was stored.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::header;
use axum::response::IntoResponse;
use tracebaton_model::otlp::json;
use tracebaton_model::{Signal, TraceId};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::caller::Caller;
use crate::problem::{Problem, Result};
use crate::{App, AppState};

pub fn routes() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new().routes(routes!(get_trace))
}

/// Get a trace's spans as OTLP/JSON.
#[utoipa::path(get, path = "/api/v1/traces/{trace_id}", tag = "traces",
    params(("trace_id" = String, Path)), responses((status = 200, body = Object)))]
async fn get_trace(
    State(app): AppState,
    caller: Caller,
    Path(id): Path<TraceId>,
) -> Result<impl IntoResponse> {
    let records = app.store.trace(&caller.project, id, caller.content).await?;
    if records.iter().all(|record| record.as_span().is_none()) {
        return Err(Problem::not_found("no span of that trace is stored"));
    }
    let mut body = Vec::new();
    json::encode(Signal::Traces, &records, &mut body);
    Ok(([(header::CONTENT_TYPE, "application/json")], body))
}
