//! `depth`: a chain of handoffs is longer than it should be.

use super::{Expected, Report};
use crate::reconstruct::{Hop, Reconstruction};
use crate::rules::WorkflowRules;
use crate::{Kind, Severity};

pub(super) fn check(workflow: &Reconstruction, rules: &Expected, report: &mut Report) {
    let set = rules.max_depth;
    let limit = set.unwrap_or(WorkflowRules::DEFAULT_DEPTH);
    let depth = |hop: &Hop| if set.is_some() { hop.handoff.depth } else { hop.waiting_depth };
    let Some((first, hop)) = workflow.each_hop().find(|(_, hop)| depth(hop) > limit) else {
        return;
    };
    let deepest = workflow.hops.iter().map(depth).max().unwrap_or_default();
    let sender = &hop.handoff.sender;
    let message =
        format!("handoffs went {deepest} deep; {sender}'s was the first past the limit of {limit}");
    let finding = workflow.edge_finding(rules, (Kind::Depth, Severity::Warning), first, message);
    report.raise(finding.once_in_trace(""));
}
