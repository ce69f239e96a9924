//! `slow_handoff`: too long passed between sending a task and its receiver starting.

use std::time::Duration;

use super::{Expected, Report};
use crate::reconstruct::{Reconstruction, StepKind};
use crate::settings::Interval;
use crate::{Kind, Severity};

pub(super) fn check(workflow: &Reconstruction, rules: &Expected, report: &mut Report) {
    for (at, hop) in workflow.each_hop() {
        let Some(run) = hop.receiver.map(|run| &workflow[run]) else { continue };
        let (sender, receiver) = (&hop.handoff.sender, &run.agent);
        let on_edge = rules.contracts(sender, receiver).filter_map(|it| it.slow_handoff).min();
        let Some(limit) = on_edge.or(rules.slow_handoff) else { continue };
        let Some(latency) = hop.handoff.latency() else {
            report.unverified(Kind::SlowHandoff, "a handoff has no time of sending or receipt");
            continue;
        };
        if latency <= limit.0 {
            continue;
        }
        let took = Interval(Duration::from_millis(latency.as_nanos().div_ceil(1_000_000) as u64));
        let message = format!(
            "{receiver} started {took} after {sender} sent it a task; the limit is {limit}"
        );
        let what = (Kind::SlowHandoff, Severity::Warning);
        let mut finding =
            workflow.edge_finding(rules, what, at, message).citing(workflow, run.step);
        // Until the receiver's own span arrives, its start is only that of its first step.
        if workflow[run.step].kind != StepKind::Agent {
            finding.due = workflow.once_settled(rules);
        }
        report.raise(finding);
    }
}
