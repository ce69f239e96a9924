//! The folder of Cedar files: reading it, and reading it again when anything in it changes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tracebaton_control::{Policies, PolicyFiles};

use crate::watched::{Files, Watched};
use crate::{App, ConfigError};

/// Links can make folders endless.
const DEEPEST: usize = 8;

/// Reads and validates the `.cedar` files in a folder and those beneath it, or one file.
pub fn read_policies(path: &Path) -> Result<(PolicyFiles, Policies), ConfigError> {
    load(path, &mut Files::default())
}

fn load(root: &Path, files: &mut Files) -> Result<(PolicyFiles, Policies), ConfigError> {
    let base = if root.is_file() { root.parent().unwrap_or(root) } else { root };
    let (mut texts, mut waiting) = (PolicyFiles::new(), vec![(root.to_owned(), 0)]);
    while let Some((path, depth)) = waiting.pop() {
        let failed = ConfigError::at(path.display());
        if path.is_dir() && depth < DEEPEST {
            let is_shown = |it: &PathBuf| {
                it.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b"."))
            };
            let inside = files.list(&path).map_err(failed)?.into_iter().filter(is_shown);
            waiting.extend(inside.map(|path| (path, depth + 1)));
        } else if path.is_dir() {
            return Err(ConfigError::at(path.display())("folders are nested too deeply"));
        } else if depth == 0 || path.extension().is_some_and(|it| it.eq_ignore_ascii_case("cedar"))
        {
            let name = path.strip_prefix(base).unwrap_or(&path).display().to_string();
            texts.insert(name, files.read(&path).map_err(failed)?);
        }
    }
    match Policies::load(&texts) {
        Ok(policies) => Ok((texts, policies)),
        Err(error) => Err(ConfigError::at(base.join(error.file).display())(error.fault)),
    }
}

/// Files that are refused leave the old policies in force.
pub async fn keep_loaded(app: Arc<App>, path: PathBuf) {
    let (mut watched, mut changed) = (Watched::default(), true);
    loop {
        if changed {
            announce(&app, &path).await;
        }
        let loaded = watched.next(|files| load(&path, files)).await;
        app.metrics.policies_refused.set(loaded.is_err().into());
        *app.control.refusal.lock() = loaded.as_ref().err().map(ToString::to_string);
        changed =
            loaded.as_ref().is_ok_and(|(_, it)| it.version() != app.control.policies().version());
        match loaded {
            Ok((_, policies)) => *app.control.policies.write() = Arc::new(policies),
            Err(error) => tracing::error!("the old policies stay in force: {error}"),
        }
    }
}

/// Tells the log and the audit log what is in force.
async fn announce(app: &App, path: &Path) {
    let policies = app.control.policies();
    match policies.summaries().count() {
        0 => tracing::warn!("{} has no policy, so no call is permitted", path.display()),
        count => tracing::info!("policies in force from {}: {count}", path.display()),
    }
    let about = format!("policies:{}", policies.version());
    if let Err(error) = app.store.audit_change("policies.change", about, None).await {
        tracing::error!("the change of policies could not be audited: {error}");
    }
}
