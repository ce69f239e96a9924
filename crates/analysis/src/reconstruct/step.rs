//! A record read through its dialect.

use std::hash::Hasher;

use serde::{Deserialize, Serialize};
use tracebaton_model::{Attributes, Event, Record, Span, Timestamp, Value, hex_id};
use utoipa::ToSchema;
use xxhash_rust::xxh3::Xxh3Default;

use super::{RunIx, StepIx};
use crate::Evidence;

hex_id!(
    /// Derived from the step's record alone, so it outlasts merges, revisions and expiry.
    StepId, 8, "step id"
);

#[derive(Debug, Clone)]
pub struct Step<'a> {
    pub record: &'a Record,
    /// Set when the step is one of the span's events: a handoff, a decision or a task state.
    pub event: Option<&'a Event>,
    pub kind: StepKind,
    /// The tool, the model or the type of decision; otherwise the record's own name.
    pub name: &'a str,
    /// As sent. A log record or event hangs under its span. A link is never a parent.
    pub parent: Option<StepIx>,
    /// The agent run that took this step. An agent's span belongs to its own run.
    pub run: Option<RunIx>,
    /// Moved later where a clock ran behind, so that no step starts before its cause.
    pub start: Timestamp,
    pub end: Timestamp,
    pub outcome: Outcome,
    /// Set only where they count: once for each real model call.
    pub tokens: Option<Tokens>,
    /// The id by which a model asked for this tool call.
    pub call_id: Option<&'a str>,
    /// A tool call whose purpose is to hand off, such as `transfer_to_billing`.
    pub transfers: bool,
    /// Whether `run` was deduced from timing, against the parent that was sent.
    pub run_inferred: bool,
    /// One past the last step beneath this one.
    pub(crate) subtree_end: StepIx,
    /// Tells apart steps whose records would otherwise give the same id.
    pub(crate) ordinal: u32,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum StepKind {
    Agent,
    ModelCall,
    ToolCall,
    Retrieval,
    MemoryRead,
    MemoryWrite,
    /// A record that states a handoff.
    Handoff,
    Decision,
    Log,
    /// Anything else, including a second library's span for a call that already has a step.
    #[default]
    Other,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// Also where an exception only steered the framework.
    #[default]
    Ok,
    Failed,
    /// Stopped to wait for a person.
    Waiting,
    Unfinished,
}

/// The tokens of one model call.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
    /// Part of `input`.
    pub cache_read: u64,
    /// Part of `input`.
    pub cache_write: u64,
    /// Part of `output`.
    pub reasoning: u64,
}

/// The fields of a decision record. Those typed as [`Value`] are content.
#[derive(Debug, Clone, Copy)]
pub struct Decision<'a> {
    pub kind: Option<&'a str>,
    pub outcome: Option<&'a str>,
    pub action: Option<&'a str>,
    pub policy: Option<&'a Value>,
    pub input_sha256: Option<&'a str>,
    pub high_stakes: bool,
    pub reasoning: Option<&'a Value>,
    pub options: Option<&'a Value>,
    pub input: Option<&'a Value>,
}

impl<'a> Step<'a> {
    pub fn id(&self) -> StepId {
        let mut hasher = Xxh3Default::new();
        self.record.trace_id().inspect(|id| hasher.update(id.as_bytes()));
        self.record.span_id().inspect(|id| hasher.update(id.as_bytes()));
        if let Record::Log(log) = self.record {
            hasher.update(&log.when().0.to_be_bytes());
        }
        hasher.update(&[u8::from(self.event.is_some())]);
        hasher.update(&self.ordinal.to_be_bytes());
        StepId::from_bytes(&hasher.finish().max(1).to_be_bytes()).expect("8 bytes, not all zero")
    }

    /// The span that this step is; `None` for a log record or an event.
    pub fn span(&self) -> Option<&'a Span> {
        self.record.as_span().filter(|_| self.event.is_none())
    }

    pub fn attributes(&self) -> &'a Attributes {
        self.event.map_or(self.record.attributes(), |event| &event.attributes)
    }

    pub fn service(&self) -> &'a str {
        self.record.emitter().service()
    }

    /// When the server received the record; zero for a file.
    pub fn received(&self) -> Timestamp {
        self.record.receipt().at
    }

    pub fn failed(&self) -> bool {
        self.outcome == Outcome::Failed
    }

    pub fn evidence(&self) -> Evidence {
        Evidence { trace_id: self.record.trace_id(), span_id: self.record.span_id() }
    }

    pub fn decision(&self) -> Option<Decision<'a>> {
        let fields = self.attributes();
        let text = |keys: &[&str]| keys.iter().find_map(|key| fields.text(key));
        let value = |keys: &[&str]| keys.iter().find_map(|key| fields.get(key));
        let body = self.record.as_log().map(|log| &log.body).filter(|body| !body.is_empty());
        (self.kind == StepKind::Decision).then(|| Decision {
            kind: text(&["decision.type", "decision_type", "check"]),
            outcome: text(&["decision.outcome", "decision", "outcome"]),
            action: text(&["decision.action", "action"]),
            policy: value(&["decision.policy", "policy"]),
            input_sha256: text(&["decision.input_sha256", "input_sha256"]),
            high_stakes: value(&["decision.high_stakes", "high_stakes"])
                .and_then(Value::as_bool)
                .unwrap_or_default(),
            // A line that only labels its type carries the reasoning as its text.
            reasoning: value(&["decision.reasoning", "reasoning"])
                .or(body.filter(|_| fields.get("decision_type").is_some())),
            options: value(&["decision.options", "options"]),
            input: value(&["decision.input", "input"]),
        })
    }
}

tracebaton_model::named_variants!(StepKind, Outcome);
