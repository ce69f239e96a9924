//! Puts the store on the network: OTLP in, the HTTP API and Jaeger's query API out.

mod alerts;
pub mod api;
mod caller;
mod config;
mod guard;
mod ingest;
mod jaeger;
mod metrics;
mod problem;
mod rules_file;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::serve::ListenerExt;
use axum::{Router, middleware};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracebaton_store::Store;

pub use config::{Config, ConfigError};
pub use rules_file::read_rules;

/// How long requests under way may take to finish once the server is told to stop.
const GRACE: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("cannot listen on {address}: {cause}; choose another address with {flag}")]
    Listen { address: String, flag: &'static str, cause: std::io::Error },
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Store(#[from] tracebaton_store::Error),
}

/// What every request handler shares.
struct App {
    config: Config,
    store: Arc<Store>,
    ingest: ingest::Limits,
    metrics: Arc<metrics::Metrics>,
    /// Why the rules file as it now stands was refused.
    rules_error: parking_lot::Mutex<Option<String>>,
    /// Cancelled when the server is told to stop.
    stopping: CancellationToken,
}

type AppState = axum::extract::State<Arc<App>>;

/// A server that is accepting requests.
pub struct Server {
    http_address: SocketAddr,
    grpc_address: SocketAddr,
    app: Arc<App>,
    tasks: TaskTracker,
}

impl Server {
    pub async fn start(config: Config) -> Result<Self, StartError> {
        let rules = config.rules.as_deref().map(read_rules).transpose()?.unwrap_or_default();
        let store = Store::open(&config.data, config.store_settings(), rules).await?;
        let (http, http_address) = listen(&config.listen, "--listen").await?;
        let (grpc, grpc_address) = listen(&config.grpc_listen, "--grpc-listen").await?;
        let ingest = ingest::Limits::new(&config);
        let (metrics, rules_error) = (Arc::new(metrics::Metrics::new()), Default::default());
        store.observe_with(metrics.clone());
        let app = Arc::new(App {
            config,
            store,
            ingest,
            metrics,
            rules_error,
            stopping: CancellationToken::new(),
        });

        let server = Self { http_address, grpc_address, app, tasks: TaskTracker::new() };
        server.watch().await?;
        server.serve(http, http_address, api::router());
        server.serve(grpc, grpc_address, ingest::grpc::router());
        Ok(server)
    }

    /// Where OTLP over HTTP, the API and the UI are.
    pub fn url(&self) -> String {
        format!("http://{}", self.http_address)
    }

    pub fn grpc_url(&self) -> String {
        format!("http://{}", self.grpc_address)
    }

    /// Starts alerting, and following the rules file.
    async fn watch(&self) -> Result<(), StartError> {
        let config = &self.app.config;
        let own_url = config.public_url.clone().unwrap_or(format!("http://{}", self.http_address));
        alerts::start(&self.app, own_url.trim_end_matches('/'), &self.tasks).await?;
        if let Some(path) = config.rules.clone() {
            let following = rules_file::keep_loaded(self.app.clone(), path);
            self.tasks.spawn(self.app.stopping.clone().run_until_cancelled_owned(following));
        }
        Ok(())
    }

    fn serve(&self, listener: TcpListener, address: SocketAddr, router: Router<Arc<App>>) {
        let guard = guard::Guard::new(address, &self.app.config);
        let router = router.layer(middleware::from_fn_with_state(Arc::new(guard), guard::check));
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        let serving = axum::serve(listener, router.with_state(self.app.clone()))
            .with_graceful_shutdown(self.app.stopping.clone().cancelled_owned());
        self.tasks.spawn(serving.into_future());
    }

    /// Finishes the requests under way, then seals everything.
    pub async fn stop(self) -> Result<(), tracebaton_store::Error> {
        self.app.stopping.cancel();
        self.tasks.close();
        if tokio::time::timeout(GRACE, self.tasks.wait()).await.is_err() {
            tracing::warn!("some requests had not finished after {GRACE:?}");
        }
        self.app.store.close().await
    }
}

async fn listen(
    address: &str,
    flag: &'static str,
) -> Result<(TcpListener, SocketAddr), StartError> {
    let failed = |cause| StartError::Listen { address: address.into(), flag, cause };
    let listener = TcpListener::bind(address).await.map_err(failed)?;
    let bound = listener.local_addr().map_err(failed)?;
    Ok((listener, bound))
}
