//! Arranges records as steps, by their parents and links first and by their clocks second.

use std::{ops::Range, sync::Arc, time::Duration};

use tracebaton_model::{Link, Record, SpanId, Timestamp, TraceId};

use super::distinct::{Kept, keep};
use super::step::start_of;
use super::{Step, StepIx, forest};
use crate::{dialects, join};

/// A step before it has its place.
struct Node {
    times: (Timestamp, Timestamp),
    /// Its record, among those kept.
    kept: usize,
    event: Option<usize>,
}

/// The steps in tree order, and whether nothing that they name is missing or unfinished.
pub(super) fn grow(records: &[Record]) -> (Vec<Step<'_>>, bool) {
    let kept = keep(records);
    let nodes = nodes(&kept);
    let mut node_of = vec![0; kept.len()];
    for (at, node) in nodes.iter().enumerate().filter(|(_, node)| node.event.is_none()) {
        node_of[node.kept] = at;
    }
    let find = |trace: TraceId, span: SpanId| {
        let ids =
            (u128::from_be_bytes(*trace.as_bytes()), u64::from_be_bytes(*span.as_bytes()), None);
        let at = kept.partition_point(|it| it.identity < ids);
        kept.get(at).filter(|it| it.identity == ids).map(|_| node_of[at])
    };

    let mut whole = true;
    let (mut parents, mut links) = (Vec::with_capacity(nodes.len()), vec![None; nodes.len()]);
    for (at, node) in nodes.iter().enumerate() {
        let record = kept[node.kept].record;
        let span = record.as_span().filter(|_| node.event.is_none());
        let named = record.trace_id().zip(span.map_or(record.span_id(), |span| span.parent_id));
        parents.push(named.and_then(|(trace, span)| find(trace, span)));
        whole &= named.is_some() == parents[at].is_some();
        let Some(span) = span else { continue };
        let target = |link: &Link| find(link.trace_id?, link.span_id?);
        links[at] = span.links.iter().filter_map(target).max();
        whole &= span.is_finished() && (links[at].is_some() || join::linked_trace(span).is_none());
    }
    let mut above: Vec<_> =
        parents.iter().zip(&links).map(|(parent, link)| parent.or(*link)).collect();
    let order = forest::preorder(&mut above, |node| parents[node].is_none());
    let positions = forest::positions(&order);
    let placed = |node: Option<usize>| node.map(|node| StepIx::new(positions[node]));

    let step = |at: &usize| {
        let (node, cut) = (&nodes[*at], above[*at].is_none());
        let Kept { record, ordinal, .. } = kept[node.kept];
        let event = node.event.zip(record.as_span()).map(|(index, span)| &span.events[index]);
        let mut step = Step::new(record, event, node.event.map_or(ordinal, |it| it as u32));
        step.parent = placed(parents[*at].filter(|_| !cut));
        step.link = placed(links[*at].filter(|_| !cut || parents[*at].is_some()));
        (step.above, step.cut) = (placed(above[*at]), cut && parents[*at].is_some());
        step.subtree_end = StepIx::new(positions[*at] + 1);
        step
    };
    let mut steps: Vec<_> = order.iter().map(step).collect();
    for at in (0..steps.len()).rev() {
        if let (Some(above), end) = (steps[at].above, steps[at].subtree_end) {
            steps[above.index()].subtree_end = steps[above.index()].subtree_end.max(end);
        }
    }
    // An unfinished span has lasted at least as long as everything else.
    let latest = steps.iter().map(|step| step.end).max().unwrap_or_default();
    for step in steps.iter_mut().filter(|it| it.span().is_some_and(|span| !span.is_finished())) {
        step.end = latest;
    }
    align_clocks(0..steps.len(), &mut steps);
    (steps, whole)
}

/// A node for each record, and for each event that is a step, by time. Those without come last.
fn nodes(kept: &[Kept]) -> Vec<Node> {
    let mut nodes = Vec::with_capacity(kept.len());
    for (at, Kept { record, ordinal, .. }) in kept.iter().enumerate() {
        let start = Some(record.time()).filter(|it| it.is_set()).unwrap_or(Timestamp::MAX);
        let end = record.as_span().map_or(start, |span| span.end);
        nodes.push(Node { times: (start, end), kept: at, event: None });
        let events = record.as_span().filter(|_| *ordinal == 0).map_or(&[][..], |it| &it.events);
        for (index, event) in events.iter().enumerate().filter(|(_, it)| dialects::is_step(it)) {
            let time = start_of(record, Some(event));
            nodes.push(Node { times: (time, time), kept: at, event: Some(index) });
        }
    }
    nodes.sort_unstable_by_key(|node| (node.times, node.kept, node.event));
    nodes
}

/// Moves each step that starts before the one above it. What it caused in its own service moves too.
pub(super) fn align_clocks(among: Range<usize>, steps: &mut [Step]) {
    for at in among {
        let Some(above) = steps[at].above.map(|it| &steps[it.index()]) else { continue };
        let (step, behind) = (&steps[at], above.skew());
        let same_clock = || {
            Arc::ptr_eq(above.record.emitter(), step.record.emitter())
                || above.service() == step.service()
        };
        let inherited = if !behind.is_zero() && same_clock() { behind } else { Duration::ZERO };
        let start = above.start.max(step.recorded_start() + inherited);
        steps[at].start_no_sooner_than(start);
    }
}

impl Step<'_> {
    /// How far its clock must have run behind.
    pub fn skew(&self) -> Duration {
        let recorded = self.recorded_start();
        if recorded.is_set() { self.start.since(recorded) } else { Duration::ZERO }
    }

    pub(super) fn start_no_sooner_than(&mut self, time: Timestamp) {
        if time > self.start {
            let has_start = self.start.is_set();
            self.end =
                if has_start { self.end + time.since(self.start) } else { self.end.max(time) };
            self.start = time;
        }
    }
}
