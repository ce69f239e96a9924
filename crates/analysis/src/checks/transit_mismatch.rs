//! `transit_mismatch`: what was received is not what was sent.

use super::{Expected, Report};
use crate::dialects::Field;
use crate::reconstruct::{Hop, Reconstruction};
use crate::{Due, Kind, Leg, Severity, Verdict};

pub(super) fn check(workflow: &Reconstruction, rules: &Expected, report: &mut Report) {
    const KIND: Kind = Kind::TransitMismatch;
    for (at, hop) in workflow.each_hop() {
        for (leg, payload) in hop.handoff.legs() {
            let hashes = (&payload.sent_sha256, &payload.received_sha256);
            match (payload.transit, hashes) {
                (Verdict::Mismatch, _) => {
                    let (sender, receiver) =
                        (hop.handoff.sender.as_str(), hop.handoff.receiver_name());
                    let message = match leg {
                        Leg::Request => {
                            format!("{receiver} received something other than what {sender} sent")
                        }
                        Leg::Result => format!(
                            "{sender} got back something other than what {receiver} answered"
                        ),
                    };
                    let due = if is_paired_for_certain(workflow, hop) {
                        Due::Now
                    } else {
                        workflow.once_settled(rules)
                    };
                    let finding =
                        workflow.hop_finding(KIND, Severity::Error, at, leg, message).when(due);
                    let ends = hop
                        .attempts
                        .last()
                        .copied()
                        .into_iter()
                        .chain(hop.receiver.map(|run| workflow[run].step));
                    report
                        .raise(ends.fold(finding, |finding, step| finding.citing(workflow, step)));
                }
                (Verdict::Unverified, (Some(_), Some(_))) => {
                    report.unverified(KIND, "the two ends of a handoff hashed in different forms");
                }
                (Verdict::Unverified, (Some(_), None)) => {
                    report.unverified(KIND, "a receiver recorded no hash of what it received");
                }
                (Verdict::Unverified, (None, _)) => {
                    report.unverified(KIND, "a sender recorded no hash of what it sent");
                }
                _ => {}
            }
        }
    }
}

/// A receiver found by its name alone may be that of another handoff, whose record is yet to come.
fn is_paired_for_certain(workflow: &Reconstruction, hop: &Hop) -> bool {
    let Some(receiver) = hop.receiver.map(|run| workflow[run].step) else { return true };
    let (sent, received) = (&workflow[hop.last_try()], &workflow[receiver]);
    let shares = |id| sent.stated(id).is_some_and(|it| Some(it) == received.stated(id));
    workflow.whole
        || workflow.contains(hop.last_try(), receiver)
        // A span's events all come together.
        || sent.event.is_some()
        || !sent.failed() && (shares(Field::Id) || shares(Field::TaskId))
}
