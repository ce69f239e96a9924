//! Task, context and authority passing from a sender to a receiver.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tracebaton_model::{SpanId, Text, Timestamp, TraceId, hex_id};
use utoipa::ToSchema;

use crate::{Authority, Leg};

hex_id!(
    /// Derived from the handoff's anchor record, so it outlasts merges and revisions.
    HandoffId, 8, "handoff id"
);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Handoff {
    pub id: HandoffId,
    #[schema(value_type = String)]
    pub sender: Text,
    /// Null when the telemetry does not settle who received it.
    #[schema(value_type = Option<String>)]
    pub receiver: Option<Text>,
    pub shape: Shape,
    pub origin: HandoffOrigin,
    /// Hops from the origin agent.
    pub depth: u32,
    /// The anchor record's trace.
    pub trace_id: Option<TraceId>,
    pub span_id: Option<SpanId>,
    #[schema(value_type = Option<String>)]
    pub task_id: Option<Text>,
    #[schema(value_type = Option<String>)]
    pub context_id: Option<Text>,
    #[schema(value_type = Option<String>)]
    pub principal: Option<Text>,
    /// The agents that acted for the principal up to and including the sender, oldest first.
    #[schema(value_type = Vec<String>)]
    pub actors: Vec<Text>,
    #[schema(value_type = Option<Vec<String>>)]
    pub scope: Option<Vec<Text>>,
    #[schema(value_type = Option<Vec<String>>)]
    pub tools: Option<Vec<Text>>,
    #[schema(value_type = Option<Vec<String>>)]
    pub data: Option<Vec<Text>>,
    /// The sender's authority as the control point saw it. The fields above are as reported.
    #[schema(value_type = Option<Authority>)]
    pub attestation: Option<Box<Authority>>,
    /// The ids of the decision steps taken at this hop.
    #[schema(value_type = Vec<String>)]
    pub decisions: Vec<Text>,
    pub sent_at: Option<Timestamp>,
    pub received_at: Option<Timestamp>,
    pub state: TaskState,
    pub retries: u32,
    pub payload: Payload,
    /// The answer coming back, where the sender waited for one.
    pub result: Option<Payload>,
}

impl Handoff {
    /// The way out and, where it has hashes, the way back.
    pub fn legs(&self) -> impl Iterator<Item = (Leg, &Payload)> {
        [(Leg::Request, &self.payload)]
            .into_iter()
            .chain(self.result.iter().map(|it| (Leg::Result, it)))
    }

    /// The receiver, for a message.
    pub fn receiver_name(&self) -> &str {
        self.receiver.as_deref().unwrap_or("an unknown receiver")
    }

    /// From sending to the receiver starting. Zero where the receiver's clock runs behind.
    pub fn latency(&self) -> Option<Duration> {
        Some(self.received_at?.since(self.sent_at?))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Shape {
    Delegation,
    Switch,
    Remote,
    Queue,
    Tool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum HandoffOrigin {
    /// Telemetry states it.
    Recorded,
    /// Deduced from structure.
    Inferred,
}

/// A2A's task states.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum TaskState {
    Submitted,
    Working,
    InputRequired,
    AuthRequired,
    Completed,
    Failed,
    Canceled,
    Rejected,
    Unknown,
}

impl TaskState {
    /// In either version's spelling: `input-required` or `TASK_STATE_INPUT_REQUIRED`.
    pub fn named(name: &str) -> Self {
        let name = name.to_ascii_lowercase().replace('_', "-").replace("cancelled", "canceled");
        let name = name.trim_start_matches("task-state-").trim_start_matches("taskstate.");
        name.parse().unwrap_or(Self::Unknown)
    }
}

/// What moved on one leg of a handoff, by its hashes.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Payload {
    #[schema(value_type = Option<String>)]
    pub produced_sha256: Option<Text>,
    #[schema(value_type = Option<String>)]
    pub sent_sha256: Option<Text>,
    #[schema(value_type = Option<String>)]
    pub received_sha256: Option<Text>,
    #[serde(rename = "ref")]
    #[schema(value_type = Option<String>)]
    pub reference: Option<Text>,
    /// Is what was received what was sent?
    pub transit: Verdict,
    /// Is what was sent something that the sender produced?
    pub source: Verdict,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Match,
    Mismatch,
    /// A declared summary of what was produced. Only for `source`.
    Derived,
    #[default]
    Unverified,
}

tracebaton_model::named_variants!(Shape, HandoffOrigin, TaskState, Verdict);
