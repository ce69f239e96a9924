//! `unexpected_edge`: a handoff between two agents that the rules do not connect.

use super::{Expected, Report};
use crate::reconstruct::Reconstruction;
use crate::{Kind, Severity};

pub(super) fn check(workflow: &Reconstruction, rules: &Expected, report: &mut Report) {
    if !rules.lists_edges() {
        return;
    }
    for (at, hop) in workflow.each_hop() {
        let sender = &hop.handoff.sender;
        match &hop.handoff.receiver {
            None => report.unverified(Kind::UnexpectedEdge, "a handoff's receiver is not known"),
            Some(receiver) if rules.allows(sender, receiver) => {}
            Some(receiver) => {
                let message =
                    format!("{sender} handed off to {receiver}, which the rules do not allow");
                let what = (Kind::UnexpectedEdge, Severity::Error);
                report.raise(workflow.edge_finding(rules, what, at, message));
            }
        }
    }
}
