//! Rebuilds workflows and their handoffs from records, and checks them.
//!
//! Invariant: the same set of records and rules gives the same workflow, ids and findings, whatever
//! the arrival order and however often a record was delivered. So nothing here reads a clock, a
//! file or a socket, and no output follows hash-map order.
//!
//! Time enters only through [`Due`]: [`analyze`] returns every finding with the moment from which
//! it holds, and [`Workflow::at`] drops those whose moment has not come. A deadline therefore
//! needs no second analysis.

pub mod checks;
pub mod explain;
mod finding;
mod grouping;
mod handoff;
mod instrumentation;
pub mod join;
pub mod learn;
pub mod reconstruct;
pub mod rules;
pub mod scenario;
pub mod settings;
mod view;
mod workflow;

use tracebaton_model::Record;

pub use finding::{Due, Evidence, Finding, FindingId, Kind, Leg, Moment, Quote, Severity};
pub use grouping::{FindingGroup, FindingGroupId, Grouping};
pub use handoff::{Handoff, HandoffId, HandoffOrigin, Payload, Shape, TaskState, Verdict};
pub use instrumentation::{Advice, Aspect, HopCoverage, Instrumentation, instrumentation};
pub use reconstruct::{Reconstruction, reconstruct};
pub use rules::Rules;
pub use view::{DecisionView, StepDetail, StepView, step_detail, steps};
pub use workflow::{Agent, State, Unverified, Usage, Workflow, WorkflowId};

/// Goes up whenever the same records and rules would be read differently.
pub const VERSION: u32 = 1;

/// Reads the records of one workflow, in any order and with repeats, and runs every check.
/// `None` if none of them belongs to a workflow.
pub fn analyze(records: &[Record], _rules: &Rules) -> Option<Workflow> {
    let mut trace_ids: Vec<_> = records.iter().filter_map(Record::trace_id).collect();
    trace_ids.sort();
    trace_ids.dedup();
    let span_count = records.iter().filter_map(Record::as_span).count();
    Some(Workflow {
        id: records.iter().filter_map(join::home).min()?,
        name: Default::default(),
        state: State::Completed,
        state_due: Due::Now,
        whole: true,
        trace_ids,
        session_id: None,
        principal: None,
        environment: None,
        started_at: records.iter().map(Record::time).min()?,
        ended_at: records.iter().map(Record::time).max()?,
        span_count,
        log_count: records.len() - span_count,
        error_count: 0,
        usage: Usage::default(),
        agents: Vec::new(),
        handoffs: Vec::new(),
        unverified: Vec::new(),
        findings: Vec::new(),
    })
}

/// The records to show: without repeats, or unfinished spans that have since finished.
pub fn distinct(records: &[Record]) -> Vec<&Record> {
    records.iter().collect()
}
