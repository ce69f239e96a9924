//! The real binary, driven as its users drive it.

mod crash;
mod harness;
mod jaeger;
mod serve;
