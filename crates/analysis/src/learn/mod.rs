//! Proposes rules from history: feed a [`Learner`] workflows, then ask it for a rules file.
//!
//! History is not all healthy, so what was rare is set aside for review instead of being allowed.

mod tally;
mod trial;
mod write;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use itertools::Itertools;
use tracebaton_model::Text;

use crate::TaskState;
use crate::checks::{cycle, tool_not_granted, unknown_agent};
use crate::reconstruct::{Hop, Reconstruction};
use crate::rules::Pattern;
use tally::{Durations, Tally, generalise};
pub use trial::{Trial, TrialResult};

/// Names that are each their own kind go to the catch-all from here on, which bounds memory.
const MOST_KINDS: usize = 2000;

const CATCH_ALL: &str = "*";

/// What a number of workflows had in common.
#[derive(Debug, Default)]
pub struct Learner {
    /// By the pattern of their names.
    kinds: BTreeMap<String, Habits>,
    environments: BTreeSet<Text>,
}

/// Why no rules can be proposed.
#[derive(Debug, thiserror::Error)]
pub enum LearnError {
    #[error("there are no workflows to learn from")]
    NoHistory,
    /// What staging does must not become allowed in production.
    #[error("these workflows come from several environments ({0}); choose one with `environment`")]
    Mixed(String),
}

/// What one kind of workflow does. Each tally counts a workflow once.
#[derive(Debug, Clone, Default)]
struct Habits {
    workflows: u64,
    agents: Tally<String>,
    edges: BTreeMap<(String, String), EdgeHabits>,
    depth: Tally<u32>,
    rounds: Tally<u32>,
    retries: Tally<u32>,
    /// Each workflow's longest time without news of a task.
    waits: Durations,
}

#[derive(Debug, Clone, Default)]
struct EdgeHabits {
    workflows: u64,
    scopes: Tally<String>,
    tools: Tally<String>,
    latency: Durations,
}

impl Learner {
    pub fn observe(&mut self, workflow: &Reconstruction) {
        self.environments.extend(workflow.environment.clone());
        let mut kind = generalise(&workflow.name);
        if self.kinds.len() >= MOST_KINDS && !self.kinds.contains_key(&kind) {
            kind = CATCH_ALL.to_owned();
        }
        self.kinds.entry(kind).or_default().observe(workflow);
    }

    pub fn workflows(&self) -> u64 {
        self.kinds.values().map(|kind| kind.workflows).sum()
    }

    /// The proposal, as the text of a rules file.
    pub fn rules(&self) -> Result<String, LearnError> {
        match self.workflows() {
            0 => Err(LearnError::NoHistory),
            _ if self.environments.len() > 1 => {
                Err(LearnError::Mixed(self.environments.iter().take(10).join(", ")))
            }
            workflows => Ok(write::rules(workflows, &self.settled_kinds())),
        }
    }

    /// The kinds in the order of their tables, most specific first. One with too few workflows to
    /// show its paths joins the kind whose pattern covers it, or else the catch-all.
    fn settled_kinds(&self) -> Vec<(String, Habits)> {
        let all = self.workflows();
        let stands = |(name, kind): &(&String, &Habits)| {
            let is_large = kind.workflows >= 50 || kind.workflows * 20 >= all;
            *name != CATCH_ALL && is_large && !write::keeps_changing(kind)
        };
        let (standing, small): (Vec<_>, Vec<_>) = self.kinds.iter().partition(stands);
        let mut kinds: Vec<_> =
            standing.into_iter().map(|(name, kind)| (name.clone(), kind.clone())).collect();
        kinds.sort_by_key(|(name, _)| {
            (name.contains('*'), usize::MAX - name.replace('*', "").len())
        });
        kinds.push((CATCH_ALL.to_owned(), Habits::default()));
        for (name, kind) in small {
            let covering = kinds.iter_mut().find(|(it, _)| Pattern::from(it).matches(name));
            covering.expect("the catch-all covers every name").1.absorb(kind);
        }
        kinds.retain(|(_, kind)| kind.workflows > 0);
        kinds
    }
}

impl Habits {
    fn observe(&mut self, workflow: &Reconstruction) {
        self.workflows += 1;
        self.agents.count(unknown_agent::sightings(workflow).map(|it| it.name.to_owned()));
        self.depth.count(workflow.hops.iter().map(|hop| hop.handoff.depth).max());
        self.retries.count(workflow.hops.iter().map(|hop| hop.handoff.retries).max());
        self.rounds.count(cycle::laps(workflow).iter().map(|lap| lap.counted).max());
        self.waits.extend(workflow.hops.iter().filter_map(|hop| longest_wait(workflow, hop)).max());
        let anchors = tool_not_granted::hop_anchors(workflow);
        let by_edge = workflow.hops.iter().filter_map(|hop| {
            Some((
                (hop.handoff.sender.to_string(), hop.handoff.receiver.as_ref()?.to_string()),
                hop,
            ))
        });
        for (ends, hops) in by_edge.into_group_map() {
            let edge = self.edges.entry(ends).or_default();
            let granted = hops.iter().flat_map(|hop| hop.handoff.scope.iter().flatten());
            let runs = hops.iter().filter_map(|hop| hop.receiver);
            let calls = runs
                .flat_map(|run| tool_not_granted::tool_calls(workflow, &workflow[run], &anchors));
            edge.workflows += 1;
            edge.scopes.count(granted.map(ToString::to_string));
            edge.tools.count(calls.map(|step| workflow[step].name.to_owned()));
            edge.latency.extend(hops.iter().filter_map(|hop| hop.handoff.latency()).max());
        }
    }

    fn absorb(&mut self, other: &Self) {
        self.workflows += other.workflows;
        self.agents.absorb(&other.agents);
        self.depth.absorb(&other.depth);
        self.rounds.absorb(&other.rounds);
        self.retries.absorb(&other.retries);
        self.waits.absorb(&other.waits);
        for (ends, edge) in &other.edges {
            self.edges.entry(ends.clone()).or_default().absorb(edge);
        }
    }
}

impl EdgeHabits {
    fn absorb(&mut self, other: &Self) {
        self.workflows += other.workflows;
        self.scopes.absorb(&other.scopes);
        self.tools.absorb(&other.tools);
        self.latency.absorb(&other.latency);
    }
}

/// The longest that a task was queued, parked or at work. The receiver's span is exported only
/// when it ends, so its whole length may pass without news.
fn longest_wait(workflow: &Reconstruction, hop: &Hop) -> Option<Duration> {
    let is_parked = |state| matches!(state, TaskState::InputRequired | TaskState::AuthRequired);
    let stays = hop.states.iter().tuple_windows().filter(|(from, _)| is_parked(from.state));
    let parked = stays.map(|(from, to)| workflow[to.step].start.since(workflow[from.step].start));
    let at_work = hop.receiver.map(|run| workflow[run].end.since(workflow[hop.anchor].start));
    parked.chain(at_work).max()
}
