//! The control point: who may do what, at every hop.
//!
//! Invariant: whatever cannot be judged is denied. That covers a call that no policy permits, a
//! policy that fails to evaluate, and an argument that is not what its policy takes it for.
//! Nothing here reads a clock, a file or a socket.

mod arguments;
mod call;
pub mod gateway;
mod policy;
pub mod token;
mod trace_context;
mod trial;

pub use arguments::{Arguments, InvalidArguments};
pub use call::{Action, Call, Decision, Verdict};
pub use policy::{Judgement, Policies, PolicyError, PolicyFiles, PolicySummary};
pub use trace_context::TraceContext;
pub use tracebaton_analysis::reconstruct::StepId as DecisionId;
pub use tracebaton_analysis::{Attested, Authority};
pub use trial::{CallGroup, PolicyTrial, PolicyTrialResult};
