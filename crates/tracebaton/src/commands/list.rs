//! `list`: workflows, newest first.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tracebaton_analysis::{Kind, State, WorkflowId};
use tracebaton_model::Timestamp;

use super::{Exit, Period, named};
use crate::client::Remote;
use crate::render::workflow;
use crate::terminal::{self, DIM, Line, format};

#[derive(clap::Args, Serialize)]
pub struct List {
    /// Only workflows in which this agent took part
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Only those run on this principal's behalf
    #[arg(long, value_name = "NAME")]
    principal: Option<String>,
    /// Only those that hold this task
    #[arg(long, value_name = "ID")]
    task: Option<String>,
    /// Only those of this conversation
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Only those of this deployment environment
    #[arg(long, value_name = "NAME")]
    environment: Option<String>,
    /// Only those with a finding of this kind, such as source_mismatch
    #[arg(long, value_name = "KIND", value_parser = named::<Kind>)]
    finding: Option<Kind>,
    /// running, waiting, completed, failed or incomplete
    #[arg(long, value_parser = named::<State>)]
    state: Option<State>,
    #[command(flatten)]
    #[serde(flatten)]
    period: Period,
    /// How many to list
    #[arg(long, value_name = "N", default_value_t = 50)]
    limit: u32,
    /// Continue where an earlier page stopped
    #[arg(long)]
    cursor: Option<String>,
    #[command(flatten)]
    #[serde(skip)]
    remote: Remote,
}

#[derive(Deserialize)]
struct Listing {
    workflows: Vec<Summary>,
    next: Option<String>,
}

#[derive(Deserialize)]
struct Summary {
    id: WorkflowId,
    name: String,
    state: State,
    started_at: Timestamp,
}

impl List {
    pub async fn run(self) -> Result<Exit> {
        let reply = self.remote.client()?.get(&["workflows"], &self).await?;
        self.remote.print(&reply, |page, Listing { workflows, next }| {
            if workflows.is_empty() {
                return terminal::note("no workflows found");
            }
            let header = ["WORKFLOW", "STARTED", "STATE", "NAME"];
            page.table(0, &header, workflows.iter().map(row).collect());
            if let Some(cursor) = next {
                page.line(Line::of(DIM, format_args!("For more, add --cursor {cursor}")));
            }
        })
    }
}

fn row(summary: &Summary) -> Vec<Line> {
    vec![
        Line::of(DIM, summary.id),
        Line::plain(format::time(summary.started_at)),
        workflow::state(summary.state),
        Line::plain(&summary.name).cut(40),
    ]
}
