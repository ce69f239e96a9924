//! The encodings that records arrive and leave in.

mod arbitrary;
mod files;
mod json;
mod protobuf;
mod reference;
