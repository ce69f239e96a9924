//! Handoffs that a framework makes by a tool call or marks with a span of its own.

use foldhash::HashMap;
use itertools::Itertools;
use tracebaton_model::Text;

use super::Hops;
use crate::Shape;
use crate::dialects::{Json, Transfer};
use crate::reconstruct::{RunIx, Step, StepIx, StepKind};

/// For each run, its last transfer that found no receiver by name, with the name if it gave one.
pub(super) type Pending = HashMap<RunIx, (StepIx, Option<Text>)>;

/// Frameworks lower an agent's name, and replace its spaces, to make a tool's name of it.
pub(super) fn plain(name: &str) -> Text {
    name.chars().filter(|it| it.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

impl Step<'_> {
    /// Whether one of its arguments is the agent to hand off to.
    pub(in crate::reconstruct) fn names_target(&self) -> bool {
        self.facts.transfer.as_deref() == Some(&Transfer::ByArgument)
    }
}

impl Hops<'_, '_> {
    pub(super) fn find_transfers(&mut self) -> Pending {
        let steps = self.workflow.each_step().filter(|(_, step)| step.facts.transfer.is_some());
        let steps = steps.filter_map(|(at, step)| Some((step.start, at, step.run?))).sorted();
        let (mut pending, mut by_name) = (Pending::default(), None);
        for (start, at, sender) in steps {
            let (target, waits) = match self.workflow[at].facts.transfer.as_deref() {
                Some(Transfer::Passes(target)) => (target.clone(), false),
                Some(Transfer::Suggests(target)) => (Some(target.clone()), false),
                Some(Transfer::Calls(target)) => (Some(target.clone()), true),
                Some(Transfer::ByArgument) => (self.target_argument(at), false),
                Some(Transfer::Hosts(_)) | None => continue,
            };
            let workflow = &*self.workflow;
            let by_name: &HashMap<_, _> = by_name.get_or_insert_with(|| {
                let runs = workflow.each_run().map(|(at, run)| (plain(&run.agent), at));
                runs.into_group_map().into_iter().collect()
            });
            let namesakes = target.as_ref().and_then(|it| by_name.get(&plain(it)));
            let next = namesakes.and_then(|runs| {
                let later = &runs[runs.partition_point(|run| workflow[*run].start < start)..];
                later.iter().copied().find(|run| *run != sender)
            });
            // A transfer that was refused, or that the model thought better of, is followed by more work.
            let is_last_word = |run: RunIx| {
                let said = workflow.model_call_before(sender, workflow[run].step);
                waits || !workflow[at].failed() || said.is_none_or(|it| workflow[it].start <= start)
            };
            match next.filter(|run| is_last_word(*run)).map(|run| (run, workflow[run].hop)) {
                // The tool runs the agent itself.
                Some((run, _))
                    if workflow[run].place.tool == Some(at) && self.outlives(sender, run) => {}
                Some((run, None)) if waits => {
                    self.add(at, Some(sender), Some(run), Shape::Tool);
                }
                Some((run, None)) => self.add_transfer(at, sender, run),
                Some((_, Some(hop))) if workflow[hop].sender == Some(sender) => {
                    self.workflow[at].transfers = self.workflow[at].kind == StepKind::ToolCall;
                }
                _ if waits => self.add_unanswered(at, sender, target, Shape::Tool),
                _ if workflow[at].failed() && workflow[at].kind == StepKind::ToolCall => {}
                _ => drop(pending.insert(sender, (at, target))),
            }
        }
        pending
    }

    fn target_argument(&self, tool: StepIx) -> Option<Text> {
        let arguments = Json::new(self.workflow.content(tool).arguments()?).object()?;
        arguments.string(&["agent_name", "to_agent"]).map(Text::from)
    }

    /// Whether the sender did anything once the receiver had ended.
    fn outlives(&self, sender: RunIx, receiver: RunIx) -> bool {
        let workflow = &*self.workflow;
        let last_call = workflow[sender].steps.iter().rfind(|it| workflow[**it].is_call());
        last_call.is_some_and(|it| workflow[*it].end >= workflow[receiver].end)
    }

    pub(super) fn add_transfer(&mut self, anchor: StepIx, sender: RunIx, receiver: RunIx) {
        let shape =
            if self.workflow[receiver].returned { Shape::Delegation } else { Shape::Switch };
        let step = &mut self.workflow[anchor];
        step.transfers = step.kind != StepKind::ModelCall;
        let asked_at = if step.transfers { step.start } else { step.end };
        let hop = self.add(anchor, Some(sender), Some(receiver), shape);
        self.workflow[hop].handoff.sent_at = Some(asked_at);
    }

    fn add_unanswered(
        &mut self,
        anchor: StepIx,
        sender: RunIx,
        target: Option<Text>,
        shape: Shape,
    ) {
        let hop = self.add(anchor, Some(sender), None, shape);
        self.workflow[hop].handoff.receiver = target;
    }

    /// Adds the hops whose receivers left no records.
    pub(super) fn find_unanswered(&mut self, pending: &Pending) {
        for (sender, (at, target)) in pending.iter().sorted() {
            let workflow = &*self.workflow;
            let is_certain = match workflow[*at].facts.transfer.as_deref() {
                Some(Transfer::Passes(_)) => true,
                Some(Transfer::ByArgument) => target.is_some(),
                _ => false,
            };
            let passed_on = self.last_sent[sender.index()].is_some_and(|hop| !workflow[hop].waits);
            if is_certain && !passed_on && !workflow[*at].transfers {
                self.workflow[*at].transfers = true;
                self.add_unanswered(*at, *sender, target.clone(), Shape::Switch);
            }
        }

        let workflow = &*self.workflow;
        let is_send = |(at, step): &(StepIx, &Step)| {
            step.place.send == Some(*at)
                && step.place.statement.is_none()
                && step.kind != StepKind::Agent
        };
        let sends = workflow.each_step().filter(is_send);
        let sends = sends
            .filter_map(|(at, step)| Some((at, step.place.tool.unwrap_or(at), step.run?)))
            .collect_vec();
        if sends.is_empty() {
            return;
        }
        let anchors = workflow.hops.iter().flat_map(|hop| hop.attempts.iter().chain([&hop.anchor]));
        let mut answered: foldhash::HashSet<_> = anchors.copied().collect();
        answered.extend(workflow.runs.iter().filter_map(|run| run.place.send));
        answered.extend(workflow.hops.iter().filter_map(|hop| workflow[hop.anchor].place.send));
        for (send, anchor, sender) in sends {
            if !answered.contains(&send) && answered.insert(anchor) {
                self.add_unanswered(anchor, sender, None, Shape::Remote);
                let stamp = self.workflow[send].stamp().copied();
                self.statements
                    .last_mut()
                    .zip(stamp)
                    .into_iter()
                    .for_each(|(own, stamp)| *own = stamp);
            }
        }
    }
}
