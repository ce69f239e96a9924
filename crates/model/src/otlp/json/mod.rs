//! OTLP's JSON encoding, read and written without an intermediate tree.
//!
//! What is written follows the specification. What is read may also be plain protobuf JSON, which
//! many tools write instead: base64 ids, enums by name, `snake_case` keys.

mod decode;
mod encode;
mod fields;

pub(crate) use decode::Decoder;
pub use decode::{decode, decode_within};
pub use encode::{encode, encode_group};
