//! Query parameters as people type them.

use std::fmt::Display;
use std::str::FromStr;

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde::{Deserialize, Deserializer, de};
use tracebaton_analysis::settings::Interval;
use tracebaton_model::Timestamp;

/// An RFC 3339 time, a date or a time in UTC, or an age such as `15m`.
pub fn parse_time(text: &str) -> Result<Timestamp, String> {
    let in_utc = || Some(TimeZone::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok()?.into());
    let age = || Some(tracebaton_store::now() - text.parse::<Interval>().ok()?.0);
    // An offset's `+` that was not escaped arrives as a space.
    let unescaped =
        || text.rsplit_once(' ').and_then(|(time, offset)| format!("{time}+{offset}").parse().ok());
    text.parse().ok().or_else(unescaped).or_else(in_utc).or_else(age).ok_or_else(|| {
        format!("`{text}` is not a time such as 2027-01-02T09:00:00Z or 2027-01-02, nor an age such as 15m")
    })
}

fn unless_empty<'de, D: Deserializer<'de>, T, E: Display>(
    deserializer: D,
    parse: impl FnOnce(&str) -> Result<T, E>,
) -> Result<Option<T>, D::Error> {
    let text = String::deserialize(deserializer)?;
    (!text.is_empty()).then(|| parse(&text).map_err(de::Error::custom)).transpose()
}

/// For `deserialize_with`: an empty parameter counts as an absent one.
pub fn optional<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(
    d: D,
) -> Result<Option<T>, D::Error> {
    unless_empty(d, str::parse)
}

pub fn time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Timestamp>, D::Error> {
    unless_empty(deserializer, parse_time)
}
