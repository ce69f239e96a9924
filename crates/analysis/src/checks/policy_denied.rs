//! `policy_denied`: a policy refused something that an agent tried to do.

use tracebaton_model::{Origin, is_content};

use super::{Expected, Report};
use crate::reconstruct::{Reconstruction, Step};
use crate::{Kind, Severity};

const REFUSALS: &[&str] = &["deny", "denied", "block", "blocked", "forbid", "forbidden", "refused"];

/// Parts of a decision's type that make it one about what an agent may do.
const ABOUT_PERMISSION: &[&str] = &[
    "policy",
    "authoriz",
    "authoris",
    "authz",
    "permission",
    "access",
    "guard",
    "control",
    "tool",
    "model",
    "hand",
    "delegat",
];

pub(super) fn check(workflow: &Reconstruction, _: &Expected, report: &mut Report) {
    for (at, step) in workflow.each_step() {
        let Some(decision) = step.decision().filter(|_| is_denial(step)) else { continue };
        let policy = decision.policy.filter(|policy| !is_content("decision.policy", policy));
        let by = policy.map_or("a policy".to_owned(), |policy| format!("the policy {policy}"));
        let agent = workflow.agent_of(at).map_or("an agent", |agent| agent);
        let message = match decision.action.filter(|it| !is_content("", &(*it).into())) {
            Some(action) => format!("{by} refused {agent} the action {action}"),
            None => format!("{by} refused an action of {agent}"),
        };
        report.raise(workflow.step_finding(Kind::PolicyDenied, Severity::Warning, at, message));
    }
}

/// An agent that denies a claim or a loan is doing its job: its decision names no policy, and has
/// a type of its own.
pub(super) fn is_denial(step: &Step) -> bool {
    let Some(decision) = step.decision() else { return false };
    let refuses = |outcome: &str| REFUSALS.iter().any(|it| it.eq_ignore_ascii_case(outcome.trim()));
    let about_permission = |kind: &str| {
        let kind = kind.to_ascii_lowercase();
        ABOUT_PERMISSION.iter().any(|part| kind.contains(part))
    };
    decision.outcome.is_some_and(refuses)
        && (step.record.receipt().origin == Origin::ControlPoint
            || decision.policy.is_some()
            || decision.kind.is_none_or(about_permission))
}
