//! Kinds of argument that several commands take.

use std::fmt::Display;
use std::str::FromStr;
use std::time::SystemTime;

use jiff::{civil::DateTime, tz::TimeZone};
use tracebaton_analysis::settings::{Interval, with_suggestion};
use tracebaton_model::Timestamp;

#[derive(clap::Args, serde::Serialize)]
pub struct Period {
    /// From this time: 2027-01-31, 2027-01-31T09:00:00Z, or 2h for two hours ago
    #[arg(long, value_name = "TIME", value_parser = moment)]
    pub since: Option<Timestamp>,
    /// Up to this time
    #[arg(long, value_name = "TIME", value_parser = moment)]
    pub until: Option<Timestamp>,
}

/// A time, local unless it says otherwise, or how long ago.
pub fn moment(text: &str) -> Result<Timestamp, &'static str> {
    let local = || TimeZone::system().to_timestamp(text.parse::<DateTime>().ok()?).ok();
    let ago = || {
        let Interval(ago) = text.trim_end_matches(" ago").parse().ok()?;
        Some(Timestamp::from(SystemTime::now()) - ago)
    };
    (text.parse().ok().or_else(|| local().map(Timestamp::from)).or_else(ago))
        .ok_or("write a time like 2027-01-31 or 2027-01-31T09:00:00Z, or a length like 2h or 7d")
}

/// A severity, a state or a kind of finding, in any case, with a suggestion if it is misspelt.
pub fn named<T: FromStr<Err: Display>>(text: &str) -> Result<T, String> {
    let name = text.to_lowercase().replace('-', "_");
    name.parse().map_err(|error: T::Err| with_suggestion(&error.to_string()))
}
