//! Reads values out of text, with no model: amounts and their qualifiers, identifiers, dates and
//! denials.
//!
//! JSON, Python reprs, tables and prose all come down to labels before values, so one tolerant
//! reader serves them all, and text that was cut short reads as far as it goes.

mod amount;
mod cue;
mod declaration;
mod denial;
mod document;
mod label;
mod layout;
mod number;
mod phrase;
mod plain;
mod qualifiers;
mod token;
mod topic;
mod vocabulary;

pub use amount::{Amount, Amounts};
pub use cue::Cues;
pub use denial::{Affirmation, Denial};
pub use document::Document;
pub use label::Likeness;
pub use number::skim;
pub use plain::plain;
pub use qualifiers::Qualifiers;
pub use token::Kind as TokenKind;
pub use vocabulary::{Dimension, Vocabulary};
