//! `findings ack`, `resolve`, `mute` and `reopen`.

use anyhow::Result;
use tracebaton_analysis::settings::Interval;
use tracebaton_server::api::{StatusChange, StatusChanged};
use tracebaton_store::FindingStatus;

use super::Exit;
use crate::client::Remote;
use crate::terminal::{Line, format::count};

#[derive(clap::Subcommand)]
pub enum Triage {
    /// Say that someone is looking into a finding or a group
    #[command(visible_alias = "acknowledge")]
    Ack(Subject),
    /// Take a finding, or a group's present findings, off the list
    Resolve(Subject),
    /// Silence a finding, or a group and its findings to come
    Mute {
        #[command(flatten)]
        subject: Subject,
        /// Mute a group's new findings only for this long, such as 2h
        #[arg(long = "for", value_name = "LENGTH")]
        length: Option<Interval>,
    },
    /// Put a finding or a group back on the list, and end any mute
    Reopen(Subject),
}

#[derive(clap::Args)]
pub struct Subject {
    /// A finding's id, or a group's from `findings --grouped`
    id: String,
    #[command(flatten)]
    remote: Remote,
}

impl Triage {
    pub async fn run(self) -> Result<Exit> {
        let (Subject { id, remote }, status, mute_for) = match self {
            Self::Ack(subject) => (subject, FindingStatus::Acknowledged, None),
            Self::Resolve(subject) => (subject, FindingStatus::Resolved, None),
            Self::Mute { subject, length } => (subject, FindingStatus::Muted, length),
            Self::Reopen(subject) => (subject, FindingStatus::Open, None),
        };
        let change = StatusChange { status, mute_for };
        let reply = remote.client()?.post(&["findings", id.trim(), "status"], &change).await?;
        remote.print(&reply, |page, StatusChanged { status, findings }| {
            page.line(Line::plain(format_args!("{} now {status}", count(findings, "finding"))));
        })
    }
}
