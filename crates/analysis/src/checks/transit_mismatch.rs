//! `transit_mismatch`: what was received is not what was sent.

use super::{Expected, Report};
use crate::reconstruct::Reconstruction;
use crate::{Kind, Leg, Severity, Verdict};

pub(super) fn check(workflow: &Reconstruction, _: &Expected, report: &mut Report) {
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
                    let finding = workflow.hop_finding(KIND, Severity::Error, at, leg, message);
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
