//! Catches a misspelt agent, which would otherwise leave a rule that never applies.

use toml::Spanned;

use super::{Edge, Names, Pattern, WorkflowRules};
use crate::settings::SettingError;

/// Compares edges with `known_agents`, and contracts with both.
pub(super) fn check(
    text: &str,
    known_agents: Option<&Names>,
    workflow: &WorkflowRules,
) -> Result<(), SettingError> {
    let mut declared: Vec<&Pattern> = known_agents.iter().flat_map(|it| &it.0).collect();
    let edges = workflow.edges.iter().flatten();
    edges.clone().try_for_each(|edge| check_edge(text, edge, &declared))?;
    declared.extend(edges.flat_map(|edge| ends(edge.get_ref())));
    workflow.contracts.iter().try_for_each(|it| check_edge(text, &it.edge, &declared))
}

fn ends(edge: &Edge) -> [&Pattern; 2] {
    [&edge.sender, &edge.receiver]
}

fn check_edge(text: &str, edge: &Spanned<Edge>, declared: &[&Pattern]) -> Result<(), SettingError> {
    for name in ends(edge.get_ref()).into_iter().filter(|it| !it.is_wild()).map(Pattern::as_str) {
        if declared.iter().any(|it| it.matches(name)) {
            continue;
        }
        if let Some(meant) = declared.iter().map(|it| it.as_str()).find(|it| is_slip(name, it)) {
            let message = format!("no agent `{name}` is declared; did you mean `{meant}`?");
            return Err(SettingError::at(text, edge.span(), message));
        }
    }
    Ok(())
}

/// One keystroke apart, and not siblings such as `worker-1` and `worker-12` or `agent_a` and
/// `agent_b`.
fn is_slip(typed: &str, declared: &str) -> bool {
    let stem = |name: &str| name.replace(|c: char| c.is_ascii_digit(), "").to_lowercase();
    let (typed, declared) = (stem(typed), stem(declared));
    let but_last = |name: &str| name.chars().rev().skip(1).collect::<String>();
    typed.len() > 4
        && but_last(&typed) != but_last(&declared)
        && strsim::damerau_levenshtein(&typed, &declared) == 1
}
