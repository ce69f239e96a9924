//! Finds the run of each step that no agent's span encloses, by the name it gives or by its time.

use foldhash::HashMap;
use tracebaton_model::Text;

use super::Group;
use crate::dialects::Field;
use crate::reconstruct::{Reconstruction, RunIx, Step, StepIx, StepKind};

/// How many of the runs that started before a step are asked whether they were still going.
const RECENT: usize = 16;

pub(super) fn credit(workflow: &mut Reconstruction) {
    let pending = workflow.each_step().filter(|(_, step)| is_in_doubt(workflow, step));
    let mut pending: Vec<_> = pending.map(|(at, _)| at).collect();
    if pending.is_empty() {
        return;
    }
    // Spans go first: a log record should join a run that spans show, and not open its own.
    pending.sort_by_key(|at| {
        (!workflow[*at].is_call() && !is_handoff(&workflow[*at]), workflow[*at].start)
    });
    let mut by_start: Vec<_> = workflow.each_run().map(|(at, _)| at).collect();
    by_start.sort_by_key(|run| workflow[*run].start);
    let mut search = Search { by_start, ..Search::default() };
    for run in &search.by_start {
        search.by_name.entry(workflow[*run].agent.clone()).or_default().push(*run);
    }
    for at in pending {
        let run = match workflow[at].facts.agent.clone() {
            Some(agent) => search.named(workflow, at, agent),
            None => search.timed(workflow, at),
        };
        let Some(run) = run else { continue };
        let step = &mut workflow[at];
        (step.run, step.run_inferred) = (Some(run), step.facts.agent.is_none());
        let (end, follows) = (step.end, step.facts.graph);
        if workflow[run].implicit || follows {
            workflow[run].end = workflow[run].end.max(end);
        }
        workflow[at].stated(Field::Receiver).inspect(|it| {
            search.addressed.insert(it.clone(), at);
        });
    }
}

fn is_handoff(step: &Step) -> bool {
    step.kind == StepKind::Handoff
}

fn is_in_doubt(workflow: &Reconstruction, step: &Step) -> bool {
    match (step.kind, step.run, &step.facts.agent) {
        (StepKind::Agent | StepKind::Other, ..) => false,
        (_, None, _) => true,
        // The tree is trusted over a call's own word, unless a tool or a handoff came between.
        (_, Some(run), Some(agent)) if workflow[run].agent != *agent => {
            !step.is_call() || step.place.tool.or(step.place.statement).is_some()
        }
        _ => false,
    }
}

#[derive(Default)]
struct Search {
    /// The runs that have spans.
    by_start: Vec<RunIx>,
    by_name: HashMap<Text, Vec<RunIx>>,
    /// The run without a span that was last active in each group.
    latest: HashMap<Group, RunIx>,
    /// The last stated handoff to each agent.
    addressed: HashMap<Text, StepIx>,
}

impl Search {
    fn named(&mut self, workflow: &mut Reconstruction, at: StepIx, agent: Text) -> Option<RunIx> {
        let step = &workflow[at];
        let namesakes = self.by_name.entry(agent.clone()).or_default();
        let started = namesakes.partition_point(|run| workflow[*run].start <= step.start);
        let last = started.checked_sub(1).map(|it| namesakes[it]);
        let handed_anew = |run: &RunIx| {
            self.addressed.get(&agent).is_some_and(|it| workflow[*it].start > workflow[*run].start)
        };
        let found = if step.is_call() {
            let active = self.latest.get(&step.place.group()).copied();
            let active = active.filter(|run| workflow[*run].agent == agent && !handed_anew(run));
            last.filter(|run| workflow[*run].end >= step.start && step.run.is_none()).or(active)
        } else if is_handoff(step) {
            last.filter(|run| !handed_anew(run))
        } else {
            last.or(namesakes.first().copied())
        };
        if found.is_some() || !step.is_call() && step.run.is_some() {
            return found.or(step.run);
        }
        let place = step.place;
        let run = workflow.open_run(agent, at, place);
        workflow[run].implicit = true;
        namesakes.insert(started, run);
        self.latest.insert(place.group(), run);
        Some(run)
    }

    fn timed(&self, workflow: &Reconstruction, at: StepIx) -> Option<RunIx> {
        let step = &workflow[at];
        let started = self.by_start.partition_point(|run| workflow[*run].start <= step.start);
        let mut recent = self.by_start[..started].iter().rev().take(RECENT).copied();
        if step.facts.graph && step.kind == StepKind::ToolCall {
            // A graph runs an agent's tools in the step after it.
            return recent.find(|run| workflow[workflow[*run].step].facts.graph);
        }
        let mut running = recent.filter(|run| workflow[*run].end >= step.end);
        // A log record that names a task or a missing span belongs there, wherever that turns out to be.
        let unclaimed = step.is_call() || step.stamp().is_none() && !step.is_orphan();
        running.next().filter(|_| unclaimed && running.next().is_none())
    }
}
