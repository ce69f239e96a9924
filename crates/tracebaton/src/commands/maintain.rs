//! `maintain`: the store's upkeep, now.

use anyhow::Result;
use serde::de::IgnoredAny;
use serde_json::json;

use super::Exit;
use crate::client::Remote;
use crate::terminal::Line;

#[derive(clap::Args)]
pub struct Maintain {
    #[command(flatten)]
    remote: Remote,
}

impl Maintain {
    pub async fn run(self) -> Result<Exit> {
        let reply = self.remote.client()?.post(&["maintain"], &json!({})).await?;
        self.remote.print(&reply, |page, _: IgnoredAny| {
            page.line(Line::plain("Sealed, compacted and applied retention."));
        })
    }
}
