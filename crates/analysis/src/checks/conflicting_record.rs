//! `conflicting_record`: two different spans claim one id.

use super::{Expected, Report};
use crate::reconstruct::Reconstruction;
use crate::{Due, Kind, Severity};

pub(super) fn check(workflow: &Reconstruction, rules: &Expected, report: &mut Report) {
    // One finding for each id, however many versions it has.
    for (at, step) in workflow.each_step().filter(|(_, it)| it.conflicts() && it.ordinal == 1) {
        let Some(span) = step.span() else { continue };
        let message = format!("different spans claim the id {}; all are kept", span.span_id);
        let finding =
            workflow.step_finding(Kind::ConflictingRecord, Severity::Warning, at, message);
        // Versions of a span that is still running are all superseded when it ends.
        report.raise(finding.when(if span.is_finished() {
            Due::Now
        } else {
            workflow.once_settled(rules)
        }));
    }
}
