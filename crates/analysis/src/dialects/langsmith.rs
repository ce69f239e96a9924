//! LangSmith's OpenTelemetry export.

use super::reader::Draft;
use super::{Dialect, Json, langgraph};
use crate::reconstruct::{Step, StepKind};

pub(super) const DIALECT: Dialect = Dialect {
    key: |key| key == "langsmith.span.kind",
    read,
    refine: langgraph::refine,
    content,
    capture: Some("Unset LANGSMITH_HIDE_INPUTS and LANGSMITH_HIDE_OUTPUTS"),
    ..Dialect::BLANK
};

fn read(step: &mut Step) {
    match step.text(&["langsmith.span.kind"]) {
        Some("llm") => step.is_model_call(None),
        Some("tool") => step.is_tool_call(step.text(&["gen_ai.tool.name"])),
        Some("retriever") => step.kind = StepKind::Retrieval,
        _ => step.is_plumbing(),
    }
    let from = step.attributes();
    let metadata = |key: &str| from.text(&format!("langsmith.metadata.{key}"));
    step.facts.session =
        ["thread_id", "session_id", "conversation_id"].into_iter().find_map(metadata);
    if let (Some(tokens), Some(usage)) = (&mut step.tokens, metadata("usage_metadata")) {
        let detail = |group, name| Json::new(usage).get(group)?.get(name)?.count();
        tokens.cache_read = detail("input_token_details", "cache_read").unwrap_or_default();
        tokens.cache_write = detail("input_token_details", "cache_creation").unwrap_or_default();
        tokens.reasoning = detail("output_token_details", "reasoning").unwrap_or_default();
    }
    langgraph::read(step, |key| metadata(key).map(Into::into));
}

fn content(step: &Step, draft: &mut Draft) {
    draft.take(step.attributes(), &["gen_ai.prompt"], &["gen_ai.completion"]);
}
