//! The `[control]` table of the configuration. `docs/control.md` describes each key.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tracebaton_analysis::settings::Interval;

use crate::access::IssuerSettings;
use crate::gateway::RouteSettings;

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// A folder of Cedar files.
    pub policies: Option<PathBuf>,
    pub mode: Mode,
    pub approval_lifetime: Interval,
    pub token_lifetime: Interval,
    pub issuer: Vec<IssuerSettings>,
    pub route: Vec<RouteSettings>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = ControlMode)]
pub enum Mode {
    Enforce,
    /// What the policies say is recorded, and the call is allowed.
    Record,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            policies: None,
            mode: Mode::Enforce,
            approval_lifetime: Interval::seconds(3600),
            token_lifetime: Interval::seconds(900),
            issuer: Vec::new(),
            route: Vec::new(),
        }
    }
}
