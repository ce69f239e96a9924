//! `backup`: a consistent copy of a live store.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use reqwest::Method;
use serde_json::json;

use super::Exit;
use crate::client::{Client, Remote};
use crate::terminal;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true).multiple(true).args(["out", "erasure_log"]))]
pub struct Backup {
    /// Where to write the backup, a tar file
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Where to write the erasure log. `restore` needs the latest one, so save it after each erasure
    #[arg(long, value_name = "FILE")]
    erasure_log: Option<PathBuf>,
    #[command(flatten)]
    remote: Remote,
}

impl Backup {
    pub async fn run(self) -> Result<Exit> {
        let client = self.remote.client()?;
        if let Some(path) = &self.out {
            let size = download(&client, Method::POST, &["backup"], path).await?;
            terminal::note(format!(
                "Wrote {} ({}). It holds no keys: back up the keys folder apart from it.",
                path.display(),
                bytesize::ByteSize(size)
            ));
        }
        if let Some(path) = &self.erasure_log {
            download(&client, Method::GET, &["backup", "erasure-log"], path).await?;
            terminal::note(format!("Wrote {}.", path.display()));
        }
        if self.remote.json {
            terminal::print_json(&json!({"backup": self.out, "erasure_log": self.erasure_log}))?;
        }
        Ok(Exit::Fine)
    }
}

/// The file appears whole or not at all, so a failure never costs an earlier backup.
async fn download(client: &Client, method: Method, route: &[&str], path: &Path) -> Result<u64> {
    let unwritable = || format!("cannot write {}", path.display());
    let folder =
        std::path::absolute(path)?.parent().map(Path::to_owned).with_context(unwritable)?;
    let mut file = tempfile::NamedTempFile::new_in(folder).with_context(unwritable)?;
    let mut response = client.send(client.api(method, route)).await?;
    while let Some(chunk) = response.chunk().await.map_err(|error| client.unreachable(&error))? {
        file.write_all(&chunk).with_context(unwritable)?;
    }
    file.as_file().sync_all().with_context(unwritable)?;
    Ok(file.persist(path).with_context(unwritable)?.metadata()?.len())
}
