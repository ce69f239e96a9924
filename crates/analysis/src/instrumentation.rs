//! Can this task be reconstructed from its records alone, and if not, what would it take?

use serde::{Deserialize, Serialize};
use tracebaton_model::{Record, Text};
use utoipa::ToSchema;

use crate::HandoffId;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Instrumentation {
    /// In the order of the workflow's handoffs.
    pub hops: Vec<HopCoverage>,
    /// For each thing that some hop lacks, the change that adds it. The most useful comes first.
    pub advice: Vec<Advice>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct HopCoverage {
    pub handoff_id: HandoffId,
    #[schema(value_type = String)]
    pub sender: Text,
    #[schema(value_type = Option<String>)]
    pub receiver: Option<Text>,
    pub has: Vec<Aspect>,
    pub lacks: Vec<Aspect>,
}

/// Something that the records of a hop can show.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Aspect {
    /// Trace context reached the receiver.
    Context,
    /// What was handed over was captured.
    Content,
    /// Both ends hashed the payload.
    Hashes,
    /// The authority granted is stated.
    Scope,
    /// The sender's reasoning was captured.
    Reasoning,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Advice {
    pub adds: Aspect,
    /// How many hops lack it.
    pub hops: usize,
    pub change: String,
}

pub fn instrumentation(_records: &[Record]) -> Instrumentation {
    Instrumentation::default()
}

tracebaton_model::named_variants!(Aspect);
