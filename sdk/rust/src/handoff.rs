//! The sender's side of a handoff.

use std::{collections::HashMap, fmt::Display};

use opentelemetry::{
    Context,
    propagation::TextMapPropagator,
    trace::{SpanBuilder, SpanKind, TraceContextExt},
};
use opentelemetry_sdk::propagation::{BaggagePropagator, TraceContextPropagator};
use serde::ser::Error as _;

use crate::{
    AgentRun, Bytes, Error, HashForm, Payload,
    authority::{Authority, covers, names},
    hashing::{sha256, try_sha256},
    message::{self, Terms},
    telemetry::{Attributes, OpenSpan, SETTINGS, captured, masked, new_id},
};

/// How the work passes over.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Shape {
    /// The sender waits for an agent in its own process.
    #[default]
    Delegation,
    /// The sender drops out.
    Switch,
    /// The receiver is another service.
    Remote,
    /// The receiver takes the work later, in a trace of its own.
    Queue,
    /// A tool call starts the receiver.
    Tool,
}

impl Shape {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Delegation => "delegation",
            Self::Switch => "switch",
            Self::Remote => "remote",
            Self::Queue => "queue",
            Self::Tool => "tool",
        }
    }

    fn span_kind(self) -> SpanKind {
        match self {
            Self::Remote => SpanKind::Client,
            Self::Queue => SpanKind::Producer,
            _ => SpanKind::Internal,
        }
    }
}

impl AgentRun {
    /// Describes a handoff of `payload` from this run to `receiver`.
    pub fn hand_off<T: Payload + ?Sized>(
        &self,
        receiver: impl Into<String>,
        payload: &T,
    ) -> HandoffBuilder<'_> {
        HandoffBuilder {
            sender: self,
            body: payload.canonical(T::FORM).map_err(|error| error.to_string()),
            form: T::FORM,
            receiver: receiver.into(),
            shape: Shape::default(),
            scope: None,
            widen: false,
            external: false,
            reference: None,
            task_id: None,
            retried: None,
            attributes: Attributes::new(),
        }
    }
}

/// See [`AgentRun::hand_off`].
#[derive(Debug)]
#[must_use = "nothing is recorded until `start`"]
pub struct HandoffBuilder<'a> {
    sender: &'a AgentRun,
    body: Result<Vec<u8>, String>,
    form: HashForm,
    receiver: String,
    shape: Shape,
    scope: Option<Vec<String>>,
    widen: bool,
    external: bool,
    reference: Option<String>,
    task_id: Option<String>,
    /// The earlier attempt's id and number.
    retried: Option<(String, u32)>,
    attributes: Attributes,
}

impl HandoffBuilder<'_> {
    /// By default [`Shape::Delegation`].
    pub fn shape(self, shape: Shape) -> Self {
        Self { shape, ..self }
    }

    /// What the receiver may do; by default, what the sender may.
    pub fn scope(self, scope: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { scope: names(scope), ..self }
    }

    /// Allows a scope beyond the sender's, which is otherwise [`Error::Scope`].
    pub fn widen(self) -> Self {
        Self { widen: true, ..self }
    }

    /// Keeps the principal, scope and actors out of the headers.
    pub fn external(self) -> Self {
        Self { external: true, ..self }
    }

    /// Where the application stored the payload. Only this and the hash travel.
    pub fn reference(self, reference: impl Into<String>) -> Self {
        Self { reference: Some(reference.into()), ..self }
    }

    /// By default the handoff's own id.
    pub fn task_id(self, id: impl Into<String>) -> Self {
        Self { task_id: Some(id.into()), ..self }
    }

    /// The attempt that this one repeats.
    pub fn retry_of(self, earlier: &Handoff) -> Self {
        let task_id = self.task_id.or_else(|| Some(earlier.task_id.clone()));
        Self { retried: Some((earlier.id().into(), earlier.attempt)), task_id, ..self }
    }

    /// The output that the payload deliberately summarises.
    pub fn summary_of<T: Payload + ?Sized>(self, output: &T) -> Self {
        let digest = try_sha256(output, self.form);
        Self { attributes: self.attributes.maybe("handoff.derived_from_sha256", digest), ..self }
    }

    /// The tools that the receiver may use.
    pub fn tools(self, tools: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { attributes: self.attributes.list("handoff.tools", names(tools)), ..self }
    }

    /// The data that the receiver may use.
    pub fn data(self, data: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { attributes: self.attributes.list("handoff.data", names(data)), ..self }
    }

    /// The conversation that the task belongs to.
    pub fn context_id(self, id: impl Into<String>) -> Self {
        Self { attributes: self.attributes.with("handoff.context_id", id.into()), ..self }
    }

    /// The version of the receiver.
    pub fn receiver_version(self, version: impl Into<String>) -> Self {
        Self {
            attributes: self.attributes.with("handoff.receiver_version", version.into()),
            ..self
        }
    }

    /// Records the start of the handoff. Send the payload before dropping what this returns.
    pub fn start(self) -> Result<Handoff, Error> {
        let sender = &*self.sender.identity;
        let mut grant = sender.onward.clone();
        if let (Some(held), Some(wanted), false) = (&grant.scope, &self.scope, self.widen) {
            let excess: Vec<_> =
                wanted.iter().filter(|name| !covers(held, name)).cloned().collect();
            if !excess.is_empty() {
                return Err(Error::Scope(excess));
            }
        }
        grant.scope = self.scope.or(grant.scope);

        let (id, attempt) =
            self.retried.map_or_else(|| (new_id(), 1), |(id, attempt)| (id, attempt + 1));
        let task_id = self.task_id.unwrap_or_else(|| id.clone());
        let body = self.body.as_deref().ok();
        let digest = body.map(sha256);
        let attributes = (self.attributes)
            .maybe("workflow.id", grant.workflow.clone())
            .with("handoff.id", id.clone())
            .with("handoff.task_id", task_id.clone())
            .with("handoff.sender", sender.name.clone())
            .maybe("handoff.sender_version", sender.version.clone())
            .with("handoff.receiver", self.receiver.clone())
            .with("handoff.shape", self.shape.name())
            .maybe("handoff.attempt", (attempt > 1).then_some(i64::from(attempt)))
            .maybe("handoff.principal", grant.principal.as_deref().map(masked))
            .list("handoff.actors", Some(grant.actors.clone()))
            .list("handoff.scope", grant.scope.clone())
            .with("handoff.hash_form", self.form.name())
            .maybe("handoff.payload_sha256", digest.clone())
            .maybe("handoff.payload_size", body.map(|body| body.len() as i64))
            .maybe("handoff.payload_ref", self.reference.as_deref().map(masked))
            .maybe("handoff.payload", body.and_then(|body| captured(&Bytes(body))));
        let builder = SpanBuilder::from_name("agent.handoff").with_kind(self.shape.span_kind());
        let span =
            OpenSpan::start(builder.with_attributes(attributes.0.clone()), &self.sender.anchor());
        // A span is exported when it ends, and a hop that hangs or crashes never does.
        if let Some(settings) = SETTINGS.get() {
            settings.logger.log("agent.handoff", span.0.span().span_context(), &attributes.0, None);
        }

        let by_reference = self.reference.is_some();
        let terms = Terms {
            authority: told(grant, &self.receiver, self.shape, self.external),
            shape: Some(self.shape.name().into()),
            task_id: Some(task_id.clone()),
            reference: self.reference,
        };
        let mut headers = HashMap::with_capacity(7);
        headers.insert(message::HANDOFF_ID.into(), id);
        headers.insert(message::HASH_FORM.into(), self.form.name().into());
        headers.insert(message::CONTEXT.into(), terms.write());
        headers.extend(digest.map(|digest| (message::SHA256.into(), digest)));
        // The global propagator does nothing unless the application has set one.
        TraceContextPropagator::new().inject_context(&span.0, &mut headers);
        BaggagePropagator::new().inject_context(&span.0, &mut headers);
        Ok(Handoff {
            span,
            headers,
            body: self.body,
            form: self.form,
            by_reference,
            task_id,
            attempt,
        })
    }
}

/// The authority as the receiver hears of it.
fn told(mut grant: Authority, receiver: &str, shape: Shape, external: bool) -> Authority {
    // Going back to an agent that is not waiting returns to its depth, so the chain stays short.
    if let (Shape::Switch | Shape::Queue, Some(kept)) =
        (shape, grant.actors.iter().position(|actor| actor == receiver))
    {
        grant.depth = grant.depth.saturating_sub((grant.actors.len() - kept) as u32);
        grant.actors.truncate(kept);
    }
    if external {
        Authority { workflow: grant.workflow, depth: grant.depth, ..Authority::default() }
    } else {
        grant
    }
}

/// A handoff under way.
#[derive(Debug)]
#[must_use = "a handoff ends when it is dropped"]
pub struct Handoff {
    span: OpenSpan,
    headers: HashMap<String, String>,
    body: Result<Vec<u8>, String>,
    form: HashForm,
    by_reference: bool,
    task_id: String,
    attempt: u32,
}

impl Handoff {
    /// The same for every attempt.
    pub fn id(&self) -> &str {
        &self.headers[message::HANDOFF_ID]
    }

    /// To send with the payload.
    pub fn headers(&self) -> &HashMap<String, String> {
        &self.headers
    }

    /// The bytes that were hashed, ready to send.
    pub fn body(&self) -> Result<&[u8], Error> {
        self.body.as_deref().map_err(|reason| Error::Payload(serde_json::Error::custom(reason)))
    }

    /// Headers and payload as one JSON text, for a transport with no headers.
    pub fn envelope(&self) -> Result<String, Error> {
        Ok(message::seal(
            &self.headers,
            if self.by_reference { None } else { Some((self.body()?, self.form)) },
        ))
    }

    /// The context in which this handoff's span is current.
    pub fn context(&self) -> Context {
        self.span.0.clone()
    }

    /// Records the hash of the answer that came back.
    pub fn result<T: Payload + ?Sized>(&self, answer: &T) {
        self.span.set("handoff.received_result_sha256", try_sha256(answer, self.form));
    }

    /// Marks this attempt as failed, and ends it.
    pub fn fail<E: Display + ?Sized>(&self, error: &E) {
        self.span.fail(error);
        self.span.0.span().end();
    }
}
