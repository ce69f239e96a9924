//! The trace and log files that a command is given.

mod inputs;
mod workflows;

pub use inputs::{Inputs, Tally};
pub use workflows::map_workflows;
