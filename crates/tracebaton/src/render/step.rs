//! One step's line in the tree.

use std::time::Duration;

use indicatif::HumanCount;
use tracebaton_analysis::reconstruct::{Outcome, StepKind};
use tracebaton_analysis::{DecisionView, StepView, Workflow};

use super::authority;
use crate::terminal::{AGENT, BOLD, DIM, ERROR, Line, WARNING, format};

/// The widest that a name, and a log line or a reason, is shown.
const NAME_WIDTH: usize = 80;
const TEXT_WIDTH: usize = 160;

/// More titles than this would not fit in the width of a name.
const MOST_TITLES: usize = NAME_WIDTH / 4;

/// What the step is. Steps with equal titles can be shown as one.
pub fn title(step: &StepView, workflow: &Workflow) -> Line {
    let name = || Line::plain(&step.name).cut(NAME_WIDTH);
    let labelled = |label: &str| Line::of(DIM, label).text(" ").then(name());
    let title = match step.kind {
        StepKind::Agent => agent(step.agent.as_ref().unwrap_or(&step.name), workflow),
        StepKind::ModelCall if step.name == "model" => Line::of(DIM, "model"),
        StepKind::ModelCall => labelled("model"),
        StepKind::ToolCall => labelled("tool"),
        StepKind::Retrieval => labelled("retrieval"),
        StepKind::MemoryRead => labelled("memory read"),
        StepKind::MemoryWrite => labelled("memory write"),
        StepKind::Decision => match step.decision.as_ref().filter(|it| it.ruling.is_some()) {
            Some(it) => labelled("control point").beside(ruled(it)),
            None => labelled("decision").beside(decision(step.decision.as_ref())),
        },
        StepKind::Log => {
            let text = step.text.as_deref().unwrap_or(&step.name);
            Line::of(DIM, "log ").text(text).cut(TEXT_WIDTH)
        }
        StepKind::Handoff | StepKind::Other => name(),
    };
    let guess = step.agent.as_ref().filter(|_| step.agent_inferred);
    let guess = guess.map(|agent| Line::of(DIM, format_args!("by {agent}, inferred")));
    title.beside(guess.unwrap_or_default()).beside(match step.outcome {
        Outcome::Ok => Line::default(),
        Outcome::Failed => Line::of(ERROR, "failed"),
        Outcome::Waiting => Line::of(WARNING, "waiting"),
        Outcome::Unfinished => Line::of(WARNING, "unfinished"),
    })
}

pub fn agent(name: &str, workflow: &Workflow) -> Line {
    let known = workflow.agents.iter().find(|agent| agent.name == name);
    let version = known.and_then(|agent| agent.version.as_deref()).unwrap_or_default();
    Line::of(AGENT, format_args!("● {name}")).cut(NAME_WIDTH).beside(Line::of(DIM, version))
}

/// The title of steps that share a line: their different titles, and how many steps there are.
pub fn joint_title(steps: &[&StepView], workflow: &Workflow) -> Line {
    let mut titles = Vec::new();
    for title in steps.iter().map(|step| title(step, workflow)) {
        if titles.len() < MOST_TITLES && !titles.contains(&title) {
            titles.push(title);
        }
    }
    match steps.len() as u64 {
        1 => Line::dotted(titles),
        many => Line::dotted(titles).cut(NAME_WIDTH).text(format_args!("  × {}", HumanCount(many))),
    }
}

fn decision(decision: Option<&DecisionView>) -> Line {
    let Some(decision) = decision else { return Line::default() };
    let field = |name: &str, value: &Option<String>| {
        let value = value.as_ref()?;
        Some(Line::of(DIM, name).text(" ").text(value).cut(NAME_WIDTH))
    };
    let parts = [
        decision.outcome.as_ref().map(|outcome| Line::of(BOLD, outcome).cut(NAME_WIDTH)),
        field("action", &decision.action),
        field("input", &decision.input),
        field("policy", &decision.policy),
        decision.high_stakes.then(|| Line::of(WARNING, "high stakes")),
    ];
    Line::dotted(parts.into_iter().flatten())
}

fn ruled(decision: &DecisionView) -> Line {
    let ruling = decision.ruling.as_deref();
    let parts = [
        decision.action.as_ref().map(|resource| Line::plain(resource).cut(NAME_WIDTH)),
        decision.outcome.as_deref().map(authority::outcome),
        ruling
            .and_then(|it| it.would_be.as_ref())
            .map(|it| Line::of(WARNING, format_args!("would be {it}"))),
        ruling.and_then(|it| it.approval).map(|id| Line::of(DIM, format_args!("approval {id}"))),
        ruling.and_then(|it| it.approver.as_ref()).map(|it| Line::of(DIM, "by ").text(it)),
    ];
    Line::dotted(parts.into_iter().flatten())
}

/// Why a decision went as it did and, if it was the control point's, on whose authority.
pub fn grounds(step: &StepView) -> Vec<Line> {
    let Some(decision) = &step.decision else { return Vec::new() };
    let reasoning =
        decision.reasoning.as_ref().map(|it| Line::of(DIM, "because ").text(it).cut(TEXT_WIDTH));
    let ruling = decision.ruling.as_deref();
    let reason = ruling.and_then(|it| it.reason.as_ref()).map(Line::plain);
    // A handoff shows its own.
    let ruling =
        ruling.filter(|_| decision.kind.as_deref().is_some_and(|it| it.starts_with("call_")));
    [reasoning, reason, ruling.map(|it| authority::line(&it.authority))]
        .into_iter()
        .flatten()
        .collect()
}

/// The time and tokens that the steps took together.
pub fn cost(steps: &[&StepView]) -> Line {
    let times = steps.iter().filter_map(|step| Some(step.ended_at?.since(step.started_at)));
    let tokens = steps.iter().filter_map(|step| step.tokens).map(|it| (it.input, it.output));
    let tokens = tokens.reduce(|a, b| (a.0.saturating_add(b.0), a.1.saturating_add(b.1)));
    let parts = [
        times.reduce(Duration::saturating_add).map(format::duration),
        tokens
            .map(|(input, output)| format!("{} in, {} out", HumanCount(input), HumanCount(output))),
    ];
    Line::dotted(parts.into_iter().flatten().map(|part| Line::of(DIM, part)))
}
