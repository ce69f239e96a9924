//! Hops to a run from the one that encloses it, links to it, shares a task id with it, or waited
//! through its whole time.

use std::time::Duration;

use foldhash::HashMap;
use tracebaton_model::{SpanKind, Text};

use super::Hops;
use super::transfers::{Pending, plain};
use crate::dialects::Field;
use crate::reconstruct::{Outcome, Run, RunIx, StepIx, StepKind};
use crate::{HandoffOrigin, Shape};

/// How many of the runs that started before one are considered as its sender.
const RECENT: usize = 64;

/// Some SDKs round times to the millisecond.
pub(super) const ROUNDING: Duration = Duration::from_millis(2);

const SHARED_IDS: [Field; 3] = [Field::MessageId, Field::Id, Field::TaskId];

impl Hops<'_, '_> {
    pub(super) fn find_enclosed(&mut self, pending: &Pending) {
        let mut carriers = None;
        // For each tree and each entry into one, when its first run ended.
        let mut first_ended = HashMap::default();
        let depths_are_own = self.depths_are_own();
        for at in (0..self.workflow.runs.len()).map(RunIx::new) {
            let (workflow, run) = (&*self.workflow, &self.workflow[at]);
            // Of the agents that take up a task in turn, only the first got it from outside.
            let part = run.place.entry.unwrap_or(run.place.top);
            let follows =
                run.caller.is_none() && *first_ended.entry(part).or_insert(run.end) < run.start;
            if run.hop.is_some() || follows && run.place.entry.is_some() {
                continue;
            }
            let linked = run.place.source.and_then(|it| Some((it, workflow[it].run?)));
            let linked = linked.filter(|(_, it)| *it != at && workflow[*it].start <= run.start);
            if let Some((source, sender)) = linked.filter(|(_, it)| Some(*it) != run.caller) {
                let shape = if self.is_queued(source, at) { Shape::Queue } else { Shape::Switch };
                self.add(source, Some(sender), Some(at), shape);
            } else if run.caller.is_some() {
                if !run.place.contained || run.returned {
                    self.add_nested(at, pending);
                }
            } else if let Some(sent) = self.sent_by_id(at, &mut carriers).filter(|_| !follows) {
                let anchor =
                    workflow[sent].place.tool.or(workflow[sent].place.send).unwrap_or(sent);
                let queued = run.place.queue.or(workflow[sent].place.queue).is_some();
                self.add(
                    anchor,
                    workflow[sent].run,
                    Some(at),
                    if queued { Shape::Queue } else { Shape::Remote },
                );
            } else if let Some(sender) = self.stated_parent(at).filter(|_| depths_are_own) {
                let waited = workflow[sender].end + ROUNDING >= run.end;
                let shape = if waited { Shape::Delegation } else { Shape::Switch };
                self.add(run.step, Some(sender), Some(at), shape);
            } else if let Some(tool) = self.tool_around(at) {
                self.add(tool, workflow[tool].run, Some(at), Shape::Tool);
            } else if let Some(sender) = self.run_around(at, depths_are_own) {
                self.add(run.step, Some(sender), Some(at), Shape::Delegation);
            }
        }
    }

    /// Adds the hop to a run from its caller.
    pub(super) fn add_nested(&mut self, at: RunIx, pending: &Pending) {
        let (workflow, run) = (&*self.workflow, &self.workflow[at]);
        let Some(sender) = run.caller.filter(|it| *it != at) else { return };
        let transfer = pending.get(&sender).filter(|(step, target)| {
            target.is_none() && run.place.tool.is_none() && workflow[*step].start <= run.start
        });
        if let Some((transfer, _)) = transfer.filter(|(step, _)| !workflow[*step].transfers) {
            return self.add_transfer(*transfer, sender, at);
        }
        let anchor = run.place.tool.or(run.place.send).unwrap_or(run.step);
        let origin = if anchor == run.step { workflow[sender].step } else { anchor };
        let shape = self.enclosed_shape(origin, at);
        let caller = &workflow[sender];
        // A child that starts after its parent has ended was left for later.
        if shape == Shape::Delegation && caller.has_ended_by(run.start) {
            let ended = caller.end;
            let hop = self.add(anchor, Some(sender), Some(at), Shape::Queue);
            self.workflow[hop].handoff.sent_at = Some(ended);
            return;
        }
        // Calling an agent again just after it failed is another try at the same handoff.
        let retried = self.last_sent[sender.index()].filter(|hop| {
            let (hop, earlier) = (&workflow[*hop], workflow[*hop].receiver.map(|it| &workflow[it]));
            let failed = |it: &Run| it.outcome == Outcome::Failed && it.end <= run.start;
            hop.handoff.origin == HandoffOrigin::Inferred
                && earlier.is_some_and(|it| it.agent == run.agent && failed(it))
        });
        let Some(hop) = retried else {
            self.add(anchor, Some(sender), Some(at), shape);
            return;
        };
        self.workflow[at].hop = Some(hop);
        let hop = &mut self.workflow[hop];
        hop.attempts.push(anchor);
        (hop.receiver, hop.handoff.retries) = (Some(at), hop.handoff.retries + 1);
    }

    /// The latest run of this name to start before `at`, or the one that it lies in.
    pub(super) fn run_before(&self, at: RunIx, name: Option<&str>) -> Option<RunIx> {
        let candidates = self.workflow[at].caller.into_iter().chain(earlier(at));
        candidates.into_iter().find(|it| name.is_none_or(|name| self.workflow[*it].agent == name))
    }

    /// The step of another agent, out of reach of trace context, that carries this run's task id.
    fn sent_by_id(
        &self,
        at: RunIx,
        carriers: &mut Option<HashMap<Text, Vec<StepIx>>>,
    ) -> Option<StepIx> {
        let (workflow, run) = (&*self.workflow, &self.workflow[at]);
        let mut ids =
            SHARED_IDS.into_iter().filter_map(|it| self.receipts[at.index()].label(it)).peekable();
        ids.peek()?;
        let carriers = carriers.get_or_insert_with(|| {
            let mut carriers = HashMap::<_, Vec<_>>::default();
            for step in workflow.causal_order().into_iter().filter(|it| workflow[*it].run.is_some())
            {
                let ids = SHARED_IDS.into_iter().filter_map(|it| workflow[step].stated(it));
                ids.for_each(|id| carriers.entry(id).or_default().push(step));
            }
            carriers
        });
        let is_apart = |it: &&StepIx| {
            workflow[**it].place.top != run.place.top && workflow.agent_of(**it) != Some(&run.agent)
        };
        let sends = |it: &&StepIx| {
            let kind = workflow[**it].span().map(|span| span.kind);
            workflow[**it].kind != StepKind::Agent
                && matches!(kind, Some(SpanKind::Client | SpanKind::Producer))
        };
        ids.filter_map(|id| carriers.get(&id)).find_map(|steps| {
            let (before, after) =
                steps.split_at(steps.partition_point(|it| workflow[*it].start < run.start));
            // A client's span that seems to come later may have a clock that is ahead.
            let later = after.iter().take(RECENT).filter(sends);
            before.iter().rev().take(RECENT).chain(later).find(is_apart).copied()
        })
    }

    /// Some applications put the receiver's depth and parent on the sender's span. There, the first
    /// agent is its own parent.
    pub(super) fn depths_are_own(&self) -> bool {
        let mut runs =
            self.workflow.runs.iter().zip(&self.receipts).filter(|(run, _)| run.caller.is_none());
        runs.next().is_none_or(|(run, receipt)| receipt.str(Field::ParentAgent) != Some(&run.agent))
    }

    fn depth_of(&self, run: RunIx) -> Option<u64> {
        self.receipts[run.index()].count(Field::Depth)
    }

    /// The run that `workflow.parent_agent` names, unless the depths show that it names the origin.
    fn stated_parent(&self, at: RunIx) -> Option<RunIx> {
        let parent =
            self.run_before(at, Some(self.receipts[at.index()].str(Field::ParentAgent)?))?;
        let above = self.depth_of(parent).or(self.workflow[parent].hop.is_none().then_some(0));
        above.zip(self.depth_of(at)).is_none_or(|(above, own)| own <= above + 1).then_some(parent)
    }

    /// A neighbour's tool call that this run took place within.
    fn tool_around(&self, at: RunIx) -> Option<StepIx> {
        let (workflow, run) = (&*self.workflow, &self.workflow[at]);
        let running = earlier(at).filter(|it| workflow[*it].end + ROUNDING >= run.end);
        let tools = running.flat_map(|it| {
            let steps = &workflow[it].steps;
            let started = steps.partition_point(|it| workflow[*it].start <= run.start);
            steps[..started].iter().rev().take(RECENT).copied()
        });
        let name = std::cell::LazyCell::new(|| plain(&run.agent));
        let fits = tools.filter_map(|it| {
            let tool = &workflow[it];
            (tool.kind == StepKind::ToolCall
                && tool.end > run.start
                && tool.end + ROUNDING >= run.end)
                .then_some(())?;
            let named = plain(tool.name).contains(&**name);
            // Agents that merely run side by side can overlap by chance.
            let apart = tool.place.top != run.place.top && run.place.missing.is_none();
            (named || apart || workflow[run.step].facts.flattened)
                .then_some((named, tool.start, it))
        });
        fits.max().map(|(.., tool)| tool)
    }

    /// The innermost run in another trace that lasted from before this one until after it.
    fn run_around(&self, at: RunIx, depths_are_own: bool) -> Option<RunIx> {
        let (workflow, run) = (&*self.workflow, &self.workflow[at]);
        let trace = |run: &Run| workflow[run.step].record.trace_id();
        earlier(at).filter(|_| !run.implicit && run.place.source.is_none()).find(|it| {
            let may_send = match (depths_are_own, self.depth_of(*it), self.depth_of(at)) {
                (true, Some(above), Some(own)) => above < own,
                (true, ..) => workflow[*it].agent != run.agent,
                (false, above, _) => above.is_some(),
            };
            let other = &workflow[*it];
            may_send
                && trace(other) != trace(run)
                && other.place.top != run.place.top
                && other.end >= run.end
        })
    }
}

/// The runs that started last before this one, latest first, and the first of all.
fn earlier(at: RunIx) -> impl Iterator<Item = RunIx> {
    let first = (at.index() > RECENT).then_some(0);
    (0..at.index()).rev().take(RECENT).chain(first).map(RunIx::new)
}
