//! Can this task be reconstructed from its records alone, and if not, what would it take?

use serde::{Deserialize, Serialize};
use tracebaton_model::{Record, Text};
use utoipa::ToSchema;

use crate::reconstruct::{Hop, HopIx, PartKind, Reconstruction, StepIx, StepKind, reconstruct};
use crate::{HandoffId, HandoffOrigin, Leg, Shape, Verdict};

/// How far back a sender's reasoning is looked for, so that a long run of handoffs costs linear time.
const LATEST_STEPS: usize = 64;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Instrumentation {
    /// In the order of the workflow's handoffs.
    pub hops: Vec<HopCoverage>,
    /// For each thing that some hop lacks, the change that adds it. The most useful comes first.
    pub advice: Vec<Advice>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct HopCoverage {
    pub handoff_id: HandoffId,
    #[schema(value_type = String)]
    pub sender: Text,
    #[schema(value_type = Option<String>)]
    pub receiver: Option<Text>,
    pub has: Vec<Aspect>,
    pub lacks: Vec<Aspect>,
}

/// Something that the records of a hop can show.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Aspect {
    /// Trace context reached the receiver.
    Context,
    /// What was handed over was captured.
    Content,
    /// Both ends hashed the payload.
    Hashes,
    /// The authority granted is stated.
    Scope,
    /// The sender's reasoning was captured.
    Reasoning,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Advice {
    pub adds: Aspect,
    /// How many hops lack it.
    pub hops: usize,
    pub change: String,
}

/// What the records show of each hop, and how to make them show the rest.
pub fn instrumentation(records: &[Record]) -> Instrumentation {
    reconstruct(records).map(|workflow| workflow.instrumentation()).unwrap_or_default()
}

impl Aspect {
    const ALL: [Self; 5] =
        [Self::Context, Self::Content, Self::Hashes, Self::Scope, Self::Reasoning];
}

impl Reconstruction<'_> {
    /// See [`instrumentation`].
    pub fn instrumentation(&self) -> Instrumentation {
        let coverage = |(at, hop): (HopIx, &Hop)| {
            let (has, lacks) = Aspect::ALL.into_iter().partition(|it| self.shows(at, *it));
            let (sender, receiver) = (hop.handoff.sender.clone(), hop.handoff.receiver.clone());
            HopCoverage { handoff_id: hop.handoff.id, sender, receiver, has, lacks }
        };
        let hops: Vec<_> = self.each_hop().map(coverage).collect();
        let advice = Aspect::ALL.into_iter().filter_map(|adds| {
            let mut lacking =
                self.hops.iter().zip(&hops).filter(|(_, it)| it.lacks.contains(&adds));
            let change = self.change(lacking.next()?.0, adds).to_owned();
            Some(Advice { adds, hops: lacking.count() + 1, change })
        });
        Instrumentation { advice: advice.collect(), hops }
    }

    /// Content that is withheld was captured all the same.
    fn shows(&self, at: HopIx, aspect: Aspect) -> bool {
        let hop = &self[at];
        let is_withheld = |step: StepIx| self.content(step).withheld.is_some();
        match aspect {
            Aspect::Context => hop.receiver.is_some() && self.kept_context(hop),
            Aspect::Content => {
                let prompts = hop.receiver.iter().flat_map(|run| &self[*run].steps);
                let mut prompt =
                    prompts.filter(|it| self[**it].kind == StepKind::ModelCall).take(1);
                !self.carried(at, Leg::Request).is_empty()
                    || is_withheld(hop.anchor)
                    || prompt.any(|it| !self.content(*it).input.is_empty() || is_withheld(*it))
            }
            Aspect::Hashes => hop.handoff.payload.transit != Verdict::Unverified,
            Aspect::Scope => hop.handoff.scope.is_some(),
            Aspect::Reasoning => {
                let earlier =
                    hop.sender.map_or(&[][..], |run| self.own_steps_around(run, hop.anchor).0);
                let last = earlier.iter().rev().take(LATEST_STEPS);
                let last = last.take_while(|it| !self[**it].is_call());
                last.chain(&hop.spoken_in).any(|it| {
                    self.content(*it).outputs(PartKind::Reasoning).next().is_some()
                        || self[*it].decision().is_some_and(|it| it.reasoning.is_some())
                })
            }
        }
    }

    fn change(&self, hop: &Hop, adds: Aspect) -> &'static str {
        let is_recorded = hop.handoff.origin == HandoffOrigin::Recorded;
        match adds {
            Aspect::Context if hop.handoff.shape == Shape::Queue => {
                "Put traceparent in each message, and link the receiver's span to it"
            }
            Aspect::Context => {
                "Send traceparent with each task, for example by instrumenting the HTTP client and \
                 server, and export the receiver's telemetry here"
            }
            Aspect::Content => hop
                .spoken_in
                .filter(|_| !is_recorded)
                .and_then(|it| self[it].facts.dialects.capture_advice())
                .unwrap_or("Record the payload as handoff.payload on an agent.handoff span"),
            Aspect::Hashes if hop.handoff.payload.sent_sha256.is_some() => {
                "Set handoff.received_payload_sha256 on the receiver's span, hashed in the sender's form"
            }
            Aspect::Hashes => {
                "Set handoff.payload_sha256 on an agent.handoff span and \
                 handoff.received_payload_sha256 on the receiver's; the tracebaton SDKs do both"
            }
            Aspect::Scope => "Set handoff.scope and handoff.principal on an agent.handoff span",
            Aspect::Reasoning => {
                "Emit an agent.decision event with decision.reasoning before handing off, or capture \
                 the model's reasoning output"
            }
        }
    }
}

tracebaton_model::named_variants!(Aspect);
