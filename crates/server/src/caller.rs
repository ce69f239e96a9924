//! Who is asking.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use tracebaton_model::{Origin, Receipt, Text};
use tracebaton_store::{Content, Project};

use crate::App;
use crate::problem::{Problem, Result};

const PROJECT_HEADER: &str = "x-tracebaton-project";

#[derive(Debug, Clone)]
pub struct Caller {
    pub project: Project,
    /// The id of the key that was presented; empty where none is needed.
    pub credential: Text,
    /// Whether the caller may see content.
    pub content: Content,
}

impl Caller {
    /// The receipt for records that this caller sends now.
    pub fn receipt(&self) -> Receipt {
        let credential = self.credential.clone();
        Receipt { at: tracebaton_store::now(), credential, origin: Origin::Telemetry }
    }
}

impl FromRequestParts<Arc<App>> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, _: &Arc<App>) -> Result<Self> {
        let named = request.headers.get(PROJECT_HEADER).map(|it| it.to_str().unwrap_or_default());
        let project = named.map(str::parse).transpose()?.unwrap_or_default();
        Ok(Self { project, credential: Text::default(), content: Content::Shown })
    }
}
