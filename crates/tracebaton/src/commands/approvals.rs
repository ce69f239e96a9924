//! `approvals`: the calls that wait for a person, and answering them.

use anyhow::Result;
use serde::Serialize;
use tracebaton_server::api::{ApprovalList, HeldCall};
use tracebaton_store::ApprovalState;

use super::{Exit, Paging, named};
use crate::client::Remote;
use crate::render::authority;
use crate::terminal::format::time;
use crate::terminal::{AGENT, BOLD, DIM, Line, Page};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Approvals {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    list: List,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List approvals, as with no subcommand
    List(List),
    /// Show a call with its arguments
    Show(One),
    /// Let the call be made, once
    Approve(One),
    /// Have the call denied
    Reject(One),
}

#[derive(clap::Args, Serialize)]
struct List {
    /// pending, approved, rejected, used or expired
    #[arg(long, default_value = "pending", value_parser = named::<ApprovalState>)]
    state: Option<ApprovalState>,
    /// In any state
    #[arg(long, conflicts_with = "state")]
    #[serde(skip)]
    all: bool,
    #[command(flatten)]
    #[serde(flatten)]
    paging: Paging,
    #[command(flatten)]
    #[serde(skip)]
    remote: Remote,
}

#[derive(clap::Args)]
struct One {
    /// The approval's id
    id: String,
    #[command(flatten)]
    remote: Remote,
}

impl Approvals {
    pub async fn run(self) -> Result<Exit> {
        let (One { id, remote }, answer) = match self.action.unwrap_or(Action::List(self.list)) {
            Action::List(list) => return list.run().await,
            Action::Show(one) => (one, None),
            Action::Approve(one) => (one, Some("approve")),
            Action::Reject(one) => (one, Some("reject")),
        };
        let client = remote.client()?;
        let reply = match answer {
            Some(answer) => client.post(&["approvals", id.trim(), answer], &()).await?,
            None => client.get(&["approvals", id.trim()], &()).await?,
        };
        remote.print(&reply, |page, mut held: HeldCall| {
            held.arguments = held.arguments.filter(|_| answer.is_none());
            write(page, &held);
        })
    }
}

impl List {
    async fn run(mut self) -> Result<Exit> {
        self.state = self.state.filter(|_| !self.all);
        let reply = self.remote.client()?.get(&["approvals"], &self).await?;
        self.remote.print(&reply, |page, list: ApprovalList| {
            if list.approvals.is_empty() {
                let state = self.state.map(|it| format!(" that is {it}")).unwrap_or_default();
                return page.line(Line::plain(format_args!("There is no approval{state}.")));
            }
            let row = |it: &HeldCall| {
                let (id, state) = (Line::of(DIM, it.approval.id), Line::plain(it.approval.state));
                vec![id, state, Line::plain(time(it.approval.requested_at)), call(it)]
            };
            page.table(
                0,
                &["ID", "STATE", "ASKED", "CALL"],
                list.approvals.iter().map(row).collect(),
            );
            Paging::offer(page, list.next);
        })
    }
}

fn call(held: &HeldCall) -> Line {
    Line::of(AGENT, &held.authority.agent)
        .styled(DIM, format_args!(" {} ", held.action))
        .text(&held.resource)
}

pub fn write(page: &mut Page, held: &HeldCall) {
    let approval = &held.approval;
    page.line(
        Line::of(BOLD, format_args!("Approval {}, {}", approval.id, approval.state))
            .beside(call(held)),
    );
    let is_live = matches!(approval.state, ApprovalState::Pending | ApprovalState::Approved);
    let facts = [
        ("why", held.reason.as_ref().map(Line::plain)),
        ("authority", Some(authority::line(&held.authority))),
        // Whole, since whatever was cut would be approved unseen.
        ("arguments", held.arguments.as_ref().map(Line::plain)),
        ("answered by", approval.answered_by.as_ref().map(Line::plain)),
        ("expires", is_live.then(|| Line::plain(time(approval.expires_at)))),
        ("workflow", Some(Line::plain(approval.trace_id))),
    ];
    let rows = facts.into_iter().filter_map(|(name, it)| Some(vec![Line::of(DIM, name), it?]));
    page.table(2, &[], rows.collect());
}
