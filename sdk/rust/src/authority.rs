//! Whose work this is and what it may do. It stays out of baggage, which every outgoing call carries.

use serde::Serialize;

#[derive(Debug, Clone, Default, Serialize)]
pub(crate) struct Authority {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workflow: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub principal: Option<String>,
    /// `None` when nobody has declared one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<Vec<String>>,
    /// The agents that passed the work on, oldest first.
    pub actors: Vec<String>,
    pub depth: u32,
}

pub(crate) fn names(scope: impl IntoIterator<Item: Into<String>>) -> Option<Vec<String>> {
    Some(scope.into_iter().map(Into::into).collect())
}

/// `read:*` covers `read:x`.
pub(crate) fn covers(held: &[String], name: &str) -> bool {
    held.iter().any(|own| {
        own == name || own.strip_suffix('*').is_some_and(|prefix| name.starts_with(prefix))
    })
}

/// What both scopes allow.
pub(crate) fn narrowed(
    held: Option<Vec<String>>,
    wanted: Option<Vec<String>>,
) -> Option<Vec<String>> {
    let (Some(held), Some(wanted)) = (&held, &wanted) else { return wanted.or(held) };
    let kept = wanted.iter().filter(|name| covers(held, name));
    names(kept.chain(held.iter().filter(|name| covers(wanted, name) && !wanted.contains(name))))
}
