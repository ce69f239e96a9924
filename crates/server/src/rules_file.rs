//! The rules file on disk: reading it, and reading it again when it or one of its schemas changes.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::task::block_in_place;
use tracebaton_analysis::Rules;

use crate::config::read_text;
use crate::{App, ConfigError};

/// Comparing contents works wherever the file lives and however it is replaced, where change
/// notifications miss network mounts and the symbolic links that Kubernetes swaps.
const LOOK_EVERY: Duration = Duration::from_millis(500);

/// An editor may empty a file before it fills it, and an empty file is valid.
const SETTLES_IN: Duration = Duration::from_millis(100);

/// Reads a rules file, and the schemas that it names relative to itself.
pub fn read_rules(path: &Path) -> Result<Rules, ConfigError> {
    read_noting(path, &mut Vec::new())
}

/// Each file that was opened, with its text if it could be read.
type Files = Vec<(PathBuf, Option<String>)>;

fn read_noting(path: &Path, files: &mut Files) -> Result<Rules, ConfigError> {
    let mut read = |path: PathBuf| {
        let text = read_text(&path);
        files.push((path, text.as_ref().ok().cloned()));
        text
    };
    let text = read(path.into()).map_err(ConfigError::at(path.display()))?;
    Rules::parse(&text, |name| read(path.with_file_name(name)))
        .map_err(ConfigError::at(path.display()))
}

fn is_unchanged(files: &Files) -> bool {
    block_in_place(|| files.iter().all(|(path, text)| read_text(path).ok() == *text))
}

/// A file that is refused leaves the old rules in force.
pub(crate) async fn keep_loaded(app: Arc<App>, path: PathBuf) {
    loop {
        let mut files = Files::new();
        let read = block_in_place(|| read_noting(&path, &mut files));
        tokio::time::sleep(SETTLES_IN).await;
        if !is_unchanged(&files) {
            continue;
        }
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
        while is_unchanged(&files) {
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }
}
