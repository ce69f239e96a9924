//! A workflow's heading, its handoffs in brief, and what could not be checked.

use std::collections::BTreeSet;

use foldhash::HashMap;
use tracebaton_analysis::{Advice, Kind, State, Unverified, Workflow};

use super::{finding, handoff};
use crate::terminal::format::{self, count};
use crate::terminal::{BOLD, DIM, ERROR, GOOD, Line, Page, WARNING};

/// The most reasons, and pieces of advice, that are shown.
const MOST_REASONS: usize = 6;
const MOST_ADVICE: usize = 2;

pub fn state(state: State) -> Line {
    let style = match state {
        State::Completed => GOOD,
        State::Failed => ERROR,
        State::Running | State::Waiting | State::Incomplete => WARNING,
    };
    Line::of(style, state)
}

pub fn write_heading(page: &mut Page, workflow: &Workflow) {
    let Workflow { usage, .. } = workflow;
    let tokens = usage.input_tokens.saturating_add(usage.output_tokens);
    let facts = [
        Some(count(workflow.agents.len(), "agent")),
        Some(count(workflow.handoffs.len(), "handoff")),
        Some(count(workflow.span_count, "span")),
        Some(format::duration(workflow.ended_at.since(workflow.started_at))),
        (tokens > 0).then(|| count(tokens, "token")),
        usage.cost_usd.filter(|cost| *cost > 0.0).map(|cost| format!("${:.4}", cost.max(0.0001))),
    ];
    let facts = facts.into_iter().flatten().map(Line::plain);
    let facts = Line::dotted([state(workflow.state)].into_iter().chain(facts));
    let context = [
        Some(workflow.id.to_string()),
        Some(format::time(workflow.started_at)),
        workflow.principal.as_ref().map(|principal| format!("for {principal}")),
        workflow.environment.as_ref().map(ToString::to_string),
    ];
    page.gap();
    page.line(Line::of(BOLD, &workflow.name).cut(100).beside(facts));
    page.line(Line::dotted(context.into_iter().flatten().map(|it| Line::of(DIM, it))));
}

/// One line for each handoff, or the agents' names if there is none.
pub fn write_handoffs(page: &mut Page, workflow: &Workflow) {
    let mut marks = HashMap::<_, Vec<_>>::default();
    for found in &workflow.findings {
        marks.entry(found.handoff_id).or_default().push(finding::mark(found));
    }
    let rows = workflow.handoffs.iter().map(|hop| {
        let marks = marks.remove(&Some(hop.id)).unwrap_or_default();
        let verdicts = Line::dotted([handoff::verified(hop)].into_iter().chain(marks));
        vec![handoff::edge(hop).cut(70), handoff::manner(hop), verdicts]
    });
    page.table(2, &[], rows.collect());
    if workflow.handoffs.is_empty() && !workflow.agents.is_empty() {
        let names = workflow.agents.iter().map(|agent| Line::plain(&agent.name));
        page.indented(2, Line::of(DIM, "no handoff; ran: ").then(Line::dotted(names)));
    }
}

/// What was left unverified in any of the workflows, so that silence is not taken for a pass.
pub fn write_unverified<'a>(
    page: &mut Page,
    workflows: impl ExactSizeIterator<Item = &'a [Unverified]>,
) {
    let total = workflows.len();
    let mut reasons = HashMap::<&str, (BTreeSet<Kind>, BTreeSet<usize>)>::default();
    for (index, workflow) in workflows.enumerate() {
        for unverified in workflow {
            let (checks, workflows) = reasons.entry(&unverified.reason).or_default();
            checks.insert(unverified.check);
            workflows.insert(index);
        }
    }
    let mut reasons: Vec<_> = reasons.into_iter().collect();
    reasons.sort_by_key(|(reason, (checks, among))| (total - among.len(), checks.clone(), *reason));
    let more = reasons.len().saturating_sub(MOST_REASONS);
    let lines = reasons.iter().take(MOST_REASONS).map(|(reason, (checks, among))| {
        let checks: Vec<_> = checks.iter().map(Kind::to_string).collect();
        let share = (total > 1).then(|| format!(" ({})", count(among.len(), "workflow")));
        Line::plain(checks.join(", "))
            .styled(DIM, format_args!(": {reason}{}", share.unwrap_or_default()))
    });
    let more =
        (more > 0).then(|| Line::of(DIM, format_args!("and {more} more, which --json lists")));
    write_list(page, "Unverified", lines.chain(more));
}

/// The changes to the instrumentation that would help the most hops.
pub fn write_advice<'a>(page: &mut Page, advice: impl IntoIterator<Item = &'a Advice>) {
    let mut changes = HashMap::<&str, (usize, usize)>::default();
    for (rank, advice) in advice.into_iter().enumerate() {
        changes.entry(&advice.change).or_insert((0, rank)).0 += advice.hops;
    }
    let mut changes: Vec<_> = changes.into_iter().collect();
    changes.sort_by_key(|(_, (hops, rank))| (std::cmp::Reverse(*hops), *rank));
    let lines = changes.into_iter().take(MOST_ADVICE).map(|(change, _)| Line::of(DIM, change));
    write_list(page, "To check more", lines);
}

fn write_list(page: &mut Page, title: &str, items: impl Iterator<Item = Line>) {
    for (index, item) in items.enumerate() {
        if index == 0 {
            page.gap();
            page.line(Line::of(BOLD, title));
        }
        page.hanging(Line::of(DIM, "  - "), &Line::plain("    "), item);
    }
}
