//! Questions that go beyond one workflow: search, SQL and statistics.
//!
//! This is the only crate that names DataFusion. Every question is put for one project and with or
//! without content, and can see nothing else.

pub mod search;
pub mod sql;
pub mod statistics;

use std::sync::Arc;

use tracebaton_store::{Content, Project, Store};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The question is at fault, or asks for more than the limits allow.
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Store(#[from] tracebaton_store::Error),
}

/// What one caller may ask about.
#[derive(Clone)]
pub struct View {
    pub store: Arc<Store>,
    pub project: Project,
    pub content: Content,
}
