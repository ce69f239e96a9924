//! What a verification found wrong.

use std::fmt;

use serde::{Deserialize, Serialize};
use tracebaton_model::{Record, SpanId, TraceId};

use crate::Seal;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    pub fault: Fault,
    /// The record, file or entry concerned.
    pub subject: String,
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    Changed,
    Removed,
    Added,
    /// Nothing that the key signed vouches for it.
    Unproven,
    Unreadable,
    RolledBack,
}

tracebaton_model::named_variants!(Fault);

impl Problem {
    pub fn new(fault: Fault, subject: impl ToString, detail: impl ToString) -> Self {
        Self { fault, subject: subject.to_string(), detail: detail.to_string() }
    }

    /// Some of a seal's records have gone, and which is not known.
    pub fn removed(seal: &Seal, count: u64) -> Self {
        let records = if count == 1 { "a record".into() } else { format!("{count} records") };
        Self::unlawful(records + &of_trace(seal.trace_id), seal)
    }

    pub(crate) fn unlawful(subject: String, seal: &Seal) -> Self {
        let detail = format!("covered by seal {}, and the ledger records no removal", seal.seal);
        Self::new(Fault::Removed, subject, detail)
    }

    pub fn about(fault: Fault, record: &Record, detail: impl ToString) -> Self {
        let is_span = record.as_span().is_some();
        Self::new(fault, record_name(is_span, record.trace_id(), record.span_id()), detail)
    }
}

pub fn record_name(is_span: bool, trace: Option<TraceId>, span: Option<SpanId>) -> String {
    let record = match span {
        Some(span) if is_span => format!("span {span}"),
        Some(span) => format!("a log record of span {span}"),
        None => "a log record".into(),
    };
    record + &of_trace(trace)
}

pub fn of_trace(trace: Option<TraceId>) -> String {
    trace.map(|trace| format!(" of trace {trace}")).unwrap_or_default()
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fault = self.fault.to_string().replace('_', " ");
        write!(f, "{fault}: {}: {}", self.subject, self.detail)
    }
}

impl std::error::Error for Problem {}
