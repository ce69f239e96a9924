//! Content in one form, whichever dialect it came in.

use std::{ops, sync::Arc};

use serde::{Deserialize, Serialize};
use tracebaton_model::{Text, Withheld};
use utoipa::ToSchema;

/// What went into a step and what came out.
///
/// | Step | `input` | `output` |
/// |---|---|---|
/// | model call | the prompt, system instructions first | the reply |
/// | tool call | one `tool_call` part | one `tool_result` part |
/// | agent | its task, if the span has it | its answer, if the span has it |
/// | retrieval, memory | the query, or what was written | what was found |
/// | handoff | the payload | |
/// | decision | its input | its reasoning |
/// | log | | its body |
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Content {
    #[schema(value_type = Vec<Message>)]
    pub input: Vec<Arc<Message>>,
    #[schema(value_type = Vec<Message>)]
    pub output: Vec<Arc<Message>>,
    /// Set if any of it was recorded but is not here.
    pub withheld: Option<Withheld>,
    /// The sender cut some of it short, so that nothing can be said to be missing from it.
    pub incomplete: bool,
}

/// A message that later prompts repeat is one allocation, shared between them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Message {
    pub role: Role,
    pub parts: Vec<Part>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    System,
    User,
    Assistant,
    Tool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Part {
    pub kind: PartKind,
    /// The words, or a tool call's arguments or result: JSON text where those were structured.
    #[schema(value_type = String)]
    pub text: Passage,
    #[schema(value_type = Option<String>)]
    pub tool: Option<Text>,
    #[schema(value_type = Option<String>)]
    pub call_id: Option<Text>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum PartKind {
    Text,
    Reasoning,
    ToolCall,
    ToolResult,
    /// An image, a sound or a file. The text names its type and holds none of its bytes.
    Media,
}

/// One distinct piece of text in a workflow, however many messages and steps repeat it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Passage {
    #[serde(skip)]
    pub(crate) index: u32,
    pub(crate) text: Arc<str>,
}

impl Passage {
    /// Equal texts have equal indexes, counted from zero as they are first read. Use it to work on
    /// each text once; it depends on the order of reading, so keep it out of results.
    pub fn index(&self) -> usize {
        self.index as usize
    }
}

impl PartialEq for Passage {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.text, &other.text) || self.text == other.text
    }
}

impl ops::Deref for Passage {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl Content {
    pub fn is_empty(&self) -> bool {
        self.input.is_empty() && self.output.is_empty()
    }

    pub fn input_parts(&self) -> impl DoubleEndedIterator<Item = &Part> {
        self.input.iter().flat_map(|message| &message.parts)
    }

    pub fn output_parts(&self) -> impl DoubleEndedIterator<Item = &Part> {
        self.output.iter().flat_map(|message| &message.parts)
    }

    /// The output of one kind: a model's reasoning, its words, or the tool calls it asked for.
    pub fn outputs(&self, kind: PartKind) -> impl DoubleEndedIterator<Item = &Part> {
        self.output_parts().filter(move |part| part.kind == kind)
    }

    /// Of a tool call.
    pub fn arguments(&self) -> Option<&Passage> {
        self.input_parts().find(|part| part.kind == PartKind::ToolCall).map(|part| &part.text)
    }

    /// Of a tool call.
    pub fn result(&self) -> Option<&Passage> {
        self.outputs(PartKind::ToolResult).next().map(|part| &part.text)
    }
}

tracebaton_model::named_variants!(Role, PartKind);
