//! The spans of one exchange, built up as it passes.
//!
//! A model or tool call is one span. A handoff is two: the statement of it, and beneath that a
//! stand-in for the receiver, which may record nothing itself.

use std::sync::{Arc, LazyLock};

use http::HeaderMap;
use tracebaton_analysis::{GATEWAY_SCOPE, Json, Object, response_id};
use tracebaton_model::{
    Attributes, Emitter, Event, Link, Receipt, Record, Span, SpanId, SpanKind, Status, StatusCode,
    Text, Timestamp, TraceId, Value, is_content,
};

use super::framing::Framing;
use super::threads::{Cue, Place};
use super::{MOST_KEPT, Threads, headers};
use crate::{Attested, Authority, TraceContext};

static EMITTER: LazyLock<Arc<Emitter>> = LazyLock::new(|| {
    Arc::new(Emitter {
        resource: [("service.name", "tracebaton-gateway")].into_iter().collect(),
        scope_name: GATEWAY_SCOPE.into(),
        ..Emitter::default()
    })
});

/// What a request says, and who will read its reply.
pub struct Account {
    pub(super) role: Role,
    pub(super) name: Text,
    pub(super) notes: Notes,
    /// Cues to the call that this one follows from, the surest first.
    pub(super) follows: Vec<Cue>,
    pub(super) reader: Option<Box<dyn Reader>>,
}

pub(super) enum Role {
    /// Of a model or a tool.
    Call,
    Handoff {
        receiver: Text,
        handed: Option<Cue>,
    },
    /// Checked like a call, but no step of the agent's work.
    Aside,
    /// A question about a task, which is worth a record if it tells the task's state.
    FollowUp,
}

/// Reads one protocol's replies.
pub(super) trait Reader: Send {
    /// Whether that was the last message of the answer.
    fn read(&mut self, message: &Object, now: Timestamp) -> bool;

    /// `is_whole` is whether it was given the whole answer.
    fn finish(self: Box<Self>, notes: &mut Notes, is_whole: bool);
}

#[derive(Default)]
pub(super) struct Notes {
    pub attributes: Attributes,
    /// For the stand-in's span.
    pub of_receiver: Attributes,
    pub events: Vec<Event>,
    /// A word for its kind, and the message.
    pub failure: Option<(Text, Text)>,
    /// Cues to the caller's next calls.
    pub leaves: Vec<Cue>,
    /// The cue to an A2A task, which lasts.
    pub task: Option<Cue>,
    /// Whether the receiver is still at work on it.
    pub goes_on: bool,
    /// Some content was too large to keep, or unreadable.
    pub is_partial: bool,
}

impl Notes {
    pub fn note(&mut self, key: &str, value: Option<impl Into<Value>>) {
        value.into_iter().for_each(|value| self.attributes.push(key, value));
    }

    pub fn content(&mut self, key: &str, text: Option<&str>) {
        self.is_partial |= text.is_some_and(|it| it.len() > MOST_KEPT);
        self.note(key, text.filter(|it| it.len() <= MOST_KEPT));
    }

    /// Every protocol's errors have a `message`, and a `type` or a `code`.
    pub fn fail(&mut self, error: Json) {
        let fields = error.object().unwrap_or_default();
        let kind = fields.any(&["type", "code"]).map_or("error".into(), Json::plain);
        self.failure = Some((kind.into(), fields.get("message").unwrap_or(error).plain().into()));
    }
}

/// The circumstances of a request.
pub struct Setting<'a> {
    pub route: &'a str,
    pub project: &'a str,
    pub authority: &'a Authority,
    pub headers: &'a HeaderMap,
    /// The trace context that the request came with.
    pub context: Option<TraceContext>,
    /// Its time is the request's.
    pub receipt: Receipt,
    /// For ids.
    pub random: [u8; 32],
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ending {
    Answered,
    /// The client went away.
    Cancelled,
    /// The upstream did, or gave no usable answer.
    Broken(String),
    Denied,
    Held,
}

pub struct Recording {
    account: Account,
    span: Span,
    /// What the upstream's own spans hang from: this span, or the receiver's stand-in.
    onward: TraceContext,
    project: Text,
    agent: Text,
    is_allowed: bool,
    status: Option<http::StatusCode>,
    framing: Framing,
    /// Whether the answer's last message has been read.
    is_over: bool,
}

impl Recording {
    pub fn start(mut account: Account, setting: Setting, threads: &Threads) -> Self {
        let Setting { route, project, authority, headers, context, receipt, random } = setting;
        let random = |range: std::ops::Range<usize>| &random[range];
        let span_id = |range| SpanId::from_bytes(random(range)).unwrap_or(SpanId::MAX);
        let follow =
            |cue: &Cue| threads.follow(cue.within(project).within(&authority.agent), receipt.at);
        let followed = account.follows.iter().filter(|_| context.is_none()).find_map(follow);
        let place = match context {
            // A span that is not sampled will never arrive.
            Some(it) => {
                Place { trace_id: it.trace_id, parent_id: it.is_sampled().then_some(it.span_id) }
            }
            None => followed.unwrap_or_else(|| Place {
                trace_id: TraceId::from_bytes(random(0..16)).unwrap_or(TraceId::MAX),
                parent_id: None,
            }),
        };

        let notes = &mut account.notes;
        notes.attributes.push("tracebaton.gateway.route", route);
        notes.note("tracebaton.gateway.trace_inferred", followed.map(|_| true));
        notes.note("workflow.id", headers::text(headers, "x-tracebaton-workflow"));
        let is_handoff = matches!(account.role, Role::Handoff { .. });
        if is_handoff {
            state_authority(authority, notes);
        }
        let own_id = span_id(16..24);
        let onward_id = if is_handoff { span_id(24..32) } else { own_id };
        let span = Span {
            parent_id: place.parent_id,
            name: account.name.clone(),
            kind: SpanKind::Client,
            start: receipt.at,
            receipt,
            ..Span::new(place.trace_id, own_id, EMITTER.clone())
        };
        Self {
            onward: context
                .map_or(TraceContext::new(place.trace_id, onward_id), |it| it.child(onward_id)),
            account,
            span,
            project: project.into(),
            agent: authority.agent.clone(),
            is_allowed: false,
            status: None,
            framing: Framing::default(),
            is_over: false,
        }
    }

    /// The span that decisions belong to.
    pub fn ids(&self) -> (TraceId, SpanId) {
        (self.span.trace_id, self.span.span_id)
    }

    /// The trace context for the upstream.
    pub fn onward(&self) -> TraceContext {
        self.onward
    }

    /// The request is about to be sent. Gives a handoff's unfinished spans, since a task can be long.
    pub fn allow(&mut self, threads: &Threads) -> Vec<Record> {
        self.is_allowed = true;
        let Role::Handoff { receiver, handed } = &self.account.role else { return Vec::new() };
        if let Some(cue) = handed {
            let beneath =
                Place { trace_id: self.span.trace_id, parent_id: Some(self.onward.span_id) };
            threads.leave(cue.within(&self.project).within(receiver), beneath, self.span.start);
        }
        let mut span =
            Span { attributes: self.account.notes.attributes.clone(), ..self.span.clone() };
        span.attributes.push("gen_ai.agent.name", &*self.agent);
        let stand_in = stand_in(&span, self.onward.span_id, receiver, Attributes::default());
        vec![span.into(), stand_in.into()]
    }

    pub fn begin_reply(&mut self, status: http::StatusCode, headers: &HeaderMap) {
        (self.status, self.framing) = (Some(status), Framing::new(headers));
    }

    /// Reads the next bytes of the reply. True once the answer is complete, which a client may
    /// notice before the reply ends.
    pub fn read(&mut self, chunk: &[u8], now: Timestamp) -> bool {
        let Self { account, framing, is_over, .. } = self;
        framing.read(chunk, |message| *is_over = *is_over || account.read(message, now));
        self.is_over || self.framing.is_complete()
    }

    pub fn finish(mut self, ending: Ending, threads: &Threads, now: Timestamp) -> Vec<Record> {
        if ending == Ending::Answered {
            self.framing.end(|message| _ = self.account.read(message, now));
            self.is_over |= !self.framing.is_stream();
        }
        if let Some(reader) = self.account.reader.take().filter(|_| self.is_allowed) {
            let notes = &mut self.account.notes;
            let is_whole = self.is_over && !notes.is_partial && notes.failure.is_none();
            reader.finish(notes, is_whole);
        }
        self.settle_cues(&ending, threads, now);

        let Account { role, mut notes, .. } = self.account;
        let mut span = self.span;
        (span.end, span.receipt.at) = (now.max(span.start), now);
        match &role {
            Role::FollowUp if notes.events.is_empty() => return Vec::new(),
            Role::Handoff { .. } if ending == Ending::Denied => {
                notes.attributes.push("task.state", "rejected");
                notes.attributes.push("gen_ai.agent.name", &*self.agent);
            }
            Role::Call | Role::Handoff { .. } if self.is_allowed => {
                notes.attributes.push("gen_ai.agent.name", &*self.agent);
            }
            // A call that was never made is not one of the agent's. What it would have said is kept.
            _ if !self.is_allowed => {
                span.name = format!("not sent: {}", span.name).into();
                notes.attributes.0.retain(|(key, value)| {
                    let is_kept = key.starts_with("tracebaton.") || key.starts_with("workflow.");
                    is_kept || is_content(key, value)
                });
            }
            _ => {}
        }
        span.status = conclude(&mut notes, ending, self.status);
        let is_answered =
            !notes.events.is_empty() || notes.of_receiver.get("gen_ai.output.messages").is_some();
        if matches!(role, Role::Handoff { .. })
            && self.is_allowed
            && !is_answered
            && span.status == Status::default()
        {
            // Otherwise the stand-in's end would say that the task was completed.
            notes.attributes.push("task.state", "unknown");
        }
        (span.attributes, span.events) = (notes.attributes, notes.events);
        let stand_in = match &role {
            Role::Handoff { receiver, .. } if self.is_allowed => {
                Some(stand_in(&span, self.onward.span_id, receiver, notes.of_receiver))
            }
            _ => None,
        };
        [span].into_iter().chain(stand_in).map(Record::from).collect()
    }

    fn settle_cues(&self, ending: &Ending, threads: &Threads, now: Timestamp) {
        let Account { role, notes, follows, .. } = &self.account;
        let (trace_id, parent_id) = (self.span.trace_id, self.span.parent_id);
        let (place, project) = (Place { trace_id, parent_id }, &self.project);
        let own = |cue: &Cue| cue.within(project).within(&self.agent);
        let may_be_retried = !matches!(ending, Ending::Answered | Ending::Denied)
            || self.status.is_some_and(|it| !it.is_success());
        if !may_be_retried {
            follows.iter().for_each(|cue| threads.spend(own(cue), trace_id, now));
        }
        // An answer that only echoes its request says nothing of a later one like it.
        for cue in notes.leaves.iter().filter(|it| !follows.contains(it)) {
            threads.leave(own(cue), place, now);
        }
        if let Some(task) = &notes.task {
            threads.replace(own(task), place, now);
        }
        if let Some(id) = response_id(&notes.attributes) {
            threads.leave(Cue::response(id).within(project), place, now);
        }
        if let Role::Handoff { receiver, handed: Some(cue) } = role
            && self.is_allowed
            && !notes.goes_on
        {
            threads.spend(cue.within(project).within(receiver), trace_id, now);
        }
    }
}

/// An agent that records its model calls but sends no trace context has each in two traces. For a
/// span of its telemetry that the gateway also recorded, gives a span that links the two.
pub fn link(own: &Span, project: &str, receipt: &Receipt, threads: &Threads) -> Option<Record> {
    let cue = Cue::response(response_id(&own.attributes)?).within(project);
    let place = threads.follow(cue, receipt.at).filter(|it| it.trace_id != own.trace_id)?;
    let link = Link { trace_id: Some(own.trace_id), span_id: Some(own.span_id), ..Link::default() };
    let span = Span {
        name: "seen by the gateway".into(),
        start: own.start,
        end: own.end,
        links: vec![link],
        receipt: receipt.clone(),
        // The same for each delivery of the agent's span.
        ..Span::new(place.trace_id, own.span_id, EMITTER.clone())
    };
    own.is_finished().then(|| span.into())
}

impl Account {
    pub(super) fn new(role: Role, name: impl Into<Text>) -> Self {
        Self { role, name: name.into(), notes: Notes::default(), follows: Vec::new(), reader: None }
    }

    /// Whether that was the last message of the answer.
    fn read(&mut self, message: Option<&[u8]>, now: Timestamp) -> bool {
        if message == Some(b"[DONE]") {
            return true;
        }
        let text = message.map(String::from_utf8_lossy);
        let Some(message) = text.as_deref().and_then(|it| Json::new(it).object()) else {
            self.notes.is_partial = true;
            return false;
        };
        if let Some(error) = message.get("error") {
            self.notes.fail(error);
            return true;
        }
        self.reader.as_mut().is_some_and(|reader| reader.read(&message, now))
    }
}

/// A caller whose credential names no agent goes by the name in its own telemetry, if it has any.
fn state_authority(authority: &Authority, notes: &mut Notes) {
    if authority.attested != Attested::Nothing {
        notes.attributes.push("handoff.sender", &*authority.agent);
    }
    if authority.attested == Attested::Chain {
        let actors = authority.actors.iter().chain([&authority.agent]);
        notes
            .attributes
            .push("handoff.actors", Value::Array(actors.map(|it| it.as_str().into()).collect()));
        notes.note("handoff.principal", authority.principal.as_deref());
    }
}

/// Notes how it ended.
fn conclude(notes: &mut Notes, ending: Ending, status: Option<http::StatusCode>) -> Status {
    let (word, failure) = match ending {
        Ending::Answered => ("answered", None),
        Ending::Cancelled => ("cancelled", None),
        Ending::Held => ("held", None),
        Ending::Denied => ("denied", Some(("policy_denied".into(), Text::default()))),
        Ending::Broken(cause) => ("broken", Some(("upstream_error".into(), cause.into()))),
    };
    let refused = status.filter(|it| !it.is_success()).map(|it| (it.as_str().into(), "".into()));
    notes.attributes.push("tracebaton.gateway.ending", word);
    notes.note("tracebaton.gateway.partial", notes.is_partial.then_some(true));
    notes.note("http.response.status_code", status.map(|it| i64::from(it.as_u16())));
    let Some((kind, message)) = failure.or(notes.failure.take()).or(refused) else {
        return Status::default();
    };
    notes.attributes.push("error.type", &*kind);
    let message = if message.is_empty() { Value::Empty } else { Value::Text(message) };
    Status { code: StatusCode::Error, message }
}

fn stand_in(handoff: &Span, id: SpanId, receiver: &str, mut attributes: Attributes) -> Span {
    attributes.push("gen_ai.operation.name", "invoke_agent");
    attributes.push("gen_ai.agent.name", receiver);
    Span {
        parent_id: Some(handoff.span_id),
        name: format!("invoke_agent {receiver}").into(),
        start: handoff.start,
        end: handoff.end,
        status: Status { code: handoff.status.code, message: Value::Empty },
        attributes,
        receipt: handoff.receipt.clone(),
        ..Span::new(handoff.trace_id, id, handoff.emitter.clone())
    }
}

/// Text that was cut off, without the words at its end that may begin a card number, an address or
/// a secret: masking knows only whole ones.
pub(super) fn without_fragment(text: &str) -> &str {
    let mut kept = text;
    loop {
        let words = kept.trim_end();
        let before = words.trim_end_matches(|it: char| it.is_ascii_graphic());
        if !words[before.len()..].contains(|it: char| it.is_ascii_digit() || it == '@') {
            return kept;
        }
        kept = before;
    }
}
