//! Query parameters as people type them.

use std::fmt::Display;
use std::str::FromStr;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde::{Deserialize, Deserializer, de};
use tracebaton_analysis::settings::{Interval, with_suggestion};
use tracebaton_model::Timestamp;

use crate::problem::Problem;

/// A query string, in which a parameter may be repeated.
pub struct Query<T>(pub T);

impl<T: de::DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Problem> {
        let parsed = serde_html_form::from_str(request.uri.query().unwrap_or_default());
        parsed.map(Self).map_err(|error| Problem::bad_request(with_suggestion(&error.to_string())))
    }
}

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
