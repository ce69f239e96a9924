//! Finds personal data and secrets in records and replaces them.
//!
//! Personal values become keyed pseudonyms, so equal values still join; secrets are removed.
//! Masking is deterministic and idempotent, and JSON stays valid however deeply it is escaped. A
//! false mask breaks the value trail, so anything that could be an amount, a date or an id is
//! masked only when its own form or the words before it say otherwise.
//!
//! Every string is read once by [`scan`], which hands the few places worth a closer look to the
//! detectors in [`detect`]. They read through escapes with [`field`], and [`rewrite`] puts the
//! replacements in. Nothing is allocated for a string in which nothing is found.

mod detect;
mod field;
mod label;
mod masker;
mod nesting;
mod pseudonym;
mod repeats;
mod rewrite;
mod scan;
mod settings;

pub use masker::Masker;
pub use pseudonym::PseudonymKey;
pub use settings::{Kind, Pattern, Settings};
