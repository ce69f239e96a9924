//! `findings`: what is wrong, across workflows.

use std::time::Duration;

use anyhow::Result;
use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use tracebaton_analysis::{Finding, FindingId, Kind, Severity};
use tracebaton_model::Timestamp;
use tracebaton_server::api::parse_time;

use super::{Exit, named};
use crate::client::{Client, Remote};
use crate::render::finding;
use crate::terminal::{self, DIM, Line, Page};

const POLL_EVERY: Duration = Duration::from_millis(500);

#[derive(clap::Args, Serialize)]
pub struct Findings {
    /// Only this kind, such as source_mismatch
    #[arg(long, value_parser = named::<Kind>)]
    kind: Option<Kind>,
    /// info, warning or error
    #[arg(long, value_parser = named::<Severity>)]
    severity: Option<Severity>,
    /// Only those of this workflow
    #[arg(long)]
    workflow: Option<String>,
    /// From this time: 2027-01-31, 2027-01-31T09:00:00Z, or 2h for two hours ago
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<Timestamp>,
    /// How many to list
    #[arg(long, value_name = "N", default_value_t = 50)]
    limit: u32,
    /// Continue where an earlier page stopped
    #[arg(long, conflicts_with = "follow")]
    cursor: Option<String>,
    /// Keep printing findings as they are raised; with --json, one a line
    #[arg(long, short)]
    #[serde(skip)]
    follow: bool,
    #[command(flatten)]
    #[serde(skip)]
    remote: Remote,
}

#[derive(Deserialize)]
struct Listing {
    findings: Vec<Finding>,
    next: Option<String>,
}

impl Findings {
    pub async fn run(self) -> Result<Exit> {
        let client = self.remote.client()?;
        if self.follow {
            return self.follow(&client).await;
        }
        let reply = client.get(&["findings"], &self).await?;
        self.remote.print(&reply, |page, Listing { findings, next }| {
            if findings.is_empty() {
                terminal::note("no findings");
            }
            findings.iter().for_each(|it| write(page, it));
            if let Some(cursor) = next {
                page.line(Line::of(DIM, format_args!("For more, add --cursor {cursor}")));
            }
        })
    }

    async fn follow(mut self, client: &Client) -> Result<Exit> {
        let (mut seen, mut page) = (HashSet::default(), Page::default());
        while !terminal::is_closed() {
            for new in self.unseen(client, &mut seen).await?.iter().rev() {
                if self.remote.json { terminal::print_json(new)? } else { write(&mut page, new) }
            }
            page.print()?;
            tokio::time::sleep(POLL_EVERY).await;
        }
        Ok(Exit::Fine)
    }

    /// Pages back to the first finding that was seen before. The newest comes first.
    async fn unseen(
        &mut self,
        client: &Client,
        seen: &mut HashSet<FindingId>,
    ) -> Result<Vec<Finding>> {
        let (mut unseen, is_first) = (Vec::new(), seen.is_empty());
        loop {
            let Listing { findings, next } = client.get(&["findings"], self).await?.parse()?;
            let has_caught_up = is_first || findings.iter().any(|it| seen.contains(&it.id));
            unseen.extend(findings.into_iter().filter(|it| seen.insert(it.id)));
            self.cursor = next.filter(|_| !has_caught_up);
            if self.cursor.is_none() {
                return Ok(unseen);
            }
        }
    }
}

fn write(page: &mut Page, found: &Finding) {
    finding::write(page, found, Line::of(DIM, found.workflow_id));
}
