//! What led to a step: the model call that asked for it, and the reasoning on record.

use crate::reconstruct::{Part, PartKind, Reconstruction, StepIx, StepKind};

/// How many of an agent's steps are searched on either side of an action.
const LONGEST_LOOK: usize = 200;

impl Reconstruction<'_> {
    /// The steps of the same run before this one, nearest first, and those after it.
    pub(super) fn neighbours(
        &self,
        at: StepIx,
    ) -> (impl Iterator<Item = StepIx> + Clone, impl Iterator<Item = StepIx> + Clone) {
        let (before, after) =
            self[at].run.map(|run| self.own_steps_around(run, at)).unwrap_or_default();
        // With no agent to go by, the steps around it in the tree will do.
        let reach = if self[at].run.is_none() { LONGEST_LOOK } else { 0 };
        let earlier = (at.index().saturating_sub(reach)..at.index()).rev().map(StepIx::new);
        let later = (at.index() + 1..self.steps.len()).take(reach).map(StepIx::new);
        let after = after.iter().copied().filter(move |it| *it != at);
        (
            before.iter().rev().copied().take(LONGEST_LOOK).chain(earlier),
            after.take(LONGEST_LOOK).chain(later),
        )
    }

    /// Whether `part` is the request for this tool call.
    pub(super) fn asks_for(&self, part: &Part, call: StepIx) -> bool {
        part.kind == PartKind::ToolCall
            && match (part.call_id.as_deref(), self[call].call_id) {
                (Some(asked), Some(id)) if asked == id => true,
                _ => part.tool.as_deref() == Some(self[call].name),
            }
    }

    /// The model call that asked for a step, and whether its reply shows that. Otherwise it is
    /// only the last one before.
    pub fn asked_by(&self, at: StepIx) -> Option<(StepIx, bool)> {
        let mut calls = self.neighbours(at).0.filter(|it| self[*it].kind == StepKind::ModelCall);
        let shown = calls
            .clone()
            .take(4)
            .find(|it| self.content(*it).output_parts().any(|part| self.asks_for(part, at)));
        shown.map(|it| (it, true)).or_else(|| calls.next().map(|it| (it, false)))
    }

    /// The decision records about a step: those within it or naming it, and those between it and
    /// the agent's action before.
    pub fn decisions_on(&self, at: StepIx) -> Vec<StepIx> {
        let action = |it: StepIx| self[it].decision().map(|decision| decision.action);
        let is_action = |it: &StepIx| self[*it].kind == StepKind::ToolCall;
        let is_same_action = |it: &StepIx| is_action(it) && self[*it].name == self[at].name;
        let names_it =
            |it: &StepIx| action(*it).flatten().is_some_and(|action| action == self[at].name);
        let (before, after) = self.neighbours(at);
        let since_last = before.clone().take_while(|it| !is_action(it));
        let mut found: Vec<StepIx> = (since_last.filter(|it| action(*it).is_some()))
            .chain(before.take_while(|it| !is_same_action(it)).filter(names_it))
            .chain(after.take_while(|it| !is_same_action(it)).filter(names_it))
            .chain(
                self.descendants(at)
                    .take(LONGEST_LOOK)
                    .filter(|it| action(*it).is_some() && self[*it].run == self[at].run),
            )
            .chain(action(at).map(|_| at))
            .collect();
        found.sort_by_key(|it| (self[*it].start, *it));
        found.dedup();
        found
    }

    /// The words that went with a step, each with where it was read.
    pub fn reasoning_for(&self, at: StepIx) -> Vec<(StepIx, &Part)> {
        let is_call = self[at].kind == StepKind::ModelCall;
        let explains = |part: &&Part| {
            !part.text.trim().is_empty()
                && (part.kind == PartKind::Reasoning || (part.kind == PartKind::Text && !is_call))
        };
        let asker = if is_call { Some(at) } else { self.asked_by(at).map(|it| it.0) };
        let said = |step: StepIx| {
            self.content(step).output_parts().filter(explains).map(move |part| (step, part))
        };
        let mut found: Vec<_> = asker.into_iter().flat_map(said).collect();
        // Some instrumentations show it only when the next prompt repeats the reply.
        let next = self.neighbours(at).1.find(|it| self[*it].kind == StepKind::ModelCall);
        if let Some(next) = next.filter(|_| found.is_empty()) {
            let prompt = &self.content(next).input;
            if let Some(asked) =
                prompt.iter().rposition(|it| it.parts.iter().any(|part| self.asks_for(part, at)))
            {
                let reply = prompt[..=asked]
                    .iter()
                    .rev()
                    .take_while(|it| it.role == prompt[asked].role)
                    .take(3);
                found.extend(
                    reply.flat_map(|it| &it.parts).filter(explains).map(|part| (next, part)),
                );
            }
        }
        for decision in self.decisions_on(at) {
            found.extend(self.content(decision).output_parts().map(|part| (decision, part)));
        }
        found
    }
}
