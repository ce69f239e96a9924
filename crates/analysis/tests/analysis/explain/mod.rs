//! Following values, and saying why.

mod captures;
mod corpus;
mod meaning;
mod questions;
mod sources;

use tracebaton_analysis::scenario::Scenario;
use tracebaton_analysis::{Finding, Kind, Rules};

fn rules(text: &str) -> Rules {
    Rules::parse(text, |_| Err("no schemas")).unwrap()
}

/// The findings of one kind, with their values.
fn found(scenario: &Scenario, rules: &Rules, kind: Kind) -> Vec<Finding> {
    let findings = scenario.settled(rules).findings.into_iter();
    findings.filter(|it| it.kind == kind).map(Finding::revealed).collect()
}

/// `reader` gets `source` from a tool and hands `summary` to `writer`, who was also `told` something
/// and says `answer`.
fn relay(source: &str, summary: &str, answer: &str, told: &str) -> Scenario {
    let mut s = Scenario::new();
    s.agent("reader", |s| {
        s.tool("lookup", "{}", source)
            .model(source, summary)
            .handoff("reader", "writer", |s| {
                s.agent("writer", |s| s.model(format!("{summary}\n\n{told}").trim(), answer))
            })
            .with("handoff.payload", summary)
    });
    s
}
