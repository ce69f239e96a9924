//! The rules for one kind of workflow, and for its edges.

use serde::Deserialize;
use toml::Spanned;

use super::{Edge, Names, Pattern, Schema};
use crate::settings::Interval;

/// One `[[workflow]]` table. The default applies where none matches.
#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WorkflowRules {
    #[serde(rename = "match")]
    pub(super) name: Pattern,
    /// The only edges allowed, if given.
    pub(super) edges: Option<Vec<Spanned<Edge>>>,
    /// If not given, a default limit applies to the hops whose sender waits.
    pub max_depth: Option<u32>,
    pub max_rounds: u32,
    pub max_retries: u32,
    /// From sending to the receiver starting.
    pub slow_handoff: Option<Interval>,
    /// How long something expected may stay absent.
    pub orphan_after: Interval,
    /// The actions that the operator names as high-stakes.
    pub high_stakes: Names,
    #[serde(rename = "handoff")]
    pub(super) contracts: Vec<Contract>,
}

impl Default for WorkflowRules {
    fn default() -> Self {
        Self {
            name: "*".into(),
            edges: None,
            max_depth: None,
            max_rounds: 3,
            max_retries: 2,
            slow_handoff: None,
            orphan_after: Interval::seconds(15 * 60),
            high_stakes: Names::default(),
            contracts: Vec::new(),
        }
    }
}

impl WorkflowRules {
    /// The limit on hops whose sender waits, where rules set no `max_depth`.
    pub const DEFAULT_DEPTH: u32 = 8;

    pub fn lists_edges(&self) -> bool {
        self.edges.is_some()
    }

    pub fn allows(&self, sender: &str, receiver: &str) -> bool {
        let listed = |edge: &Spanned<Edge>| edge.get_ref().matches(sender, receiver);
        self.edges.as_ref().is_none_or(|edges| edges.iter().any(listed))
    }

    /// Every contract on an edge. All of them apply.
    pub fn contracts<'a>(
        &'a self,
        sender: &'a str,
        receiver: &'a str,
    ) -> impl Iterator<Item = &'a Contract> + Clone {
        self.contracts.iter().filter(move |it| it.edge.get_ref().matches(sender, receiver))
    }
}

/// One `[[workflow.handoff]]` table: what a handoff on an edge may grant and must carry.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Contract {
    pub(super) edge: Spanned<Edge>,
    /// The most that may be granted.
    pub scope: Option<Vec<String>>,
    /// The only tools that the receiver may call.
    pub tools: Option<Names>,
    /// Takes the place of the workflow's limit.
    pub slow_handoff: Option<Interval>,
    #[serde(default)]
    pub required: Vec<Pointer>,
    #[serde(rename = "schema")]
    pub(super) schema_path: Option<Spanned<String>>,
    #[serde(skip)]
    pub schema: Option<Schema>,
    #[serde(default)]
    pub by_reference: bool,
    /// A dropped qualifier is a violation.
    #[serde(default)]
    pub preserve_units: bool,
    /// Every value must trace back to a source.
    #[serde(default)]
    pub provenance: bool,
}

/// A JSON Pointer (RFC 6901) to a field of a payload.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Pointer(pub String);

impl TryFrom<String> for Pointer {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.starts_with('/') {
            return Ok(Self(text));
        }
        let path = text.trim_start_matches(['$', '#', '.', '/']).replace('.', "/");
        Err(format!("`{text}` is not a JSON Pointer; did you mean \"/{path}\"?"))
    }
}
