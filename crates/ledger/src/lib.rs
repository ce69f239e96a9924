//! Proof that records are as they were sealed. `docs/evidence-format.md` specifies every byte.
//!
//! The ledger is a Merkle log of [`Entry`]s. A seal commits to the records that one workflow had
//! when it was sealed, and an amendment says what lawfully became of them. The only thing ever
//! signed is a [`Checkpoint`] of the log: a receipt or a bundle is vouched for by being in it.
//!
//! Invariant: nothing here reads a clock, a file or a socket, and verifying needs only the bytes
//! and the public key.

pub mod bundle;
mod checkpoint;
mod commitment;
mod diagnosis;
pub mod document;
mod encoding;
mod entry;
mod hash;
mod key;
pub mod merkle;
mod problem;

pub use checkpoint::Checkpoint;
pub use commitment::{Commitment, Committer, Opening};
pub use entry::{Amendment, Entry, Proof, Seal};
pub use hash::Hash;
pub use key::{InvalidKey, PublicKey, SigningKey, random};
pub use problem::{Fault, Problem};
