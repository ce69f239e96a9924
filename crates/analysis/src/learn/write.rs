//! Writes what was learned as a commented rules file.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::tally::{Tally, families, generalise, is_rare};
use super::{EdgeHabits, Habits};
use crate::rules::WorkflowRules;
use crate::settings::Interval;

/// Below this, a limit would trip on a busy machine's scheduling.
const SHORTEST_LIMIT: Interval = Interval::seconds(1);

/// Fewer workflows than this seldom show every path.
const ENOUGH_WORKFLOWS: u64 = 100;

/// Among fewer than this, something ordinary may well be seen only once.
const FEW_WORKFLOWS: u64 = 50;

/// The most rare things listed for review in one place.
const MOST_FOR_REVIEW: usize = 50;

pub(super) fn rules(workflows: u64, kinds: &[(String, Habits)]) -> String {
    let mut file = vec![
        format!("# Rules proposed from {}.", counted(workflows)),
        "# What was rare is commented out and marked REVIEW: allow it only if it is meant to happen."
            .to_owned(),
        String::new(),
    ];
    known_agents(&mut file, kinds, workflows);
    for (pattern, kind) in kinds {
        workflow(&mut file, pattern, kind, peers(kind, workflows));
    }
    file.join("\n") + "\n"
}

/// The number of workflows against which rarity is judged. Nothing is usual in a kind that is
/// itself rare.
fn peers(kind: &Habits, all: u64) -> u64 {
    if is_rare(kind.workflows, all) { all } else { kind.workflows }
}

/// Whether so many of a kind's edges are rare that its next workflows would bring new ones.
pub(super) fn keeps_changing(kind: &Habits) -> bool {
    let counts = edges_with_families(kind).into_values().map(|edge| edge.workflows);
    let rare: u64 = counts.filter(|count| is_rare(*count, kind.workflows)).sum();
    rare >= (kind.workflows / 10).max(10)
}

/// An agent that is usual in any kind of workflow is known.
fn known_agents(file: &mut Vec<String>, kinds: &[(String, Habits)], workflows: u64) {
    let mut all = Tally::default();
    let mut usual = BTreeSet::new();
    for (_, kind) in kinds {
        let of = peers(kind, workflows);
        let agents = with_families(&kind.agents, of);
        let is_usual = |(_, count): &(&String, &u64)| !is_rare(**count, of);
        usual.extend(agents.0.iter().filter(is_usual).map(|(name, _)| name.clone()));
        all.absorb(&agents);
    }
    let entries = all.0.iter().map(|(name, count)| (name.clone(), *count, usual.contains(name)));
    list(file, "known_agents", entries);
}

fn workflow(file: &mut Vec<String>, pattern: &str, kind: &Habits, of: u64) {
    let defaults = WorkflowRules::default();
    let caution =
        if kind.workflows < ENOUGH_WORKFLOWS { ", which may not show every path" } else { "" };
    file.push(format!("\n# From {}{caution}.\n[[workflow]]", counted(kind.workflows)));
    file.push(format!("match = {}", quoted(pattern)));
    let edges = edges_with_families(kind);
    let entries =
        edges.iter().map(|(ends, it)| (edge(ends), it.workflows, !is_rare(it.workflows, of)));
    list(file, "edges", entries);
    let mut most = |key: &str, seen: &Tally<u32>, at_least: u32| {
        let usual = seen.usual_most(of).unwrap_or_default();
        let note = match seen.0.last_key_value() {
            Some((top, _)) if *top > usual => format!("REVIEW: up to {top} in rare cases"),
            _ => format!("the most seen was {usual}"),
        };
        file.push(format!("{key} = {}  # {note}", usual.max(at_least)));
    };
    most("max_depth", &kind.depth, 0);
    most("max_rounds", &kind.rounds, defaults.max_rounds);
    most("max_retries", &kind.retries, defaults.max_retries);
    let usual_edges = || edges.iter().filter(|(_, it)| !is_rare(it.workflows, of));
    let slowest = usual_edges().filter_map(|(_, it)| it.latency.limit(SHORTEST_LIMIT)).max();
    if let Some(limit) = slowest {
        file.push(format!(
            "slow_handoff = \"{limit}\"  # three times the usual, and a second at least"
        ));
    }
    if let Some((usual, limit)) = kind.waits.usual().zip(kind.waits.limit(defaults.orphan_after)) {
        file.push(format!("orphan_after = \"{limit}\"  # tasks usually moved on within {usual}"));
    }
    let mut scopes = Tally::default();
    usual_edges().for_each(|(_, it)| scopes.absorb(&it.scopes));
    let is_common = |scope: &str| scopes.0.get(scope).is_some_and(|count| !is_rare(*count, of));
    for (ends, habits) in usual_edges() {
        contract(file, &edge(ends), habits, slowest, is_common);
    }
}

/// `is_common` says whether a scope is usual in the kind as a whole, which speaks for it on an edge
/// that has too few workflows to judge by.
fn contract(
    file: &mut Vec<String>,
    edge: &str,
    habits: &EdgeHabits,
    slowest: Option<Interval>,
    is_common: impl Fn(&str) -> bool,
) {
    let of = habits.workflows;
    let mut lines = Vec::new();
    if !habits.scopes.0.is_empty() {
        let scopes = with_families(&habits.scopes, of).0.into_iter();
        let entries = scopes.map(|(name, count)| {
            let is_usual = !is_rare(count, of) || of < FEW_WORKFLOWS && is_common(&name);
            (name, count, is_usual)
        });
        list(&mut lines, "scope", entries);
    }
    let own_limit = habits.latency.limit(SHORTEST_LIMIT).filter(|_| of >= ENOUGH_WORKFLOWS);
    if let Some(limit) = own_limit.filter(|limit| Some(*limit) < slowest) {
        lines.push(format!("slow_handoff = \"{limit}\""));
    }
    if !habits.tools.0.is_empty() {
        let tools = habits.tools.0.keys().take(MOST_FOR_REVIEW).map(|it| quoted(it)).join(", ");
        lines.push(format!("# tools = [{tools}]  # those called so far"));
    }
    if !lines.is_empty() {
        file.push(format!("\n[[workflow.handoff]]\nedge = {}", quoted(edge)));
        file.append(&mut lines);
    }
}

/// One name a line, with the number of workflows that it was seen in and whether that is usual.
fn list(file: &mut Vec<String>, key: &str, entries: impl Iterator<Item = (String, u64, bool)>) {
    let (usual, rare): (Vec<_>, Vec<_>) = entries.partition(|(_, _, is_usual)| *is_usual);
    file.push(format!("{key} = ["));
    for (name, count, _) in &usual {
        file.push(format!("    {},  # in {}", quoted(name), counted(*count)));
    }
    for (name, count, _) in rare.iter().take(MOST_FOR_REVIEW) {
        file.push(format!("    # {},  # REVIEW: in only {}", quoted(name), counted(*count)));
    }
    if rare.len() > MOST_FOR_REVIEW {
        file.push(format!("    # REVIEW: and {} more as rare", rare.len() - MOST_FOR_REVIEW));
    }
    file.push("]".to_owned());
}

/// A name's pattern, unless that would allow everything.
fn family_of(name: &str) -> Option<String> {
    Some(generalise(name)).filter(|pattern| pattern.contains(char::is_alphabetic))
}

fn with_families(tally: &Tally<String>, of: u64) -> Tally<String> {
    let families = families(tally.0.iter().map(|(it, count)| (it, *count)), of, |it| family_of(it));
    let mut merged = Tally::default();
    for (name, count) in &tally.0 {
        let total = merged.0.entry(families.get(name).unwrap_or(name).clone()).or_default();
        *total = of.min(*total + count);
    }
    merged
}

fn edges_with_families(kind: &Habits) -> BTreeMap<(String, String), EdgeHabits> {
    let counts = kind.edges.iter().map(|(ends, edge)| (ends, edge.workflows));
    let families =
        families(counts, kind.workflows, |(from, to)| family_of(from).zip(family_of(to)));
    let mut merged = BTreeMap::<_, EdgeHabits>::new();
    for (ends, edge) in &kind.edges {
        let total = merged.entry(families.get(ends).unwrap_or(ends).clone()).or_default();
        total.absorb(edge);
        total.workflows = total.workflows.min(kind.workflows);
    }
    merged
}

/// An arrow within a name is written as wildcards, so that the edge has only its own.
fn edge((sender, receiver): &(String, String)) -> String {
    let end = |name: &str| name.replace("->", "??").replace(['→', '<'], "?");
    let end = |name: &str| match end(name).trim().strip_suffix('-') {
        Some(stem) => format!("{stem}?"),
        None => end(name),
    };
    format!("{} -> {}", end(sender), end(receiver))
}

/// Names come from telemetry, and must stay on their line even inside a comment. Without control
/// characters, a JSON string is a TOML string.
fn quoted(name: &str) -> String {
    serde_json::Value::from(name.replace(char::is_control, "?")).to_string()
}

fn counted(workflows: u64) -> String {
    format!("{workflows} workflow{}", if workflows == 1 { "" } else { "s" })
}
