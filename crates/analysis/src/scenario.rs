//! Writes the records of a workflow in a few lines, for tests.
//!
//! ```
//! # use tracebaton_analysis::scenario::Scenario;
//! let mut s = Scenario::new();
//! s.agent("intake", |s| {
//!     s.tool("read_document", "{}", "Annual income: 96,000");
//!     s.handoff("intake", "compliance", |s| {
//!         s.agent("compliance", |s| s.model("Income: 96,000", "Approved"))
//!     })
//!     .with("handoff.scope", "read:extracted")
//! });
//! assert_eq!(s.records().len(), 5);
//! ```
//!
//! Spans nest as the closures do, the clock ticks a millisecond at each start and end, and a record
//! is received as it ends. Methods such as [`Scenario::with`] change the record that ended last.

use std::{sync::Arc, time::Duration};

use serde_json::json;
use tracebaton_model::{
    Attributes, Emitter, Event, Link, Log, Record, Span, SpanId, StatusCode, Timestamp, TraceId,
    Value,
};

use crate::{Moment, Rules, Workflow, analyze};

#[derive(Debug, Clone)]
pub struct Scenario {
    records: Vec<Record>,
    /// The spans that have started and not ended, outermost first.
    open: Vec<Span>,
    trace_id: TraceId,
    emitter: Arc<Emitter>,
    now: Timestamp,
    last_id: u64,
}

impl Default for Scenario {
    fn default() -> Self {
        Self::new()
    }
}

impl Scenario {
    /// 2027-01-01T00:00:00Z.
    pub const START: Timestamp = Timestamp(1_798_761_600_000_000_000);

    pub fn new() -> Self {
        Self::numbered(0)
    }

    /// A scenario that shares no id with one of another number.
    pub fn numbered(number: u32) -> Self {
        let last_id = (u64::from(number) << 32) + 1;
        Self {
            records: Vec::new(),
            open: Vec::new(),
            trace_id: trace_id(last_id),
            emitter: emitter("app"),
            now: Self::START,
            last_id,
        }
    }

    /// One that has already happened.
    pub fn recorded(records: Vec<Record>) -> Self {
        let ends = records.iter().map(|it| it.as_span().map_or(it.time(), |span| span.end));
        Self { now: ends.max().unwrap_or(Self::START), records, ..Self::new() }
    }

    pub fn records(&self) -> Vec<Record> {
        self.records.clone()
    }

    /// The workflow once nothing more can arrive.
    pub fn settled(&self, rules: &Rules) -> Workflow {
        analyze(&self.records, rules).expect("the scenario has a span").at(Moment::SETTLED)
    }

    pub fn now(&self) -> Timestamp {
        self.now
    }

    pub fn wait(&mut self, duration: Duration) -> &mut Self {
        self.now = self.now + duration;
        self
    }

    /// A span with no attributes, around whatever `inside` adds.
    pub fn span(&mut self, name: &str, inside: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        let span_id = SpanId::from_bytes(&self.next_id().to_be_bytes()).expect("ids start at 1");
        let span = Span {
            parent_id: self.open.last().map(|parent| parent.span_id),
            name: name.into(),
            start: self.tick(),
            ..Span::new(self.trace_id, span_id, self.emitter.clone())
        };
        self.open.push(span);
        inside(self);
        let mut span = self.open.pop().expect("pushed above");
        span.end = self.tick();
        span.receipt.at = span.end;
        self.records.push(span.into());
        self
    }

    /// An agent run. For one that does nothing, `inside` is `|s| s`.
    pub fn agent(&mut self, name: &str, inside: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        self.span(&format!("invoke_agent {name}"), inside)
            .with("gen_ai.operation.name", "invoke_agent")
            .with("gen_ai.agent.name", name)
    }

    pub fn handoff(
        &mut self,
        sender: &str,
        receiver: &str,
        inside: impl FnOnce(&mut Self) -> &mut Self,
    ) -> &mut Self {
        self.span("agent.handoff", inside)
            .with("handoff.sender", sender)
            .with("handoff.receiver", receiver)
    }

    /// A model call with one message each way.
    pub fn model(&mut self, prompt: &str, reply: &str) -> &mut Self {
        let message =
            |role, text| json!([{"role": role, "parts": [{"type": "text", "content": text}]}]);
        self.chat(&message("user", prompt), &message("assistant", reply))
    }

    /// A model call, given its messages in the GenAI conventions' form.
    pub fn chat(&mut self, input: &serde_json::Value, output: &serde_json::Value) -> &mut Self {
        self.span("chat test-model", |s| s)
            .with("gen_ai.operation.name", "chat")
            .with("gen_ai.request.model", "test-model")
            .with("gen_ai.input.messages", input.to_string())
            .with("gen_ai.output.messages", output.to_string())
    }

    pub fn tool(&mut self, name: &str, arguments: &str, result: &str) -> &mut Self {
        self.tool_around(name, |s| s)
            .with("gen_ai.tool.call.arguments", arguments)
            .with("gen_ai.tool.call.result", result)
    }

    /// A tool call without content, around whatever `inside` adds.
    pub fn tool_around(
        &mut self,
        name: &str,
        inside: impl FnOnce(&mut Self) -> &mut Self,
    ) -> &mut Self {
        self.span(&format!("execute_tool {name}"), inside)
            .with("gen_ai.operation.name", "execute_tool")
            .with("gen_ai.tool.name", name)
    }

    /// A log record in the open span, if there is one.
    pub fn log(&mut self, body: &str) -> &mut Self {
        let mut log = Log {
            trace_id: self.open.last().map(|span| span.trace_id),
            span_id: self.open.last().map(|span| span.span_id),
            time: self.tick(),
            body: body.into(),
            ..Log::new(self.emitter.clone())
        };
        log.receipt.at = log.time;
        self.records.push(log.into());
        self
    }

    /// An event on the open span.
    pub fn event(&mut self, name: &str, attributes: &[(&str, &str)]) -> &mut Self {
        let (time, attributes) = (self.tick(), attributes.iter().copied().collect());
        let event = Event { time, name: name.into(), attributes, dropped_attributes: 0 };
        self.open.last_mut().expect("an event needs an open span").events.push(event);
        self
    }

    /// What `inside` adds starts a new trace, with no parent.
    pub fn trace(&mut self, inside: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        let fresh = trace_id(self.next_id());
        let outer = (std::mem::take(&mut self.open), std::mem::replace(&mut self.trace_id, fresh));
        inside(self);
        (self.open, self.trace_id) = outer;
        self
    }

    /// What `inside` adds comes from another service.
    pub fn service(
        &mut self,
        name: &str,
        inside: impl FnOnce(&mut Self) -> &mut Self,
    ) -> &mut Self {
        let outer = std::mem::replace(&mut self.emitter, emitter(name));
        inside(self);
        self.emitter = outer;
        self
    }

    pub fn with(&mut self, key: &str, value: impl Into<Value>) -> &mut Self {
        let attributes: &mut Attributes = match self.records.last_mut().expect("a record") {
            Record::Span(span) => &mut Arc::make_mut(span).attributes,
            Record::Log(log) => &mut Arc::make_mut(log).attributes,
        };
        attributes.0.retain(|(name, _)| name != key);
        attributes.push(key, value);
        self
    }

    /// Changes the last span in any way.
    pub fn edit(&mut self, change: impl FnOnce(&mut Span)) -> &mut Self {
        let Some(Record::Span(span)) = self.records.last_mut() else {
            panic!("the last record is not a span");
        };
        change(Arc::make_mut(span));
        self
    }

    pub fn failed(&mut self) -> &mut Self {
        self.edit(|span| span.status.code = StatusCode::Error)
    }

    /// A link to the last record, for [`Scenario::linked`].
    pub fn link(&self) -> Link {
        let last = self.records.last().expect("a record");
        Link { trace_id: last.trace_id(), span_id: last.span_id(), ..Link::default() }
    }

    pub fn linked(&mut self, link: &Link) -> &mut Self {
        self.edit(|span| span.links.push(link.clone()))
    }

    /// Takes the last record back, as if it had not arrived.
    pub fn lost(&mut self) -> &mut Self {
        self.records.pop();
        self
    }

    fn tick(&mut self) -> Timestamp {
        self.wait(Duration::from_millis(1)).now
    }

    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }
}

fn trace_id(number: u64) -> TraceId {
    TraceId::from_bytes(&u128::from(number).to_be_bytes()).expect("ids start at 1")
}

fn emitter(service: &str) -> Arc<Emitter> {
    let resource = [("service.name", service)].into_iter().collect();
    Arc::new(Emitter { resource, ..Emitter::default() })
}
