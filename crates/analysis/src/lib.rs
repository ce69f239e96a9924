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
mod dialects;
pub mod explain;
mod finding;
mod grouping;
mod handoff;
mod inspection;
mod instrumentation;
pub mod join;
pub mod learn;
mod prices;
pub mod reconstruct;
pub mod rules;
mod ruling;
pub mod scenario;
pub mod settings;
mod significance;
mod summary;
mod view;
mod workflow;

use tracebaton_model::Record;

pub use dialects::{GATEWAY_SCOPE, Json, Object, response_id};
pub use finding::{Due, Evidence, Finding, FindingId, Kind, Leg, Moment, Quote, Severity};
pub use grouping::{FindingGroup, FindingGroupId, Grouping};
pub use handoff::{Handoff, HandoffId, HandoffOrigin, Payload, Shape, TaskState, Verdict};
pub use inspection::Inspection;
pub use instrumentation::{Advice, Aspect, HopCoverage, Instrumentation, instrumentation};
pub use prices::load_prices;
pub use reconstruct::{Reconstruction, distinct, reconstruct};
pub use rules::Rules;
pub use ruling::{Attested, Authority, Ruling};
pub use significance::{Significance, significance};
pub use view::{DecisionView, StepDetail, StepView, step_detail, steps};
pub use workflow::{Agent, Decision, Model, State, Unverified, Usage, Workflow, WorkflowId};

/// Goes up whenever the same records and rules would be read differently.
pub const VERSION: u32 = 1;

/// Reads the records of one workflow, in any order and with repeats, and runs every check.
/// `None` if none of them belongs to a workflow.
pub fn analyze(records: &[Record], rules: &Rules) -> Option<Workflow> {
    Some(reconstruct(records)?.check(rules))
}
