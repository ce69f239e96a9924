//! `payload_shrank`: a recorded payload is far smaller than what its sender had to hand. Good
//! summaries are small too, so this is never more than a note.

use super::{Expected, Report};
use crate::reconstruct::{Hop, PartKind, Reconstruction, StepIx};
use crate::{Kind, Severity, Verdict};

/// A source below this many bytes has little to lose.
const SMALLEST_SOURCE: u64 = 1000;
const FACTOR: u64 = 10;
/// How many of the sender's last steps a payload is taken to be made from.
const RECENT_STEPS: usize = 8;

pub(super) fn check(workflow: &Reconstruction, rules: &Expected, report: &mut Report) {
    for (at, hop) in workflow.each_hop() {
        let payload = &hop.handoff.payload;
        // A reference is meant to be small, and the hashes may already account for the payload.
        if payload.reference.is_some()
            || matches!(payload.source, Verdict::Match | Verdict::Derived)
        {
            continue;
        }
        let Some(sent) = size(workflow, hop) else { continue };
        let Some((source, step)) = source(workflow, hop) else { continue };
        if source >= SMALLEST_SOURCE.max(sent.saturating_mul(FACTOR)) {
            let (sender, receiver) = (&hop.handoff.sender, hop.handoff.receiver_name());
            let message =
                format!("{sender} handed {receiver} {sent} bytes, from a source of {source}");
            let what = (Kind::PayloadShrank, Severity::Info);
            let mut finding =
                workflow.edge_finding(rules, what, at, message).citing(workflow, step);
            // Sizes are measured on content, so the finding must outlive it.
            finding.quote.message = Some(finding.message.clone());
            report.raise(finding);
        }
    }
}

fn size(workflow: &Reconstruction, hop: &Hop) -> Option<u64> {
    hop.payload_size.or_else(|| {
        workflow[hop.anchor].attributes().get("handoff.payload")?;
        let content = workflow.content(hop.anchor);
        let is_all_there = content.withheld.is_none() && !content.incomplete;
        is_all_there.then(|| content.input_parts().map(|part| part.text.len() as u64).sum())
    })
}

/// The largest of the sender's recent outputs or, if it recorded none, the payload it was given.
fn source(workflow: &Reconstruction, hop: &Hop) -> Option<(u64, StepIx)> {
    let steps = hop.sender.map_or(&[][..], |run| &workflow[run].steps);
    let before = steps.partition_point(|step| workflow[*step].start <= workflow[hop.anchor].start);
    let outputs = steps[..before].iter().rev().take(RECENT_STEPS).filter_map(|step| {
        let stated = workflow[*step].attributes().int("agent.output_len");
        let size = stated.and_then(|size| size.try_into().ok()).or_else(|| {
            workflow[*step].span()?;
            let parts = workflow.content(*step).output_parts();
            parts.filter(|it| it.kind != PartKind::Reasoning).map(|it| it.text.len() as u64).max()
        });
        Some((size?, *step))
    });
    outputs.max().or_else(|| {
        let previous = &workflow[hop.previous?];
        Some((size(workflow, previous)?, previous.anchor))
    })
}
