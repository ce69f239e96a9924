//! API keys. An admin of one project sees, makes and revokes only that project's.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use serde::{Deserialize, Serialize};
use tracebaton_control::token::SERVER;
use tracebaton_store::{ApiKey, AuditEvent, Binding, Grant, NewKey, Reach, Role};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::access::Permission;
use crate::caller::Caller;
use crate::problem::{Problem, Result};
use crate::{App, AppState};

pub fn routes() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new().routes(routes!(list_keys, create_key)).routes(routes!(revoke_key))
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct KeyList {
    pub keys: Vec<ApiKey>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct KeyRequest {
    pub role: Role,
    /// A project, or `*` for all. By default the caller's; for an admin, all that the caller has.
    pub project: Option<Reach>,
    /// What the key is for.
    pub name: Option<String>,
    /// The agent whose own key it is. Only for the role `agent`.
    pub agent: Option<String>,
    /// Whom that agent always acts for.
    pub principal: Option<String>,
    /// What that agent holds in its own right, and so can pass on.
    #[serde(default)]
    pub scope: Vec<String>,
}

impl KeyRequest {
    pub fn generate(self, grant: Grant) -> tracebaton_store::Result<NewKey> {
        if self.agent.as_deref() == Some(SERVER) {
            let rule = format!("`{SERVER}` is the server's own name in tokens, and no agent's");
            return Err(tracebaton_store::Error::BadRequest(rule));
        }
        let (agent, principal) = (self.agent.map(Into::into), self.principal.map(Into::into));
        let scope = self.scope.into_iter().map(Into::into).collect();
        NewKey::generate(grant, self.name, Binding { agent, principal, scope })
    }
}

fn reach(caller: &Caller) -> Reach {
    Reach((!caller.may(Permission::Operate)).then(|| caller.project.clone()))
}

/// List keys, revoked ones too.
#[utoipa::path(get, path = "/api/v1/keys", tag = "access", responses((status = 200, body = KeyList)))]
async fn list_keys(State(app): AppState, caller: Caller) -> Result<Json<KeyList>> {
    let (reach, keys) = (reach(&caller), app.gate.credentials.keys().await?.into_iter());
    let keys = keys.map(|(_, key)| key).filter(|key| reach.covers(&key.grant.project)).collect();
    Ok(Json(KeyList { keys }))
}

/// Make a key. This is the only time that it is shown.
#[utoipa::path(post, path = "/api/v1/keys", tag = "access", request_body = KeyRequest,
    responses((status = 201, body = NewKey)))]
async fn create_key(
    State(app): AppState,
    caller: Caller,
    Json(request): Json<KeyRequest>,
) -> Result<impl IntoResponse> {
    if caller.identity.actor == AuditEvent::LOCAL {
        return Err(Problem::forbidden(
            "a request without a credential cannot make one; make the first key with \
             `tracebaton keys create --role admin --data DIR`",
        ));
    }
    let (role, project, reach) = (request.role, request.project.clone(), reach(&caller));
    let unnamed = if role == Role::Admin { reach.clone() } else { Reach(Some(caller.project)) };
    let grant = Grant { role, project: project.unwrap_or(unnamed) };
    if !reach.covers(&grant.project) {
        return Err(Problem::forbidden(format!("this admin can make keys only for `{reach}`")));
    }
    let key = request.generate(grant)?;
    app.gate.credentials.add_key(&key, &caller.identity.actor).await?;
    app.gate.forget_keys().await;
    Ok((StatusCode::CREATED, [(header::CACHE_CONTROL, "no-store")], Json(key)))
}

/// Revoke a key, and the sessions that were started with it.
#[utoipa::path(delete, path = "/api/v1/keys/{id}", tag = "access", params(("id" = String, Path)),
    responses((status = 200, body = ApiKey)))]
async fn revoke_key(
    State(app): AppState,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<Json<ApiKey>> {
    let key = app.gate.credentials.revoke_key(&id, &reach(&caller), &caller.identity.actor).await?;
    app.gate.forget_keys().await;
    key.map(Json).ok_or_else(|| Problem::not_found("no key has that id"))
}
