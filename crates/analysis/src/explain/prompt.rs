//! A model call's prompt: its stable hash, the tools it offered and the settings it ran with.

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use tracebaton_model::{Attributes, Value, hex_id};
use utoipa::ToSchema;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use crate::reconstruct::{PartKind, Reconstruction, StepIx, StepKind};

hex_id!(
    /// Of a prompt's roles and texts, after masking. It is the same in every process, dialect and
    /// run, and leaves out tool call ids. It is not cryptographic.
    PromptHash, 16, "prompt hash"
);

/// A tool as a model is told of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Tool {
    pub name: String,
    #[serde(default)]
    pub description: String,
    /// A JSON Schema.
    #[serde(default)]
    #[schema(value_type = Object)]
    pub parameters: Json,
}

/// Hashes prompts, and each distinct text in them once.
#[derive(Default)]
pub(super) struct Hasher {
    by_passage: Vec<u64>,
    buffer: Vec<u8>,
}

impl Hasher {
    /// `None` unless the whole prompt is on record.
    pub fn hash(&mut self, workflow: &Reconstruction, call: StepIx) -> Option<PromptHash> {
        let content = workflow.content(call);
        if content.input.is_empty() || content.incomplete || content.withheld.is_some() {
            return None;
        }
        self.buffer.clear();
        for message in &content.input {
            for part in &message.parts {
                let at = part.text.index();
                self.by_passage.resize(self.by_passage.len().max(at + 1), 0);
                if self.by_passage[at] == 0 {
                    self.by_passage[at] = xxh3_64(part.text.as_bytes());
                }
                // Dialects disagree on whose message a tool's result is.
                let role = if part.kind == PartKind::ToolResult { 0 } else { message.role as u8 };
                self.buffer.extend([role, part.kind as u8]);
                self.buffer.extend(self.by_passage[at].to_le_bytes());
                let called = part.tool.as_ref().filter(|_| part.kind == PartKind::ToolCall);
                self.buffer.extend(called.map_or(&[][..], |tool| tool.as_bytes()));
            }
        }
        PromptHash::from_bytes(&xxh3_128(&self.buffer).to_be_bytes())
    }
}

impl Reconstruction<'_> {
    pub fn prompt_hash(&self, call: StepIx) -> Option<PromptHash> {
        Hasher::default().hash(self, call)
    }

    /// Whether the recorded prompt leaves out the results of tools that the agent had called.
    pub(super) fn prompt_lacks_results(&self, call: StepIx) -> bool {
        let previous = self
            .neighbours(call)
            .0
            .find(|it| matches!(self[*it].kind, StepKind::ToolCall | StepKind::ModelCall));
        previous.is_some_and(|it| self[it].kind == StepKind::ToolCall)
            && !self.content(call).input_parts().rev().any(|part| part.kind == PartKind::ToolResult)
    }

    /// The attributes that describe a model call: its own, its log records', and those around it.
    fn about_call(&self, call: StepIx) -> impl Iterator<Item = &Attributes> {
        let around =
            self.ancestors(call).take_while(move |it| self[*it].run == self[call].run).take(4);
        [call]
            .into_iter()
            .chain(self.descendants(call))
            .chain(around)
            .map(|it| self[it].attributes())
    }

    /// The tools that a model call was offered, where the telemetry lists them.
    pub fn offered_tools(&self, call: StepIx) -> Vec<Tool> {
        let listed = |attributes: &Attributes| {
            let mut tools = Vec::new();
            for (_, value) in attributes
                .iter()
                .filter(|(key, _)| lists_tools(key) || key == "gcp.vertex.agent.llm_request")
            {
                collect_tools(as_json(value), &mut tools);
            }
            tools
        };
        self.about_call(call).map(listed).find(|tools| !tools.is_empty()).unwrap_or_default()
    }

    /// A number that the call was made with, such as `temperature`.
    pub(super) fn setting(&self, call: StepIx, name: &str) -> Option<f64> {
        self.about_call(call).find_map(|attributes| {
            let own = attributes.get(&format!("gen_ai.request.{name}")).map(as_json);
            own.or_else(|| {
                as_json(attributes.get("llm.invocation_parameters")?).get(name).cloned()
            })?
            .as_f64()
        })
    }
}

/// Whether an attribute holds tool definitions and nothing else.
pub(super) fn lists_tools(key: &str) -> bool {
    matches!(key, "gen_ai.tool.definitions" | "ai.prompt.tools" | "gen_ai.agent.tools")
        || key.starts_with("llm.tools.")
}

fn as_json(value: &Value) -> Json {
    let parsed = value.as_str().and_then(|text| serde_json::from_str(text).ok());
    parsed.unwrap_or_else(|| json!(value))
}

/// Each provider and instrumentation wraps a definition in its own way.
fn collect_tools(json: Json, tools: &mut Vec<Tool>) {
    match json {
        Json::Array(items) => items.into_iter().for_each(|item| collect_tools(item, tools)),
        Json::String(text) => match serde_json::from_str(&text) {
            Ok(inner @ (Json::Object(_) | Json::Array(_))) => collect_tools(inner, tools),
            _ if text.contains(char::is_whitespace) => {}
            _ => {
                tools.push(Tool { name: text, description: String::new(), parameters: Json::Null })
            }
        },
        Json::Object(mut fields) => {
            let mut take = |keys: &[&str]| {
                keys.iter().find_map(|key| fields.remove(*key).filter(|it| !it.is_null()))
            };
            if let Some(inner) = take(&["function", "config", "tools", "function_declarations"]) {
                collect_tools(inner, tools);
            } else if let Some(Json::String(name)) = take(&["name"]) {
                let description =
                    take(&["description"]).and_then(|it| it.as_str().map(String::from));
                let parameters =
                    take(&["parameters", "input_schema", "inputSchema", "parameters_json_schema"]);
                tools.push(Tool {
                    name,
                    description: description.unwrap_or_default(),
                    parameters: parameters.unwrap_or_default(),
                });
            }
        }
        _ => {}
    }
}
