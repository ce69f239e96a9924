//! `sql`: a read-only query, answered as a table, JSON, CSV or Parquet.

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use serde_json::value::RawValue;
use tracebaton_server::api::SqlAnswer;

use super::Exit;
use crate::client::Remote;
use crate::terminal::{self, DIM, Line, format};

const WIDEST_CELL: usize = 60;

#[derive(clap::Args)]
pub struct Sql {
    /// Over the tables spans, logs, workflows, handoffs, findings and decisions
    query: String,
    #[arg(long, value_enum, default_value_t, conflicts_with = "json")]
    format: Format,
    /// Write the answer to a file, as CSV unless --format or its name says otherwise
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    remote: Remote,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "snake_case")]
enum Format {
    #[default]
    #[serde(rename = "json")]
    Table,
    Json,
    Csv,
    Parquet,
}

impl Sql {
    pub async fn run(mut self) -> Result<Exit> {
        let format = match (self.format, &self.out) {
            _ if self.remote.json => Format::Json,
            (Format::Table, Some(path)) => {
                let extension = path.extension().and_then(|it| it.to_str()).unwrap_or_default();
                clap::ValueEnum::from_str(extension, true).unwrap_or(Format::Csv)
            }
            (format, _) => format,
        };
        let on_terminal = self.out.is_none() && std::io::stdout().is_terminal();
        ensure!(!(on_terminal && format == Format::Parquet), "Parquet is not text; add --out FILE");
        let client = self.remote.client()?;
        let request = client.api(reqwest::Method::POST, &["sql"]).query(&[("format", format)]);
        let request = request.json(&json!({"query": self.query}));
        if self.out.is_none() && matches!(format, Format::Table | Format::Json) {
            self.remote.json = format == Format::Json;
            return self.remote.print(&client.reply(request).await?, render);
        }
        let answer = client.send(request).await?.bytes().await?;
        match &self.out {
            Some(path) => std::fs::write(path, answer)
                .with_context(|| format!("cannot write {}", path.display()))?,
            None if on_terminal => {
                let mut page = terminal::Page::default();
                String::from_utf8_lossy(&answer)
                    .lines()
                    .for_each(|line| page.line(Line::plain(line)));
                page.print()?;
            }
            None => terminal::print(&answer)?,
        }
        Ok(Exit::Fine)
    }
}

fn render(page: &mut terminal::Page, answer: SqlAnswer) {
    let rows: Vec<Vec<Option<&RawValue>>> =
        serde_json::from_str(answer.rows.get()).unwrap_or_default();
    let cell = |value: &Option<&RawValue>| match value.map(RawValue::get) {
        None => Line::of(DIM, "null"),
        Some(json) => Line::plain(serde_json::from_str(json).unwrap_or_else(|_| json.to_owned()))
            .cut(WIDEST_CELL),
    };
    let header: Vec<_> = answer.columns.iter().map(String::as_str).collect();
    page.table(0, &header, rows.iter().map(|row| row.iter().map(cell).collect()).collect());
    let more = if answer.truncated { ", and more that `sql.max_rows` leaves out" } else { "" };
    page.line(Line::of(DIM, format_args!("{}{more}", format::count(rows.len(), "row"))));
}
