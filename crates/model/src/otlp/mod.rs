//! OTLP export requests, in both of the protocol's encodings.

pub mod json;
pub mod protobuf;
pub mod response;

use crate::allowance::{Allowance, OVERSPENT};
use crate::{Batch, DecodeError, Receipt, Record, Signal};

/// A decoder that gives up, with `None`, once its records would take more than so many bytes.
pub type DecodeWithin = fn(Signal, &[u8], &Receipt, usize) -> Result<Option<Batch>, DecodeError>;

fn decode_with(
    decode: DecodeWithin,
    signal: Signal,
    request: &[u8],
    receipt: &Receipt,
) -> Result<Batch, DecodeError> {
    let batch = decode(signal, request, receipt, Allowance::usual(request))?;
    batch.ok_or_else(|| error_at(signal, &[], format!("it {OVERSPENT}")))
}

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
    let together = |a: &Record, b: &Record| a.signal() == b.signal() && a.shares_emitter(b);
    records.chunk_by(together).filter(move |group| group[0].signal() == signal)
}
