//! The names and edges that rules speak of.

use std::fmt;

use serde::Deserialize;
use wildmatch::WildMatch;

/// A name in any letter case, where `*` stands for any run of characters and `?` for one.
#[derive(Debug, Clone, Deserialize)]
#[serde(from = "String")]
pub struct Pattern {
    text: String,
    /// Absent for a plain ASCII name, which compares faster as it is.
    glob: Option<WildMatch>,
}

impl Pattern {
    pub fn matches(&self, name: &str) -> bool {
        match &self.glob {
            Some(glob) => glob.matches(name),
            None => self.text.eq_ignore_ascii_case(name),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn is_wild(&self) -> bool {
        self.text.contains(['*', '?'])
    }
}

impl<T: AsRef<str>> From<T> for Pattern {
    fn from(text: T) -> Self {
        let text = text.as_ref().trim();
        let needs_glob = text.contains(['*', '?']) || !text.is_ascii();
        let glob = needs_glob.then(|| WildMatch::new_case_insensitive(text));
        Self { text: text.to_owned(), glob }
    }
}

/// A list of patterns, of which any may match.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(transparent)]
pub struct Names(pub Vec<Pattern>);

impl Names {
    pub fn matches(&self, name: &str) -> bool {
        self.0.iter().any(|pattern| pattern.matches(name))
    }
}

/// `sender -> receiver`.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Edge {
    pub sender: Pattern,
    pub receiver: Pattern,
}

impl Edge {
    pub fn matches(&self, sender: &str, receiver: &str) -> bool {
        self.sender.matches(sender) && self.receiver.matches(receiver)
    }
}

impl TryFrom<String> for Edge {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let plain = text.replace('→', "->");
        let ends: Vec<_> = plain.split("->").map(str::trim).collect();
        let is_name = |end: &str| !end.is_empty() && !end.ends_with(['<', '-']);
        match ends[..] {
            [sender, receiver] if is_name(sender) && is_name(receiver) => {
                Ok(Self { sender: sender.into(), receiver: receiver.into() })
            }
            _ => Err(format!(
                "`{text}` is not an edge; write one hop in one direction, like \"intake -> extraction\""
            )),
        }
    }
}

impl fmt::Display for Edge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} -> {}", self.sender.text, self.receiver.text)
    }
}
