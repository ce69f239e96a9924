//! A workflow as the API shows it. Only a finding's quote holds content.

use serde::{Deserialize, Serialize};
use tracebaton_model::{Text, Timestamp, TraceId};
use utoipa::ToSchema;

use crate::{Due, Finding, Handoff, Kind, Moment, join};

/// One of the workflow's own keys, so every id that a workflow ever had still leads to it.
pub type WorkflowId = join::Key;

/// All the records of one end-to-end task, read and checked.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Workflow {
    pub id: WorkflowId,
    #[schema(value_type = String)]
    pub name: Text,
    pub state: State,
    /// Until then the state is `running`.
    #[serde(skip)]
    pub state_due: Due,
    /// Whether every span has finished and every parent that a span names has arrived.
    #[serde(skip)]
    pub whole: bool,
    pub trace_ids: Vec<TraceId>,
    #[schema(value_type = Option<String>)]
    pub session_id: Option<Text>,
    #[schema(value_type = Option<String>)]
    pub principal: Option<Text>,
    #[schema(value_type = Option<String>)]
    pub environment: Option<Text>,
    pub started_at: Timestamp,
    /// The latest time in any of its records.
    pub ended_at: Timestamp,
    pub span_count: usize,
    pub log_count: usize,
    /// Steps that failed. An exception used for control flow is not a failure.
    pub error_count: usize,
    pub usage: Usage,
    /// In order of first appearance.
    pub agents: Vec<Agent>,
    /// In causal order.
    pub handoffs: Vec<Handoff>,
    /// The checks that lacked their data.
    pub unverified: Vec<Unverified>,
    pub findings: Vec<Finding>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// Records are still expected.
    Running,
    /// Parked for input or authorisation.
    Waiting,
    Completed,
    Failed,
    /// Records that were expected never came.
    Incomplete,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Usage {
    pub model_calls: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// Part of `input_tokens`.
    pub cache_read_tokens: u64,
    /// Part of `input_tokens`.
    pub cache_write_tokens: u64,
    /// Part of `output_tokens`.
    pub reasoning_tokens: u64,
    /// Null unless the price of every call is known.
    pub cost_usd: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Agent {
    #[schema(value_type = String)]
    pub name: Text,
    #[schema(value_type = Option<String>)]
    pub version: Option<Text>,
    /// Those that it called, other than to hand off, by name.
    #[schema(value_type = Vec<String>)]
    pub tools: Vec<Text>,
    pub usage: Usage,
}

/// A check that could not be made, and why.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Unverified {
    pub check: Kind,
    pub reason: String,
}

impl Workflow {
    /// The workflow as it stands at `moment`: without the findings that are not yet due.
    pub fn at(mut self, moment: Moment) -> Self {
        self.findings.retain(|finding| moment.has_reached(finding.due));
        if !moment.has_reached(self.state_due) {
            self.state = State::Running;
        }
        self
    }

    /// Keeps what an earlier reading derived from content that has since gone.
    pub fn carry_forward(&mut self, handoffs: Vec<Handoff>, findings: Vec<Finding>) {
        for handoff in handoffs {
            if self.handoffs.iter().all(|it| it.id != handoff.id) {
                self.handoffs.push(handoff);
            }
        }
        for finding in findings {
            if self.findings.iter().all(|it| it.id != finding.id) {
                self.findings.push(finding);
            }
        }
    }
}

tracebaton_model::named_variants!(State);
