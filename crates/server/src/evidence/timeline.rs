//! The account's table of steps.

use std::collections::{HashMap, HashSet};

use maud::{Markup, html};
use tracebaton_analysis::StepView;
use tracebaton_analysis::reconstruct::{Content, Outcome, PartKind, StepKind};

use super::account::{Account, edge};
use super::words::{clock, excerpt};

/// More would print as a book.
const MOST_STEPS: usize = 1000;

impl Account<'_> {
    pub(super) fn timeline(&self) -> Markup {
        let workflow = &self.exhibit.workflow;
        let evidence = workflow.findings.iter().flat_map(|finding| &finding.evidence);
        let cited: HashSet<_> = evidence.filter_map(|it| it.span_id).collect();
        let is_cited = |step: &StepView| step.span_id.is_some_and(|id| cited.contains(&id));
        let telling = self.steps.iter().filter(|step| !step.plumbing || is_cited(step));
        let shown: Vec<_> =
            telling.enumerate().filter(|(at, step)| *at < MOST_STEPS || is_cited(step)).collect();
        let steps = self.reading.iter().flat_map(|reading| reading.each_step());
        let indexes: HashMap<_, _> = steps.map(|(at, step)| (step.id(), at)).collect();
        let content = |step: &StepView| Some(self.reading?.content(*indexes.get(&step.id)?));
        let mut anchored = HashSet::new();
        html! {
            table.list.steps {
                thead { tr { th { "Time (UTC)" } th { "Agent" } th { "What happened" } th { "Record" } } }
                tbody { @for (_, step) in &shown {
                    @let own = step.span_id.filter(|id| anchored.insert(*id));
                    tr id=[own] {
                        td.tight { (clock(step.started_at, workflow.started_at)) }
                        td { (step.agent.as_deref().unwrap_or_default()) @if step.agent_inferred { " (inferred)" } }
                        td { (self.happening(step, content(step))) }
                        td.tight {
                            @if let Some(id) = step.span_id { code { (id) } }
                            (self.marks(|it| own.is_some() && it.evidence.iter().any(|it| it.span_id == own)))
                        }
                    }
                } }
            }
            @if shown.len() < self.steps.len() {
                p.aside {
                    "The records hold " (self.steps.len() - shown.len()) " more steps: a framework's own workings, "
                    "and any beyond the first " (MOST_STEPS) " that no finding cites."
                }
            }
        }
    }

    fn happening(&self, step: &StepView, content: Option<&Content>) -> Markup {
        let handoffs = self.exhibit.workflow.handoffs.iter().zip(1..);
        let handoffs: Vec<_> = handoffs.filter(|it| step.handoff_ids.contains(&it.0.id)).collect();
        let quote = |label: &str, text: &str| html! { blockquote { span.aside { (label) " " } (excerpt(text)) } };
        html! {
            @match step.kind {
                StepKind::Agent => b { "Began work" },
                StepKind::ModelCall => { "Asked the model " i { (step.name) } },
                StepKind::ToolCall => { "Used the tool " i { (step.name) } },
                StepKind::Retrieval => { "Looked something up: " i { (step.name) } },
                StepKind::MemoryRead => "Read its memory",
                StepKind::MemoryWrite => "Wrote to its memory",
                StepKind::Handoff => "Handed work on",
                StepKind::Decision => {
                    "Decided " i { (step.name) }
                    @if let Some(outcome) = step.decision.as_ref().and_then(|it| it.outcome.as_ref()) { ": " (outcome) }
                },
                StepKind::Log => { "Logged " (step.text.as_deref().unwrap_or(&step.name)) },
                StepKind::Other => i { (step.name) },
            }
            @for (hop, number) in handoffs { " (" a href={ "#H" (number) } { "H" (number) } ", " (edge(hop)) ")" }
            @match step.outcome {
                Outcome::Ok => {},
                Outcome::Failed => { " " b.bad { "Failed" } },
                Outcome::Waiting => { " " b { "Waiting for a person" } },
                Outcome::Unfinished => { " " b { "Never finished" } },
            }
            @if let Some(content) = content {
                @match step.kind {
                    StepKind::ModelCall => @for part in content.outputs(PartKind::Text) { (quote("Reply:", &part.text)) },
                    StepKind::ToolCall => {
                        @if let Some(arguments) = content.arguments() { (quote("Given:", arguments)) }
                        @if let Some(result) = content.result() { (quote("Returned:", result)) }
                    },
                    _ => {},
                }
                @if let (StepKind::ModelCall | StepKind::ToolCall, Some(why)) = (step.kind, content.withheld) {
                    " " span.aside { (why.label()) }
                }
            }
        }
    }
}
