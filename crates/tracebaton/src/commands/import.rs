//! `import`: files into a server, through its OTLP endpoint.

use std::ops::ControlFlow;
use std::path::PathBuf;

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::json;
use tokio::sync::mpsc;
use tracebaton_model::{Record, Signal};

use super::Exit;
use crate::client::{Remote, otlp::Delivery};
use crate::files::{Inputs, Tally};
use crate::terminal::{self, DIM, Line, Page, format::count};

/// The memory that one request's records take. Encoded, they are smaller.
const REQUEST_SIZE: usize = 4 << 20;

/// Enough to keep the server busy while it waits for its disk.
const IN_FLIGHT: usize = 4;

#[derive(clap::Args)]
pub struct Import {
    /// Trace and log files, folders of them, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    remote: Remote,
}

impl Import {
    pub async fn run(self) -> Result<Exit> {
        let (client, inputs) = (self.remote.client()?, Inputs::find(&self.paths)?);
        let (sender, mut requests) = mpsc::channel(1);
        let reader = tokio::task::spawn_blocking(move || read(&inputs, &sender));
        let delivered = stream::poll_fn(move |context| requests.poll_recv(context))
            .map(|records: Vec<Record>| async { client.deliver(&{ records }).await })
            .buffer_unordered(IN_FLIGHT)
            .try_fold(Delivery::default(), async |total, more| Ok(total.and(more)))
            .await;
        let tally = reader.await.context("reading the files")?;
        let Delivery { spans, logs, rejected, complaints } = delivered?;
        tally.report()?;
        complaints.iter().for_each(|it| terminal::error(format_args!("the server says: {it}")));

        let (rejected, mut page) = (rejected + tally.rejected, Page::default());
        if self.remote.json {
            terminal::print_json(&json!({"spans": spans, "logs": logs, "rejected": rejected}))?;
        } else {
            let (spans, logs) = (count(spans, "span"), count(logs, "log record"));
            let rest = match rejected {
                0 => Line::of(DIM, format!("Next: tracebaton list{}", client.url_option())),
                _ => {
                    Line::of(terminal::ERROR, format_args!("{} rejected.", count(rejected, "item")))
                }
            };
            page.line(Line::plain(format_args!("Imported {spans} and {logs}. ")).then(rest));
        }
        page.print().map(|()| if rejected == 0 { Exit::Fine } else { Exit::BadInput })
    }
}

/// Sends the records on in requests of one signal each, until nobody takes them.
fn read(inputs: &Inputs, requests: &mpsc::Sender<Vec<Record>>) -> Tally {
    let send = |records: Vec<Record>| match records.is_empty()
        || requests.blocking_send(records).is_ok()
    {
        true => ControlFlow::Continue(()),
        false => ControlFlow::Break(()),
    };
    let mut pending: [(Vec<Record>, usize); 2] = Default::default();
    let tally = inputs.read("Importing", |records| {
        for record in records {
            let request = &mut pending[usize::from(record.signal() == Signal::Logs)];
            request.1 += record.memory_size();
            request.0.push(record);
            if request.1 >= REQUEST_SIZE {
                send(std::mem::take(request).0)?;
            }
        }
        ControlFlow::Continue(())
    });
    let _ = pending.into_iter().try_for_each(|(records, _)| send(records));
    tally
}
