//! One thing wrong with a workflow, and from when it may be said.

use serde::{Deserialize, Serialize};
use tracebaton_model::{SpanId, Text, Timestamp, TraceId, hex_id};
use utoipa::ToSchema;

use crate::{HandoffId, WorkflowId};

hex_id!(
    /// Derived from the finding's kind and anchor record, so it outlasts merges and revisions.
    FindingId, 16, "finding id"
);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    pub id: FindingId,
    pub kind: Kind,
    pub severity: Severity,
    pub workflow_id: WorkflowId,
    pub handoff_id: Option<HandoffId>,
    pub leg: Option<Leg>,
    /// Follows the data: on the result leg, the agent that answered.
    #[schema(value_type = Option<String>)]
    pub sender: Option<Text>,
    #[schema(value_type = Option<String>)]
    pub receiver: Option<Text>,
    /// The agent whose own step this is about.
    #[schema(value_type = Option<String>)]
    pub agent: Option<Text>,
    /// Quotes no content, unless the reader may see content.
    pub message: String,
    pub evidence: Vec<Evidence>,
    #[serde(flatten)]
    pub quote: Quote,
    #[serde(skip)]
    pub due: Due,
}

/// The content that a finding quotes. It is never stored: it is read again from the records, so it
/// is guarded, expires and is erased with them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Quote {
    /// The finding's message with the values in it. See [`Finding::revealed`].
    #[serde(skip)]
    pub message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub was: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub became: Option<String>,
}

impl Finding {
    /// For a reader who may see content.
    pub fn revealed(mut self) -> Self {
        self.message = self.quote.message.take().unwrap_or(self.message);
        self
    }

    /// For everyone else, and for storage, alerts and metrics.
    pub fn without_content(self) -> Self {
        Self { quote: Quote::default(), ..self }
    }

    /// Whether it was derived from content, and so is carried forward once that has gone.
    pub fn quotes_content(&self) -> bool {
        self.quote != Quote::default()
    }
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    TransitMismatch,
    SourceMismatch,
    MeaningChanged,
    UnsourcedValue,
    ContractViolation,
    UnexpectedEdge,
    ScopeWidening,
    PrincipalChanged,
    ToolNotGranted,
    Depth,
    Cycle,
    UnknownAgent,
    PolicyDenied,
    OrphanedTask,
    SlowHandoff,
    Retries,
    BrokenChain,
    ConflictingRecord,
    HighStakesUnexplained,
    PayloadShrank,
    DivergentOutput,
}

impl Kind {
    pub const ALL: [Self; 21] = [
        Self::TransitMismatch,
        Self::SourceMismatch,
        Self::MeaningChanged,
        Self::UnsourcedValue,
        Self::ContractViolation,
        Self::UnexpectedEdge,
        Self::ScopeWidening,
        Self::PrincipalChanged,
        Self::ToolNotGranted,
        Self::Depth,
        Self::Cycle,
        Self::UnknownAgent,
        Self::PolicyDenied,
        Self::OrphanedTask,
        Self::SlowHandoff,
        Self::Retries,
        Self::BrokenChain,
        Self::ConflictingRecord,
        Self::HighStakesUnexplained,
        Self::PayloadShrank,
        Self::DivergentOutput,
    ];
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Info,
    Warning,
    Error,
}

impl Severity {
    pub const ALL: [Self; 3] = [Self::Info, Self::Warning, Self::Error];
}

/// The way out or the way back.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Leg {
    Request,
    Result,
}

/// A record that shows a finding.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
pub struct Evidence {
    pub trace_id: Option<TraceId>,
    pub span_id: Option<SpanId>,
}

/// From when a statement about a workflow holds, if no further record arrives.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Due {
    /// The records prove it.
    #[default]
    Now,
    /// It rests on something being absent from a whole workflow.
    WhenQuiet,
    /// A deadline, counted from the receipt of a record.
    At(Timestamp),
}

/// A point in a workflow's life.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Moment {
    pub now: Timestamp,
    /// When the workflow counts as quiet, if no further record arrives.
    pub quiet_at: Timestamp,
}

impl Moment {
    /// Nothing more will come, as with a file.
    pub const SETTLED: Self = Self { now: Timestamp::MAX, quiet_at: Timestamp::MAX };

    pub fn time_of(self, due: Due) -> Timestamp {
        match due {
            Due::Now => Timestamp::default(),
            Due::WhenQuiet => self.quiet_at,
            Due::At(time) => time,
        }
    }

    pub fn has_reached(self, due: Due) -> bool {
        self.time_of(due) <= self.now
    }
}

tracebaton_model::named_variants!(Kind, Severity, Leg);
