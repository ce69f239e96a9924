//! The rules file on disk: reading it, and reading it again when it or one of its schemas changes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tracebaton_analysis::Rules;

use crate::watched::{Files, Watched};
use crate::{App, ConfigError};

/// Reads a rules file, and the schemas that it names relative to itself.
pub fn read_rules(path: &Path) -> Result<Rules, ConfigError> {
    read_from(&mut Files::default(), path)
}

fn read_from(files: &mut Files, path: &Path) -> Result<Rules, ConfigError> {
    let text = files.read(path).map_err(ConfigError::at(path.display()))?;
    Rules::parse(&text, |name| files.read(&path.with_file_name(name)))
        .map_err(ConfigError::at(path.display()))
}

/// A file that is refused leaves the old rules in force.
pub(crate) async fn keep_loaded(app: Arc<App>, path: PathBuf) {
    let mut watched = Watched::default();
    loop {
        let read = watched.next(|files| read_from(files, &path)).await;
        app.metrics.rules_refused.set(read.is_err().into());
        *app.rules_error.lock() = read.as_ref().err().map(ToString::to_string);
        match read {
            Ok(rules) if rules.source() == app.store.rules().source() => {}
            Ok(rules) => {
                app.store.set_rules(rules);
                if let Err(error) = app.store.audit_rules().await {
                    tracing::error!("the change of rules could not be audited: {error}");
                }
                tracing::info!("the rules in {} are now in force", path.display());
            }
            Err(error) => tracing::error!("the old rules stay in force: {error}"),
        }
    }
}
