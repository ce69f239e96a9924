//! The real binary, driven as its users drive it.

mod alerts;
mod crash;
mod harness;
mod jaeger;
mod query;
mod serve;
mod watching;
