//! Workflows, handoffs and findings as lines on a page.

pub mod authority;
pub mod explanation;
pub mod finding;
mod handoff;
pub mod replay;
mod step;
pub mod tree;
pub mod workflow;
