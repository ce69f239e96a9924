//! Why a step happened.

use serde::{Deserialize, Serialize};
use tracebaton_model::{Text, Value};
use utoipa::ToSchema;

use super::influence::{Influence, InfluenceKind};
use super::place::{Place, Quotation};
use super::prompt::PromptHash;
use super::stakes::stakes;
use crate::checks::Expected;
use crate::reconstruct::{Content, PartKind, Reconstruction, StepIx, StepKind};
use crate::{Finding, Handoff, Rules, WorkflowId};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Reasons {
    pub workflow_id: WorkflowId,
    pub step: Place,
    /// What went into the step and what came out.
    pub content: Content,
    pub error: Option<String>,
    pub high_stakes: bool,
    /// What the agent said of it, in the model's reply and in decision records.
    pub reasoning: Vec<Quotation>,
    /// The model call that asked for it. For a model call, itself.
    pub asked_by: Option<Request>,
    pub decisions: Vec<Weighing>,
    /// On whose behalf the agent acted.
    #[schema(value_type = Option<String>)]
    pub principal: Option<Text>,
    /// The handoffs that brought the task to the agent, the first first.
    pub chain: Vec<Handoff>,
    /// Oldest first.
    pub drew_on: Vec<Influence>,
    /// The findings that cite the step or its model call.
    pub findings: Vec<Finding>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Request {
    pub place: Place,
    /// Whether it is only the agent's last model call before the step: its reply does not show it.
    pub inferred: bool,
    /// Null unless the whole prompt is on record.
    pub prompt_hash: Option<PromptHash>,
    /// The full prompt, and the reply.
    pub content: Content,
    /// The tools that the model could choose from, where the telemetry lists them.
    pub offered: Vec<String>,
    pub chosen: Vec<String>,
}

/// A decision record.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Weighing {
    pub place: Place,
    pub outcome: Option<String>,
    pub action: Option<String>,
    pub policy: Option<String>,
    pub input: Option<String>,
    pub options: Vec<String>,
}

/// `findings` are the workflow's.
pub fn reasons(
    workflow: &Reconstruction,
    rules: &Rules,
    findings: &[Finding],
    at: StepIx,
) -> Reasons {
    let asker = workflow.model_call_for(at);
    let request = asker.map(|(call, is_shown)| {
        let content = workflow.content(call);
        Request {
            place: workflow.place(call),
            inferred: !is_shown,
            prompt_hash: workflow.prompt_hash(call),
            offered: workflow.offered_tools(call).into_iter().map(|tool| tool.name).collect(),
            chosen: content
                .outputs(PartKind::ToolCall)
                .filter_map(|it| it.tool.as_deref())
                .map(Into::into)
                .collect(),
            content: content.clone(),
        }
    });
    let last_hop = workflow[at].run.and_then(|run| workflow[run].hop);
    let hops = std::iter::successors(last_hop, |hop| workflow[*hop].previous);
    let mut chain: Vec<_> = hops.map(|hop| workflow[hop].handoff.clone()).collect();
    let principal = chain.iter().find_map(|it| it.principal.clone()).or(workflow.principal.clone());
    chain.reverse();
    let call = asker.map(|(call, _)| call);
    let cited: Vec<_> =
        [at].into_iter().chain(call).map(|step| workflow[step].evidence()).collect();
    Reasons {
        workflow_id: workflow.id,
        step: workflow.place(at),
        content: workflow.content(at).clone(),
        error: workflow.error_of(at),
        high_stakes: stakes(workflow, &Expected::of(workflow, rules), at).is_some(),
        reasoning: workflow.quoted_reasoning(at),
        asked_by: request,
        decisions: workflow
            .decisions_on(at)
            .into_iter()
            .filter_map(|it| weighing(workflow, it))
            .collect(),
        principal,
        chain,
        drew_on: workflow.influences(at, call),
        findings: findings
            .iter()
            .filter(|it| it.evidence.iter().any(|it| cited.contains(it)))
            .cloned()
            .collect(),
    }
}

impl Reasons {
    /// Looks in an earlier workflow for what wrote the things drawn on. Give the newest first.
    /// Anyone may have said "yes", so an earlier turn is looked for in its own `session` only.
    pub fn follow_into(&mut self, earlier: &Reconstruction, session: Option<&str>) {
        let is_session = session.is_some() && earlier.session_id.as_deref() == session;
        let influences = self.drew_on.iter_mut().filter(|_| earlier.id != self.workflow_id);
        influences
            .filter(|it| is_session || it.kind != InfluenceKind::EarlierTurn)
            .for_each(|it| it.follow_into(earlier));
    }
}

impl Reconstruction<'_> {
    /// The model call behind a step, and whether the record shows that it is. Behind an agent's run
    /// is its last one.
    pub(super) fn model_call_for(&self, at: StepIx) -> Option<(StepIx, bool)> {
        let is_call = |it: &StepIx| self[*it].kind == StepKind::ModelCall;
        match (self[at].kind, self[at].run) {
            (StepKind::ModelCall, _) => Some((at, true)),
            (StepKind::Agent, Some(run)) => {
                self[run].steps.iter().copied().rfind(is_call).map(|it| (it, true))
            }
            _ => self.asked_by(at),
        }
    }
}

fn weighing(workflow: &Reconstruction, at: StepIx) -> Option<Weighing> {
    let decision = workflow[at].decision()?;
    let options = match decision.options {
        Some(Value::Array(options)) => options.iter().map(ToString::to_string).collect(),
        Some(other) => match serde_json::from_str::<Vec<serde_json::Value>>(&other.to_string()) {
            Ok(options) => options
                .iter()
                .map(|it| it.as_str().map_or_else(|| it.to_string(), Into::into))
                .collect(),
            Err(_) => vec![other.to_string()],
        },
        None => Vec::new(),
    };
    Some(Weighing {
        place: workflow.place(at),
        outcome: decision.outcome.map(Into::into),
        action: decision.action.map(Into::into),
        policy: decision.policy.map(ToString::to_string),
        input: decision.input.map(ToString::to_string),
        options,
    })
}
