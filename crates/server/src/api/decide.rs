//! Asking the control point whether a call may be made.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::HeaderMap;
use itertools::Itertools;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::{RawValue, to_raw_value};
use tracebaton_control::{Action, Arguments, Attested, Authority, Call, Decision, DecisionId};
use tracebaton_model::Text;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::access::Permission;
use crate::caller::Caller;
use crate::control::parent;
use crate::problem::{Problem, Result};
use crate::{App, AppState};

pub fn routes() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new().routes(routes!(decide))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct DecisionRequest {
    /// It can be left out if the credential names the agent, and must not differ.
    agent: Option<String>,
    principal: Option<String>,
    action: Action,
    /// The tool, the model or the receiving agent.
    resource: String,
    /// `actors`, `scope`, `depth` and `arguments`. Without `arguments`, its other members are those.
    #[schema(value_type = Option<Object>)]
    context: Option<Box<RawValue>>,
    /// The approval to use. The call is denied if that is for another, or is no longer good.
    approval: Option<DecisionId>,
}

/// What a request says of itself.
#[derive(Default)]
struct Context {
    actors: Vec<Text>,
    scope: Option<Vec<Text>>,
    depth: u32,
    arguments: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a list of names, or text with spaces between them")]
enum Scope {
    List(Vec<Text>),
    Spaced(String),
}

impl Context {
    fn parse(json: &RawValue) -> Result<Self> {
        type Members<'a> = BTreeMap<String, &'a RawValue>;
        fn take<T: DeserializeOwned>(members: &mut Members, name: &str) -> Result<Option<T>> {
            let read = members.remove(name).map_or(Ok(None), |it| serde_json::from_str(it.get()));
            read.map_err(|error| Problem::bad_request(format!("context.{name}: {error}")))
        }
        let members = serde_json::from_str(json.get());
        let mut members: Members =
            members.map_err(|_| Problem::bad_request("`context` must be an object"))?;
        // A map keeps only the last of two members with one name.
        Arguments::parse(json.get()).map_err(Problem::bad_request)?;
        Ok(Self {
            actors: take(&mut members, "actors")?.unwrap_or_default(),
            scope: take(&mut members, "scope")?.map(|scope| match scope {
                Scope::List(names) => names,
                Scope::Spaced(text) => text.split_whitespace().map(Text::from).collect(),
            }),
            depth: take(&mut members, "depth")?.unwrap_or_default(),
            arguments: match (take(&mut members, "arguments")?, members.keys().next()) {
                (arguments, None) => arguments,
                (None, Some(_)) => Some(to_raw_value(&members).expect("every key is text")),
                (Some(_), Some(other)) => {
                    return Err(Problem::bad_request(format!(
                        "`context` has `{other}`; it takes actors, scope, depth and arguments"
                    )));
                }
            },
        })
    }
}

/// Decide whether an agent may call a tool or a model, or hand off. A `traceparent` header joins the
/// record to its workflow.
#[utoipa::path(post, path = "/api/v1/decide", tag = "control", request_body = DecisionRequest,
    responses((status = 200, body = Decision)))]
async fn decide(
    State(app): AppState,
    caller: Caller,
    headers: HeaderMap,
    Json(request): Json<DecisionRequest>,
) -> Result<Json<Decision>> {
    let context = request.context.as_deref().map(Context::parse).transpose()?.unwrap_or_default();
    let (named, principal) = (request.agent.as_deref(), request.principal.as_deref());
    let authority = believed(&caller, named, principal, &context);
    let call = Call {
        authority: &authority,
        action: request.action,
        resource: &request.resource,
        arguments: context.arguments.as_deref(),
        route: None,
    };
    let objection = match named {
        Some(name) if name != authority.agent => Some(format!("it claimed to be {name}")),
        Some(name)
            if authority.attested == Attested::Nothing
                && !caller.may(Permission::Administer)
                && app.gate.has_own_key(&caller.project, name).await? =>
        {
            Some("that agent has a key of its own, and another credential claimed its name".into())
        }
        _ => None,
    };
    Ok(Json(match objection {
        Some(reason) => app.deny(&caller, call, parent(&headers), &reason).await?,
        None => app.decide(&caller, call, parent(&headers), request.approval).await?,
    }))
}

/// What the credential proves, and the request's own word for the rest.
fn believed(
    caller: &Caller,
    agent: Option<&str>,
    principal: Option<&str>,
    context: &Context,
) -> Authority {
    let mut authority = caller.authority();
    match (authority.attested, agent) {
        (Attested::Chain, _) => return authority,
        (Attested::Nothing, Some(agent)) => authority.agent = agent.into(),
        _ => {}
    }
    let principal = principal.filter(|it| !it.is_empty()).map(Text::from);
    authority.principal = authority.principal.or(principal);
    // A handoff's actors end with the agent itself.
    let own = std::slice::from_ref(&authority.agent);
    authority.actors = context.actors.strip_suffix(own).unwrap_or(&context.actors).to_vec();
    authority.depth = context.depth.max(authority.actors.len() as u32);
    if let Some(scope) = context.scope.clone() {
        let claimed = Authority { scope, ..Authority::default() };
        let held =
            claimed.scope.iter().filter(|it| authority.scope.is_empty() || authority.holds(it));
        let narrower = authority.scope.iter().filter(|it| claimed.holds(it));
        authority.scope = held.chain(narrower).unique().cloned().collect();
    }
    authority
}
