//! Which actions are high-stakes.

use tracebaton_model::Text;

use crate::Ruling;
use crate::reconstruct::{Reconstruction, StepIx, StepKind};
use crate::rules::WorkflowRules;

/// Who says that an action is high-stakes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stakes {
    /// Its name, or the record of its decision.
    Apparent,
    /// The rules.
    Named,
}

/// `None` for any step but a high-stakes tool call or decision.
pub fn stakes(workflow: &Reconstruction, rules: &WorkflowRules, at: StepIx) -> Option<Stakes> {
    let step = &workflow[at];
    let (name, apparent) = match step.kind {
        StepKind::ToolCall => {
            let starts_agent = || workflow.descendants(at).any(|it| workflow[it].run != step.run);
            (step.name, !step.transfers && acts(step.name) && !starts_agent())
        }
        // The control point's decision is about an action, and is none itself.
        StepKind::Decision if Ruling::id(step.record).is_none() => {
            step.decision().map(|it| (it.action.unwrap_or_default(), it.high_stakes))?
        }
        _ => return None,
    };
    let is_named = !name.is_empty() && rules.high_stakes.matches(name);
    if is_named { Some(Stakes::Named) } else { apparent.then_some(Stakes::Apparent) }
}

/// Whether a tool's name says that it sends something, changes a record or moves money.
pub fn acts(tool: &str) -> bool {
    // An MCP server or a module may come first.
    let own =
        tool.rsplit(['.', '/', ':']).next().and_then(|it| it.rsplit("__").next()).unwrap_or(tool);
    own.split("_and_").any(is_action)
}

fn is_action(name: &str) -> bool {
    let (mut acts, mut is_sure, mut composes) = (false, false, false);
    for (position, word) in words(name).enumerate() {
        composes |=
            !acts && matches!(word.as_str(), "create" | "write" | "edit" | "update" | "save");
        match word.as_str() {
            // Making a document changes nothing until it is sent.
            "report" | "summary" | "analysis" | "plot" | "diagram" | "visualization"
                if composes =>
            {
                return false;
            }
            // Verbs that leave things as they are, whatever follows them.
            "analyse" | "analyze" | "assess" | "calculate" | "check" | "classify" | "compute"
            | "count" | "describe" | "detect" | "draft" | "estimate" | "evaluate" | "explain"
            | "extract" | "fetch" | "find" | "get" | "inspect" | "list" | "load" | "look"
            | "lookup" | "parse" | "preview" | "query" | "quote" | "read" | "retrieve"
            | "review" | "score" | "search" | "show" | "simulate" | "summarise" | "summarize"
            | "track" | "validate" | "verify" | "view"
                if !acts =>
            {
                return false;
            }
            // Nouns that make a noun of the word before them, as in `order_status` and `email_parser`.
            "calculator" | "checker" | "classifier" | "context" | "details" | "eligibility"
            | "generator" | "history" | "info" | "lookup" | "notes" | "parser" | "policy"
            | "reader" | "recommendation" | "recommendations" | "search" | "status" | "summary"
            | "tracker" | "viewer"
                if !is_sure =>
            {
                return false;
            }
            // An agent's own working papers.
            "agent" | "chart" | "draft" | "embedding" | "embeddings" | "memory" | "outline"
            | "plan" | "scratchpad" | "state" | "thought" | "todo" | "todos" => return false,
            "send" | "notify" | "publish" | "pay" | "withdraw" | "buy" | "sell" | "cancel"
            | "create" | "update" | "delete" | "remove" | "modify" | "insert" | "upsert"
            | "submit" | "approve" | "reject" | "deploy" | "grant" | "revoke" | "terminate"
            | "suspend" | "disburse" | "prescribe" | "administer" => (acts, is_sure) = (true, true),
            // Verbs that are also nouns.
            "email" | "mail" | "post" | "reply" | "forward" | "transfer" | "wire" | "refund"
            | "charge" | "purchase" | "order" | "book" | "reserve" | "issue" | "place"
            | "schedule" | "dispatch" | "ship" | "release" | "close" | "set" | "write" | "edit"
            | "save"
                if position == 0 =>
            {
                acts = true
            }
            "payment" | "trade" | "transfer" | "refund" | "payout" if position == 1 => acts = true,
            _ => {}
        }
    }
    acts
}

/// The words of a name in `snake_case`, `camelCase` or prose, in lower case.
pub fn words(name: &str) -> impl Iterator<Item = Text> {
    let mut rest = name;
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|it: char| !it.is_ascii_alphanumeric());
        let ends = |pair: &[u8]| {
            !pair[1].is_ascii_alphanumeric()
                || (pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
        };
        let (word, after) = rest
            .split_at(rest.as_bytes().windows(2).position(ends).map_or(rest.len(), |at| at + 1));
        rest = after;
        (!word.is_empty()).then(|| Text::new(word).to_ascii_lowercase())
    })
}
