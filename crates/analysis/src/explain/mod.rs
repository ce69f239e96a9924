//! Says why: follows a value through a workflow, and gives the grounds for an action.
//!
//! [`reading`] takes values out of text, [`flow`] says who saw which text, and the rest join the
//! two. None of it uses a model.

pub(crate) mod change;
pub(crate) mod flow;
mod grounds;
pub(crate) mod mentions;
pub(crate) mod negation;
pub(crate) mod provenance;
pub(crate) mod qualifier;
mod reading;
pub(crate) mod stakes;

pub use reading::Vocabulary;
