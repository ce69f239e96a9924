//! OpenAI's chat completions.

use serde_json::{Value as Json, json};
use tracebaton_analysis::explain::{Call, Case, Turn};
use tracebaton_analysis::reconstruct::Role;

use super::{call_id, result_of};

pub fn request(case: &Case, turns: &[Turn]) -> Json {
    let mut messages = Vec::new();
    for (at, turn) in
        turns.iter().enumerate().filter(|(_, it)| !it.text.is_empty() || !it.calls.is_empty())
    {
        let mut message = json!({"role": turn.role, "content": turn.text});
        let calls =
            || turn.calls.iter().enumerate().map(|(count, call)| (call_id(at, count), call));
        if !turn.calls.is_empty() {
            let function =
                |call: &Call| json!({"name": call.tool, "arguments": call.arguments.to_string()});
            message["tool_calls"] = calls()
                .map(|(id, call)| json!({"id": id, "type": "function", "function": function(call)}))
                .collect();
        }
        messages.push(message);
        messages.extend(calls().map(
            |(id, call)| json!({"role": "tool", "tool_call_id": id, "content": result_of(call)}),
        ));
    }
    let mut request = json!({"model": case.model, "messages": messages});
    if !case.tools.is_empty() {
        request["tools"] =
            case.tools.iter().map(|tool| json!({"type": "function", "function": tool})).collect();
    }
    case.temperature.inspect(|it| request["temperature"] = json!(it));
    case.max_tokens.inspect(|it| request["max_completion_tokens"] = json!(it));
    request
}

pub fn reply(response: &Json) -> Option<(Turn, bool)> {
    let choice = response["choices"].get(0)?;
    let message = choice.get("message")?;
    let text = |keys: [&str; 2]| {
        keys.iter().find_map(|key| message[key].as_str()).unwrap_or_default().to_owned()
    };
    let calls = message["tool_calls"].as_array().into_iter().flatten().map(|call| {
        let (name, arguments) =
            (call["function"]["name"].as_str().unwrap_or_default(), &call["function"]["arguments"]);
        Call::new(name, &arguments.as_str().map_or_else(|| arguments.to_string(), Into::into))
    });
    let reasoning = text(["reasoning_content", "reasoning"]);
    let turn = Turn {
        reasoning,
        calls: calls.collect(),
        ..Turn::new(Role::Assistant, text(["content", "refusal"]))
    };
    Some((turn, choice["finish_reason"] == "length"))
}
