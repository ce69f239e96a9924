//! The account's table of steps.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use maud::{Markup, html};
use tracebaton_analysis::StepView;
use tracebaton_analysis::reconstruct::{Content, Outcome, PartKind, StepKind};

use super::account::{Account, edge, marks};
use super::words::{clock, excerpt};

/// More would print as a book.
const MOST_STEPS: usize = 1000;

impl Account<'_> {
    pub(super) fn timeline(&self) -> Markup {
        let workflow = &self.exhibit.workflow;
        let cited = self.findings.iter().flat_map(|numbered| {
            numbered.0.evidence.iter().filter_map(|it| Some((it.span_id?, *numbered)))
        });
        let cited = cited.into_group_map();
        let is_cited = |step: &StepView| step.span_id.is_some_and(|id| cited.contains_key(&id));
        let telling = self.steps.iter().filter(|step| !step.plumbing || is_cited(step));
        let shown: Vec<_> =
            telling.enumerate().filter(|(at, step)| *at < MOST_STEPS || is_cited(step)).collect();
        let steps = self.reading.iter().flat_map(|reading| reading.each_step());
        let indexes: HashMap<_, _> = steps.map(|(at, step)| (step.id(), at)).collect();
        let content = |step: &StepView| Some(self.reading?.content(*indexes.get(&step.id)?));
        let mut anchored = HashSet::new();
        html! {
            p.aside { "Each step is followed by those that it started. A log line bears the id of the step that wrote it." }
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
                            (marks(own.and_then(|id| cited.get(&id))))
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
        let handoffs = step.handoff_ids.iter().filter_map(|id| self.handoffs.get(id));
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
                StepKind::Log => { "Logged " i { (step.text.as_deref().unwrap_or(&step.name)) } },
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
