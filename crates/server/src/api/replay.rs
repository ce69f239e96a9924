//! Replay, against the model endpoint in the server's configuration and no other.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::problem::{Problem, Result};
use crate::replay::{Report, Test};
use crate::{App, AppState};

/// The most runs in one request, since each is paid for with the operator's key.
const MOST_RUNS: u32 = 20;

pub fn routes() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new().routes(routes!(get_replay_settings, replay))
}

#[derive(Serialize, ToSchema)]
struct ReplayAvailability {
    configured: bool,
}

/// Say whether the operator has configured a model endpoint.
#[utoipa::path(get, path = "/api/v1/replay", tag = "explain",
    responses((status = 200, body = ReplayAvailability)))]
async fn get_replay_settings(State(app): AppState) -> Json<ReplayAvailability> {
    Json(ReplayAvailability { configured: app.replay.is_some() })
}

/// Run a case against the configured model endpoint. No tool is run.
#[utoipa::path(post, path = "/api/v1/replay", tag = "explain", request_body = Test,
    responses((status = 200, body = Report)))]
async fn replay(State(app): AppState, Json(test): Json<Test>) -> Result<Json<Report>> {
    let unconfigured = "no model endpoint is configured: set `replay.endpoint` on the server, or \
                        give `tracebaton replay` an --endpoint";
    let endpoint =
        app.replay.as_ref().ok_or_else(|| Problem::new(StatusCode::CONFLICT, unconfigured))?;
    if !(1..=MOST_RUNS).contains(&test.times) {
        return Err(Problem::bad_request(format!(
            "the server runs a case from 1 to {MOST_RUNS} times"
        )));
    }
    let report = test.run_all(endpoint).await;
    report.map(Json).map_err(|error| Problem::new(StatusCode::BAD_GATEWAY, format!("{error:#}")))
}
