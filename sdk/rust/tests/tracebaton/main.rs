//! What is particular to the Rust SDK. What all three share is tested in `sdk/e2e`.

mod handoffs;
mod hashing;
