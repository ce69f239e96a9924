//! What an agent produced, saw, decided and did.

use std::fmt::Display;

use opentelemetry::{
    Context, KeyValue,
    trace::{SpanBuilder, TraceContextExt},
};

use crate::{
    AgentRun, Payload,
    hashing::try_sha256,
    telemetry::{Attributes, OpenSpan, as_text, captured, masked},
};

impl AgentRun {
    /// Records the hash of this agent's output, to compare with what it hands on.
    pub fn produced<T: Payload + ?Sized>(&self, output: &T) {
        if let Some(digest) = try_sha256(output, T::FORM) {
            let attributes = Attributes::new()
                .with("output_sha256", digest)
                .with("handoff.hash_form", T::FORM.name());
            self.emit("agent.output", &self.anchor(), attributes, None);
        }
    }

    /// Keeps the full input of a model call, apart from the current span and under its ids.
    pub fn prompt<T: Payload + ?Sized>(&self, content: &T) {
        let (Some(text), Some(digest)) = (as_text(content), try_sha256(content, T::FORM)) else {
            return;
        };
        let (context, length) = (self.anchor(), text.chars().count() as i64);
        context.span().set_attributes([
            KeyValue::new("agent.prompt_hash", digest),
            KeyValue::new("agent.prompt_len", length),
        ]);
        self.emit("tracebaton.content", &context, Attributes::new(), Some(text));
    }

    /// Records a choice and why it was made.
    pub fn decision(&self, decision: Decision) {
        self.emit("agent.decision", &self.anchor(), decision.0, None);
    }

    /// Records a high-stakes action. Its reasons are written at once; do it before dropping what this returns.
    pub fn action<T: Payload + ?Sized>(
        &self,
        name: &str,
        arguments: &T,
        reasoning: &str,
    ) -> Action {
        let attributes = Attributes::new()
            .with("gen_ai.operation.name", "execute_tool")
            .with("gen_ai.tool.name", name.to_owned())
            .maybe("gen_ai.tool.call.arguments", captured(arguments))
            .with("decision.high_stakes", true);
        let builder =
            SpanBuilder::from_name(format!("execute_tool {name}")).with_attributes(attributes.0);
        let span = OpenSpan::start(builder, &self.anchor());
        let decision =
            Decision::new("action", "taken").reasoning(reasoning).action(name).high_stakes();
        self.emit("agent.decision", &span.0, decision.0, None);
        Action(span)
    }
}

/// A choice, for [`AgentRun::decision`].
#[derive(Debug, Clone)]
#[must_use = "give it to `AgentRun::decision`"]
pub struct Decision(Attributes);

impl Decision {
    /// A denial is the outcome `deny`.
    pub fn new(kind: impl Into<String>, outcome: impl Into<String>) -> Self {
        Self(
            Attributes::new()
                .with("decision.type", kind.into())
                .with("decision.outcome", outcome.into()),
        )
    }

    /// Why, in the agent's words.
    pub fn reasoning(self, reasoning: &str) -> Self {
        Self(self.0.maybe("decision.reasoning", (!reasoning.is_empty()).then(|| masked(reasoning))))
    }

    /// What the agent chose between.
    pub fn options(self, options: impl IntoIterator<Item: AsRef<str>>) -> Self {
        Self(self.0.list(
            "decision.options",
            Some(options.into_iter().map(|option| masked(option.as_ref())).collect()),
        ))
    }

    /// The policy that applied.
    pub fn policy(self, policy: impl Into<String>) -> Self {
        Self(self.0.with("decision.policy", policy.into()))
    }

    /// What was judged. Only its hash is kept, unless payloads are captured.
    pub fn input<T: Payload + ?Sized>(self, input: &T) -> Self {
        Self(
            self.0
                .maybe("decision.input", captured(input))
                .maybe("decision.input_sha256", try_sha256(input, T::FORM)),
        )
    }

    /// The action that follows.
    pub fn action(self, action: impl Into<String>) -> Self {
        Self(self.0.with("decision.action", action.into()))
    }

    /// Marks a decision whose reasons must be kept.
    pub fn high_stakes(self) -> Self {
        Self(self.0.with("decision.high_stakes", true))
    }
}

/// A high-stakes action under way.
#[derive(Debug)]
#[must_use = "an action ends when it is dropped"]
pub struct Action(OpenSpan);

impl Action {
    /// The context in which this action's span is current.
    pub fn context(&self) -> Context {
        self.0.0.clone()
    }

    /// Marks the action as failed.
    pub fn fail<E: Display + ?Sized>(&self, error: &E) {
        self.0.fail(error);
    }
}
