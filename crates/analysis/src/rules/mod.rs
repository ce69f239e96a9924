//! What the operator expects: edges, scopes, limits, contracts, high-stakes actions.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// A rules file, parsed. The default is no file, under which every check that needs none runs.
#[derive(Debug, Default)]
pub struct Rules {
    source: Source,
}

/// Everything that rules are made from, so that a revision can be read again under its own rules.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    pub text: String,
    /// The schemas that the text names, by their path as written.
    pub schemas: BTreeMap<String, String>,
}

#[derive(Debug, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct RulesError {
    pub line: usize,
    pub message: String,
}

impl Rules {
    pub fn from_source(source: Source) -> Result<Self, RulesError> {
        Ok(Self { source })
    }

    pub fn source(&self) -> &Source {
        &self.source
    }
}
