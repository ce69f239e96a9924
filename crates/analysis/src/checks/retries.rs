//! `retries`: one handoff was tried again too often.

use super::{Expected, Report};
use crate::reconstruct::Reconstruction;
use crate::{Kind, Severity};

/// Enough to show the pattern, however many tries there were.
const CITED_ATTEMPTS: usize = 10;

pub(super) fn check(workflow: &Reconstruction, rules: &Expected, report: &mut Report) {
    let limit = rules.max_retries;
    for (at, hop) in workflow.each_hop().filter(|(_, hop)| hop.handoff.retries > limit) {
        let message = format!(
            "{} tried its handoff to {} {} times; the limit on retries is {limit}",
            hop.handoff.sender,
            hop.handoff.receiver_name(),
            u64::from(hop.handoff.retries) + 1,
        );
        let finding = workflow.edge_finding(rules, (Kind::Retries, Severity::Warning), at, message);
        let attempts = hop.attempts.iter().take(CITED_ATTEMPTS);
        report.raise(attempts.fold(finding, |finding, step| finding.citing(workflow, *step)));
    }
}
