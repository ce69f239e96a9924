//! How much a workflow matters, which decides how long it is kept.

use serde::{Deserialize, Serialize};
use tracebaton_model::Record;

use crate::explain::stakes::stakes;
use crate::reconstruct::{Outcome, Step, StepKind};
use crate::{Rules, Ruling, reconstruct};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Significance {
    /// It has no handoff and no decision and waits for nobody, so it may be sampled away.
    Quiet,
    Ordinary,
    /// It has an error, a finding, a high-stakes action or a call that was held for approval.
    Flagged,
}

tracebaton_model::named_variants!(Significance);

/// That of a workflow without findings. An action is high-stakes if any of the rules say so.
pub fn significance(records: &[Record], rules: &[&Rules]) -> Significance {
    let Some(workflow) = reconstruct(records) else { return Significance::Ordinary };
    let rules: Vec<_> = rules.iter().map(|rules| rules.for_workflow(&workflow.name)).collect();
    let is_high_stakes = |at| rules.iter().any(|rules| stakes(&workflow, rules, at).is_some());
    let is_notable = |it: &Step| it.kind == StepKind::Decision || it.outcome == Outcome::Waiting;
    let was_held = |it: &Step| Ruling::of(it.record).is_some_and(|it| it.approval.is_some());
    if workflow.each_step().any(|(at, it)| it.failed() || is_high_stakes(at) || was_held(it)) {
        Significance::Flagged
    } else if workflow.hops.is_empty() && !workflow.steps.iter().any(is_notable) {
        Significance::Quiet
    } else {
        Significance::Ordinary
    }
}
