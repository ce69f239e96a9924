//! `ledger`: the public key, checkpoints to keep elsewhere, and the check of a kept one.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;
use tracebaton_ledger::{Checkpoint, PublicKey};
use tracebaton_store::Consistency;

use super::Exit;
use super::verify::{Verdict, public_key, read_checkpoint};
use crate::client::Remote;
use crate::terminal::{self, Line, Page};

#[derive(clap::Args)]
pub struct Ledger {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print the public key that `verify --key` takes
    Key(Remote),
    /// Print a signed checkpoint, to keep where the server's operators cannot change it
    Checkpoint(Remote),
    /// Check that the server's ledger still extends a kept checkpoint
    Check {
        /// The kept checkpoint
        file: PathBuf,
        /// The ledger's public key, or a file that holds it
        #[arg(long, value_parser = public_key)]
        key: PublicKey,
        #[command(flatten)]
        remote: Remote,
    },
}

impl Ledger {
    pub async fn run(self) -> Result<Exit> {
        let (name, remote) = match self.action {
            Action::Key(remote) => ("key", remote),
            Action::Checkpoint(remote) => ("checkpoint", remote),
            Action::Check { file, key, remote } => {
                return check(&read_checkpoint(&file)?, &key, &remote).await?.print(remote.json);
            }
        };
        let text = remote.client()?.get(&["ledger", name], &()).await?.0;
        if remote.json {
            let text = if name == "key" { text.trim() } else { &text };
            return terminal::print_json(&json!({name: text})).map(|()| Exit::Fine);
        }
        let mut page = Page::default();
        text.lines().for_each(|line| page.unbroken(Line::plain(line)));
        page.print().map(|()| Exit::Fine)
    }
}

async fn check(kept: &str, key: &PublicKey, remote: &Remote) -> Result<Verdict> {
    let kept = match Checkpoint::open(kept, key) {
        Ok(kept) => kept,
        Err(problem) => return Ok(Verdict::failed(problem)),
    };
    let reply = remote.client()?.get(&["ledger", "consistency"], &[("from", kept.size)]).await?;
    let Consistency { checkpoint, proof } = reply.parse()?;
    let latest = Checkpoint::open(&checkpoint, key);
    Ok(match latest.and_then(|latest| latest.extends(kept, &proof).map(|()| latest)) {
        Ok(latest) => Verdict {
            summary: vec![format!(
                "the ledger's {} entries begin with the {} of the kept checkpoint",
                latest.size, kept.size
            )],
            details: json!({"checkpoint": checkpoint}),
            problems: Vec::new(),
        },
        Err(problem) => Verdict::failed(problem),
    })
}
