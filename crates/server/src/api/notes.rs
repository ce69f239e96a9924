//! Notes and scores, from people and from GenAI evaluation events.
//!
//! A person's note becomes such an event, so it is masked, guarded, searched, sealed and erased
//! like any other record.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use tracebaton_analysis::{HandoffId, distinct, join};
use tracebaton_model::{
    Attributes, EVALUATION_EVENT, Log, Origin, Receipt, Record, SpanId, Timestamp, Value,
};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::workflows::no_such_workflow;
use crate::caller::Caller;
use crate::problem::{Problem, Result};
use crate::{App, AppState};

const NAME: &str = "gen_ai.evaluation.name";
const SCORE: &str = "gen_ai.evaluation.score.value";
const LABEL: &str = "gen_ai.evaluation.score.label";
const TEXT: &str = "gen_ai.evaluation.explanation";
const AUTHOR: &str = "tracebaton.note.author";
const HANDOFF: &str = "tracebaton.note.handoff";

pub fn routes() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new().routes(routes!(list_notes, add_note))
}

/// With neither `span_id` nor `handoff_id`, it is about the whole workflow.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Remark {
    /// This is content.
    text: Option<String>,
    /// What is scored, such as `correctness`. By default, `note`.
    name: Option<String>,
    score: Option<f64>,
    /// The score in a word, such as `pass`.
    label: Option<String>,
    span_id: Option<SpanId>,
    handoff_id: Option<HandoffId>,
}

#[derive(Serialize, ToSchema)]
struct Note {
    #[serde(flatten)]
    remark: Remark,
    time: Timestamp,
    /// Null for an event that an evaluator sent.
    author: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct NoteList {
    notes: Vec<Note>,
}

impl Note {
    fn read(
        record: &Record,
        span_id: Option<SpanId>,
        fields: &Attributes,
        time: Timestamp,
    ) -> Self {
        let text = |key| fields.get(key).map(Value::to_string);
        let remark = Remark {
            text: text(TEXT),
            name: text(NAME),
            score: text(SCORE).and_then(|it| it.parse().ok()),
            label: text(LABEL),
            span_id,
            handoff_id: fields.text(HANDOFF).and_then(|it| it.parse().ok()),
        };
        // Telemetry can claim any author.
        let author = text(AUTHOR).filter(|_| record.receipt().origin != Origin::Telemetry);
        Self { remark, time, author }
    }
}

/// List the notes and scores on a workflow, its handoffs and its steps, oldest first.
#[utoipa::path(get, path = "/api/v1/workflows/{id}/notes", tag = "workflows",
    params(("id" = String, Path)), responses((status = 200, body = NoteList)))]
async fn list_notes(
    State(app): AppState,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<Json<NoteList>> {
    let mut records = app.workflow_records(&caller, &id).await?;
    let reply = |record: &Record| Some((join::response_key(record)?, record.span_id()?));
    let replies: BTreeMap<_, _> = distinct(&records).into_iter().filter_map(reply).collect();
    let step_of = |record: &Record| replies.get(&join::response_key(record)?).copied();
    records.extend(app.store.evaluations_of(&caller.project, &records, caller.content).await?);
    let events = |record: &Record| -> Vec<Note> {
        let events = record.as_span().into_iter().flat_map(|span| &span.events);
        let events = events.filter(|event| event.name == EVALUATION_EVENT);
        let logged = record.is_evaluation().then(|| (record.attributes(), record.time()));
        let all = events.map(|event| (&event.attributes, event.time)).chain(logged);
        let span_id = record.span_id().or_else(|| step_of(record));
        all.map(|(fields, time)| Note::read(record, span_id, fields, time)).collect()
    };
    records.retain(|record| !events(record).is_empty());
    let mut notes: Vec<_> = distinct(&records).into_iter().flat_map(events).collect();
    notes.sort_by_key(|note| note.time);
    Ok(Json(NoteList { notes }))
}

/// Add a note, a score or both. Like any record, it cannot be changed afterwards.
#[utoipa::path(post, path = "/api/v1/workflows/{id}/notes", tag = "workflows",
    params(("id" = String, Path)), request_body = Remark, responses((status = 204)))]
async fn add_note(
    State(app): AppState,
    caller: Caller,
    Path(id): Path<String>,
    Json(remark): Json<Remark>,
) -> Result<StatusCode> {
    let [text, name, label] =
        [remark.text, remark.name, remark.label].map(|it| it.filter(|it| !it.trim().is_empty()));
    if text.is_none() && label.is_none() && remark.score.is_none() {
        return Err(Problem::bad_request("a note needs a text, a score or a label"));
    }
    let key = app.find_workflow(&caller, &id).await?;
    let workflow = app.store.workflow(&caller.project, key, caller.content).await?;
    let workflow = workflow.ok_or_else(no_such_workflow)?;
    if remark.handoff_id.is_some_and(|id| workflow.handoffs.iter().all(|it| it.id != id)) {
        return Err(Problem::not_found("the workflow has no handoff with that id"));
    }
    let trace_id = match remark.span_id {
        None => {
            workflow.trace_ids.first().copied().ok_or("the workflow has no trace to hold a note")
        }
        span_id => {
            let records = app.store.records(&caller.project, key, caller.content).await?;
            let span = records.iter().find(|record| record.span_id() == span_id);
            span.and_then(Record::trace_id).ok_or("the workflow has no span with that id")
        }
    };
    let texts = [
        (NAME, name.or(Some("note".into()))),
        (LABEL, label),
        (TEXT, text),
        (AUTHOR, Some(caller.identity.actor.clone())),
        (HANDOFF, remark.handoff_id.map(|id| id.to_string())),
    ];
    let texts = texts.into_iter().filter_map(|(key, text)| Some((key, Value::from(text?))));
    let receipt = Receipt { origin: Origin::ControlPoint, ..caller.receipt() };
    let log = Log {
        trace_id: Some(trace_id.map_err(Problem::not_found)?),
        span_id: remark.span_id,
        time: receipt.at,
        event_name: EVALUATION_EVENT.into(),
        attributes: texts.chain(remark.score.map(|score| (SCORE, Value::from(score)))).collect(),
        receipt,
        ..Log::new(Arc::default())
    };
    app.keep(&caller, vec![log.into()]).await?;
    Ok(StatusCode::NO_CONTENT)
}
