//! Reading the TOML files that operators write: rules and the server's configuration.

use std::{fmt, ops::Range, str::FromStr, time::Duration};

use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// What is wrong with a file, where, and what would put it right.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct SettingError {
    pub line: usize,
    pub message: String,
}

impl SettingError {
    /// A fault in the bytes `span` of `text`.
    pub fn at(text: &str, span: Range<usize>, message: impl fmt::Display) -> Self {
        let before = &text.as_bytes()[..span.start.min(text.len())];
        Self { line: memchr::memchr_iter(b'\n', before).count() + 1, message: message.to_string() }
    }
}

/// Reads a file into a type whose structs are `#[serde(deny_unknown_fields)]`.
pub fn read<T: DeserializeOwned>(text: &str) -> Result<T, SettingError> {
    toml::from_str(text).map_err(|error| {
        let mut error = SettingError::at(
            text,
            error.span().unwrap_or_default(),
            with_suggestion(error.message()),
        );
        // Text pasted from a document looks right, so the cause would not be seen. The line itself
        // is not quoted: it may hold a secret.
        let line = text.lines().nth(error.line - 1).unwrap_or_default();
        if line.contains(['\u{a0}', '“', '”', '‘', '’']) || line.starts_with("```") {
            error.message +=
                "; retype this line with plain spaces and straight quotes, or remove it";
        }
        error
    })
}

/// Rewrites serde's complaint about an unknown name so that it offers the nearest valid one.
pub fn with_suggestion(message: &str) -> String {
    let noun = match message {
        _ if message.starts_with("unknown field `") => "key",
        _ if message.starts_with("unknown variant `") => "value",
        _ => {
            return message
                .replace("invalid type: map", "found a table")
                .replace("a sequence", "a list")
                .replace("expected u32", "expected a whole number, 0 or more");
        }
    };
    let mut names = message.split('`').skip(1).step_by(2);
    let unknown = names.next().unwrap_or_default();
    match nearest(unknown, names.clone()) {
        Some(name) => format!("unknown {noun} `{unknown}`; did you mean `{name}`?"),
        None => {
            let valid = names.collect::<Vec<_>>().join("`, `");
            format!("unknown {noun} `{unknown}`; here it can be `{valid}`")
        }
    }
}

/// The valid name that `typed` most resembles, if it resembles any.
pub fn nearest<'a>(typed: &str, valid: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let likeness = |name: &str| {
        let name = name.to_lowercase();
        let is_part = typed.len() > 2 && (name.contains(&typed) || typed.contains(&name));
        let spelling = strsim::normalized_damerau_levenshtein(&typed, &name);
        if is_part { spelling.max(0.6) } else { spelling }
    };
    let scored = valid.into_iter().map(|name| (likeness(name), name));
    scored.filter(|(score, _)| *score >= 0.5).max_by(|a, b| a.0.total_cmp(&b.0)).map(|it| it.1)
}

/// A length of time, written as in `"500ms"`, `"5s"`, `"1h 30m"`, `"7d"` or `"2y"`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Interval(pub Duration);

impl Interval {
    pub const fn millis(millis: u64) -> Self {
        Self(Duration::from_millis(millis))
    }

    pub const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not a length of time; write one like \"5s\", \"15m\", \"7d\", \"6mo\" or \"2y\"")]
pub struct InvalidInterval(String);

impl FromStr for Interval {
    type Err = InvalidInterval;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // A capital M could be minutes or months, so it alone is not taken for its small letter.
        let is_ambiguous = text.split(|c: char| !c.is_alphabetic()).any(|unit| unit == "M");
        let spelled = if is_ambiguous { text.to_owned() } else { text.to_lowercase() };
        // Months and years need a starting day. From this one, a year has 365 days.
        let start = jiff::civil::date(2001, 1, 1);
        let length = spelled.trim().parse::<jiff::Span>().and_then(|span| span.to_duration(start));
        length.and_then(Duration::try_from).map(Self).map_err(|_| InvalidInterval(text.to_owned()))
    }
}

/// In the largest unit that states it exactly.
impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SECOND: u128 = 1_000_000_000;
        let units = [
            ("d", 86_400 * SECOND),
            ("h", 3_600 * SECOND),
            ("m", 60 * SECOND),
            ("s", SECOND),
            ("ms", 1_000_000),
        ];
        let nanos = self.0.as_nanos();
        match units.into_iter().find(|(_, size)| nanos.is_multiple_of(*size)) {
            _ if nanos == 0 => f.write_str("0s"),
            Some((unit, size)) => write!(f, "{}{unit}", nanos / size),
            None => write!(f, "{nanos}ns"),
        }
    }
}

impl Serialize for Interval {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Interval {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl de::Visitor<'_> for Visitor {
            type Value = Interval;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a length of time with its unit, in quotes, like \"5s\" or \"7d\"")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Interval, E> {
                text.parse().map_err(E::custom)
            }
        }

        deserializer.deserialize_str(Visitor)
    }
}
