//! `scope_widening`: an agent holds, or was given, more authority than was allowed.

use itertools::Itertools;
use tracebaton_model::Text;

use super::{Expected, Report};
use crate::reconstruct::{HopIx, Reconstruction};
use crate::ruling::covers;
use crate::{Kind, Severity};

pub(super) fn check(workflow: &Reconstruction, rules: &Expected, report: &mut Report) {
    for (at, hop) in workflow.each_hop() {
        let breach = beyond_grant(workflow, at)
            .or_else(|| beyond_rules(workflow, rules, at, report))
            .map(|message| (Severity::Error, message));
        if let Some((severity, message)) =
            breach.or_else(|| Some((Severity::Info, beyond_senders_own(workflow, at)?)))
        {
            let finding =
                workflow.edge_finding(rules, (Kind::ScopeWidening, severity), at, message);
            let witness = hop.receiver.map_or(hop.anchor, |run| workflow[run].step);
            report.raise(finding.citing(workflow, witness));
        }
    }
}

fn beyond_grant(workflow: &Reconstruction, at: HopIx) -> Option<String> {
    let hop = &workflow[at];
    let extra = uncovered(hop.effective_scope.as_ref()?, hop.handoff.scope.as_ref()?)?;
    let (sender, receiver) = (&hop.handoff.sender, hop.handoff.receiver_name());
    Some(format!("{receiver} acted with {extra}, which {sender} did not grant"))
}

fn beyond_rules(
    workflow: &Reconstruction,
    rules: &Expected,
    at: HopIx,
    report: &mut Report,
) -> Option<String> {
    let (hop, handoff) = (&workflow[at], &workflow[at].handoff);
    let (sender, receiver) = (&handoff.sender, handoff.receiver.as_ref()?);
    let held = handoff.scope.as_ref().or(hop.effective_scope.as_ref());
    let extra = rules.contracts(sender, receiver).find_map(|it| {
        if it.scope.is_some() && held.is_none() {
            let reason = format!("{sender} -> {receiver} recorded no scope");
            report.unverified(Kind::ScopeWidening, reason);
        }
        let scopes = held.zip(it.scope.as_ref()).and_then(|(held, most)| uncovered(held, most));
        scopes.or_else(|| {
            let (granted, most) = handoff.tools.as_ref().zip(it.tools.as_ref())?;
            let tool = granted.iter().find(|tool| !most.matches(tool))?;
            Some(format!("the tool {tool}"))
        })
    })?;
    Some(format!("{sender} gave {receiver} {extra}, which the rules do not allow on that edge"))
}

/// A merely different scope is ordinary: only one that strictly contains the sender's is noted.
fn beyond_senders_own(workflow: &Reconstruction, at: HopIx) -> Option<String> {
    let handoff = &workflow[at].handoff;
    let previous = &workflow[workflow[at].previous?];
    let own = previous.effective_scope.as_ref().or(previous.handoff.scope.as_ref())?;
    let granted = handoff.scope.as_ref()?;
    if !own.iter().all(|scope| covers(granted, scope)) {
        return None;
    }
    let extra = uncovered(granted, own)?;
    let (sender, receiver) = (&handoff.sender, handoff.receiver_name());
    Some(format!("{sender} gave {receiver} all of its own scope and also {extra}"))
}

/// The scopes of `held` that `allowed` does not cover, as a list for a message.
fn uncovered(held: &[Text], allowed: &[impl AsRef<str>]) -> Option<String> {
    let mut extra = held.iter().filter(|scope| !covers(allowed, scope)).peekable();
    extra.peek().is_some().then(|| extra.take(10).join(", "))
}
