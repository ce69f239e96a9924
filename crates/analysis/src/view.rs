//! A workflow's steps as people see them: a tree without bulky content, and one step in full.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tracebaton_model::{Record, SpanId, Text, Timestamp, TraceId, Value};
use utoipa::ToSchema;

use crate::HandoffId;
use crate::reconstruct::{
    Content, Outcome, Reconstruction, Step, StepId, StepIx, StepKind, Tokens, reconstruct,
};

/// The most characters of a log line or a decision's field that the tree shows.
const LONGEST_LINE: usize = 300;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct StepView {
    pub id: StepId,
    /// The step it is shown under: its parent, or the sender's step for a trace that a handoff
    /// started.
    pub parent: Option<StepId>,
    pub depth: u32,
    pub kind: StepKind,
    /// The tool, the model or the type of decision; otherwise the record's own name.
    #[schema(value_type = String)]
    pub name: Text,
    #[schema(value_type = Option<String>)]
    pub agent: Option<Text>,
    /// Whether the agent was deduced from timing.
    pub agent_inferred: bool,
    #[schema(value_type = String)]
    pub service: Text,
    pub trace_id: Option<TraceId>,
    /// For a log record or an event, the span that it belongs to.
    pub span_id: Option<SpanId>,
    /// As recorded.
    pub started_at: Timestamp,
    /// Null for a log record, an event or an unfinished span.
    pub ended_at: Option<Timestamp>,
    /// How far its clock ran behind, at the least: add this to place it among the others.
    pub skew_ms: f64,
    pub outcome: Outcome,
    pub tokens: Option<Tokens>,
    /// The handoffs that this step is the anchor of.
    pub handoff_ids: Vec<HandoffId>,
    /// A log record's body, cut short.
    pub text: Option<String>,
    pub decision: Option<DecisionView>,
    /// A framework's own workings. It can be left out, and its children shown in its place.
    pub plumbing: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DecisionView {
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub outcome: Option<String>,
    pub action: Option<String>,
    pub policy: Option<String>,
    pub high_stakes: bool,
    /// Cut short.
    pub input: Option<String>,
    /// Cut short.
    pub reasoning: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct StepDetail {
    #[serde(flatten)]
    pub step: StepView,
    pub content: Content,
}

/// Every step of the workflow, each followed by those shown under it.
pub fn steps(records: &[Record]) -> Vec<StepView> {
    reconstruct(records).map(|workflow| workflow.views()).unwrap_or_default()
}

/// The step with this step id or span id, and its messages.
pub fn step_detail(records: &[Record], id: &str) -> Option<StepDetail> {
    let workflow = reconstruct(records)?;
    let at = workflow.find_step(id)?;
    let id = workflow[at].id();
    let step = workflow.views().into_iter().find(|view| view.id == id)?;
    Some(StepDetail { step, content: workflow.content(at).clone() })
}

impl Reconstruction<'_> {
    /// See [`steps`].
    pub fn views(&self) -> Vec<StepView> {
        self.each_step().map(|(at, _)| self.view(at)).collect()
    }

    fn view(&self, at: StepIx) -> StepView {
        let step = &self[at];
        let started_at = step.event.map_or(step.record.time(), |event| event.time);
        StepView {
            id: step.id(),
            parent: None,
            depth: 0,
            kind: step.kind,
            name: step.name.into(),
            agent: self.agent_of(at).cloned(),
            agent_inferred: step.run_inferred,
            service: step.service().into(),
            trace_id: step.record.trace_id(),
            span_id: step.record.span_id(),
            started_at,
            ended_at: step.span().map(|span| span.end).filter(|end| end.is_set()),
            skew_ms: step.start.since(started_at).div_duration_f64(Duration::from_millis(1)),
            outcome: step.outcome,
            tokens: step.tokens,
            handoff_ids: Vec::new(),
            text: step.record.as_log().map(|log| line(&log.body)).filter(|text| !text.is_empty()),
            decision: decision(step),
            plumbing: false,
        }
    }
}

fn decision(step: &Step) -> Option<DecisionView> {
    step.decision().map(|decision| DecisionView {
        kind: decision.kind.map(Into::into),
        outcome: decision.outcome.map(Into::into),
        action: decision.action.map(Into::into),
        policy: decision.policy.map(line),
        high_stakes: decision.high_stakes,
        input: decision.input.map(line),
        reasoning: decision.reasoning.map(line),
    })
}

fn line(value: &Value) -> String {
    let text = value.to_string();
    match text.char_indices().nth(LONGEST_LINE) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}
