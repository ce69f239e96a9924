//! `source_mismatch`: what was sent is not what the sender produced.

use super::{Expected, Report};
use crate::dialects::Field;
use crate::reconstruct::Reconstruction;
use crate::{Kind, Leg, Severity, Verdict};

pub(super) fn check(workflow: &Reconstruction, rules: &Expected, report: &mut Report) {
    const KIND: Kind = Kind::SourceMismatch;
    for (at, hop) in workflow.each_hop() {
        for (leg, payload) in hop.handoff.legs() {
            let (sender, receiver) = (hop.handoff.sender.as_str(), hop.handoff.receiver_name());
            match (payload.source, &payload.sent_sha256, &payload.produced_sha256) {
                (Verdict::Mismatch, ..) => {
                    let (producer, message) = match leg {
                        Leg::Request => (
                            hop.sender,
                            format!(
                                "{sender} handed {receiver} something other than what it produced"
                            ),
                        ),
                        Leg::Result => (
                            hop.receiver,
                            format!(
                                "{receiver} answered {sender} with something other than what it produced"
                            ),
                        ),
                    };
                    let steps = producer.iter().flat_map(|run| {
                        [&workflow[*run].step].into_iter().chain(&workflow[*run].steps)
                    });
                    let output = steps
                        .copied()
                        .rfind(|it| workflow[*it].stated(Field::OutputHash).is_some());
                    // It rests on there being no other handoff, and no other output.
                    let finding = workflow
                        .hop_finding(KIND, Severity::Warning, at, leg, message)
                        .when(workflow.once_settled(rules));
                    report.raise(
                        output.into_iter().fold(finding, |it, step| it.citing(workflow, step)),
                    );
                }
                (Verdict::Unverified, None, _) => {
                    report.unverified(KIND, "a sender recorded no hash of what it sent");
                }
                (Verdict::Unverified, _, None) => {
                    report.unverified(KIND, "a sender logged no output_sha256 before handing off");
                }
                (Verdict::Unverified, ..) => {
                    report.unverified(KIND, "a sender split its output over several handoffs, or hashed it in another form");
                }
                _ => {}
            }
        }
    }
}
