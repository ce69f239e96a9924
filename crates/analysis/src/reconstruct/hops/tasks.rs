//! What became of each hop's task: its ids, its states, and the decisions taken on it.

use foldhash::HashMap;
use tracebaton_model::Text;

use super::Hops;
use crate::dialects::Field;
use crate::reconstruct::{Hop, HopIx, Outcome, Reconstruction, StateChange, StepIx, StepKind};
use crate::{HandoffOrigin, TaskState};

impl Hops<'_, '_> {
    pub(super) fn read_tasks(&mut self) {
        for (hop, statement) in self.workflow.hops.iter_mut().zip(&self.statements) {
            let receipt = hop.receiver.map(|run| self.receipts[run.index()]).unwrap_or_default();
            let anchor = self.workflow.steps[hop.anchor.index()].stamp();
            let stated = |field| {
                [Some(statement), Some(&receipt), anchor]
                    .into_iter()
                    .find_map(|it| it?.label(field))
            };
            (hop.handoff.task_id, hop.handoff.context_id) =
                (stated(Field::TaskId), stated(Field::ContextId));
            hop.effective_scope = receipt.list(Field::EffectiveScope);
            hop.schema_valid = receipt.flag(Field::SchemaValid);
        }
        self.attach_records();
        resume_parked(self.workflow);
        for at in (0..self.workflow.hops.len()).map(HopIx::new) {
            self.workflow[at].handoff.state = state(self.workflow, &self.workflow[at]);
        }
    }

    fn attach_records(&mut self) {
        let workflow = &mut *self.workflow;
        let records = workflow.each_step().filter(|(_, step)| {
            step.kind == StepKind::Decision
                || step.stamp().is_some_and(|it| it.get(Field::State).is_some())
        });
        let mut records: Vec<_> = records.map(|(at, _)| at).collect();
        if records.is_empty() {
            return;
        }
        // A span's attribute gives the state at its end.
        records.sort_by_key(|at| workflow[*at].end);
        let mut by_id = HashMap::<(Field, Text), Vec<HopIx>>::default();
        let mut by_anchor = HashMap::<StepIx, HopIx>::default();
        for (at, hop) in workflow.each_hop() {
            let ids = [
                (Field::Id, self.statements[at.index()].label(Field::Id)),
                (Field::TaskId, hop.handoff.task_id.clone()),
            ];
            for id in ids.into_iter().filter_map(|(field, id)| Some((field, id?))) {
                by_id.entry(id).or_default().push(at);
            }
            by_anchor.extend(hop.attempts.iter().chain([&hop.anchor]).map(|it| (*it, at)));
        }
        for at in records {
            let step = &workflow[at];
            let named = [Field::Id, Field::TaskId].into_iter().find_map(|field| {
                let hops = by_id.get(&(field, step.stated(field)?))?;
                let sent =
                    hops.partition_point(|it| workflow[*it].handoff.sent_at <= Some(step.end));
                Some(hops[sent.saturating_sub(1)])
            });
            let around = [step.place.statement, step.place.send, step.place.tool, Some(at)];
            let around = around.into_iter().find_map(|it| by_anchor.get(&it?).copied());
            let own = step.run.and_then(|run| workflow[run].hop);
            if step.kind == StepKind::Decision {
                let id = step.id().hex().as_str().into();
                around.or(named).or(own).inspect(|hop| workflow[*hop].handoff.decisions.push(id));
            } else if let Some(name) = step.stated(Field::State) {
                // The state of some other task is not that of the one that the agent is on.
                let unnamed = |hop: &HopIx| {
                    workflow[*hop].handoff.task_id.is_none() || step.stated(Field::TaskId).is_none()
                };
                let change = StateChange { state: TaskState::named(&name), step: at };
                named
                    .or(around.or(own).filter(unnamed))
                    .inspect(|hop| workflow[*hop].states.push(change));
            }
        }
    }
}

/// A task that waited for input goes on in the hop that brings it, and ends as that does.
fn resume_parked(workflow: &mut Reconstruction) {
    let is_parked = |hop: &Hop| {
        let state = hop.states.last().map(|change| change.state);
        matches!(state, Some(TaskState::InputRequired | TaskState::AuthRequired))
    };
    if !workflow.hops.iter().any(is_parked) {
        return;
    }
    let mut endings = HashMap::default();
    for hop in workflow.hops.iter_mut().rev().filter(|hop| hop.handoff.task_id.is_some()) {
        let handoff = &hop.handoff;
        let task = (handoff.sender.clone(), handoff.receiver.clone(), handoff.task_id.clone());
        if is_parked(hop) {
            hop.states.extend(endings.get(&task).copied());
        }
        endings.extend(hop.states.last().map(|change| (task, *change)));
    }
}

fn state(workflow: &Reconstruction, hop: &Hop) -> TaskState {
    let last_try = &workflow[hop.last_try()];
    let recorded = hop.states.last().map(|change| change.state);
    let gave_up = last_try.failed() && hop.waits && last_try.kind != StepKind::Agent;
    match (recorded, hop.receiver.map(|run| workflow[run].outcome)) {
        (Some(TaskState::Submitted | TaskState::Working) | None, _) if gave_up => TaskState::Failed,
        (Some(state), _) => state,
        (None, Some(Outcome::Ok)) => TaskState::Completed,
        (None, Some(Outcome::Failed)) => TaskState::Failed,
        (None, Some(Outcome::Waiting)) => TaskState::InputRequired,
        (None, Some(Outcome::Unfinished)) => TaskState::Working,
        (None, None) if last_try.failed() => TaskState::Failed,
        (None, None) if hop.handoff.result.is_some() => TaskState::Completed,
        (None, None) if hop.handoff.origin == HandoffOrigin::Recorded => TaskState::Submitted,
        (None, None) => TaskState::Unknown,
    }
}
