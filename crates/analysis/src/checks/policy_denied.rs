//! `policy_denied`: a policy refused something that an agent tried to do.

use tracebaton_model::{Origin, is_content};

use super::{Expected, Report};
use crate::reconstruct::{Reconstruction, Step, StepIx};
use crate::{Finding, Kind, Ruling, Severity};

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
        if let Some(ruling) = Ruling::of(step.record) {
            report.findings.extend(of_control_point(workflow, at, ruling));
            continue;
        }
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

/// A refusal that record-only mode did not enforce is only worth knowing of.
fn of_control_point(workflow: &Reconstruction, at: StepIx, ruling: Ruling) -> Option<Finding> {
    let decision = workflow[at].decision()?;
    let (severity, refused) = match (decision.outcome?, ruling.would_be.as_deref()) {
        ("deny", _) => (Severity::Warning, "refused"),
        (_, Some("deny")) => (Severity::Info, "would have refused"),
        _ => return None,
    };
    let what = match decision.kind? {
        "hand_off" => "a handoff to",
        "call_model" => "the model",
        _ => "the tool",
    };
    let (agent, resource) = (ruling.authority.agent, decision.action.unwrap_or_default());
    let reason = ruling.reason.map(|reason| format!(": {reason}")).unwrap_or_default();
    let message = format!("the control point {refused} {agent} {what} {resource}{reason}");
    let finding = workflow.step_finding(Kind::PolicyDenied, severity, at, message);
    Some(Finding { agent: Some(agent), ..finding })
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
