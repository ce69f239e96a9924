//! A workflow's steps as people see them: a tree without bulky content, and one step in full.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tracebaton_model::{Record, SpanId, Text, Timestamp, TraceId, Value, Withheld};
use utoipa::ToSchema;

use crate::reconstruct::{
    Content, Outcome, Reconstruction, Step, StepId, StepIx, StepKind, Tokens, forest, reconstruct,
};
use crate::{HandoffId, Rules, Ruling, Shape};

/// The most characters of a log line or a decision's field that the tree shows.
const LONGEST_LINE: usize = 300;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct StepView {
    pub id: StepId,
    /// The step it is shown under: its parent, or the sender's step for a trace that a handoff
    /// started.
    pub parent: Option<StepId>,
    pub depth: u32,
    pub kind: StepKind,
    /// The tool, the model or the type of decision; otherwise the record's own name.
    #[schema(value_type = String)]
    pub name: Text,
    #[schema(value_type = Option<String>)]
    pub agent: Option<Text>,
    /// Whether the agent was deduced from timing.
    pub agent_inferred: bool,
    #[schema(value_type = String)]
    pub service: Text,
    pub trace_id: Option<TraceId>,
    /// For a log record or an event, the span that it belongs to.
    pub span_id: Option<SpanId>,
    /// As recorded.
    pub started_at: Timestamp,
    /// Null for a log record, an event or an unfinished span.
    pub ended_at: Option<Timestamp>,
    /// How far its clock ran behind, at the least: add this to place it among the others.
    pub skew_ms: f64,
    pub outcome: Outcome,
    pub tokens: Option<Tokens>,
    /// The handoffs that this step is the anchor of.
    pub handoff_ids: Vec<HandoffId>,
    /// A log record's body, cut short.
    pub text: Option<String>,
    pub decision: Option<DecisionView>,
    /// A framework's own workings. It can be left out, and its children shown in its place.
    pub plumbing: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DecisionView {
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub outcome: Option<String>,
    pub action: Option<String>,
    pub policy: Option<String>,
    pub high_stakes: bool,
    /// Cut short.
    pub input: Option<String>,
    /// Cut short.
    pub reasoning: Option<String>,
    /// Null unless the control point decided.
    #[schema(value_type = Option<Ruling>)]
    pub ruling: Option<Box<Ruling>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct StepDetail {
    #[serde(flatten)]
    pub step: StepView,
    pub content: Content,
    /// Why it failed.
    pub error: Option<String>,
    /// Null unless it has tokens and its model's price is known.
    pub cost_usd: Option<f64>,
    /// As they were received.
    pub attributes: Vec<StepAttribute>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct StepAttribute {
    pub key: String,
    /// JSON, unless it is text.
    pub value: String,
}

impl StepView {
    /// For a reader who may not see content.
    pub fn without_content(mut self) -> Self {
        let texts = self
            .decision
            .iter_mut()
            .flat_map(|it| [&mut it.input, &mut it.reasoning, &mut it.policy]);
        for text in texts.chain([&mut self.text]).flatten() {
            Withheld::Hidden.label().clone_into(text);
        }
        self
    }
}

/// Every step of the workflow, each followed by those shown under it.
pub fn steps(records: &[Record]) -> Vec<StepView> {
    reconstruct(records).map(|workflow| workflow.views()).unwrap_or_default()
}

/// The step with this step id or span id, and its messages.
pub fn step_detail(records: &[Record], id: &str, rules: &Rules) -> Option<StepDetail> {
    let workflow = reconstruct(records)?;
    let at = workflow.find_step(id)?;
    let id = workflow[at].id();
    let step = workflow.views().into_iter().find(|view| view.id == id)?;
    let attributes = workflow[at].attributes().iter();
    let attributes = attributes
        .map(|(key, value)| StepAttribute { key: key.to_string(), value: value.to_string() });
    Some(StepDetail {
        step,
        content: workflow.content(at).clone(),
        error: workflow.error_of(at),
        cost_usd: workflow[at].cost(rules),
        attributes: attributes.collect(),
    })
}

impl Reconstruction<'_> {
    /// See [`steps`].
    pub fn views(&self) -> Vec<StepView> {
        let mut by_start: Vec<_> = self.each_step().map(|(at, _)| at.index()).collect();
        by_start.sort_by_key(|at| self.steps[*at].start);
        let (positions, shown_under) = (forest::positions(&by_start), self.shown_under());
        let mut above: Vec<_> =
            by_start.iter().map(|at| Some(positions[shown_under[*at]?.index()])).collect();
        let order = forest::preorder(&mut above, |_| false);
        let rows = forest::positions(&order);
        let mut views: Vec<StepView> = Vec::with_capacity(order.len());
        for node in order {
            let mut view = self.view(StepIx::new(by_start[node]));
            if let Some(parent) = above[node].map(|it| &views[rows[it]]) {
                (view.parent, view.depth) = (Some(parent.id), parent.depth + 1);
            }
            // With nothing above it, it is the heading.
            view.plumbing &= view.parent.is_some() || self.steps[by_start[node]].facts.relay;
            views.push(view);
        }
        for hop in &self.hops {
            views[rows[positions[hop.anchor.index()]]].handoff_ids.push(hop.handoff.id);
        }
        views
    }

    /// For each step, the step to show it under.
    fn shown_under(&self) -> Vec<Option<StepIx>> {
        let own_span =
            |step: &Step| Some(self[step.run?].step).filter(|it| self[*it].kind == StepKind::Agent);
        let mut under: Vec<_> = self
            .each_step()
            .map(|(at, step)| {
                step.facts
                    .repeats
                    .or(step.above)
                    .or(own_span(step).filter(|it| *it != at && step.span().is_none()))
            })
            .collect();
        for hop in &self.hops {
            let ends = [hop.sender, hop.receiver].map(|run| Some(self[run?].step));
            let [Some(sender), Some(receiver)] = ends else { continue };
            let beneath = self.contains(sender, receiver);
            if hop.handoff.shape == Shape::Switch && beneath && !self.contains(hop.anchor, receiver)
            {
                // A runtime that relays each turn through the last would make a staircase.
                under[receiver.index()] = under[sender.index()];
            } else if hop.waits && self[receiver].above.is_none() {
                under[receiver.index()] =
                    Some(if hop.anchor == receiver { sender } else { hop.anchor });
            }
        }
        under
    }

    fn view(&self, at: StepIx) -> StepView {
        let step = &self[at];
        let started_at = Some(step.recorded_start()).filter(|it| it.is_set()).unwrap_or(step.start);
        StepView {
            id: step.id(),
            parent: None,
            depth: 0,
            kind: step.kind,
            name: step.name.into(),
            agent: self.agent_of(at).cloned(),
            agent_inferred: step.run_inferred,
            service: step.service().into(),
            trace_id: step.record.trace_id(),
            span_id: step.record.span_id(),
            started_at,
            ended_at: step.span().map(|span| span.end).filter(|end| end.is_set()),
            skew_ms: step.skew().div_duration_f64(Duration::from_millis(1)),
            outcome: step.outcome,
            tokens: step.tokens,
            handoff_ids: Vec::new(),
            text: step
                .record
                .as_log()
                .filter(|_| step.kind != StepKind::Other)
                .map(|log| line(&log.body))
                .filter(|text| !text.is_empty()),
            decision: decision(step),
            plumbing: step.kind == StepKind::Other && step.facts.plumbing && !step.failed(),
        }
    }
}

fn decision(step: &Step) -> Option<DecisionView> {
    step.decision().map(|decision| DecisionView {
        kind: decision.kind.map(Into::into),
        outcome: decision.outcome.map(Into::into),
        action: decision.action.map(Into::into),
        policy: decision.policy().map(Into::into),
        high_stakes: decision.high_stakes,
        input: decision.input.or(Ruling::arguments(step.record)).map(line),
        reasoning: decision.reasoning.map(line),
        ruling: Ruling::of(step.record).map(Box::new),
    })
}

fn line(value: &Value) -> String {
    let text = value.to_string();
    match text.char_indices().nth(LONGEST_LINE) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}
