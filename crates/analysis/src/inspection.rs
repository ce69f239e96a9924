//! One handoff in full: what was produced, sent and received, and what it was held to.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tracebaton_model::{Text, Timestamp, Withheld};
use utoipa::ToSchema;

use crate::reconstruct::{HopIx, Part, PartKind, Role, RunIx, StepId, StepIx, StepKind};
use crate::rules::Contract;
use crate::{HandoffId, Leg, Reconstruction, Rules, TaskState};

/// The most excerpts or earlier hops in one list. Those nearest the handoff are kept.
const MOST: usize = 20;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Inspection {
    /// The step that states or makes the handoff.
    pub step: StepId,
    /// The latest handoffs by which the task reached the sender, oldest first.
    pub chain: Vec<HandoffId>,
    pub request: LegContent,
    /// Present where the sender waits for an answer.
    pub result: Option<LegContent>,
    /// What the receiver says it may do.
    #[schema(value_type = Option<Vec<String>>)]
    pub effective_scope: Option<Vec<Text>>,
    pub tools_called: Vec<String>,
    /// The receiver's own verdict on the payload.
    pub schema_valid: Option<bool>,
    /// In bytes, as the sender stated it.
    pub payload_size: Option<u64>,
    /// Oldest first.
    pub states: Vec<StateAt>,
    /// The steps of later tries.
    pub retries: Vec<StepId>,
    /// Those on this edge in the rules now in force.
    pub contracts: Vec<ContractTerms>,
}

/// Each list is oldest first.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct LegContent {
    /// What the sending agent's tools and model had put out by then.
    pub produced: Vec<Excerpt>,
    pub sent: Vec<Excerpt>,
    /// What the receiving agent was given next, without its system instructions.
    pub received: Vec<Excerpt>,
    /// Set if some of it was recorded but is not here.
    pub withheld: Option<Withheld>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Excerpt {
    /// Where it was read.
    pub step: StepId,
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct StateAt {
    pub state: TaskState,
    pub time: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ContractTerms {
    pub scope: Option<Vec<String>>,
    pub tools: Option<Vec<String>>,
    pub required: Vec<String>,
    pub has_schema: bool,
    pub by_reference: bool,
    pub preserve_units: bool,
    pub provenance: bool,
}

impl From<&Contract> for ContractTerms {
    fn from(contract: &Contract) -> Self {
        let tools = contract.tools.as_ref();
        Self {
            scope: contract.scope.clone(),
            tools: tools.map(|names| names.0.iter().map(|name| name.as_str().into()).collect()),
            required: contract.required.iter().map(|field| field.0.clone()).collect(),
            has_schema: contract.schema.is_some(),
            by_reference: contract.by_reference,
            preserve_units: contract.preserve_units,
            provenance: contract.provenance,
        }
    }
}

impl Inspection {
    /// For a reader who may not see content.
    pub fn without_content(self) -> Self {
        let hidden = LegContent {
            produced: Vec::new(),
            sent: Vec::new(),
            received: Vec::new(),
            withheld: Some(Withheld::Hidden),
        };
        Self { result: self.result.as_ref().map(|_| hidden.clone()), request: hidden, ..self }
    }
}

impl Reconstruction<'_> {
    pub fn inspect(&self, id: HandoffId, rules: &Rules) -> Option<Inspection> {
        let (at, hop) = self.each_hop().find(|(_, hop)| hop.handoff.id == id)?;
        let (sender, receiver) = (&hop.handoff.sender, hop.handoff.receiver_name());
        let contracts = rules.for_workflow(&self.name).contracts(sender, receiver);
        let tools = self.own_steps(hop.receiver).map(|step| &self[step]);
        let tools = tools.filter(|step| step.kind == StepKind::ToolCall && !step.transfers);
        let earlier = std::iter::successors(hop.previous, |it| self[*it].previous);
        let mut chain: Vec<_> = earlier.take(MOST).map(|it| self[it].handoff.id).collect();
        chain.reverse();
        let states = hop.states.iter();
        Some(Inspection {
            step: self[hop.anchor].id(),
            chain,
            request: self.leg_content(at, Leg::Request),
            result: hop.waits.then(|| self.leg_content(at, Leg::Result)),
            effective_scope: hop.effective_scope.clone(),
            tools_called: tools.map(|step| step.name).unique().map(Into::into).collect(),
            schema_valid: hop.schema_valid,
            payload_size: hop.payload_size,
            states: states
                .map(|it| StateAt { state: it.state, time: self[it.step].start })
                .collect(),
            retries: hop.attempts.iter().map(|step| self[*step].id()).collect(),
            contracts: contracts.map(Into::into).collect(),
        })
    }

    fn leg_content(&self, at: HopIx, leg: Leg) -> LegContent {
        let hop = &self[at];
        let run = hop.receiver.map(|run| &self[run]);
        let anchor = &self[hop.anchor];
        let (from, to, crossed) = match leg {
            Leg::Request => (hop.sender, hop.receiver, run.map_or(anchor.start, |run| run.start)),
            Leg::Result => (hop.receiver, hop.sender, run.map_or(anchor.end, |run| run.end)),
        };
        let carried = self.carried(at, leg);
        let sent = self.excerpts(carried.iter().map(|it| (it.step, &**it.text)));

        let earlier = self.own_steps(from).filter(|step| self[*step].end <= crossed);
        let working = earlier.filter(|step| is_work(self[*step].kind) && !self[*step].transfers);
        let produced = self.excerpts(working.flat_map(|step| {
            let parts = self.content(step).output_parts().filter(|part| is_data(part));
            parts.map(move |part| (step, &*part.text))
        }));

        let next_prompt = self
            .own_steps(to)
            .find(|step| self[*step].kind == StepKind::ModelCall && self[*step].start >= crossed);
        let task = run.filter(|_| leg == Leg::Request).map(|run| run.step);
        let given = next_prompt.into_iter().chain(task).map(|step| {
            let messages = self.content(step).input.iter().filter(|it| it.role != Role::System);
            let parts = messages.flat_map(|message| &message.parts).filter(|part| is_data(part));
            self.excerpts(parts.map(|part| (step, &*part.text)))
        });
        let received = given.into_iter().find(|texts| !texts.is_empty()).unwrap_or_default();

        let mut read = next_prompt.into_iter().chain(task).chain([hop.anchor]);
        let withheld = read.find_map(|step| self.content(step).withheld);
        LegContent { produced, sent, received, withheld }
    }

    fn own_steps(&self, run: Option<RunIx>) -> impl DoubleEndedIterator<Item = StepIx> {
        run.into_iter().flat_map(|run| self[run].steps.iter().copied())
    }

    /// The last few distinct texts.
    fn excerpts<'t>(
        &self,
        texts: impl DoubleEndedIterator<Item = (StepIx, &'t str)>,
    ) -> Vec<Excerpt> {
        let latest = texts.rev().filter(|(_, text)| !text.trim().is_empty());
        let latest = latest.unique_by(|(_, text)| *text).take(MOST);
        let mut excerpts: Vec<_> = latest
            .map(|(step, text)| Excerpt { step: self[step].id(), text: text.into() })
            .collect();
        excerpts.reverse();
        excerpts
    }
}

fn is_work(kind: StepKind) -> bool {
    use StepKind::*;
    matches!(kind, ModelCall | ToolCall | Retrieval | MemoryRead)
}

fn is_data(part: &Part) -> bool {
    matches!(part.kind, PartKind::Text | PartKind::ToolResult)
}
