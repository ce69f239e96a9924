//! `search`: records that hold some words or attributes.

use anyhow::Result;
use tracebaton_server::api::HitList;

use super::{Exit, Period};
use crate::client::Remote;
use crate::terminal::{self, BOLD, DIM, Line, WARNING, format};

#[derive(clap::Args)]
pub struct Search {
    /// Words and "quoted phrases", all of which one record must hold
    #[arg(required_unless_present = "attribute")]
    text: Vec<String>,
    /// An attribute that the record must have; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    attribute: Vec<String>,
    /// List every matching span, or log record, in place of the first in each trace
    #[arg(long, value_parser = ["spans", "logs"])]
    signal: Option<String>,
    #[command(flatten)]
    period: Period,
    /// How many to list
    #[arg(long, value_name = "N", default_value_t = 20)]
    limit: u32,
    #[command(flatten)]
    remote: Remote,
}

impl Search {
    pub async fn run(self) -> Result<Exit> {
        let client = self.remote.client()?;
        let attributes = self.attribute.into_iter().map(|pair| ("attribute", pair));
        let conditions = [("q", self.text.join(" ")), ("limit", self.limit.to_string())];
        let conditions =
            conditions.into_iter().chain(self.signal.map(|it| ("signal", it))).chain(attributes);
        let request = client.api(reqwest::Method::GET, &["search"]).query(&self.period);
        let reply = client.reply(request.query(&conditions.collect::<Vec<_>>())).await?;
        self.remote.print(&reply, |page, HitList { hits }| {
            if hits.is_empty() {
                terminal::note("nothing matches");
            }
            for hit in hits {
                let workflow = hit.workflow_id.map_or(Line::default(), |id| Line::of(DIM, id));
                let name = Line::of(BOLD, hit.workflow_name.unwrap_or(hit.service));
                page.gap();
                page.line(Line::dotted([name, workflow, Line::of(DIM, format::time(hit.time))]));
                page.indented(2, Line::of(DIM, format_args!("{} {}", hit.name, hit.field)));
                let snippet = hit.snippet;
                page.indented(
                    2,
                    Line::plain(snippet.before).styled(WARNING, snippet.text).text(snippet.after),
                );
            }
        })
    }
}
