//! Anthropic's Messages API.

use serde_json::{Value as Json, json};
use tracebaton_analysis::explain::{Call, Case, Turn};
use tracebaton_analysis::reconstruct::Role;

use super::{call_id, result_of};

pub const VERSION: &str = "2023-06-01";

/// The API requires a limit.
const DEFAULT_MAX_TOKENS: u64 = 4096;

pub fn request(case: &Case, turns: &[Turn]) -> Json {
    let mut messages = Vec::new();
    let mut say = |role: Role, content: Vec<Json>| {
        messages.extend((!content.is_empty()).then(|| json!({"role": role, "content": content})))
    };
    for (at, turn) in turns.iter().enumerate().filter(|(_, turn)| turn.role != Role::System) {
        let calls =
            || turn.calls.iter().enumerate().map(|(count, call)| (call_id(at, count), call));
        let text =
            (!turn.text.trim().is_empty()).then(|| json!({"type": "text", "text": turn.text}));
        let input = |call: &Call| {
            if call.arguments.is_object() {
                call.arguments.clone()
            } else {
                json!({"input": call.arguments})
            }
        };
        let uses = calls().map(|(id, call)| json!({"type": "tool_use", "id": id, "name": call.tool, "input": input(call)}));
        say(turn.role, text.into_iter().chain(uses).collect());
        say(Role::User, calls().map(|(id, call)| json!({"type": "tool_result", "tool_use_id": id, "content": result_of(call)})).collect());
    }
    let mut request = json!({"model": case.model, "max_tokens": case.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS), "messages": messages});
    let system: Vec<_> = turns
        .iter()
        .filter(|turn| turn.role == Role::System)
        .map(|turn| turn.text.as_str())
        .collect();
    if !system.is_empty() {
        request["system"] = system.join("\n\n").into();
    }
    if !case.tools.is_empty() {
        let tools = case.tools.iter().map(|it| json!({"name": it.name, "description": it.description, "input_schema": it.parameters}));
        request["tools"] = tools.collect();
    }
    case.temperature.inspect(|it| request["temperature"] = json!(it));
    request
}

pub fn reply(response: &Json) -> Option<(Turn, bool)> {
    let mut turn = Turn::new(Role::Assistant, "");
    for block in response["content"].as_array()? {
        let field = |name: &str| block[name].as_str().unwrap_or_default();
        match field("type") {
            "text" => turn.text.push_str(field("text")),
            "thinking" => turn.reasoning.push_str(field("thinking")),
            "tool_use" => turn.calls.push(Call::new(field("name"), &block["input"].to_string())),
            _ => {}
        }
    }
    Some((turn, response["stop_reason"] == "max_tokens"))
}
