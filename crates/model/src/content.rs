//! Which parts of a record are content: the bulky, sensitive parts that are stored, guarded and
//! expired apart from the rest.
//!
//! The ledger commits to the two parts separately, so moving the line is a change of format.

use std::sync::Arc;

use crate::{Attributes, Record, Value, Withheld};

/// The event name of a log record whose body is content uploaded for one span.
pub const CONTENT_EVENT: &str = "tracebaton.content";

/// The GenAI conventions' name for an event that scores something.
pub const EVALUATION_EVENT: &str = "gen_ai.evaluation.result";

/// Text longer than this is content under any key: labels and ids are shorter.
const LONGEST_LABEL: usize = 256;

/// Whether an attribute holds content. Log bodies and status messages always do.
pub fn is_content(key: &str, value: &Value) -> bool {
    match value {
        Value::Empty => false,
        Value::Withheld(_) => true,
        _ => names_content(key) || is_bulky(value),
    }
}

fn is_bulky(value: &Value) -> bool {
    match value {
        Value::Text(text) => text.len() > LONGEST_LABEL,
        Value::Bytes(bytes) => bytes.len() > LONGEST_LABEL,
        Value::Array(items) => items.iter().any(is_bulky),
        // Only prompts and payloads are sent as structures.
        Value::Map(entries) => !entries.is_empty(),
        _ => false,
    }
}

/// By where a convention puts content, or else by the key's last word, so that an application's own
/// `user_query` or `app.tool.result` counts too.
fn names_content(key: &str) -> bool {
    let (namespace, rest) = key.split_once('.').unwrap_or((key, ""));
    let under = |names: &[&str]| {
        names.iter().any(|name| {
            rest.strip_prefix(name).is_some_and(|tail| tail.is_empty() || tail.starts_with('.'))
        })
    };
    let by_convention = match namespace {
        "gen_ai" | "llm" | "ai" if under(&["usage", "token_count", "cost"]) => return false,
        "gen_ai" => {
            under(&["prompt", "completion", "retrieval", "input.messages", "output.messages"])
        }
        "handoff" => return rest == "payload",
        "decision" => under(&["reasoning", "input", "options"]),
        "input" | "output" => return rest != "mime_type",
        "llm" => {
            under(&["input_messages", "output_messages", "prompts", "prompt_template", "choices"])
                || under(&["tools", "function_call"])
        }
        "retrieval" | "reranker" | "embedding" => !rest.ends_with("model_name"),
        "ai" => under(&["prompt", "response.toolCalls", "response.object", "response.files"]),
        "langfuse" => {
            under(&["observation.input", "observation.output", "trace.input", "trace.output"])
        }
        "mcp" => under(&["request", "response"]) && !rest.ends_with(".id"),
        "db" => rest == "statement",
        "events" | "all_messages_events" | "crew_agents" | "crew_tasks" | "reason" => true,
        _ => false,
    };
    by_convention || is_content_word(key.rsplit(['.', '_']).next().unwrap_or(key))
}

fn is_content_word(word: &str) -> bool {
    matches!(
        word.strip_suffix('s').unwrap_or(word),
        "prompt"
            | "instruction"
            | "template"
            | "description"
            | "definition"
            | "schema"
            | "history"
            | "input"
            | "request"
            | "query"
            | "question"
            | "task"
            | "context"
            | "payload"
            | "argument"
            | "arg"
            | "kwarg"
            | "parameter"
            | "param"
            | "variable"
            | "option"
            | "output"
            | "response"
            | "completion"
            | "result"
            | "answer"
            | "reply"
            | "summary"
            | "reasoning"
            | "rationale"
            | "thought"
            | "explanation"
            | "message"
            | "msg"
            | "content"
            | "text"
            | "body"
            | "value"
            | "stacktrace"
            | "document"
            | "record"
            | "embedding"
    )
}

impl Record {
    /// Calls `visit` on each content value, always in the same order.
    pub fn for_each_content(&self, mut visit: impl FnMut(&Value)) {
        let (text, attributes): (_, Vec<&Attributes>) = match self {
            Self::Span(span) => {
                let events = span.events.iter().map(|event| &event.attributes);
                let links = span.links.iter().map(|link| &link.attributes);
                (&span.status.message, events.chain(links).collect())
            }
            Self::Log(log) => (&log.body, Vec::new()),
        };
        let entries = [self.attributes()].into_iter().chain(attributes).flat_map(|it| it.iter());
        entries.filter(|(key, value)| is_content(key, value)).for_each(|(_, value)| visit(value));
        if !text.is_empty() {
            visit(text);
        }
    }

    /// Like [`Record::for_each_content`], and in the same order. Copies a record that is shared.
    pub fn for_each_content_mut(&mut self, mut visit: impl FnMut(&mut Value)) {
        let (text, own, attributes): (_, _, Vec<&mut Attributes>) = match self {
            Self::Span(span) => {
                let span = Arc::make_mut(span);
                let events = span.events.iter_mut().map(|event| &mut event.attributes);
                let links = span.links.iter_mut().map(|link| &mut link.attributes);
                (&mut span.status.message, &mut span.attributes, events.chain(links).collect())
            }
            Self::Log(log) => {
                let log = Arc::make_mut(log);
                (&mut log.body, &mut log.attributes, Vec::new())
            }
        };
        let entries = [own].into_iter().chain(attributes).flat_map(|it| it.0.iter_mut());
        entries.filter(|(key, value)| is_content(key, value)).for_each(|(_, value)| visit(value));
        if !text.is_empty() {
            visit(text);
        }
    }

    /// Removes all content that is still present, leaving the reason in its place.
    pub fn withhold_content(&mut self, why: Withheld) {
        self.for_each_content_mut(|value| {
            if !matches!(value, Value::Withheld(_)) {
                *value = Value::Withheld(why);
            }
        });
    }
}
