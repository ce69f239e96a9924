//! What the operator expects: edges, scopes, limits, contracts, high-stakes actions.

mod pattern;
mod schema;
mod spelling;
mod workflow;

use std::collections::BTreeMap;
use std::fmt::Display;

use serde::{Deserialize, Serialize};

pub use pattern::{Edge, Names, Pattern};
pub use schema::Schema;
pub use workflow::{Contract, Pointer, WorkflowRules};

use crate::explain::Vocabulary;
use crate::settings::{self, SettingError};

/// A rules file, parsed. The default is no file, under which every check that needs none runs.
#[derive(Debug, Default)]
pub struct Rules {
    source: Source,
    /// The only agents expected, if given.
    pub known_agents: Option<Names>,
    workflows: Vec<WorkflowRules>,
    unmatched: WorkflowRules,
    pub vocabulary: Vocabulary,
    /// Exact names first, then the longest pattern.
    prices: Vec<(Pattern, Price)>,
}

/// Everything that rules are made from, so that a revision can be read again under its own rules.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default)]
#[schema(as = RulesSource)]
pub struct Source {
    pub text: String,
    /// The schemas that the text names, by their path as written.
    pub schemas: BTreeMap<String, String>,
}

/// What a model costs, in US dollars for a million tokens.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    #[serde(deserialize_with = "dollars")]
    pub input: f64,
    #[serde(deserialize_with = "dollars")]
    pub output: f64,
    /// If not given, such tokens cost as much as other input.
    #[serde(default, deserialize_with = "dollars")]
    pub cache_read: Option<f64>,
    #[serde(default, deserialize_with = "dollars")]
    pub cache_write: Option<f64>,
}

fn dollars<'de, D: serde::Deserializer<'de>, T: From<f64>>(deserializer: D) -> Result<T, D::Error> {
    match f64::deserialize(deserializer)? {
        price if price.is_finite() && price >= 0.0 => Ok(price.into()),
        _ => Err(serde::de::Error::custom("a price is US dollars for a million tokens, 0 or more")),
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    known_agents: Option<Names>,
    workflow: Vec<WorkflowRules>,
    vocabulary: Vocabulary,
    prices: BTreeMap<String, Price>,
}

impl Rules {
    /// Reads a rules file. `read_schema` is given each schema's path as the file writes it.
    pub fn parse<E: Display>(
        text: &str,
        mut read_schema: impl FnMut(&str) -> Result<String, E>,
    ) -> Result<Self, SettingError> {
        let mut file: File = settings::read(text)?;
        let mut source = Source { text: text.to_owned(), schemas: BTreeMap::new() };
        for workflow in &mut file.workflow {
            spelling::check(text, file.known_agents.as_ref(), workflow)?;
            for contract in &mut workflow.contracts {
                let Some(written) = &contract.schema_path else { continue };
                let path = written.get_ref();
                let fault = |message| SettingError::at(text, written.span(), message);
                let json = read_schema(path)
                    .map_err(|error| fault(format!("cannot read the schema `{path}`: {error}")))?;
                contract.schema = Some(Schema::compile(path, &json).map_err(fault)?);
                source.schemas.insert(path.clone(), json);
            }
        }
        let mut prices: Vec<(Pattern, _)> =
            file.prices.into_iter().map(|(model, price)| (model.into(), price)).collect();
        prices.sort_by_key(|(model, _)| (model.is_wild(), usize::MAX - model.as_str().len()));
        Ok(Self {
            source,
            known_agents: file.known_agents,
            workflows: file.workflow,
            unmatched: WorkflowRules::default(),
            vocabulary: file.vocabulary,
            prices,
        })
    }

    pub fn from_source(source: Source) -> Result<Self, SettingError> {
        Self::parse(&source.text, |path| {
            source.schemas.get(path).cloned().ok_or("it did not come with the rules")
        })
    }

    pub fn source(&self) -> &Source {
        &self.source
    }

    /// The first `[[workflow]]` that matches the name, or the defaults.
    pub fn for_workflow(&self, name: &str) -> &WorkflowRules {
        self.workflows.iter().find(|it| it.name.matches(name)).unwrap_or(&self.unmatched)
    }

    /// Whether only the catch-all rules match this name, while another name would select others.
    pub fn may_differ_by_name(&self, name: &str) -> bool {
        let is_catch_all = |it: &WorkflowRules| it.name.as_str() == "*";
        is_catch_all(self.for_workflow(name))
            && self.workflows.first().is_some_and(|it| !is_catch_all(it))
    }

    /// The operator's own price for a model.
    pub fn price(&self, model: &str) -> Option<&Price> {
        self.prices.iter().find(|(pattern, _)| pattern.matches(model)).map(|(_, price)| price)
    }
}
