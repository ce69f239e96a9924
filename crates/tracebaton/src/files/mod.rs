//! The files that a command is given: telemetry and rules.

mod inputs;
mod workflows;

use std::{fs, path::Path};

use anyhow::{Context, Result};
use tracebaton_analysis::Rules;

pub use inputs::{Inputs, Tally};
pub use workflows::map_workflows;

/// Reads a rules file and the schemas that it names.
pub fn read_rules(path: &Path) -> Result<Rules> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let text =
        fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    Rules::parse(&text, |schema| fs::read_to_string(folder.join(schema)))
        .with_context(|| path.display().to_string())
}
