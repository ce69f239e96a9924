//! What some policies would have said of the calls in history.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tracebaton_analysis::reconstruct::{Reconstruction, StepIx, StepKind};
use tracebaton_analysis::{Ruling, WorkflowId};
use tracebaton_model::Text;
use utoipa::ToSchema;

use crate::{Action, Arguments, Authority, Call, Policies, Verdict};

const MOST_GROUPS: usize = 1000;

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct PolicyTrialResult {
    pub workflows: u64,
    pub allow: u64,
    pub needs_approval: u64,
    pub deny: u64,
    /// Calls that were not judged: a policy reads arguments, and theirs are not on record.
    pub unverified: u64,
    /// Calls that would have gone otherwise than they did.
    pub changed: u64,
    /// The strictest first, then the largest; at most 1,000.
    pub groups: Vec<CallGroup>,
}

/// Like calls that were judged alike.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct CallGroup {
    #[serde(flatten)]
    pub kind: CallKind,
    pub calls: u64,
    /// The first that had one.
    pub workflow_id: WorkflowId,
}

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
pub struct CallKind {
    #[schema(value_type = String)]
    pub agent: Text,
    pub action: Action,
    #[schema(value_type = String)]
    pub resource: Text,
    /// What the control point said then. A call that it never saw went ahead.
    pub was: Verdict,
    /// Null if the call is unverified.
    pub decision: Option<Verdict>,
    pub reason: String,
}

#[derive(Default)]
pub struct PolicyTrial {
    totals: PolicyTrialResult,
    groups: HashMap<CallKind, (u64, WorkflowId)>,
}

struct PastCall {
    authority: Authority,
    action: Action,
    resource: Text,
    route: Option<Text>,
    /// `None` if they are not on record.
    arguments: Option<Arguments>,
    was: Verdict,
}

impl PolicyTrial {
    pub fn observe(&mut self, policies: &Policies, project: &str, workflow: &Reconstruction) {
        self.totals.workflows += 1;
        for PastCall { authority, action, resource, route, arguments, was } in calls(workflow) {
            let route = route.as_deref();
            let call =
                Call { authority: &authority, action, resource: &resource, arguments: None, route };
            let is_known = arguments.is_some();
            let judgement = policies.judge(&call, &arguments.unwrap_or_default(), project);
            let (decision, reason) = match is_known || !judgement.reads_arguments {
                true => (Some(judgement.verdict), judgement.reason),
                false => (None, "its arguments are not on record".into()),
            };
            *match decision {
                Some(Verdict::Allow) => &mut self.totals.allow,
                Some(Verdict::NeedsApproval) => &mut self.totals.needs_approval,
                Some(Verdict::Deny) => &mut self.totals.deny,
                None => &mut self.totals.unverified,
            } += 1;
            self.totals.changed += u64::from(decision.is_some_and(|it| it != was));
            let kind = CallKind { agent: authority.agent, action, resource, was, decision, reason };
            self.groups.entry(kind).or_insert((0, workflow.id)).0 += 1;
        }
    }

    pub fn result(self) -> PolicyTrialResult {
        let groups = self.groups.into_iter();
        let groups =
            groups.map(|(kind, (calls, workflow_id))| CallGroup { kind, calls, workflow_id });
        let order = |CallGroup { kind, calls, .. }: &CallGroup| {
            let strictness = (kind.decision != Some(Verdict::Allow), kind.decision, *calls);
            (Reverse(strictness), kind.agent.clone(), kind.resource.clone(), kind.reason.clone())
        };
        let groups = groups.sorted_by_cached_key(order).take(MOST_GROUPS).collect();
        PolicyTrialResult { groups, ..self.totals }
    }
}

/// The calls that the control point decided, and those that only telemetry shows.
fn calls(workflow: &Reconstruction) -> Vec<PastCall> {
    let mut calls = workflow.each_step().filter_map(|(at, _)| decided(workflow, at)).collect_vec();
    let named = |it: &PastCall| (it.authority.agent.clone(), it.action, it.resource.clone());
    let seen: HashSet<_> = calls.iter().map(named).collect();
    let anchors: HashSet<_> = workflow.hops.iter().map(|hop| hop.anchor).collect();
    let steps = workflow.each_step().filter_map(|(at, step)| {
        let (action, resource) = match step.kind {
            StepKind::ToolCall if !step.transfers && !anchors.contains(&at) => {
                (Action::CallTool, step.name)
            }
            StepKind::ModelCall => (Action::CallModel, step.model?),
            _ => return None,
        };
        let arguments = (action == Action::CallTool).then(|| workflow.content(at).arguments());
        let arguments = arguments.flatten().and_then(|it| Arguments::parse(it).ok());
        Some(PastCall { arguments, ..reported(workflow, at, action, resource) })
    });
    let hops = workflow.hops.iter().filter_map(|hop| {
        let at = hop.sender.map_or(hop.anchor, |run| workflow[run].step);
        let mut call = reported(workflow, at, Action::HandOff, hop.handoff.receiver.as_ref()?);
        call.authority.agent = hop.handoff.sender.clone();
        Some(call)
    });
    calls.extend(steps.chain(hops).filter(|it| !seen.contains(&named(it))));
    calls
}

fn decided(workflow: &Reconstruction, at: StepIx) -> Option<PastCall> {
    let (step, decision) = (&workflow[at], workflow[at].decision()?);
    let Ruling { authority, route, approval, .. } =
        Ruling::of(step.record).filter(|it| it.policy_set.is_some())?;
    let arguments = match Ruling::arguments(step.record) {
        Some(text) => text.as_str().and_then(|it| Arguments::parse(it).ok()),
        None => Some(Arguments::default()),
    };
    let was =
        if approval.is_some() { Verdict::NeedsApproval } else { decision.outcome?.parse().ok()? };
    let (action, resource) = (decision.kind?.parse().ok()?, decision.action?.into());
    Some(PastCall { authority, action, resource, route, arguments, was })
}

/// A call by the agent that took the step, with the authority that its handoff reported.
fn reported(workflow: &Reconstruction, at: StepIx, action: Action, resource: &str) -> PastCall {
    let step = &workflow[at];
    let hop = step.run.and_then(|run| workflow[run].hop).map(|hop| &workflow[hop].handoff);
    let authority = Authority {
        agent: workflow.agent_of(at).cloned().unwrap_or_else(|| step.service().into()),
        principal: hop.and_then(|it| it.principal.clone()).or(workflow.principal.clone()),
        actors: hop.map(|it| it.actors.clone()).unwrap_or_default(),
        scope: hop.and_then(|it| it.scope.clone()).unwrap_or_default(),
        depth: hop.map_or(0, |it| it.depth),
        ..Authority::default()
    };
    let resource = resource.into();
    PastCall { authority, action, resource, route: None, arguments: None, was: Verdict::Allow }
}
