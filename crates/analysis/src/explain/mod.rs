//! Says why: follows a value through a workflow, gives the grounds for an action, and ranks suspects.
//!
//! `reading` takes values out of text, `flow` says who saw which text, and the rest join the two.
//! None of it uses a model.

mod case;
pub(crate) mod change;
mod comparison;
pub(crate) mod flow;
mod grounds;
mod influence;
pub(crate) mod mentions;
pub(crate) mod negation;
mod place;
mod precedent;
mod prompt;
pub(crate) mod provenance;
pub(crate) mod qualifier;
mod reading;
mod reasons;
pub(crate) mod stakes;
mod suspects;
mod trail;

pub use case::{Call, Case, NoCase, Turn, case};
pub use comparison::{Comparison, Difference, Differing, Side, compare};
pub use influence::{Influence, InfluenceKind, Writing};
pub use place::{Place, Quotation};
pub use precedent::{Choice, Precedents};
pub use prompt::{PromptHash, Tool};
pub use reading::Vocabulary;
pub use reasons::{Reasons, Request, Weighing, reasons};
pub use suspects::{Sign, SignKind, Suspect, Suspects, suspects};
pub use trail::{Appearance, Consumer, How, Trail, trail};
