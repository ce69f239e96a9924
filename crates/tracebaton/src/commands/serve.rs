//! `serve`: runs the server until it is told to stop.

use std::path::PathBuf;

use anyhow::Result;
use tracebaton_server::{Config, Server};

use super::Exit;

#[derive(clap::Args)]
pub struct Serve {
    /// Where records are kept [default: tracebaton-data]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    #[command(flatten)]
    addresses: Addresses,
    /// A configuration file
    #[arg(long, value_name = "FILE", env = "TRACEBATON_CONFIG")]
    config: Option<PathBuf>,
    /// A rules file
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Addresses {
    /// The address for OTLP over HTTP, the API and the UI [default: 127.0.0.1:4318]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// The address for OTLP over gRPC [default: 127.0.0.1:4317]
    #[arg(long, value_name = "ADDR")]
    grpc_listen: Option<String>,
}

impl Addresses {
    pub fn apply(self, config: Config) -> Config {
        Config {
            listen: self.listen.unwrap_or(config.listen),
            grpc_listen: self.grpc_listen.unwrap_or(config.grpc_listen),
            ..config
        }
    }
}

impl Serve {
    pub async fn run(self) -> Result<Exit> {
        let mut config = self.addresses.apply(Config::load(self.config.as_deref())?);
        config.data = self.data.unwrap_or(config.data);
        config.rules = self.rules.or(config.rules);
        let folder = (!config.storage.is_cluster()).then(|| config.data.clone());

        let stop = stop_signal()?;
        let log = tracing_subscriber::fmt().with_max_level(tracing::Level::INFO).with_target(false);
        log.with_writer(std::io::stderr).init();
        let server = Server::start(config).await?;
        show_first_key(&server);
        match folder {
            Some(folder) => tracing::info!("keeping records in {}", folder.display()),
            None => tracing::info!("joined the cluster"),
        }
        tracing::info!("OTLP/gRPC on {}", server.grpc_url());
        tracing::info!("OTLP/HTTP and the API on {}", server.url());
        stop.await;
        tracing::info!("sealing open workflows, then stopping");
        server.stop().await?;
        Ok(Exit::Fine)
    }
}

pub fn show_first_key(server: &Server) {
    if let Some(key) = &server.first_key {
        crate::terminal::note(format_args!(
            "beyond loopback every request needs a key. This admin key is shown only now: {key}"
        ));
    }
}

/// Ends at Ctrl-C or SIGTERM, which from now on no longer end the process by themselves.
pub fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    #[cfg(unix)]
    let (mut interrupt, mut terminate) = {
        use tokio::signal::unix::{SignalKind, signal};
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?)
    };
    #[cfg(windows)]
    let (mut interrupt, mut terminate) = {
        use tokio::signal::windows::{ctrl_c, ctrl_close};
        (ctrl_c()?, ctrl_close()?)
    };
    Ok(async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
    })
}
