//! Anthropic's messages API.

use http::{Method, StatusCode};
use serde_json::json;
use tracebaton_analysis::{Json, Object};

use super::completion::{Completion, PartKind, Position, indexed};
use super::model::Endpoint;
use super::{Refusal, Request};

pub fn endpoint(method: &Method, path: &[&str]) -> Option<Endpoint> {
    match (method.as_str(), path) {
        ("POST", ["messages"]) => Some(Endpoint::Call("chat", fold)),
        ("POST", ["messages", "count_tokens"]) => Some(Endpoint::Aside("count_tokens")),
        _ => None,
    }
}

pub fn is_client(request: Request) -> bool {
    request.headers.contains_key("anthropic-version") || request.segments().contains(&"messages")
}

pub fn error(refusal: &Refusal) -> String {
    let kind = match refusal.status() {
        StatusCode::UNAUTHORIZED => "authentication_error",
        StatusCode::FORBIDDEN => "permission_error",
        StatusCode::NOT_FOUND => "not_found_error",
        status if status.is_server_error() => "api_error",
        _ => "invalid_request_error",
    };
    let mut error = json!({"type": kind, "message": refusal.message});
    refusal.reason().inspect(|reason| error["code"] = json!(reason));
    json!({"type": "error", "error": error}).to_string()
}

fn fold(completion: &mut Completion, event: &Object) -> bool {
    let index = event.get("index").and_then(Json::count).unwrap_or_default();
    let inner = |key| event.get(key).and_then(Json::object).unwrap_or_default();
    match event.string(&["type"]).as_deref() {
        Some("message") | None => add_message(completion, event),
        Some("message_start") => add_message(completion, &inner("message")),
        Some("content_block_start") => add_block(completion, index, &inner("content_block")),
        Some("content_block_delta") => add_block(completion, index, &inner("delta")),
        Some("message_delta") => {
            completion.end_choice(0, inner("delta").get("stop_reason"));
            count(completion, &inner("usage"));
        }
        Some("message_stop") => return true,
        _ => {}
    }
    false
}

fn add_message(completion: &mut Completion, message: &Object) {
    completion.identify(message);
    completion.end_choice(0, message.get("stop_reason"));
    count(completion, &message.get("usage").and_then(Json::object).unwrap_or_default());
    indexed(message.get("content")).for_each(|(index, it)| add_block(completion, index, &it));
}

/// A block, or a piece of one.
fn add_block(completion: &mut Completion, index: u64, block: &Object) {
    let at = |kind| Position { choice: 0, index, kind };
    completion.append(at(PartKind::Text), block.get("text"));
    completion.append(at(PartKind::Reasoning), block.get("thinking"));
    completion.append(at(PartKind::ToolCall), block.get("partial_json"));
    if let Some(input) = block.get("input") {
        completion.name_call(at(PartKind::ToolCall), block.get("name"), block.get("id"));
        // A streamed call starts with an empty input, which its pieces replace.
        let is_given = input.object().is_none_or(|it| !it.members().is_empty());
        completion.append(at(PartKind::ToolCall), is_given.then_some(input));
    }
}

/// Each event gives the totals so far, of those counts that it has.
fn count(completion: &mut Completion, given: &Object) {
    let usage = &mut completion.usage;
    usage.excludes_cached = true;
    for (own, key) in [
        (&mut usage.input, "input_tokens"),
        (&mut usage.output, "output_tokens"),
        (&mut usage.cache_read, "cache_read_input_tokens"),
        (&mut usage.cache_write, "cache_creation_input_tokens"),
    ] {
        *own = given.get(key).and_then(Json::count).max(*own);
    }
}
