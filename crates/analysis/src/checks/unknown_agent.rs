//! `unknown_agent`: an agent, or a service that behaves as one, is not in `known_agents`.

use foldhash::HashSet;
use tracebaton_model::SpanKind;

use super::{Expected, Report};
use crate::reconstruct::{Reconstruction, Step, StepIx, StepKind};
use crate::{Due, Kind, Severity};

pub(super) fn check(workflow: &Reconstruction, rules: &Expected, report: &mut Report) {
    let Some(known) = &rules.file.known_agents else { return };
    let mut seen = HashSet::default();
    for sighting in sightings(workflow) {
        let Sighting { name, step, seen_as } = sighting;
        if known.matches(name) || !seen.insert(name) {
            continue;
        }
        let message = match seen_as {
            SeenAs::Run => format!("{name} ran, and is not a known agent"),
            SeenAs::Party => format!("a handoff names {name}, which is not a known agent"),
            SeenAs::Caller => format!("the service {name} called an agent, and is not known"),
            SeenAs::Callee => format!("an agent called the service {name}, which is not known"),
        };
        let mut finding =
            workflow.step_finding(Kind::UnknownAgent, Severity::Warning, step, message);
        finding.agent = Some(name.into());
        // A service's agent span may be yet to come, and so may the span that settles which of a
        // framework's names is an agent's.
        let is_stated = matches!(workflow[step].kind, StepKind::Agent | StepKind::Handoff)
            && matches!(seen_as, SeenAs::Run | SeenAs::Party);
        let due = if is_stated { Due::Now } else { workflow.once_settled(rules) };
        report.raise(finding.when(due).once_in_trace(name));
    }
}

pub(crate) struct Sighting<'w> {
    pub name: &'w str,
    step: StepIx,
    seen_as: SeenAs,
}

#[derive(Clone, Copy)]
enum SeenAs {
    Run,
    /// The sender or receiver of a handoff.
    Party,
    Caller,
    Callee,
}

/// Every name that `known_agents` must cover, with repeats, the best-attested first.
pub(crate) fn sightings<'w>(workflow: &'w Reconstruction) -> impl Iterator<Item = Sighting<'w>> {
    let parties = workflow.hops.iter().flat_map(|hop| {
        let names =
            [Some(&hop.handoff.sender), hop.handoff.receiver.as_ref()].into_iter().flatten();
        names.map(|name| Sighting { name, step: hop.anchor, seen_as: SeenAs::Party })
    });
    // An agent with no span of its own may be known only from the handoff that it sent.
    let runs = workflow.runs.iter().filter(|run| workflow[run.step].kind != StepKind::Handoff);
    let runs = runs.map(|run| Sighting { name: &run.agent, step: run.step, seen_as: SeenAs::Run });
    let mut agents: Vec<_> = runs.chain(parties).collect();
    agents.sort_by_key(|it| !matches!(workflow[it.step].kind, StepKind::Agent | StepKind::Handoff));
    agents.into_iter().chain(services(workflow))
}

/// The services that hold no agent, yet call one or are called by one. What an agent reaches
/// through a tool, a model or a database is not among them, unless it calls a model of its own, and
/// neither is the front end that takes the user's request.
fn services<'w>(workflow: &'w Reconstruction) -> Vec<Sighting<'w>> {
    let hosts: HashSet<_> = workflow.runs.iter().map(|run| workflow[run.step].service()).collect();
    let mut found = Vec::new();
    // For each step, whether it is part of such a call, or of the front end's handling.
    let mut is_plumbing = Vec::with_capacity(workflow.steps.len());
    let mut services = Vec::with_capacity(workflow.steps.len());
    for (at, step) in workflow.each_step() {
        let service = step.service();
        let is_host = hosts.contains(service);
        let is_front_end = !is_host
            && step.span().is_some_and(|it| it.parent_id.is_none() && it.kind == SpanKind::Server);
        let inherited = step.parent.is_some_and(|parent| is_plumbing[parent.index()]);
        let plumbing = step.kind != StepKind::Agent
            && (inherited || is_front_end || is_call_to_resource(step));
        is_plumbing.push(plumbing);
        services.push((service, is_host));
        // At the gateway, credentials and routes say who calls whom.
        let around = [Some(at), step.parent, step.run.map(|run| workflow[run].step)];
        if around.into_iter().flatten().any(|it| workflow[it].facts.observed) {
            continue;
        }
        let mut sight = |name, step, seen_as| found.push(Sighting { name, step, seen_as });
        if let Some(parent) = step.parent {
            let (caller, caller_is_host) = services[parent.index()];
            let asks = workflow[parent]
                .span()
                .is_some_and(|span| matches!(span.kind, SpanKind::Client | SpanKind::Producer));
            let thinks = step.kind == StepKind::ModelCall;
            if is_host && !caller_is_host && asks && !inherited {
                sight(caller, parent, SeenAs::Caller);
            } else if !is_host && step.run.is_some() && (thinks || caller_is_host && !plumbing) {
                sight(service, at, SeenAs::Callee);
            }
        }
        let peer = ["peer.service", "service.peer.name"]
            .iter()
            .find_map(|key| step.attributes().text(key).filter(|peer| !hosts.contains(peer)));
        if let Some(peer) = peer.filter(|_| is_host && !plumbing) {
            sight(peer, at, SeenAs::Callee);
        }
    }
    found
}

fn is_call_to_resource(step: &Step) -> bool {
    use StepKind::*;
    let of_resource =
        |key: &str| ["db.", "messaging.", "mcp."].iter().any(|it| key.starts_with(it));
    matches!(step.kind, ModelCall | ToolCall | Retrieval | MemoryRead | MemoryWrite | Decision)
        || step.attributes().iter().any(|(key, _)| of_resource(key))
}
