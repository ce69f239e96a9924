//! The steps of a story, recorded as a well-instrumented agent would record them.

use std::time::Duration;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tracebaton_analysis::scenario::Scenario;
use tracebaton_model::const_hex;

const MODEL: &str = "gpt-4o-mini";

/// A handoff, and the agent that receives it.
pub struct Hop<'a> {
    pub sender: &'a str,
    pub receiver: &'a str,
    pub receiver_version: &'a str,
    pub principal: &'a str,
    pub task: String,
    pub scope: &'a str,
    pub payload: &'a str,
}

pub trait Script {
    /// A model call that reads `input` and gives its reasons for answering `reply`.
    fn think(&mut self, input: &str, reasoning: &str, reply: &str) -> &mut Self;

    /// Likewise, where the model asks for a tool.
    fn think_to_call(
        &mut self,
        input: &str,
        reasoning: &str,
        tool: &str,
        arguments: &Value,
    ) -> &mut Self;

    fn use_tool(&mut self, name: &str, arguments: &str, result: &str) -> &mut Self;

    /// A log line that marks `output` as what the agent produced.
    fn produce(&mut self, line: &str, output: &str) -> &mut Self;

    fn decide(&mut self, kind: &str, outcome: &str, reasoning: &str) -> &mut Self;

    /// Hands off, and runs the receiver around whatever `inside` adds.
    fn hand_off(&mut self, hop: &Hop, inside: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self;
}

impl Script for Scenario {
    fn think(&mut self, input: &str, reasoning: &str, reply: &str) -> &mut Self {
        let part = |kind, text| json!({"type": kind, "content": text});
        let asked = json!([{"role": "user", "parts": [part("text", input)]}]);
        let parts = [part("reasoning", reasoning), part("text", reply)];
        let answered = json!([{"role": "assistant", "parts": parts}]);
        let (read, written) = (input.len() / 4 + 180, (reasoning.len() + reply.len()) / 4);
        self.span(&format!("chat {MODEL}"), |s| s.wait(millis(300 + 11 * written)))
            .with("gen_ai.operation.name", "chat")
            .with("gen_ai.provider.name", "openai")
            .with("gen_ai.request.model", MODEL)
            .with("gen_ai.usage.input_tokens", read as i64)
            .with("gen_ai.usage.output_tokens", written as i64)
            .with("gen_ai.input.messages", asked.to_string())
            .with("gen_ai.output.messages", answered.to_string())
    }

    fn think_to_call(
        &mut self,
        input: &str,
        reasoning: &str,
        tool: &str,
        arguments: &Value,
    ) -> &mut Self {
        let call = json!({"type": "tool_call", "name": tool, "arguments": arguments});
        let parts = json!([{"type": "reasoning", "content": reasoning}, call]);
        let answered = json!([{"role": "assistant", "parts": parts}]);
        self.think(input, reasoning, "").with("gen_ai.output.messages", answered.to_string())
    }

    fn use_tool(&mut self, name: &str, arguments: &str, result: &str) -> &mut Self {
        self.tool_around(name, |s| s.wait(millis(40 + result.len())))
            .with("gen_ai.tool.call.arguments", arguments)
            .with("gen_ai.tool.call.result", result)
    }

    fn produce(&mut self, line: &str, output: &str) -> &mut Self {
        self.log(line).with("output_sha256", sha256(output)).with("handoff.hash_form", "bytes")
    }

    fn decide(&mut self, kind: &str, outcome: &str, reasoning: &str) -> &mut Self {
        let fields = [
            ("decision.type", kind),
            ("decision.outcome", outcome),
            ("decision.reasoning", reasoning),
        ];
        self.event("agent.decision", &fields)
    }

    fn hand_off(&mut self, hop: &Hop, inside: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        self.handoff(hop.sender, hop.receiver, |s| {
            s.agent(hop.receiver, inside)
                .with("gen_ai.agent.version", hop.receiver_version)
                .with("handoff.task_id", &*hop.task)
                .with("handoff.received_payload_sha256", sha256(hop.payload))
                .with("handoff.effective_scope", hop.scope)
        })
        .with("handoff.task_id", &*hop.task)
        .with("handoff.principal", hop.principal)
        .with("handoff.scope", hop.scope)
        .with("handoff.payload", hop.payload)
        .with("handoff.payload_sha256", sha256(hop.payload))
        .with("handoff.hash_form", "bytes")
    }
}

fn sha256(text: &str) -> String {
    const_hex::encode(Sha256::digest(text))
}

fn millis(count: usize) -> Duration {
    Duration::from_millis(count as u64)
}
