//! `demo`: a scratch server with example workflows in it.

use std::time::SystemTime;

use anyhow::{Context, Result, anyhow, ensure};
use reqwest::Url;
use serde_json::json;
use tracebaton_analysis::Workflow;
use tracebaton_analysis::settings::Interval;
use tracebaton_model::{Record, Signal};
use tracebaton_server::{Config, Server, StartError};
use tracebaton_store::{Binding, Grant, NewKey, Role};

use super::serve::{Addresses, stop_signal};
use super::{Exit, approvals, show};
use crate::client::Client;
use crate::demo::guard;
use crate::render::finding;
use crate::terminal::{BOLD, DIM, Line, Page, format::count};

#[derive(clap::Args)]
pub struct Demo {
    #[command(flatten)]
    addresses: Addresses,
}

impl Demo {
    pub async fn run(self) -> Result<Exit> {
        let folder = tempfile::tempdir().context("cannot make a scratch folder")?;
        let mut config = Config { data: folder.path().join("data"), ..Config::default() };
        let policies = config.control.policies.insert(folder.path().join("supplier.cedar"));
        std::fs::write(policies, guard::POLICIES).context("cannot write to the scratch folder")?;
        config.control.approval_lifetime = Interval::seconds(24 * 3600);
        let stop = stop_signal()?;
        let server =
            Server::start(self.addresses.apply(config)).await.map_err(|error| match error {
                StartError::Listen { .. } => anyhow!(
                    "{error}\nPort 0 takes any that is free:\n  \
                 tracebaton demo --listen 127.0.0.1:0 --grpc-listen 127.0.0.1:0"
                ),
                error => error.into(),
            })?;
        // A server that listens on every address is reached on this machine's own.
        let url = server.url().replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:");
        let shown = present(&server, url.parse()?).await;
        super::serve::show_first_key(&server);
        if shown.is_ok() {
            stop.await;
        }
        server.stop().await?;
        shown.map(|()| Exit::Fine)
    }
}

async fn present(server: &Server, url: Url) -> Result<()> {
    // Approving takes a credential, though nothing else here does.
    let (grant, name) = (Grant::new(Role::Admin, None), Some("the demo's visitor".into()));
    let visitor = NewKey::generate(grant, name, Binding::default())?;
    server.lend(&visitor).await;
    let client = &Client::new(url.clone(), Some(visitor.key.clone()))?;

    let runs = crate::demo::runs(SystemTime::now().into());
    let all: Vec<_> = runs.iter().flat_map(|(_, records)| records).collect();
    let approval = guard::ask_leave(server, &url, &all).await?.to_string();
    for signal in [Signal::Traces, Signal::Logs] {
        let records = all.iter().copied().filter(|it| it.signal() == signal);
        let records: Vec<_> = records.cloned().collect();
        let delivery = client.deliver(&records).await?;
        ensure!(delivery.rejected == 0, "the server says: {}", delivery.complaints.join("; "));
    }
    // Otherwise they would be shown as running until they had been quiet for a while.
    client.post(&["maintain"], &json!({})).await?;

    let mut featured = Vec::new();
    for (caption, records) in runs.iter().filter_map(|(caption, it)| Some(((*caption)?, it))) {
        let trace = records.iter().find_map(Record::trace_id).context("a run has no span")?;
        let workflow: Workflow =
            client.get(&["workflows", &trace.to_string()], &()).await?.parse()?;
        featured.push((caption, workflow));
    }
    let ((caption, diagnosed), others) = featured.split_first().context("there is no story")?;

    let (mut page, sent) = (Page::default(), count(runs.len(), "example workflow"));
    page.line(Line::plain(format_args!("Sent {sent} over OTLP. In this one, {caption}:")));
    show::write_diagnosis(&mut page, client, diagnosed, false).await?;
    page.gap();
    let row = |(caption, it): &(&str, Workflow)| {
        let totals = finding::totals(it.findings.iter().map(|finding| finding.severity));
        vec![Line::of(BOLD, &it.name), totals, Line::of(DIM, caption)]
    };
    page.table(0, &[], others.iter().map(row).collect());
    for (_, workflow) in others {
        suggest_explaining(&mut page, client, workflow);
    }
    page.gap();
    approvals::write(&mut page, &client.get(&["approvals", &approval], &()).await?.parse()?);
    page.indented(
        2,
        Line::of(DIM, "Approve or reject it under Approvals; the link below signs you in."),
    );
    page.gap();
    let address = client.url(&["workflows", &diagnosed.id.to_string()]);
    page.unbroken(
        Line::plain("Open ").styled(BOLD, format_args!("{address}?sign_in={}", visitor.key)),
    );
    let list = format!("tracebaton list{}", client.url_option());
    page.line(Line::plain("or, in another terminal, run ").styled(BOLD, list));
    page.line(Line::of(DIM, "Serving until Ctrl-C. Nothing is kept."));
    page.print()
}

/// The workflow's gravest finding, with the command that says why.
fn suggest_explaining(page: &mut Page, client: &Client, workflow: &Workflow) {
    let Some(gravest) = workflow.findings.iter().max_by_key(|it| it.severity) else { return };
    let question =
        match (&gravest.quote.value, gravest.evidence.iter().rev().find_map(|it| it.span_id)) {
            (Some(value), _) => format!(" --value {value}"),
            (None, span) => span.map(|span| format!(" --span {span}")).unwrap_or_default(),
        };
    page.gap();
    finding::write(page, gravest, Line::of(DIM, &workflow.name));
    let command = format!("tracebaton explain {}{question}{}", workflow.id, client.url_option());
    page.indented(2, Line::of(DIM, "Ask why: ").styled(BOLD, command));
}
