//! What the checks share to judge a workflow that is still arriving, without a false alarm and
//! without a finding that changes its id at every batch.

use super::{Expected, Report, finding_id};
use crate::dialects::Transfer;
use crate::reconstruct::{Hop, HopIx, Reconstruction, StepKind};
use crate::{Due, Finding, HandoffOrigin, Kind, Leg, Severity};

/// Enough to tell whether an application records its handoffs, without a scan for every finding.
const SAMPLED_HOPS: usize = 64;

impl Reconstruction<'_> {
    /// From when what is absent may be called missing, under this workflow's rules.
    pub(super) fn once_settled(&self, rules: &Expected) -> Due {
        self.due_if_absent(rules.orphan_after.0)
    }

    /// A finding about a hop's request, due once the hop itself is certain.
    pub(super) fn edge_finding(
        &self,
        rules: &Expected,
        (kind, severity): (Kind, Severity),
        hop: HopIx,
        message: String,
    ) -> Finding {
        let due = if self.is_certain(&self[hop]) { Due::Now } else { self.once_settled(rules) };
        self.hop_finding(kind, severity, hop, Leg::Request, message).when(due)
    }

    /// Whether no later record could change who handed off to whom. A hop deduced from order or
    /// timing may skip an agent that has yet to report, and so may one deduced from nesting, in an
    /// application that records its handoffs and lays out its spans as it likes.
    fn is_certain(&self, hop: &Hop) -> bool {
        let (anchor, is_recorded) =
            (&self[hop.anchor], |it: &Hop| it.handoff.origin == HandoffOrigin::Recorded);
        let (Some(sender), Some(receiver)) = (hop.sender, hop.receiver) else {
            return is_recorded(hop);
        };
        let names_receiver = match anchor.facts.transfer.as_deref() {
            Some(Transfer::Passes(Some(_)) | Transfer::Suggests(_) | Transfer::Calls(_)) => true,
            Some(Transfer::ByArgument) => self
                .content(hop.anchor)
                .arguments()
                .is_some_and(|it| it.contains(&*self[receiver].agent)),
            _ => false,
        };
        let caller = if anchor.kind == StepKind::ToolCall { hop.anchor } else { self[sender].step };
        let is_nested = hop.waits && self.contains(caller, self[receiver].step);
        is_recorded(hop)
            || !anchor.run_inferred
                && (names_receiver
                    || is_nested && !self.hops.iter().take(SAMPLED_HOPS).any(is_recorded))
    }
}

impl Finding {
    /// Makes it the only one on `subject` in its trace. For a fault that many records show, where
    /// the first of them depends on which have arrived.
    pub(super) fn once_in_trace(self, subject: &str) -> Self {
        let Some(trace) = self.evidence.first().and_then(|it| it.trace_id) else { return self };
        let kind = self.kind.to_string();
        Self { id: finding_id(&[trace.as_bytes(), kind.as_bytes(), subject.as_bytes()]), ..self }
    }
}

/// Holds back findings made under the catch-all rules while the workflow lacks its name. The root
/// span is exported last, and its name may select other edges and limits. Runs after the checks.
pub(super) fn await_name(workflow: &Reconstruction, rules: &Expected, report: &mut Report) {
    if workflow.whole
        || report.findings.is_empty()
        || !rules.file.may_differ_by_name(&workflow.name)
    {
        return;
    }
    let is_named = workflow.steps.iter().any(|step| {
        step.span().is_some_and(|span| span.parent_id.is_none())
            || step.attributes().iter().any(|(key, value)| {
                key.contains("workflow.") && value.as_str() == Some(&workflow.name)
            })
    });
    let by_limit = |kind| {
        use Kind::*;
        matches!(kind, Depth | Cycle | Retries | SlowHandoff | UnexpectedEdge)
    };
    for finding in report.findings.iter_mut().filter(|it| !is_named && by_limit(it.kind)) {
        finding.due = workflow.once_settled(rules);
    }
}
