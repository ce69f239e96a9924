//! OTLP's protobuf encoding, read and written without an intermediate message tree.
//!
//! Generated decoders refuse a whole request for one invalid UTF-8 string and allocate for every
//! key; this one repairs the string and builds records directly.

mod decode;
mod encode;
mod wire;

pub(crate) use decode::signal_of;
pub use decode::{decode, decode_values, decode_within};
pub use encode::{encode, encode_text, encode_value};
