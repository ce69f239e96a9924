//! What the control point saw of an agent's authority, and what it decided.

use tracebaton_analysis::{Attested, Authority};

use crate::terminal::{BOLD, DIM, ERROR, GOOD, Line, WARNING};

/// What a credential proved comes first, and what the agent only said comes after `reported`.
pub fn line(authority: &Authority) -> Line {
    let Authority { agent, principal, actors, scope, attested, payload_sha256, .. } = authority;
    let field = |name: &str, value: &str| match value {
        "" => Line::default(),
        _ => Line::of(DIM, name).text(" ").text(value),
    };
    let name = Line::plain(agent);
    let rest = Line::dotted([
        field("for", principal.as_deref().unwrap_or_default()),
        field("after", &actors.join(" → ")),
        field("scope", &scope.join(" ")),
        field("payload", &format!("{:.8}", payload_sha256.as_deref().unwrap_or_default())),
    ]);
    let (proven, reported) = match attested {
        Attested::Nothing => (Line::default(), Line::dotted([name, rest])),
        Attested::Agent => (name, rest),
        Attested::Chain => (Line::dotted([name, rest]), Line::default()),
    };
    let parts = [(GOOD, "✓ attested: ", proven), (DIM, "reported: ", reported)];
    let parts = parts.into_iter().filter(|(.., line)| !line.is_empty());
    Line::dotted(parts.map(|(style, label, line)| Line::of(style, label).then(line)))
}

pub fn outcome(outcome: &str) -> Line {
    let style = match outcome {
        "deny" | "rejected" => ERROR,
        "needs_approval" => WARNING,
        _ => BOLD,
    };
    Line::of(style, outcome)
}
