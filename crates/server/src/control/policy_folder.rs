//! The folder of Cedar files: reading it, and reading it again when anything in it changes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tracebaton_control::{Policies, PolicyFiles};

use crate::{App, ConfigError, read_text};

/// Links can make folders endless.
const DEEPEST: usize = 8;

/// Reads and validates the `.cedar` files in a folder and those beneath it, or one file.
pub fn read_policies(root: &Path) -> Result<(PolicyFiles, Policies), ConfigError> {
    let base = if root.is_file() { root.parent().unwrap_or(root) } else { root };
    let (mut texts, mut waiting) = (PolicyFiles::new(), vec![(root.to_owned(), 0)]);
    while let Some((path, depth)) = waiting.pop() {
        let failed = ConfigError::at(path.display());
        if path.is_dir() && depth < DEEPEST {
            let is_shown = |it: &PathBuf| {
                it.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b"."))
            };
            let inside =
                path.read_dir().map_err(failed)?.flatten().map(|it| it.path()).filter(is_shown);
            waiting.extend(inside.map(|path| (path, depth + 1)));
        } else if path.is_dir() {
            return Err(ConfigError::at(path.display())("folders are nested too deeply"));
        } else if depth == 0 || path.extension().is_some_and(|it| it.eq_ignore_ascii_case("cedar"))
        {
            let name = path.strip_prefix(base).unwrap_or(&path).display().to_string();
            texts.insert(name, read_text(&path).map_err(failed)?);
        }
    }
    match Policies::load(&texts) {
        Ok(policies) => Ok((texts, policies)),
        Err(error) => Err(ConfigError::at(base.join(error.file).display())(error.fault)),
    }
}

/// Files that are refused leave the old policies in force.
pub async fn keep_loaded(app: Arc<App>, path: PathBuf) {
    let loaded = read_policies(&path);
    app.metrics.policies_refused.set(loaded.is_err().into());
    *app.control.refusal.lock() = loaded.as_ref().err().map(ToString::to_string);
    match loaded {
        Ok((_, policies)) => app.put_in_force(policies, &path).await,
        Err(error) => tracing::error!("the old policies stay in force: {error}"),
    }
}

impl App {
    async fn put_in_force(&self, policies: Policies, path: &Path) {
        let about = format!("policies:{}", policies.version());
        match policies.summaries().count() {
            0 => tracing::warn!("{} has no policy, so no call is permitted", path.display()),
            count => tracing::info!("policies in force from {}: {count}", path.display()),
        }
        *self.control.policies.write() = Arc::new(policies);
        if let Err(error) = self.store.audit_change("policies.change", about, None).await {
            tracing::error!("the change of policies could not be audited: {error}");
        }
    }
}
