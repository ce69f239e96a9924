//! Makes one step of a call that two libraries both traced, and counts its tokens once.

use super::{Step, StepIx, StepKind};
use crate::dialects::Protocol;

pub(super) fn count_once(steps: &mut [Step]) {
    merge_nested(steps);
    merge_overlapping(steps);
    // Agent spans often total the tokens beneath them.
    let mut counted_beneath = vec![false; steps.len()];
    for (at, step) in steps.iter_mut().enumerate().rev() {
        if counted_beneath[at] && step.kind != StepKind::ModelCall {
            step.tokens = None;
        }
        if let Some(parent) = step.parent {
            counted_beneath[parent.index()] |= counted_beneath[at] || step.tokens.is_some();
        }
    }
}

fn merge_nested(steps: &mut [Step]) {
    // For each step: how many calls lie directly beneath it, with no call or agent between, and one.
    let mut inner = vec![[(0_u32, 0); 2]; steps.len()];
    let slot = |kind| [StepKind::ModelCall, StepKind::ToolCall].iter().position(|it| *it == kind);
    for at in (0..steps.len()).rev() {
        let mut found = inner[at];
        if let Some(slot) = slot(steps[at].kind) {
            match found[slot] {
                (1, twin) if is_same_call(&steps[at], &steps[twin]) => merge(steps, at, twin),
                // It wraps several real calls, as one that retries does.
                (2.., _) if steps[at].kind == StepKind::ModelCall => steps[at].is_plumbing(),
                _ => {}
            }
        }
        if steps[at].kind != StepKind::Other {
            found = Default::default();
            slot(steps[at].kind).inspect(|slot| found[*slot] = (1, at));
        }
        if let Some(parent) = steps[at].parent {
            for (all, found) in inner[parent.index()].iter_mut().zip(found).filter(|it| it.1.0 > 0)
            {
                *all = (all.0 + found.0, found.1);
            }
        }
    }
}

fn is_same_call(outer: &Step, inner: &Step) -> bool {
    if outer.kind == StepKind::ModelCall {
        // Libraries disagree on cached input and on how to spell a model, but seldom on both.
        let outputs = outer.tokens.zip(inner.tokens).map(|(a, b)| a.output == b.output);
        return outputs != Some(false) || outer.model == inner.model;
    }
    match outer.call_id.zip(inner.call_id) {
        Some((a, b)) if inner.facts.protocol != Protocol::Mcp => a == b,
        // A client may put the server's name before the tool's.
        _ => outer.name.ends_with(inner.name),
    }
}

/// Two libraries that do not share a context put their spans for one call side by side.
fn merge_overlapping(steps: &mut [Step]) {
    let calls = || (0..steps.len()).filter(|at| steps[*at].kind == StepKind::ModelCall);
    let scope = |at: usize| &steps[at].record.emitter().scope_name;
    let Some(first) = calls().next() else { return };
    if calls().all(|at| scope(at) == scope(first)) {
        return;
    }
    let mut by_tokens: Vec<_> = calls().filter_map(|at| Some((steps[at].tokens?, at))).collect();
    by_tokens.sort_by_key(|(tokens, at)| (tokens.input, tokens.output, steps[*at].start));
    for pair in by_tokens.windows(2) {
        let (outer, inner) = (&steps[pair[0].1], &steps[pair[1].1]);
        let (a, b) = (pair[0].0, pair[1].0);
        if (a.input, a.output) == (b.input, b.output)
            && outer.kind == StepKind::ModelCall
            && inner.end <= outer.end
            && outer.record.emitter().scope_name != inner.record.emitter().scope_name
            && outer.service() == inner.service()
        {
            merge(steps, pair[0].1, pair[1].1);
        }
    }
}

fn merge(steps: &mut [Step], kept: usize, twin: usize) {
    let Ok([step, other]) = steps.get_disjoint_mut([kept, twin]) else { return };
    step.facts.twin = Some(StepIx::new(twin));
    step.tokens = [step.tokens, other.tokens.take()]
        .into_iter()
        .flatten()
        .max_by_key(|it| (it.input, it.cache_read, it.reasoning));
    step.call_id = step.call_id.or(other.call_id);
    if let (None, Some(model)) = (step.model, other.model) {
        (step.model, step.name) = (Some(model), model);
    }
    step.facts.provider = other.facts.provider.or(step.facts.provider);
    other.is_plumbing();
    other.facts.transfer = None;
}
