//! The inventory of agents.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use tracebaton_store::SightedAgent;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::caller::Caller;
use crate::problem::Result;
use crate::{App, AppState};

pub fn routes() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new().routes(routes!(list_agents))
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct AgentList {
    pub agents: Vec<SightedAgent>,
}

/// List every agent seen, with its versions, tools, scopes and edges.
#[utoipa::path(get, path = "/api/v1/agents", tag = "agents", responses((status = 200, body = AgentList)))]
async fn list_agents(State(app): AppState, caller: Caller) -> Result<Json<AgentList>> {
    Ok(Json(AgentList { agents: app.store.agents(&caller.project).await? }))
}
