//! Ids, times and resources as formats other than OTLP write them.

use std::collections::VecDeque;
use std::sync::Arc;

use jiff::{civil::DateTime, fmt::rfc2822, tz::TimeZone};

use crate::{Attributes, Emitter, SpanId, Text, Timestamp, TraceId, Value};

/// Why a record cannot be read.
pub type Fault = &'static str;

pub const BAD_TRACE_ID: Fault = "a trace id is 32 hexadecimal digits, not all zero";
pub const BAD_SPAN_ID: Fault = "a span id is 16 hexadecimal digits, not all zero";
const BAD_TIME: Fault = "a time is written like 2027-01-31T09:00:00Z, or as a Unix time";

/// A JSON object whose values are moved out as they are read.
#[derive(Default)]
pub struct Fields(pub Attributes);

impl Fields {
    pub fn has(&self, keys: &[&str]) -> bool {
        keys.iter().any(|key| self.0.get(key).is_some())
    }

    /// The value of the first of `keys` that has one.
    pub fn take(&mut self, keys: &[&str]) -> Value {
        let position = |key| self.0.iter().position(|(name, it)| name == key && !it.is_empty());
        keys.iter().find_map(position).map(|at| self.0.0.remove(at).1).unwrap_or_default()
    }

    pub fn text(&mut self, keys: &[&str]) -> Text {
        match self.take(keys) {
            Value::Text(text) => text,
            other => other.to_string().into(),
        }
    }

    /// A status message, which is text or nothing.
    pub fn message(&mut self, keys: &[&str]) -> Value {
        Some(self.text(keys)).filter(|it| !it.is_empty()).map(Value::from_text).unwrap_or_default()
    }

    pub fn object(&mut self, key: &str) -> Self {
        self.take(&[key]).into()
    }

    pub fn objects(&mut self, key: &str) -> impl Iterator<Item = Self> + use<> {
        let items = if let Value::Array(items) = self.take(&[key]) { items } else { Vec::new() };
        items.into_iter().map(Self::from)
    }
}

impl From<Value> for Fields {
    fn from(value: Value) -> Self {
        if let Value::Map(entries) = value { Self(entries) } else { Self::default() }
    }
}

pub fn trace_id(value: &Value) -> Option<TraceId> {
    TraceId::from_bytes(&id(value, 32)?.to_be_bytes())
}

pub fn span_id(value: &Value) -> Option<SpanId> {
    SpanId::from_bytes(&u64::try_from(id(value, 16)?).ok()?.to_be_bytes())
}

/// Hexadecimal, with `0x` or a UUID's hyphens, or the integer that Python holds an id in.
pub fn id(value: &Value, digits: usize) -> Option<u128> {
    let Value::Text(text) = value else { return value.as_int()?.try_into().ok() };
    let hex = text.trim().trim_start_matches("0x").replace('-', "");
    match hex.len() {
        length if length > digits => hex.parse().ok(),
        _ => u128::from_str_radix(&hex, 16).ok(),
    }
}

/// A date and time, in UTC unless it says otherwise, or a Unix time. Unset if there is none.
pub fn time(value: &Value) -> Result<Timestamp, Fault> {
    // As JSON, a large float would have an exponent.
    let text = if let Value::Double(it) = value { it.to_string() } else { value.to_string() };
    match text.trim() {
        "" => Ok(Timestamp::default()),
        text => unix_time(text).or_else(|| date_time(text).map(Timestamp::from)).ok_or(BAD_TIME),
    }
}

/// The unit is the one that puts the time between 1973 and 2554, as only one does.
fn unix_time(text: &str) -> Option<Timestamp> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let places = [9, 6, 3, 0][whole.len().saturating_sub(9).min(11) / 3];
    format!("{whole}{fraction:0<places$.places$}").parse().ok().map(Timestamp)
}

fn date_time(text: &str) -> Option<jiff::Timestamp> {
    let civil = || text.trim_end_matches(" UTC").parse::<DateTime>();
    (text.parse().or_else(|_| text.replace(" +", "+").replace(" -", "-").parse()))
        .or_else(|_| TimeZone::UTC.to_timestamp(civil()?))
        .or_else(|_| rfc2822::parse(text).map(|zoned| zoned.timestamp()))
        .ok()
}

/// The emitters seen lately. These formats repeat theirs in every record, which then share one.
#[derive(Default)]
pub struct Emitters(VecDeque<Arc<Emitter>>);

impl Emitters {
    pub fn share(&mut self, emitter: Emitter) -> Arc<Emitter> {
        self.0.iter().find(|known| ***known == emitter).cloned().unwrap_or_else(|| {
            self.0.truncate(15);
            self.0.push_front(Arc::new(emitter));
            self.0[0].clone()
        })
    }
}
