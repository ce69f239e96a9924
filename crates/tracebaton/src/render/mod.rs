//! Workflows, handoffs and findings as lines on a page.

pub mod finding;
mod handoff;
mod step;
pub mod tree;
pub mod workflow;
