//! OpenAI's chat completions and responses APIs, which many other servers speak too.

use http::{Method, StatusCode};
use serde_json::json;
use tracebaton_analysis::{Json, Object};

use super::Refusal;
use super::completion::{Completion, PartKind, Position, Usage, indexed};
use super::model::Endpoint;

pub fn endpoint(method: &Method, path: &[&str]) -> Option<Endpoint> {
    Some(match (method.as_str(), path) {
        ("POST", ["chat", "completions"]) => Endpoint::Call("chat", fold_chat),
        ("POST", ["completions"]) => Endpoint::Call("text_completion", fold_chat),
        ("POST", ["embeddings"]) => Endpoint::Call("embeddings", fold_chat),
        ("POST", ["responses"] | ["responses", "compact"]) => Endpoint::Call("chat", fold_response),
        ("POST", ["responses", "input_tokens"]) => Endpoint::Aside("count_tokens"),
        ("GET", ["models"] | ["models", _] | ["responses", _, "input_items"])
        | ("GET" | "DELETE", ["responses", _])
        | ("POST", ["responses", _, "cancel"]) => Endpoint::Housekeeping,
        _ => return None,
    })
}

pub fn error(refusal: &Refusal) -> String {
    let kind = match refusal.status() {
        StatusCode::UNAUTHORIZED => "authentication_error",
        StatusCode::FORBIDDEN => "permission_error",
        status if status.is_server_error() => "server_error",
        _ => "invalid_request_error",
    };
    let (message, code) = (&refusal.message, refusal.reason());
    json!({"error": {"message": message, "type": kind, "param": null, "code": code}}).to_string()
}

/// A whole reply has the form of one chunk.
fn fold_chat(completion: &mut Completion, chunk: &Object) -> bool {
    completion.identify(chunk);
    count(completion, chunk);
    for (choice, fields) in indexed(chunk.get("choices")) {
        let at = |index, kind| Position { choice, index, kind };
        let message = fields.any(&["delta", "message"]).and_then(Json::object).unwrap_or_default();
        let thought = message.any(&["reasoning_content", "reasoning"]);
        completion.append(at(0, PartKind::Reasoning), thought);
        for text in [message.get("content"), message.get("refusal"), fields.get("text")] {
            match text.and_then(Json::items) {
                Some(blocks) => append_texts(completion, at(0, PartKind::Text), blocks),
                None => completion.append(at(0, PartKind::Text), text),
            }
        }
        for (index, call) in indexed(message.get("tool_calls")) {
            let at = at(index, PartKind::ToolCall);
            let tool = call.any(&["function", "custom"]).and_then(Json::object).unwrap_or_default();
            completion.name_call(at, tool.get("name"), call.get("id"));
            completion.append(at, tool.any(&["arguments", "input"]));
        }
        completion.end_choice(choice, fields.get("finish_reason"));
    }
    false
}

fn fold_response(completion: &mut Completion, event: &Object) -> bool {
    let index = event.get("output_index").and_then(Json::count).unwrap_or_default();
    let kind = match event.string(&["type"]).as_deref() {
        Some("response.output_text.delta" | "response.refusal.delta") => PartKind::Text,
        Some("response.reasoning_summary_text.delta" | "response.reasoning_text.delta") => {
            PartKind::Reasoning
        }
        Some(
            "response.function_call_arguments.delta" | "response.custom_tool_call_input.delta",
        ) => PartKind::ToolCall,
        Some("response.output_item.added") => {
            let item = event.get("item").and_then(Json::object);
            item.inspect(|item| add_item(completion, index, item));
            return false;
        }
        Some("error") => {
            let fields = event.members().iter().filter(|(key, _)| *key != "type");
            completion.error = Some(super::object_of(fields.map(|(key, it)| (*key, it.text()))));
            return true;
        }
        Some(_) => {
            let response = event.get("response").and_then(Json::object);
            return response.is_some_and(|it| take_response(completion, &it));
        }
        None => return take_response(completion, event),
    };
    completion.append(Position { choice: 0, index, kind }, event.get("delta"));
    false
}

/// Whether the response is at its end.
fn take_response(completion: &mut Completion, response: &Object) -> bool {
    completion.identify(response);
    if matches!(response.string(&["status"]).as_deref(), Some("queued" | "in_progress")) {
        return false;
    }
    count(completion, response);
    completion.error = response.get("error").map(|it| it.text().into());
    completion.end_choice(0, response.get("status"));
    let output: Vec<_> = indexed(response.get("output")).collect();
    if !output.is_empty() {
        completion.clear();
    }
    output.iter().for_each(|(index, item)| add_item(completion, *index, item));
    response.get("status").is_some()
}

fn add_item(completion: &mut Completion, index: u64, item: &Object) {
    let at = |kind| Position { choice: 0, index, kind };
    let blocks = |key| item.get(key).and_then(Json::items).unwrap_or_default();
    match item.string(&["type"]).as_deref() {
        Some("message") => append_texts(completion, at(PartKind::Text), blocks("content")),
        Some("reasoning") => {
            let thoughts = [blocks("summary"), blocks("content")].concat();
            append_texts(completion, at(PartKind::Reasoning), thoughts);
        }
        // A call of the client's tool, or of one that the provider runs.
        Some(_) => {
            let at = at(PartKind::ToolCall);
            completion.name_call(at, item.any(&["name", "type"]), item.any(&["call_id", "id"]));
            completion.append(at, item.any(&["arguments", "input", "action"]));
        }
        None => {}
    }
}

fn append_texts(completion: &mut Completion, at: Position, blocks: Vec<Json>) {
    for block in blocks.into_iter().filter_map(Json::object) {
        completion.append(at, block.any(&["text", "refusal"]));
    }
}

fn count(completion: &mut Completion, reply: &Object) {
    let Some(usage) = reply.get("usage").and_then(Json::object) else { return };
    let detail = |keys: &[&str], key| usage.any(keys)?.get(key)?.count();
    let of_input = ["prompt_tokens_details", "input_tokens_details"];
    let of_output = ["completion_tokens_details", "output_tokens_details"];
    completion.usage = Usage {
        input: usage.any(&["prompt_tokens", "input_tokens"]).and_then(Json::count),
        output: usage.any(&["completion_tokens", "output_tokens"]).and_then(Json::count),
        cache_read: detail(&of_input, "cached_tokens"),
        cache_write: detail(&of_input, "cache_write_tokens"),
        reasoning: detail(&of_output, "reasoning_tokens"),
        excludes_cached: false,
    };
}
