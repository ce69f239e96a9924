//! What is particular to the Rust SDK. What all three share is tested in `sdk/conformance`.

mod handoffs;
mod hashing;
