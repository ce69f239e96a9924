//! Gives each hop the authority that the control point attested for it.

use foldhash::HashMap;
use tracebaton_model::Text;

use super::Hops;
use crate::reconstruct::{HopIx, Reconstruction, Step};
use crate::{Attested, Authority, Ruling};

impl Hops<'_, '_> {
    pub(super) fn attest(&mut self) {
        let workflow = &mut *self.workflow;
        let mut grants: Vec<_> = workflow.steps.iter().filter_map(grant).collect();
        if grants.is_empty() {
            return;
        }
        grants.sort_by_key(|(step, ..)| step.start);
        let (mut by_anchor, mut by_edge) = (HashMap::default(), HashMap::<_, Vec<_>>::default());
        for (at, hop) in workflow.each_hop() {
            by_anchor.insert(hop.anchor, at);
            by_edge.entry(edge(workflow, at)).or_default().push(at);
        }
        let hop_of = |(step, receiver, authority): (&Step, &str, Authority)| {
            let around = [step.place.statement, step.place.send, step.place.tool];
            let around = around.into_iter().find_map(|it| by_anchor.get(&it?).copied());
            // Leave is asked before the task is sent, or while it is.
            let next_on_edge = || {
                let hops = by_edge.get(&(&authority.agent, Some(receiver)))?;
                let past = |it: &HopIx| workflow[workflow[*it].anchor].end < step.start;
                hops.get(hops.partition_point(past)).or(hops.last()).copied()
            };
            let at = around.filter(|it| edge(workflow, *it).1 == Some(receiver));
            Some((at.or_else(next_on_edge)?, authority))
        };
        let attested: Vec<_> = grants.into_iter().filter_map(hop_of).collect();
        for (at, authority) in attested {
            let known = &mut workflow[at].handoff.attestation;
            if known.as_ref().is_none_or(|it| it.attested < authority.attested) {
                *known = Some(authority.into());
            }
        }
    }
}

fn edge<'w>(workflow: &'w Reconstruction, at: HopIx) -> (&'w Text, Option<&'w str>) {
    let handoff = &workflow[at].handoff;
    (&handoff.sender, handoff.receiver.as_deref())
}

/// A handoff that the control point allowed an agent that proved its name, with its receiver.
fn grant<'s, 'a>(step: &'s Step<'a>) -> Option<(&'s Step<'a>, &'a str, Authority)> {
    let decision = step.decision()?;
    if (decision.kind, decision.outcome) != (Some("hand_off"), Some("allow")) {
        return None;
    }
    let Ruling { authority, would_be, .. } = Ruling::of(step.record)?;
    let stands = authority.attested > Attested::Nothing && would_be.is_none();
    stands.then_some((step, decision.action?, authority))
}
