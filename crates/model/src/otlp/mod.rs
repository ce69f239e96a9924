//! OTLP export requests, in both of the protocol's encodings.

pub mod protobuf;
