//! A handoff's edge, its authority and its hashes.

use tracebaton_analysis::{Handoff, HandoffOrigin, Payload, TaskState, Verdict};
use tracebaton_model::Text;

use crate::terminal::{DIM, ERROR, GOOD, HANDOFF, Line, WARNING};

pub fn edge(handoff: &Handoff) -> Line {
    let receiver = handoff.receiver.as_deref().unwrap_or("?");
    Line::of(HANDOFF, format_args!("{} → {receiver}", handoff.sender))
}

/// Its shape, and whatever is unusual about how it went.
pub fn manner(handoff: &Handoff) -> Line {
    let inferred = if handoff.origin == HandoffOrigin::Inferred { ", inferred" } else { "" };
    let state = match handoff.state {
        TaskState::Completed | TaskState::Unknown => Line::default(),
        TaskState::Failed | TaskState::Rejected => Line::of(ERROR, handoff.state),
        _ => Line::of(WARNING, handoff.state),
    };
    let retries = match handoff.retries {
        0 => Line::default(),
        retries => Line::of(WARNING, format_args!("{} attempts", u64::from(retries) + 1)),
    };
    Line::dotted([Line::of(DIM, format_args!("{}{inferred}", handoff.shape)), state, retries])
}

/// The task and what was granted for it. The principal is left out if it is the workflow's.
pub fn authority(handoff: &Handoff, usual_principal: Option<&Text>) -> Line {
    let list = |items: &Option<Vec<Text>>| {
        items.as_ref().map(|it| if it.is_empty() { "none".into() } else { it.join(" ").into() })
    };
    let principal = handoff.principal.clone().filter(|it| Some(it) != usual_principal);
    let fields = [
        ("task", handoff.task_id.clone()),
        ("for", principal),
        ("scope", list(&handoff.scope)),
        ("tools", list(&handoff.tools)),
        ("data", list(&handoff.data)),
        ("ref", handoff.payload.reference.clone()),
    ];
    let field =
        |(name, value): (&str, Option<Text>)| Some(Line::of(DIM, name).text(" ").text(value?));
    Line::dotted(fields.into_iter().filter_map(field))
}

/// As in `produced e5f2a1c0 ≠ sent 41ab09c2 = received 41ab09c2`.
pub fn hashes(payload: &Payload) -> Line {
    let stages = [
        (Verdict::Unverified, "produced ", &payload.produced_sha256),
        (payload.source, "sent ", &payload.sent_sha256),
        (payload.transit, "received ", &payload.received_sha256),
    ];
    stages.into_iter().fold(Line::default(), |line, (verdict, stage, hash)| {
        let Some(hash) = hash else { return line };
        let line = match verdict {
            _ if line.is_empty() => line,
            Verdict::Match => line.styled(GOOD, " = "),
            Verdict::Mismatch => line.styled(ERROR, " ≠ "),
            Verdict::Derived => line.styled(GOOD, ", derived and "),
            Verdict::Unverified => line.styled(DIM, " · "),
        };
        line.styled(DIM, stage).text(format_args!("{hash:.8}"))
    })
}

/// The checks that passed, where there is no room for the hashes.
pub fn verified(handoff: &Handoff) -> Line {
    let Payload { transit, source, .. } = handoff.payload;
    let passed = [("transit", transit), ("source", source)].into_iter();
    let passed = passed.filter(|(_, verdict)| matches!(verdict, Verdict::Match | Verdict::Derived));
    let passed =
        passed.map(|(check, _)| check).chain(handoff.attestation.as_ref().map(|_| "sender"));
    Line::dotted(passed.map(|check| Line::of(GOOD, format_args!("✓ {check}"))))
}
