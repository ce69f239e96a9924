//! What the checks share to judge a workflow that is still arriving, without a false alarm and
//! without a finding that changes its id at every batch.

use super::{Expected, Report, finding_id};
use crate::reconstruct::{HopIx, Reconstruction, StepKind};
use crate::{Due, Finding, HandoffOrigin, Kind, Leg, Severity};

impl Reconstruction<'_> {
    /// From when what is absent may be called missing, under this workflow's rules.
    pub(super) fn once_settled(&self, rules: &Expected) -> Due {
        self.due_if_absent(rules.orphan_after.0)
    }

    /// A finding about a hop's request, due once the hop itself is certain. One deduced from the
    /// order of siblings is not: an agent that ran between them may be yet to report.
    pub(super) fn edge_finding(
        &self,
        rules: &Expected,
        (kind, severity): (Kind, Severity),
        hop: HopIx,
        message: String,
    ) -> Finding {
        let it = &self[hop];
        let is_certain = it.handoff.origin == HandoffOrigin::Recorded
            || it.sender.is_some_and(|run| {
                self[self[run].step].kind == StepKind::Agent
                    && self.contains(self[run].step, it.anchor)
            });
        let due = if is_certain { Due::Now } else { self.once_settled(rules) };
        self.hop_finding(kind, severity, hop, Leg::Request, message).when(due)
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
