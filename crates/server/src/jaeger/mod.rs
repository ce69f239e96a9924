//! Jaeger's HTTP query API, as Grafana's Jaeger data source calls it.

mod format;
mod search;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::{Path, State};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tracebaton_model::{JsonWriter, Record, Span, Text, Timestamp, TraceId};
use tracebaton_store::{Content, Scan};
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::api::parameters::Query;
use crate::caller::Caller;
use crate::problem::Problem;
use crate::streamed::Streamed;
use crate::{App, AppState};
use format::add_trace;
use search::Search;

pub fn routes() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new()
        .routes(routes!(jaeger_services))
        .routes(routes!(jaeger_operations))
        .routes(routes!(jaeger_search))
        .routes(routes!(jaeger_trace))
        .routes(routes!(jaeger_dependencies))
}

/// Jaeger's clients expect errors inside its envelope.
struct Failure(Problem);

type Answer = Result<Response, Failure>;

impl<E: Into<Problem>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let Problem { status, detail } = self.0;
        let errors = json!([{"code": status.as_u16(), "msg": detail}]);
        let body = json!({"data": null, "total": 0, "limit": 0, "offset": 0, "errors": errors});
        (status, Json(body)).into_response()
    }
}

fn envelope<T>(data: Vec<T>, add: impl FnMut(&mut Streamed, T) -> &mut Streamed) -> Answer {
    let rest = format!(r#","total":{},"limit":0,"offset":0,"errors":null}}"#, data.len());
    let mut answer = Streamed::new("application/json");
    answer.text(r#"{"data":"#).array(data, add).text(rest);
    Ok(answer.into_response())
}

fn list<T: Serialize + Send + 'static>(items: impl IntoIterator<Item = T>) -> Answer {
    envelope(Vec::from_iter(items), |answer, item| {
        answer.part(move |out| JsonWriter(out).json(&item))
    })
}

fn spans(records: Vec<Record>) -> Option<Vec<Arc<Span>>> {
    let span = |record| match record {
        Record::Span(span) => Some(span),
        Record::Log(_) => None,
    };
    Some(records.into_iter().filter_map(span).collect::<Vec<_>>()).filter(|it| !it.is_empty())
}

/// List services.
#[utoipa::path(get, path = "/jaeger/api/services", tag = "jaeger", responses((status = 200, body = Object)))]
async fn jaeger_services(State(app): AppState, caller: Caller) -> Answer {
    let operations = app.store.operations(&caller.project).await?;
    list(operations.into_iter().map(|(service, _)| service).collect::<BTreeSet<_>>())
}

/// List a service's span names.
#[utoipa::path(get, path = "/jaeger/api/services/{service}/operations", tag = "jaeger",
    params(("service" = String, Path)), responses((status = 200, body = Object)))]
async fn jaeger_operations(
    State(app): AppState,
    caller: Caller,
    Path(wanted): Path<String>,
) -> Answer {
    let operations = app.store.operations(&caller.project).await?.into_iter();
    list(operations.filter(|(service, _)| *service == wanted).map(|(_, name)| name))
}

/// Find traces with a span that meets every condition.
#[utoipa::path(get, path = "/jaeger/api/traces", tag = "jaeger", params(search::Parameters),
    responses((status = 200, body = Object)))]
async fn jaeger_search(
    State(app): AppState,
    caller: Caller,
    Query(parameters): Query<search::Parameters>,
) -> Answer {
    let search = Search::new(parameters, &*app.store.masker(&caller.project).await?)?;
    let ids = search.run(&app, &caller).await?;
    ids.iter().for_each(|id| caller.trail.about(*id));
    let traces = app.store.traces(&caller.project, &ids, caller.content).await?;
    envelope(traces.into_iter().filter_map(spans).collect(), add_trace)
}

/// Get a trace.
#[utoipa::path(get, path = "/jaeger/api/traces/{trace_id}", tag = "jaeger",
    params(("trace_id" = String, Path)), responses((status = 200, body = Object)))]
async fn jaeger_trace(State(app): AppState, caller: Caller, Path(id): Path<String>) -> Answer {
    // Jaeger leaves out leading zeroes.
    let id: TraceId = format!("{id:0>32}").parse().map_err(Problem::bad_request)?;
    let records = app.store.trace(&caller.project, id, caller.content).await?;
    envelope(vec![spans(records).ok_or_else(|| Problem::not_found("trace not found"))?], add_trace)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Window {
    /// Milliseconds since the Unix epoch; now by default.
    #[serde(rename = "endTs")]
    end: Option<u64>,
    /// Milliseconds; a day by default.
    lookback: Option<u64>,
}

/// Count the calls between services.
#[utoipa::path(get, path = "/jaeger/api/dependencies", tag = "jaeger", params(Window),
    responses((status = 200, body = Object)))]
async fn jaeger_dependencies(
    State(app): AppState,
    caller: Caller,
    Query(window): Query<Window>,
) -> Answer {
    let end = window.end.map(|millis| Timestamp::default() + Duration::from_millis(millis));
    let end = end.unwrap_or_else(tracebaton_store::now);
    let times = end - Duration::from_millis(window.lookback.unwrap_or(86_400_000))..=end;
    let scan = Scan { phrases: Vec::new(), content: Content::Hidden, times };
    let mut calls = BTreeMap::<(Text, Text), u64>::new();
    let count = |records: &[Record]| {
        let spans = records.iter().filter_map(Record::as_span);
        let spans: HashMap<_, _> =
            spans.map(|span| ((span.trace_id, span.span_id), span)).collect();
        for child in spans.values().filter(|span| scan.times.contains(&span.start)) {
            let parent = child.parent_id.and_then(|id| spans.get(&(child.trace_id, id)));
            let services = parent.map(|parent| (parent.emitter.service(), child.emitter.service()));
            if let Some((parent, child)) = services.filter(|(parent, child)| parent != child) {
                *calls.entry((parent.into(), child.into())).or_default() += 1;
            }
        }
        ControlFlow::Continue(())
    };
    app.store.scan(&caller.project, &scan, count).await?;
    let link =
        |((parent, child), count)| json!({"parent": parent, "child": child, "callCount": count});
    list(calls.into_iter().map(link))
}
