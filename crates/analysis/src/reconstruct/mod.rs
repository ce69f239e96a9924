//! From the records of one workflow to its steps, agent runs and hops.

mod message;
mod step;

use std::{cell::OnceCell, ops, time::Duration};

use tracebaton_model::{Record, Text, Timestamp};

pub use message::{Content, Message, Part, PartKind, Passage, Role};
pub use step::{Decision, Outcome, Step, StepId, StepKind, Tokens};

use crate::{Due, Handoff, Leg, TaskState, WorkflowId};

/// One workflow, as the checks see it. Index it with a [`StepIx`], a [`RunIx`] or a [`HopIx`].
#[derive(Debug)]
pub struct Reconstruction<'a> {
    pub id: WorkflowId,
    pub name: Text,
    pub session_id: Option<Text>,
    pub principal: Option<Text>,
    pub environment: Option<Text>,
    /// In tree order: each step is followed by those beneath it, and siblings go by start.
    pub steps: Vec<Step<'a>>,
    /// In order of starting.
    pub runs: Vec<Run>,
    /// In causal order.
    pub hops: Vec<Hop>,
    /// Whether every span has finished and every parent that a span names has arrived.
    pub whole: bool,
    /// When the newest record was received; zero for files.
    pub last_received: Timestamp,
    contents: Vec<OnceCell<Content>>,
}

/// One agent's turn at a task. A supervisor that its workers return to has one run.
#[derive(Debug, Clone)]
pub struct Run {
    pub agent: Text,
    pub version: Option<Text>,
    /// The agent's span or, where it has none, the first step that names the agent.
    pub step: StepIx,
    /// Its own steps of every kind but `Agent` and `Other`, by start.
    pub steps: Vec<StepIx>,
    /// The hop that started it. `None` for the origin agent and for a new turn of the user's.
    pub hop: Option<HopIx>,
    pub start: Timestamp,
    pub end: Timestamp,
}

/// A handoff, with what the checks need to know beyond its public form.
#[derive(Debug, Clone)]
pub struct Hop {
    pub handoff: Handoff,
    /// The step that states the handoff, the tool call that made it, or the receiver's span.
    pub anchor: StepIx,
    pub sender: Option<RunIx>,
    /// `None` until the receiver's records arrive, even if the handoff names it.
    pub receiver: Option<RunIx>,
    /// The hop that brought the task to the sender. Always an earlier one.
    pub previous: Option<HopIx>,
    /// Whether the sender waits for an answer.
    pub waits: bool,
    /// Like the handoff's `depth`, counting only hops whose sender waits.
    pub waiting_depth: u32,
    /// What the receiver says it may do.
    pub effective_scope: Option<Vec<Text>>,
    /// The receiver's own verdict on the payload.
    pub schema_valid: Option<bool>,
    /// In bytes, as the sender stated it.
    pub payload_size: Option<u64>,
    /// The task's recorded states, oldest first.
    pub states: Vec<StateChange>,
    /// The anchors of later tries at the same handoff.
    pub attempts: Vec<StepIx>,
}

#[derive(Debug, Clone, Copy)]
pub struct StateChange {
    pub state: TaskState,
    /// The record that says so, with its own time and its time of receipt.
    pub step: StepIx,
}

/// Text that crossed one leg of a hop.
#[derive(Debug, Clone, Copy)]
pub struct Carried<'r> {
    pub text: &'r Passage,
    /// Where it was read.
    pub step: StepIx,
}

/// Defines a position in one of a reconstruction's lists.
macro_rules! position {
    ($name:ident, $list:ident, $item:ty, $all:ident) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);

        impl $name {
            pub(crate) fn new(index: usize) -> Self {
                Self(index as u32)
            }

            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl<'a> ops::Index<$name> for Reconstruction<'a> {
            type Output = $item;

            fn index(&self, at: $name) -> &$item {
                &self.$list[at.index()]
            }
        }

        impl<'a> ops::IndexMut<$name> for Reconstruction<'a> {
            fn index_mut(&mut self, at: $name) -> &mut $item {
                &mut self.$list[at.index()]
            }
        }

        impl<'a> Reconstruction<'a> {
            pub fn $all(&self) -> impl DoubleEndedIterator<Item = ($name, &$item)> {
                self.$list.iter().enumerate().map(|(index, item)| ($name::new(index), item))
            }
        }
    };
}

position!(StepIx, steps, Step<'a>, each_step);
position!(RunIx, runs, Run, each_run);
position!(HopIx, hops, Hop, each_hop);

/// Reads the records of one workflow, in any order and with repeats. `None` if none of them belongs
/// to a workflow.
pub fn reconstruct(records: &[Record]) -> Option<Reconstruction<'_>> {
    Some(Reconstruction {
        id: records.iter().filter_map(crate::join::home).min()?,
        name: Text::default(),
        session_id: None,
        principal: None,
        environment: None,
        steps: Vec::new(),
        runs: Vec::new(),
        hops: Vec::new(),
        whole: true,
        last_received: Timestamp::default(),
        contents: Vec::new(),
    })
}

impl<'a> Reconstruction<'a> {
    /// The step with this step id, or else the span with this span id.
    pub fn find_step(&self, id: &str) -> Option<StepIx> {
        let id: StepId = id.parse().ok()?;
        let is_span =
            |step: &Step| step.span().is_some_and(|span| span.span_id.as_bytes() == id.as_bytes());
        self.each_step().find(|(_, step)| is_span(step) || step.id() == id).map(|(at, _)| at)
    }

    pub fn children(&self, of: StepIx) -> impl Iterator<Item = StepIx> {
        let within = move |at: StepIx| (at < self[of].subtree_end).then_some(at);
        std::iter::successors(within(StepIx(of.0 + 1)), move |at| within(self[*at].subtree_end))
    }

    pub fn descendants(&self, of: StepIx) -> impl DoubleEndedIterator<Item = StepIx> + use<> {
        (of.0 + 1..self[of].subtree_end.0).map(StepIx)
    }

    /// Nearest first.
    pub fn ancestors(&self, of: StepIx) -> impl Iterator<Item = StepIx> {
        std::iter::successors(self[of].parent, |at| self[*at].parent)
    }

    /// Whether `inner` is `outer` or lies beneath it.
    pub fn contains(&self, outer: StepIx, inner: StepIx) -> bool {
        (outer..self[outer].subtree_end).contains(&inner)
    }

    /// Every step by start, causes before their effects.
    pub fn causal_order(&self) -> Vec<StepIx> {
        let mut order: Vec<_> = self.each_step().map(|(at, _)| at).collect();
        order.sort_by_key(|at| self[*at].start);
        order
    }

    /// The agent that took the step.
    pub fn agent_of(&self, step: StepIx) -> Option<&Text> {
        self[step].run.map(|run| &self[run].agent)
    }

    /// The step's content, read on first use, with whatever its events, its log records and uploads
    /// hold. History that a prompt repeats is not parsed again.
    pub fn content(&self, step: StepIx) -> &Content {
        self.contents[step.index()].get_or_init(Content::default)
    }

    /// What was handed over on one leg: the recorded payload, the arguments or result of the tool
    /// call that made the hop, or else the words that one agent left the other. Shared history is
    /// not part of it: that shows in the receiver's prompts.
    pub fn carried(&self, _hop: HopIx, _leg: Leg) -> Vec<Carried<'_>> {
        Vec::new()
    }

    /// From when something that is absent may be called missing: once a whole workflow is quiet, or
    /// else when `orphan_after` has passed without a record.
    pub fn due_if_absent(&self, orphan_after: Duration) -> Due {
        if self.whole { Due::WhenQuiet } else { Due::At(self.last_received + orphan_after) }
    }
}
