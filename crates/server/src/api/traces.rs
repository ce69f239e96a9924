//! One trace, as it was stored.

use std::sync::Arc;

use axum::extract::{Path, State};
use tracebaton_model::otlp::json;
use tracebaton_model::{Record, TraceId};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::caller::Caller;
use crate::problem::{Problem, Result};
use crate::streamed::Streamed;
use crate::{App, AppState};

/// The most spans that are written at once.
const LONGEST_GROUP: usize = 128;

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
) -> Result<Streamed> {
    let mut spans = app.store.trace(&caller.project, id, caller.content).await?;
    spans.retain(|record| record.as_span().is_some());
    if spans.is_empty() {
        return Err(Problem::not_found("no span of that trace is stored"));
    }
    let groups = spans.chunk_by(Record::shares_emitter).flat_map(|run| run.chunks(LONGEST_GROUP));
    let mut answer = Streamed::new("application/json");
    answer.text(r#"{"resourceSpans":"#).array(groups.map(<[_]>::to_vec), |answer, group| {
        answer.part(move |out| json::encode_group(&group, out))
    });
    answer.text("}");
    Ok(answer)
}
