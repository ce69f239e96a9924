//! The encodings that records arrive and leave in.

mod arbitrary;
mod content;
mod files;
mod json;
mod protobuf;
mod reference;
