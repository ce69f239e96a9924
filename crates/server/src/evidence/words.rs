//! The product's terms, said so that a reviewer who has never used it can follow.

use tracebaton_analysis::{Kind, Shape, State, Verdict};
use tracebaton_model::Timestamp;
use tracebaton_store::AuditEvent;

pub fn finding(kind: Kind) -> &'static str {
    match kind {
        Kind::TransitMismatch => "What was received is not what was sent",
        Kind::SourceMismatch => "What was sent is not what the sender produced",
        Kind::MeaningChanged => "A value lost or changed its meaning",
        Kind::UnsourcedValue => "An action used a value that nothing supplied",
        Kind::ContractViolation => "A handoff broke its contract",
        Kind::UnexpectedEdge => "Work went to an agent that the rules do not allow",
        Kind::ScopeWidening => "An agent had more authority than it was allowed",
        Kind::PrincipalChanged => "The work came to be done for someone else",
        Kind::ToolNotGranted => "An agent used a tool that it was not granted",
        Kind::Depth => "Work was passed on too many times",
        Kind::Cycle => "Work went round in a circle",
        Kind::UnknownAgent => "An agent took part that the rules do not know",
        Kind::PolicyDenied => "A policy refused an action",
        Kind::OrphanedTask => "A task never ended",
        Kind::SlowHandoff => "A handoff was slow",
        Kind::Retries => "A handoff was tried too often",
        Kind::BrokenChain => "Part of the record is not connected to the rest",
        Kind::ConflictingRecord => "Two different records claim one id",
        Kind::HighStakesUnexplained => "A high-stakes action has no recorded reason",
        Kind::PayloadShrank => "Far less was handed over than was produced",
        Kind::DivergentOutput => "The same prompt led to different actions",
    }
}

pub fn ending(state: State) -> &'static str {
    match state {
        State::Running => "It was still running when this was exported.",
        State::Waiting => "It was waiting for input or authorisation when this was exported.",
        State::Completed => "It ran to completion.",
        State::Failed => "It failed.",
        State::Incomplete => "Some of its records never arrived.",
    }
}

pub fn shape(shape: Shape) -> &'static str {
    match shape {
        Shape::Delegation => "Delegated; the sender waits for an answer",
        Shape::Switch => "Passed on; the sender drops out",
        Shape::Remote => "Sent to another service",
        Shape::Queue => "Sent through a queue",
        Shape::Tool => "Called as a tool",
    }
}

pub fn verdict(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Match => "Yes",
        Verdict::Mismatch => "No",
        Verdict::Derived => "A declared summary of it",
        Verdict::Unverified => "Cannot be told",
    }
}

pub fn actor(actor: &str) -> &str {
    if actor == AuditEvent::LOCAL {
        "someone on the server's machine, with no credential"
    } else {
        actor
    }
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn date(time: Timestamp) -> String {
    in_utc(time, "%-d %B %Y, %T UTC")
}

/// With the day too, unless it is that of `start`.
pub fn clock(time: Timestamp, start: Timestamp) -> String {
    let same_day = in_utc(time, "%F") == in_utc(start, "%F");
    in_utc(time, if same_day { "%T%.3f" } else { "%F %T%.3f" })
}

fn in_utc(time: Timestamp, form: &str) -> String {
    if time.is_set() {
        jiff::Timestamp::from(time).strftime(form).to_string()
    } else {
        "–".into()
    }
}

/// The start of a text whose whole is in the bundle's records.
pub fn excerpt(text: &str) -> String {
    const LONGEST: usize = 600;
    match text.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{} […]", &text[..end]),
        None => text.into(),
    }
}
