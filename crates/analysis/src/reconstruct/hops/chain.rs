//! Puts hops in causal order, and works out what each inherits from those that led to it.

use foldhash::HashMap;
use tracebaton_model::Timestamp;

use super::{Hops, handoff_id};
use crate::HandoffOrigin;
use crate::dialects::Field;
use crate::reconstruct::{HopIx, StepKind, forest};

/// How far back a chain of actors is kept and searched, so that a long one costs linear time.
const LONGEST_CHAIN: usize = 32;

impl Hops<'_, '_> {
    pub(super) fn link_chains(&mut self) {
        self.put_in_order();
        self.tell_apart();
        let stated = self.workflow.hops.iter().find_map(|hop| hop.handoff.principal.clone());
        let user = self.workflow.principal.take().filter(|_| stated.is_none());
        let depths_are_own = self.depths_are_own();
        // For each hop, the hop that its receiver now stands at the end of: itself, or an earlier one
        // if it went back to an agent that is already on the chain.
        let mut stands_at: Vec<Option<HopIx>> = Vec::with_capacity(self.workflow.hops.len());
        for at in (0..self.workflow.hops.len()).map(HopIx::new) {
            let workflow = &*self.workflow;
            let hop = &workflow[at];
            let above = |it: HopIx| stands_at[workflow[it].previous?.index()];
            let chain = || std::iter::successors(above(at), |it| above(*it)).take(LONGEST_CHAIN);
            let back_to =
                |it: &HopIx| Some(&workflow[*it].handoff.sender) == hop.handoff.receiver.as_ref();
            let undone = chain().take_while(|_| !hop.waits).find(back_to);
            let depths = |it: HopIx| (workflow[it].handoff.depth, workflow[it].waiting_depth);
            let (depth, waiting_depth) = match undone {
                Some(it) => (depths(it).0 - 1, depths(it).1 - u32::from(workflow[it].waits)),
                None => {
                    // Where the agents above have not reported yet, the hop may say how many they are.
                    let own =
                        hop.sender.and_then(|it| self.receipts[it.index()].count(Field::Depth));
                    let stated = own
                        .filter(|_| depths_are_own && hop.previous.is_none())
                        .unwrap_or_default();
                    let actors = if hop.previous.is_none() { hop.handoff.actors.len() } else { 0 };
                    let unseen =
                        stated.max(actors.saturating_sub(1) as u64).min(u32::MAX as u64 / 2) as u32;
                    let base =
                        above(at).map_or((unseen, if hop.waits { unseen } else { 0 }), depths);
                    (base.0 + 1, base.1 + u32::from(hop.waits))
                }
            };
            let actors = hop.handoff.actors.is_empty().then(|| {
                let mut actors: Vec<_> = [at]
                    .into_iter()
                    .chain(chain())
                    .map(|it| workflow[it].handoff.sender.clone())
                    .collect();
                actors.reverse();
                actors
            });
            let principal = match (hop.handoff.origin, hop.previous) {
                (HandoffOrigin::Recorded, _) => hop.handoff.principal.clone(),
                (_, Some(previous)) => workflow[previous].handoff.principal.clone(),
                (_, None) => user.clone(),
            };
            let spoken_in = match workflow[hop.anchor].kind {
                StepKind::ModelCall => Some(hop.anchor),
                _ => hop.sender.and_then(|sender| workflow.model_call_before(sender, hop.anchor)),
            };
            stands_at.push(undone.map_or(Some(at), above));

            let hop = &mut self.workflow[at];
            (hop.handoff.depth, hop.waiting_depth, hop.spoken_in) =
                (depth, waiting_depth, spoken_in);
            hop.handoff.principal = principal;
            actors.into_iter().for_each(|actors| hop.handoff.actors = actors);
        }
        self.workflow.principal = stated.or(user);
    }

    /// By the time of sending, but never before the hop that brought the task.
    fn put_in_order(&mut self) {
        let workflow = &mut *self.workflow;
        let previous = workflow.hops.iter().map(|hop| Some(workflow[hop.sender?].hop?.index()));
        let mut previous: Vec<_> = previous.collect();
        let mut order = forest::preorder(&mut previous, |_| false);
        let mut keys = vec![(Timestamp::default(), 0, 0); order.len()];
        for &at in &order {
            let (hop, (after, length, _)) =
                (&workflow.hops[at], previous[at].map(|it| keys[it]).unwrap_or_default());
            let sent = hop.handoff.sent_at.unwrap_or_default().max(after);
            keys[at] = (sent, length + 1, hop.anchor.index());
        }
        order.sort_by_key(|at| keys[*at]);
        let positions = forest::positions(&order);
        let moved = |at: usize| HopIx::new(positions[at]);
        for (at, hop) in workflow.hops.iter_mut().enumerate() {
            hop.previous = previous[at].map(moved);
            let sent = hop.handoff.sent_at.map(|_| keys[at].0);
            let received = hop.receiver.map(|run| workflow.runs[run.index()].start.max(keys[at].0));
            (hop.handoff.sent_at, hop.handoff.received_at) =
                (sent, received.filter(|it| it.is_set()));
        }
        workflow.runs.iter_mut().for_each(|run| run.hop = run.hop.map(|it| moved(it.index())));
        if !order.is_sorted() {
            workflow.hops = rearranged(std::mem::take(&mut workflow.hops), &order);
            self.statements = order.iter().map(|at| self.statements[*at]).collect();
        }
    }

    /// Gives hops that share an anchor, such as those into one run from several, ids of their own.
    fn tell_apart(&mut self) {
        let mut seen = HashMap::default();
        for hop in &mut self.workflow.hops {
            let count: &mut u32 = seen.entry(hop.handoff.id).or_default();
            if *count > 0 {
                hop.handoff.id = handoff_id(&[hop.handoff.id.as_bytes(), &count.to_be_bytes()]);
            }
            *count += 1;
        }
    }
}

fn rearranged<T>(items: Vec<T>, order: &[usize]) -> Vec<T> {
    let mut items: Vec<_> = items.into_iter().map(Some).collect();
    order.iter().filter_map(|at| items[*at].take()).collect()
}
