//! W3C Trace Context's `traceparent`.

use std::fmt;

use tracebaton_model::{SpanId, TraceId};

const SAMPLED: u8 = 1;
const RANDOM_TRACE_ID: u8 = 2;

/// The span that a request was sent from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TraceContext {
    pub trace_id: TraceId,
    pub span_id: SpanId,
    flags: u8,
}

impl TraceContext {
    /// That of a span which is recorded.
    pub fn new(trace_id: TraceId, span_id: SpanId) -> Self {
        Self { trace_id, span_id, flags: SAMPLED }
    }

    /// `None` if it is invalid, and the trace must be started again.
    pub fn parse(traceparent: &str) -> Option<Self> {
        let mut fields = traceparent.trim_matches([' ', '\t']).split('-');
        let mut hex = |digits| {
            let is_digit = |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
            fields.next().filter(|it| it.len() == digits && it.bytes().all(is_digit))
        };
        let (version, trace_id, span_id, flags) = (hex(2)?, hex(32)?, hex(16)?, hex(2)?);
        // A later version may add fields.
        if version == "ff" || version == "00" && fields.next().is_some() {
            return None;
        }
        let flags = u8::from_str_radix(flags, 16).ok()? & (SAMPLED | RANDOM_TRACE_ID);
        Some(Self { trace_id: trace_id.parse().ok()?, span_id: span_id.parse().ok()?, flags })
    }

    /// From a request's `traceparent` headers, of which there must be exactly one.
    pub fn from_headers(values: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Option<Self> {
        let mut values = values.into_iter();
        let only = values.next().filter(|_| values.next().is_none())?;
        Self::parse(str::from_utf8(only.as_ref()).ok()?)
    }

    /// Whether the sender means to export its span.
    pub fn is_sampled(self) -> bool {
        self.flags & SAMPLED != 0
    }

    /// That of a recorded span in the same trace.
    pub fn child(self, span_id: SpanId) -> Self {
        Self { span_id, flags: self.flags | SAMPLED, ..self }
    }
}

impl fmt::Display for TraceContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "00-{}-{}-{:02x}", self.trace_id, self.span_id, self.flags)
    }
}
