//! Records, their ids, and the encodings they arrive and leave in.
//!
//! Every decoder yields the same [`Record`]s, so nothing downstream knows how one arrived. A bad
//! record is set aside with its place and cause and never costs its neighbours.

mod allowance;
mod batch;
mod code;
mod content;
pub mod files;
mod id;
mod json;
mod key;
pub mod masked;
mod name;
pub mod otlp;
mod record;
mod time;
mod value;

pub use batch::{Batch, DecodeError};
pub use code::{SpanKind, StatusCode};
pub use content::{CONTENT_EVENT, EVALUATION_EVENT, is_content, shared_prefix};
pub use id::{InvalidId, SpanId, TraceId};
pub use json::Writer as JsonWriter;
pub use key::AttributeKey;
pub use record::{Emitter, Event, Link, Log, Origin, Receipt, Record, Signal, Span, Status};
pub use time::Timestamp;
pub use value::{Attributes, MAX_NESTING, Text, Value, Withheld};

#[doc(hidden)]
pub use {const_hex, name::variant_named};
