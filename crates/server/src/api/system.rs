//! Probes, totals and upkeep.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use tracebaton_store::Stats;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::caller::Caller;
use crate::problem::{Problem, Result};
use crate::{App, AppState};

pub fn routes() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new()
        .routes(routes!(get_health))
        .routes(routes!(get_readiness))
        .routes(routes!(get_stats))
        .routes(routes!(maintain))
}

/// Whether the process is alive.
#[utoipa::path(get, path = "/healthz", tag = "system", responses((status = 200, body = String)))]
async fn get_health() -> &'static str {
    "ok\n"
}

/// Whether the server has recovered its store and is not stopping.
#[utoipa::path(get, path = "/readyz", tag = "system", responses((status = 200, body = String)))]
async fn get_readiness(State(app): AppState) -> Result<&'static str> {
    if app.stopping.is_cancelled() {
        Err(Problem::unavailable("the server is stopping"))
    } else {
        Ok("ok\n")
    }
}

/// Count the project's records and workflows.
#[utoipa::path(get, path = "/api/v1/stats", tag = "system", responses((status = 200, body = Stats)))]
async fn get_stats(State(app): AppState, caller: Caller) -> Result<Json<Stats>> {
    Ok(Json(app.store.stats(&caller.project).await?))
}

/// Seal, compact and apply retention now, and answer when that is done.
#[utoipa::path(post, path = "/api/v1/maintain", tag = "system", responses((status = 200, body = Stats)))]
async fn maintain(State(app): AppState, caller: Caller) -> Result<Json<Stats>> {
    app.store.maintain().await?;
    get_stats(State(app), caller).await
}
