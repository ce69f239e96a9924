//! A value whose meaning changed on its way, and the sentence that says so.

use super::flow::{Crossing, Flow};

/// Texts are named by their position in the [`Flow`].
#[derive(Debug, Clone)]
pub struct Change {
    pub value: String,
    /// "period", "currency", "negation".
    pub dimension: String,
    pub was: Meaning,
    /// The text that had it right.
    pub origin: usize,
    /// The first text to have the value without its qualifier.
    pub bare: Option<usize>,
    /// The leg on which the qualifier went missing, or which first carried the wrong one.
    pub crossing: Option<Crossing>,
    /// `None` if the qualifier was only dropped.
    pub misuse: Option<Misuse>,
}

#[derive(Debug, Clone)]
pub struct Misuse {
    pub became: Meaning,
    pub text: usize,
    /// Whether its author had seen the value with its qualifier.
    pub knew: bool,
}

#[derive(Debug, Clone)]
pub struct Meaning {
    /// "annual", "EUR".
    pub name: String,
    /// To follow "was": "annual", "in EUR".
    pub phrase: String,
}

/// The dimension of a statement that lost its "not".
pub const NEGATION: &str = "negation";

impl Change {
    /// What happened, with the values in it or with no content at all.
    pub fn sentence(&self, flow: &Flow, quoting: bool) -> String {
        let (origin, dimension) = (flow.origin(self.origin), &self.dimension);
        let author = |text: usize| flow.name(flow.texts[text].party);
        let mut parts = vec![match (quoting, dimension == NEGATION) {
            (true, true) => {
                format!("\"{}\" was denied when {origin} (\"{}\")", self.value, self.was.name)
            }
            (true, false) => format!("{} was {} when {origin}", self.value, self.was.phrase),
            (false, true) => format!("a statement was a denial when {origin}"),
            (false, false) => format!("a value had its {dimension} when {origin}"),
        }];
        let leg = self.crossing.map(|it| {
            let way = if it.leg == crate::Leg::Request { "handoff" } else { "answer" };
            format!("{}'s {way} to {}", flow.name(it.from), flow.name(it.to))
        });
        let misuse = self.misuse.as_ref().map(|misuse| {
            let used = match (quoting, dimension == NEGATION) {
                (true, true) => format!("stated \"{}\"", misuse.became.name),
                (true, false) => format!("used it as {}", misuse.became.name),
                (false, true) => "stated the opposite".to_owned(),
                (false, false) => format!("used it with another {dimension}"),
            };
            (author(misuse.text), used, misuse.knew)
        });
        let bare = self.bare.map(|text| format!("{} first restated it without that", author(text)));
        match misuse {
            Some((agent, used, true)) => {
                parts.extend(bare);
                parts.push(format!("{agent} could still see the original and {used}"));
                parts.extend(leg.map(|leg| format!("{leg} carried that on")));
            }
            _ => {
                parts.extend(leg.map(|leg| format!("{leg} dropped that")).or(bare));
                parts.extend(misuse.map(|(agent, used, _)| format!("{agent} then {used}")));
            }
        }
        parts.join("; ")
    }
}
