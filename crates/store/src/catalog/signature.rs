//! A 128-bit Bloom filter of all that a workflow can be listed by.
//!
//! It lies in the index of times, so a filter that few workflows pass is one quick walk of that
//! index. An index for each filter would cost every seal a page written for each value.

use std::fmt::Display;

use tracebaton_analysis::State;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{Listing, WorkflowFilter};

/// About 1% of ordinary workflows then falsely seem to pass a filter.
const BITS_PER_VALUE: u32 = 6;

#[derive(Default)]
pub struct Signature(u128);

impl Signature {
    pub const COLUMNS: [&str; 2] = ["signature_low", "signature_high"];

    pub fn of_listing(listing: &Listing) -> Self {
        let (workflow, mut signature) = (listing.workflow, Self::default());
        let may_be_running = listing.state_at > crate::now();
        signature.add("name", [&workflow.name]);
        signature.add("agent", workflow.agents.iter().map(|agent| &agent.name));
        signature.add("principal", &workflow.principal);
        signature.add("task", &listing.local_tasks);
        signature.add("session", &workflow.session_id);
        signature.add("environment", &workflow.environment);
        signature.add("finding", workflow.findings.iter().map(|finding| finding.kind));
        signature.add(
            "state",
            may_be_running.then_some(State::Running).into_iter().chain([workflow.state]),
        );
        signature
    }

    /// The bits that every workflow that passes has. `task` is the filter's, unless it is a join key.
    pub fn of_filter(filter: &WorkflowFilter, task: Option<&String>) -> Self {
        let mut signature = Self::default();
        signature.add("name", &filter.name);
        signature.add("agent", &filter.agent);
        signature.add("principal", &filter.principal);
        signature.add("task", task);
        signature.add("session", &filter.session);
        signature.add("environment", &filter.environment);
        signature.add("finding", filter.finding);
        signature.add("state", filter.state);
        signature
    }

    fn add(&mut self, field: &str, values: impl IntoIterator<Item = impl Display>) {
        for value in values {
            let hash = xxh3_64_with_seed(value.to_string().as_bytes(), xxh3_64(field.as_bytes()));
            (0..BITS_PER_VALUE).for_each(|index| self.0 |= 1 << (hash >> (7 * index) & 127));
        }
    }

    /// The values of [`Self::COLUMNS`].
    pub fn halves(self) -> [i64; 2] {
        [self.0 as i64, (self.0 >> 64) as i64]
    }
}
