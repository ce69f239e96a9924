//! OTLP export requests, in both of the protocol's encodings.

pub mod json;
pub mod protobuf;
pub mod response;

use std::sync::Arc;

use crate::{DecodeError, Record, Signal};

/// The names of a request's three nested lists: resources, scopes and records.
fn lists(signal: Signal) -> [&'static str; 3] {
    match signal {
        Signal::Traces => ["resourceSpans", "scopeSpans", "spans"],
        Signal::Logs => ["resourceLogs", "scopeLogs", "logRecords"],
    }
}

/// An error at `path`, which indexes those lists.
fn error_at(signal: Signal, path: &[usize], cause: String) -> DecodeError {
    let steps = lists(signal).into_iter().zip(path).map(|(list, index)| format!("{list}[{index}]"));
    let place = steps.reduce(|path, step| format!("{path}.{step}"));
    DecodeError { place: place.unwrap_or_else(|| "the request".into()), cause }
}

/// The records of `signal`, in runs that share an emitter.
fn groups(signal: Signal, records: &[Record]) -> impl Iterator<Item = &[Record]> {
    let together =
        |a: &Record, b: &Record| a.signal() == b.signal() && Arc::ptr_eq(a.emitter(), b.emitter());
    records.chunk_by(together).filter(move |group| group[0].signal() == signal)
}
