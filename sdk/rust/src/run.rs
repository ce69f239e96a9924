//! An agent's run, and how the code inside it finds the workflow it belongs to.

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use opentelemetry::{
    Context, ContextGuard,
    trace::{Link, SpanBuilder, TraceContextExt},
};
use serde::Serialize;

use crate::{
    HashForm, Payload,
    authority::{Authority, names, narrowed},
    hashing::try_sha256,
    telemetry::{Attributes, OpenSpan, SETTINGS, masked, new_id},
};

/// A2A's task states.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names are the protocol's")]
pub enum TaskState {
    Submitted,
    Working,
    InputRequired,
    AuthRequired,
    Completed,
    Failed,
    Canceled,
    Rejected,
}

impl TaskState {
    fn name(self) -> &'static str {
        match self {
            Self::Submitted => "submitted",
            Self::Working => "working",
            Self::InputRequired => "input-required",
            Self::AuthRequired => "auth-required",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Canceled => "canceled",
            Self::Rejected => "rejected",
        }
    }
}

/// What a context knows of the run that it is in.
#[derive(Debug)]
pub(crate) struct Identity {
    pub name: String,
    pub version: Option<String>,
    pub task_id: Option<String>,
    pub handoff_id: Option<String>,
    /// What a run started from this one inherits.
    pub onward: Authority,
}

impl Identity {
    pub fn of(context: &Context) -> Option<&Arc<Self>> {
        context.get()
    }
}

/// Describes an agent that nobody handed off to. See [`receive`](crate::receive) for the others.
///
/// The workflow id, principal and scope come from the current context unless given. A first agent
/// makes up a workflow id.
pub fn agent(name: impl Into<String>) -> AgentBuilder {
    AgentBuilder::new(name.into(), inherited())
}

pub(crate) fn inherited() -> Authority {
    Context::map_current(|context| Identity::of(context).map(|run| run.onward.clone()))
        .unwrap_or_default()
}

/// See [`agent`].
#[derive(Debug)]
#[must_use = "nothing is recorded until `start`"]
pub struct AgentBuilder {
    name: String,
    authority: Authority,
    /// A workflow id that the application chose is also the name that rules match.
    workflow_name: Option<String>,
    version: Option<String>,
    scope: Option<Vec<String>>,
    task_id: Option<String>,
}

/// What a handoff adds to the run that it starts.
#[derive(Default)]
pub(crate) struct Arrival {
    pub handoff_id: Option<String>,
    pub form: Option<HashForm>,
    pub link: Option<Link>,
    pub received_sha256: Option<String>,
    pub verified: Option<bool>,
    pub schema_valid: Option<bool>,
}

impl AgentBuilder {
    pub(crate) fn new(name: String, authority: Authority) -> Self {
        Self { name, authority, workflow_name: None, version: None, scope: None, task_id: None }
    }

    /// The version of this agent.
    pub fn version(self, version: impl Into<String>) -> Self {
        Self { version: Some(version.into()), ..self }
    }

    /// The id that joins every agent of one end-to-end task.
    pub fn workflow(mut self, id: impl Into<String>) -> Self {
        self.workflow_name = Some(id.into());
        self.authority.workflow.clone_from(&self.workflow_name);
        self
    }

    /// Whom the work is for.
    pub fn principal(mut self, principal: impl Into<String>) -> Self {
        self.authority.principal = Some(principal.into());
        self
    }

    /// What this agent really holds. It can pass on only what it was also granted.
    pub fn scope(self, scope: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { scope: names(scope), ..self }
    }

    /// The task that this agent works on.
    pub fn task_id(self, id: impl Into<String>) -> Self {
        Self { task_id: Some(id.into()), ..self }
    }

    /// Starts the run, under the current span.
    pub fn start(self) -> AgentRun {
        self.start_under(&Context::current(), Arrival::default())
    }

    pub(crate) fn start_under(self, parent: &Context, arrival: Arrival) -> AgentRun {
        let Self { name, mut authority, workflow_name, version, scope, task_id } = self;
        let workflow = authority.workflow.get_or_insert_with(new_id).clone();
        let attributes = Attributes::new()
            .with("gen_ai.operation.name", "invoke_agent")
            .with("gen_ai.agent.name", name.clone())
            .maybe("gen_ai.agent.version", version.clone())
            .with("workflow.id", workflow)
            .maybe("workflow.name", workflow_name)
            .with("workflow.depth", i64::from(authority.depth))
            .maybe("workflow.parent_agent", authority.actors.last().cloned())
            .maybe("handoff.id", arrival.handoff_id.clone())
            .maybe("handoff.task_id", task_id.clone())
            .maybe("handoff.principal", authority.principal.as_deref().map(masked))
            .list("handoff.effective_scope", scope.clone())
            .maybe("handoff.hash_form", arrival.verified.and(arrival.form).map(HashForm::name))
            .maybe("handoff.received_payload_sha256", arrival.received_sha256)
            .maybe("handoff.payload_hash_match", arrival.verified)
            .maybe("handoff.schema_valid", arrival.schema_valid);
        let builder = SpanBuilder {
            attributes: Some(attributes.0),
            links: arrival.link.map(|link| vec![link]),
            ..SpanBuilder::from_name(format!("invoke_agent {name}"))
        };
        authority.scope = narrowed(authority.scope, scope);
        authority.actors.push(name.clone());
        authority.depth += 1;
        let identity = Arc::new(Identity {
            name,
            version,
            task_id,
            handoff_id: arrival.handoff_id,
            onward: authority,
        });
        AgentRun {
            span: OpenSpan::start(builder, &parent.with_value(identity.clone())),
            identity,
            form: arrival.form.unwrap_or(HashForm::Jcs),
            verified: arrival.verified,
            schema_valid: arrival.schema_valid,
            in_progress: AtomicBool::new(false),
        }
    }
}

/// One agent working on one task.
#[derive(Debug)]
#[must_use = "a run ends when it is dropped"]
pub struct AgentRun {
    pub(crate) span: OpenSpan,
    pub(crate) identity: Arc<Identity>,
    form: HashForm,
    verified: Option<bool>,
    schema_valid: Option<bool>,
    in_progress: AtomicBool,
}

impl AgentRun {
    /// The context in which this run is current. Give it to a future's `with_context`, or to a thread.
    pub fn context(&self) -> Context {
        self.span.0.clone()
    }

    /// Makes this run current on this thread. Do not hold the guard across an `await`.
    pub fn enter(&self) -> ContextGuard {
        self.context().attach()
    }

    /// The id that joins every agent of this task.
    pub fn workflow_id(&self) -> &str {
        self.identity.onward.workflow.as_deref().unwrap_or_default()
    }

    /// Whom the work is for.
    pub fn principal(&self) -> Option<&str> {
        self.identity.onward.principal.as_deref()
    }

    /// What this run may do and pass on, if anybody has said.
    pub fn scope(&self) -> Option<&[String]> {
        self.identity.onward.scope.as_deref()
    }

    /// Hops from the first agent.
    pub fn depth(&self) -> u32 {
        self.identity.onward.depth - 1
    }

    /// Whether the payload's hash is the sender's. `None` if there was nothing to compare.
    pub fn verified(&self) -> Option<bool> {
        self.verified
    }

    /// Whether the payload fits its schema, if one was given.
    pub fn schema_valid(&self) -> Option<bool> {
        self.schema_valid
    }

    /// Records the hash of the answer that goes back to the sender.
    pub fn result<T: Payload + ?Sized>(&self, answer: &T) {
        self.span.set("handoff.result_sha256", try_sha256(answer, self.form));
    }

    /// Records that the task has moved to `state`.
    pub fn state(&self, state: TaskState) {
        self.in_progress.store(matches!(state, TaskState::Submitted | TaskState::Working), Relaxed);
        let attributes = Attributes::new()
            .maybe("handoff.id", self.identity.handoff_id.clone())
            .with("task.state", state.name());
        self.emit("agent.task_state", &self.span.0, attributes, None);
    }

    /// Marks the run as failed.
    pub fn fail<E: fmt::Display + ?Sized>(&self, error: &E) {
        self.span.fail(error);
        self.conclude(TaskState::Failed);
    }

    /// A task that never said otherwise ends with its span, and a parked one stays parked.
    fn conclude(&self, state: TaskState) {
        if self.in_progress.load(Relaxed) {
            self.state(state);
        }
    }

    /// The current context if it is inside this run and the sampler kept its span, or else the run's own.
    pub(crate) fn anchor(&self) -> Context {
        Context::map_current(|current| {
            let inside = Identity::of(current).is_some_and(|run| Arc::ptr_eq(run, &self.identity));
            if inside && current.span().span_context().is_sampled() {
                current
            } else {
                &self.span.0
            }
            .clone()
        })
    }

    /// Records an event: in the log, or on the span if there is no logger.
    pub(crate) fn emit(
        &self,
        name: &'static str,
        context: &Context,
        attributes: Attributes,
        body: Option<String>,
    ) {
        let attributes = attributes
            .with("gen_ai.agent.name", self.identity.name.clone())
            .with("workflow.id", self.workflow_id().to_owned())
            .maybe("handoff.task_id", self.identity.task_id.clone());
        match SETTINGS.get() {
            Some(settings) => {
                settings.logger.log(name, context.span().span_context(), &attributes.0, body)
            }
            None => context.span().add_event(name, attributes.maybe("body", body).0),
        }
    }
}

impl Drop for AgentRun {
    fn drop(&mut self) {
        self.conclude(if std::thread::panicking() {
            TaskState::Failed
        } else {
            TaskState::Completed
        });
    }
}

/// What joins a log line to its workflow. It prints as `key=value` pairs, and serializes as a map.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct LogFields(pub std::collections::BTreeMap<&'static str, String>);

/// The trace, span, task, workflow and agent of the current context, for a logger's formatter.
pub fn log_fields() -> LogFields {
    Context::map_current(|context| {
        let (span, run) = (context.span(), Identity::of(context));
        let span = Some(span.span_context()).filter(|span| span.is_valid());
        let fields = [
            ("trace_id", span.map(|span| span.trace_id().to_string())),
            ("span_id", span.map(|span| span.span_id().to_string())),
            ("task_id", run.and_then(|run| run.task_id.clone())),
            ("workflow.id", run.and_then(|run| run.onward.workflow.clone())),
            ("agent", run.map(|run| run.name.clone())),
        ];
        LogFields(fields.into_iter().filter_map(|(key, value)| Some((key, value?))).collect())
    })
}

impl fmt::Display for LogFields {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Quoted, because ids come from the sender and must not be able to start a line.
        f.write_str(
            &self
                .0
                .iter()
                .map(|(key, value)| format!("{key}={value:?}"))
                .collect::<Vec<_>>()
                .join(" "),
        )
    }
}
