//! The receiver's side of a handoff.

use opentelemetry::{
    Context,
    propagation::TextMapPropagator,
    trace::{Link, TraceContextExt},
};
use opentelemetry_sdk::propagation::{BaggagePropagator, TraceContextPropagator};
use serde::Deserialize;

use crate::{
    AgentBuilder, AgentRun, Error, Message, Shape, TaskState,
    message::{self, Terms},
    run::{Arrival, inherited},
};

/// Describes the run of the agent that `message` reached.
pub fn receive(name: impl Into<String>, message: &Message) -> ReceiveBuilder<'_> {
    let Terms { authority, shape, task_id, .. } = Terms::read(message.header(message::CONTEXT));
    let agent = AgentBuilder::new(
        name.into(),
        if authority.workflow.is_some() { authority } else { inherited() },
    );
    ReceiveBuilder {
        agent: task_id.into_iter().fold(agent, AgentBuilder::task_id),
        message,
        queued: shape.as_deref() == Some(Shape::Queue.name()),
        schema_valid: None,
        strict: false,
    }
}

/// See [`receive`].
#[derive(Debug)]
#[must_use = "nothing is recorded until `start`"]
pub struct ReceiveBuilder<'a> {
    agent: AgentBuilder,
    message: &'a Message,
    queued: bool,
    schema_valid: Option<bool>,
    strict: bool,
}

impl<'a> ReceiveBuilder<'a> {
    /// Checks that the payload is a `T`.
    pub fn schema<T: Deserialize<'a>>(self) -> Self {
        Self { schema_valid: Some(self.message.payload::<T>().is_ok()), ..self }
    }

    /// Makes a wrong hash or schema an error, after recording it.
    pub fn strict(self) -> Self {
        Self { strict: true, ..self }
    }

    /// What this agent really holds. It can pass on only what it was also granted.
    pub fn scope(self, scope: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { agent: self.agent.scope(scope), ..self }
    }

    /// The version of this agent.
    pub fn version(self, version: impl Into<String>) -> Self {
        Self { agent: self.agent.version(version), ..self }
    }

    /// The id that this side gave the task, if it is not the sender's.
    pub fn task_id(self, id: impl Into<String>) -> Self {
        Self { agent: self.agent.task_id(id), ..self }
    }

    /// Checks what arrived and starts the run. Only a strict receiver fails.
    pub fn start(self) -> Result<AgentRun, Error> {
        let message = self.message;
        let sent = message.header(message::SHA256);
        let received_sha256 = sent.and_then(|_| message.sha256());
        let verified = sent
            .zip(received_sha256.as_ref())
            .map(|(sent, received)| sent.eq_ignore_ascii_case(received));
        let (parent, link) = position(message, self.queued);
        let handoff_id = message.header(message::HANDOFF_ID).map(Into::into);
        let schema_valid = self.schema_valid;
        let arrival = Arrival {
            handoff_id,
            form: message.form(),
            link,
            received_sha256,
            verified,
            schema_valid,
        };
        let run = self.agent.start_under(&parent, arrival);
        let error = match (self.strict, verified, schema_valid) {
            (true, Some(false), _) => Error::Mismatch,
            (true, _, Some(false)) => Error::Schema,
            _ => return Ok(run),
        };
        run.state(TaskState::Rejected);
        run.fail(&error);
        Err(error)
    }
}

/// The receiver's parent, and a link to the handoff where that is not the parent.
fn position(message: &Message, queued: bool) -> (Context, Option<Link>) {
    let headers = &message.headers;
    let current = BaggagePropagator::new().extract(headers);
    let remote = TraceContextPropagator::new().extract_with_context(&current, headers);
    let (here, sender) =
        (current.span().span_context().clone(), remote.span().span_context().clone());
    // An instrumented server, or the loop around a switch, is already in the sender's trace.
    let joined = here.trace_id() == sender.trace_id()
        && here.span_id() != sender.span_id()
        && here.is_sampled();
    match (queued && sender.is_valid(), joined) {
        (true, _) => {
            // A context cannot give up its span, and a parent-based sampler drops the child of an invalid one.
            (
                BaggagePropagator::new().extract_with_context(&Context::new(), headers),
                Some(Link::with_context(sender)),
            )
        }
        (_, true) => (current, Some(Link::with_context(sender))),
        _ => (remote, None),
    }
}
