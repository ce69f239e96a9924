//! The HTTP API. Each module declares its routes, from which the OpenAPI document is generated.

mod agents;
mod approvals;
mod audit;
mod backup;
mod content;
mod decide;
mod erasures;
mod explain;
mod findings;
mod handoffs;
mod holds;
mod keys;
mod ledger;
mod notes;
pub(crate) mod parameters;
mod policies;
mod replay;
mod rules;
mod search;
mod sql;
mod statistics;
mod stream;
mod system;
mod traces;
mod triage;
mod workflows;

use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, Method, Uri};
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use utoipa::OpenApi;
use utoipa::openapi::{self, Content, Ref, RefOr, ResponseBuilder};
use utoipa_axum::router::OpenApiRouter;

pub use agents::AgentList;
pub use approvals::{ApprovalList, HeldCall};
pub use audit::AuditList;
pub use erasures::{ErasureList, ErasureRequest};
pub use findings::{FindingGroupList, FindingList};
pub use holds::{HoldList, HoldRequest};
pub use keys::{KeyList, KeyRequest};
pub use parameters::parse_time;
pub use policies::{PoliciesInForce, PolicySource};
pub use rules::LearnedRules;
pub use search::HitList;
pub use sql::{SqlAnswer, SqlSettings};
pub use stream::FindingEvent;
pub use triage::{StatusChange, StatusChanged};
pub(crate) use workflows::no_such_workflow;
pub use workflows::{StepList, WorkflowList};

use crate::problem::{self, Problem};
use crate::{App, AppState, access, ingest, jaeger, ui};

#[derive(OpenApi)]
#[openapi(
    info(
        title = "tracebaton",
        description = "Which handoff broke this workflow, and on whose authority?"
    ),
    components(schemas(problem::Document))
)]
struct Api;

fn routes() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::with_openapi(Api::openapi())
        .merge(ingest::http::routes())
        .merge(workflows::routes())
        .merge(handoffs::routes())
        .merge(notes::routes())
        .merge(explain::routes())
        .merge(replay::routes())
        .merge(findings::routes())
        .merge(stream::routes())
        .merge(triage::routes())
        .merge(agents::routes())
        .merge(rules::routes())
        .merge(crate::metrics::routes())
        .merge(traces::routes())
        .merge(content::routes())
        .merge(search::routes())
        .merge(sql::routes())
        .merge(statistics::routes())
        .merge(decide::routes())
        .merge(policies::routes())
        .merge(approvals::routes())
        .merge(crate::control::exchange::routes())
        .merge(keys::routes())
        .merge(audit::routes())
        .merge(ledger::routes())
        .merge(crate::evidence::routes())
        .merge(access::session::routes())
        .merge(erasures::routes())
        .merge(holds::routes())
        .merge(backup::routes())
        .merge(system::routes())
        .merge(jaeger::routes())
}

pub(crate) fn router() -> Router<Arc<App>> {
    let (router, mut document) = routes().split_for_parts();
    describe_problems(&mut document);
    let document = Arc::new(document);
    router
        .route("/api/openapi.json", get(async move || Json(document)))
        .route("/mcp", post(crate::mcp::serve_http))
        .fallback(async |State(app): AppState, method: Method, uri: Uri, headers: HeaderMap| {
            if let Some(signed_in) = app.sign_in_by_link(&uri).await? {
                return Ok(signed_in);
            }
            ui::serve(&method, &uri, &headers).ok_or_else(|| {
                Problem::not_found("there is no such route; /api/openapi.json lists them")
            })
        })
        .layer(middleware::map_response(problem::from_plain_error))
        // An upstream's errors pass as they are.
        .merge(crate::gateway::routes())
}

/// Every operation can fail with a problem document, so none of them needs to say so.
fn describe_problems(document: &mut openapi::OpenApi) {
    let problem = Content::new(Some(Ref::from_schema_name("Problem")));
    let response = ResponseBuilder::new().description("An error");
    let response: RefOr<_> = response.content("application/problem+json", problem).build().into();
    let ours = document.paths.paths.iter_mut().filter(|(path, _)| path.starts_with("/api/"));
    for (_, item) in ours {
        let operations =
            [&mut item.get, &mut item.put, &mut item.post, &mut item.patch, &mut item.delete];
        for operation in operations.into_iter().flatten() {
            operation.responses.responses.insert("default".into(), response.clone());
        }
    }
}
