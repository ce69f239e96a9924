//! The `[masking]` table of the configuration file.

use regex::Regex;
use serde::{Deserialize, Deserializer, de::Error};
use tracebaton_model::masked;

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub enabled: bool,
    /// When false, content is dropped on arrival and only metadata is kept.
    pub store_content: bool,
    /// Built-in kinds to leave as they are.
    pub skip: Vec<Kind>,
    /// Further attribute and JSON keys whose values are removed.
    pub secret_keys: Vec<String>,
    /// Attribute and JSON keys whose values become pseudonyms.
    pub personal_keys: Vec<String>,
    #[serde(rename = "pattern")]
    pub patterns: Vec<Pattern>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            enabled: true,
            store_content: true,
            skip: Vec::new(),
            secret_keys: Vec::new(),
            personal_keys: Vec::new(),
            patterns: Vec::new(),
        }
    }
}

/// What a masked value was.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Email,
    Phone,
    Card,
    Iban,
    NationalId,
    Ip,
    Secret,
    /// The value of one of the operator's `personal_keys`.
    #[serde(skip)]
    Personal,
    /// A match of the operator's pattern with this index.
    #[serde(skip)]
    Pattern(usize),
}

/// One of the operator's own patterns. If it has a capture group, only the first group is masked.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pattern {
    #[serde(deserialize_with = "kind_name")]
    pub name: String,
    #[serde(deserialize_with = "regex")]
    pub regex: Regex,
    /// Whether matches are removed rather than given a pseudonym.
    #[serde(default)]
    pub secret: bool,
}

fn kind_name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let name = String::deserialize(deserializer)?.to_lowercase().replace(['-', ' '], "_");
    if (1..=masked::LONGEST_KIND).contains(&name.len()) && name.bytes().all(masked::is_kind_byte) {
        return Ok(name);
    }
    let longest = masked::LONGEST_KIND;
    Err(Error::custom(format!("a pattern's name is 1 to {longest} letters, digits or underscores")))
}

fn regex<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Regex, D::Error> {
    Regex::new(&String::deserialize(deserializer)?).map_err(Error::custom)
}
