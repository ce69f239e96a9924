//! `restore`: a new data folder from a backup, the keys and the current erasure log.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use tracebaton_server::Config;

use super::Exit;
use crate::terminal::format::{count, time};
use crate::terminal::{self, Line, Page};

#[derive(clap::Args)]
pub struct Restore {
    /// A file written by `tracebaton backup`
    backup: PathBuf,
    /// The data folder to make. It must be missing or empty [default: tracebaton-data]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// A copy of the store's keys folder, unless the keys are in place already
    #[arg(long, value_name = "DIR")]
    keys: Option<PathBuf>,
    /// The current erasure log: erasures.json in the old data folder, or from `backup --erasure-log`
    #[arg(long, value_name = "FILE")]
    erasure_log: Option<PathBuf>,
    /// Restore with no erasure log. Whoever was erased since the backup comes back
    #[arg(long, conflicts_with = "erasure_log")]
    without_erasure_log: bool,
    /// The server's configuration file
    #[arg(long, value_name = "FILE", env = "TRACEBATON_CONFIG")]
    config: Option<PathBuf>,
    /// Print JSON, and nothing else, on standard output
    #[arg(long)]
    json: bool,
}

impl Restore {
    pub async fn run(self) -> Result<Exit> {
        ensure!(
            self.erasure_log.is_some() || self.without_erasure_log,
            "an old backup may hold people who have since been erased\n\
             Give the current erasure log with --erasure-log (erasures.json in the old data folder), \
             or accept that with --without-erasure-log."
        );
        let config = Config::load(self.config.as_deref())?;
        let data = self.data.unwrap_or(config.data.clone());
        let restore = tracebaton_store::Restore {
            backup: self.backup,
            data,
            keys: self.keys,
            erasure_log: self.erasure_log,
        };
        let restored = restore.run(config.store_settings()?).await?;
        if self.json {
            return terminal::print_json(&restored).map(|()| Exit::Fine);
        }
        let mut page = Page::default();
        page.line(Line::plain(format!(
            "Restored the backup of {} into {}, and repeated {} made since.",
            time(restored.taken_at),
            if config.storage.is_cluster() {
                "the cluster".into()
            } else {
                restore.data.display().to_string()
            },
            count(restored.erasures_repeated, "erasure")
        )));
        page.print().map(|()| Exit::Fine)
    }
}
