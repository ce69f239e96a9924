//! Numbers and times as people read them.

use std::time::Duration;

use jiff::tz::TimeZone;
use tracebaton_model::Timestamp;

/// As in `1 span` and `1,200 spans`.
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(0);
    format!("{} {noun}{}", indicatif::HumanCount(number), if number == 1 { "" } else { "s" })
}

pub fn duration(duration: Duration) -> String {
    let (seconds, millis) = (duration.as_secs(), duration.as_millis());
    match seconds {
        0 if millis == 0 => "<1ms".into(),
        0 => format!("{millis}ms"),
        1..60 => format!("{:.1}s", duration.as_secs_f64()),
        60..3600 => format!("{}m {}s", seconds / 60, seconds % 60),
        _ => format!("{}h {}m", seconds / 3600, seconds / 60 % 60),
    }
}

/// In the local time zone.
pub fn time(time: Timestamp) -> String {
    let zoned = jiff::Timestamp::from(time).to_zoned_datetime(TimeZone::system());
    if time.is_set() { zoned.strftime("%F %T %Z").to_string() } else { "no time".into() }
}
