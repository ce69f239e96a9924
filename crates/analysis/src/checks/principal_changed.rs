//! `principal_changed`: a task went on under someone else's authority.

use super::{Expected, Report};
use crate::reconstruct::{Hop, Reconstruction, StepIx};
use crate::{Kind, Severity};

/// A principal, and the record that names it.
type Stated<'a> = (&'a str, StepIx);

pub(super) fn check(workflow: &Reconstruction, rules: &Expected, report: &mut Report) {
    let stated =
        |step: StepIx| Some((workflow[step].attributes().text("handoff.principal")?, step));
    // For each hop, whom its receiver acts for. Hops that name nobody pass theirs on.
    let mut acting_for: Vec<Option<Stated>> = Vec::with_capacity(workflow.hops.len());
    for (at, hop) in workflow.each_hop() {
        let sent = stated(hop.anchor);
        let received = hop.receiver.and_then(|run| stated(workflow[run].step));
        let before = match hop.previous {
            Some(previous) => acting_for[previous.index()],
            None => sent.and_then(|(principal, _)| end_user(workflow, hop, principal)),
        };
        acting_for.push(received.or(sent).or(before));
        let changed = [before.zip(sent), sent.or(before).zip(received)];
        if let Some((was, now)) = changed.into_iter().flatten().find(|(was, now)| was.0 != now.0) {
            // Principals are people: they are named on the handoff, never in an alert.
            let (sender, receiver) = (&hop.handoff.sender, hop.handoff.receiver_name());
            let message = format!(
                "the task that {sender} handed {receiver} went on under a different principal"
            );
            let what = (Kind::PrincipalChanged, Severity::Error);
            let finding = workflow.edge_finding(rules, what, at, message);
            report.raise(finding.citing(workflow, was.1).citing(workflow, now.1));
        }
    }
}

/// The user that the origin agent's span names, if written in the same scheme as `principal`:
/// `user:amara` can be compared with `user:omar`, but not with `4711`.
fn end_user<'a>(workflow: &Reconstruction<'a>, hop: &Hop, principal: &str) -> Option<Stated<'a>> {
    let step = workflow[hop.sender?].step;
    let keys = ["handoff.principal", "enduser.id", "user.id"];
    let user = keys.iter().find_map(|key| workflow[step].attributes().text(key))?;
    let scheme = user.split_once(':')?.0;
    (principal.split_once(':')?.0 == scheme).then_some((user, step))
}
