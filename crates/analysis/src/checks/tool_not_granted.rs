//! `tool_not_granted`: a receiver called a tool that its handoff or the rules left out.

use foldhash::HashSet;

use super::{Expected, Report};
use crate::reconstruct::{Reconstruction, Run, StepIx, StepKind};
use crate::rules::Names;
use crate::{Kind, Severity};

pub(super) fn check(workflow: &Reconstruction, rules: &Expected, report: &mut Report) {
    let mut anchors = None;
    for run in &workflow.runs {
        let Some(at) = run.hop else { continue };
        let (sender, receiver) = (&workflow[at].handoff.sender, &run.agent);
        let allowed = rules.contracts(sender, receiver).filter_map(|it| it.tools.as_ref());
        let granted = workflow[at].handoff.tools.as_ref();
        if granted.is_none() && allowed.clone().next().is_none() {
            continue;
        }
        let granted = granted.map(|tools| Names(tools.iter().map(Into::into).collect()));
        let anchors = anchors.get_or_insert_with(|| hop_anchors(workflow));
        let mut judged = HashSet::default();
        for step in tool_calls(workflow, run, anchors) {
            let tool = workflow[step].name;
            let withheld_by = match &granted {
                _ if !judged.insert(tool) => continue,
                Some(granted) if !granted.matches(tool) => format!("{sender} did not grant"),
                _ if allowed.clone().any(|tools| !tools.matches(tool)) => {
                    format!("the rules do not allow for a task from {sender}")
                }
                _ => continue,
            };
            let message = format!("{receiver} called {tool}, which {withheld_by}");
            let what = (Kind::ToolNotGranted, Severity::Error);
            let mut finding = workflow.edge_finding(rules, what, at, message).about(tool);
            finding.agent = Some(receiver.clone());
            if workflow[step].run_inferred {
                finding.due = workflow.once_settled(rules);
            }
            report.raise(finding.citing(workflow, step));
        }
    }
}

/// The steps that make handoffs: each anchor, and a tool call that a handoff's record lies in.
pub(crate) fn hop_anchors(workflow: &Reconstruction) -> HashSet<StepIx> {
    let anchors = workflow.hops.iter().map(|hop| hop.anchor);
    anchors.clone().chain(anchors.filter_map(|anchor| workflow[anchor].parent)).collect()
}

/// The run's tool calls, without those that are handoffs: edges govern these.
pub(crate) fn tool_calls<'w>(
    workflow: &'w Reconstruction,
    run: &'w Run,
    anchors: &'w HashSet<StepIx>,
) -> impl Iterator<Item = StepIx> {
    run.steps.iter().copied().filter(|at| {
        let step = &workflow[*at];
        step.kind == StepKind::ToolCall && !step.transfers && !anchors.contains(at)
    })
}
