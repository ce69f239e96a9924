//! Puts the store on the network: OTLP in, the HTTP API and Jaeger's query API out.
//!
//! What other crates await is boxed here. The body of an `async fn` would be compiled again in each.

mod access;
mod alerts;
pub mod api;
mod caller;
mod config;
mod connections;
mod control;
mod evidence;
mod forward;
mod gateway;
mod guard;
mod ingest;
mod jaeger;
pub mod mcp;
mod metrics;
mod outbound;
mod problem;
pub mod replay;
mod rules_file;
mod siem;
mod streamed;
mod tls;
mod turns;
mod ui;
mod watched;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::{Router, middleware};
use futures::future::BoxFuture;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracebaton_store::{NewKey, Store};

use access::oidc::Provider;
use connections::Connections;
use turns::Turns;

pub use access::{KEY_CACHE, declared_routes};
pub use config::{Config, ConfigError, read_text};
pub use control::{Mode, read_policies};
pub use outbound::client_for;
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
    /// With no slash at its end. It starts the links in alerts, and is the `iss` of tokens.
    public_url: String,
    store: Arc<Store>,
    gate: access::Gate,
    control: control::ControlPoint,
    gateway: gateway::Gateway,
    ingest: ingest::Limits,
    reads: Turns,
    sql_queries: Turns,
    replay: Option<replay::Endpoint>,
    metrics: Arc<metrics::Metrics>,
    /// Why the rules file as it now stands was refused.
    rules_error: parking_lot::Mutex<Option<String>>,
    /// Cancelled when the server is told to stop.
    stopping: CancellationToken,
    /// What is given time to finish once it has been.
    tasks: TaskTracker,
}

impl App {
    fn run_until_stopping(&self, work: BoxFuture<'static, ()>) {
        self.tasks.spawn(self.stopping.clone().run_until_cancelled_owned(work));
    }
}

type AppState = axum::extract::State<Arc<App>>;

/// A server that is accepting requests.
pub struct Server {
    /// The admin key made by a first start beyond loopback. It can never be shown again.
    pub first_key: Option<String>,
    connections: Arc<Connections>,
    http_address: SocketAddr,
    grpc_address: SocketAddr,
    app: Arc<App>,
}

impl Server {
    pub fn start(config: Config) -> BoxFuture<'static, Result<Self, StartError>> {
        Box::pin(Self::open(config))
    }

    async fn open(config: Config) -> Result<Self, StartError> {
        let rules = config.rules.as_deref().map(read_rules).transpose()?.unwrap_or_default();
        let policies = config.control.load_policies()?;
        let issuers = access::Issuers::new(&config.control.issuer)?;
        let gateway = gateway::Gateway::new(&config)?;
        let tls = config.tls.as_ref().map(tls::Tls::acceptor).transpose()?;
        let store = Store::open(&config.data, config.store_settings()?, rules).await?;
        let listening = match listen(&config.listen, "--listen").await {
            Ok(http) => listen(&config.grpc_listen, "--grpc-listen").await.map(|it| (http, it)),
            Err(error) => Err(error),
        };
        if listening.is_err() {
            // Otherwise the store goes on writing to a folder that the caller may be removing.
            store.close().await?;
        }
        let ((http, http_address), (grpc, grpc_address)) = listening?;
        let exposed = [http_address, grpc_address].iter().any(|it| !it.ip().is_loopback());
        if exposed && tls.is_none() {
            tracing::warn!(
                "listening beyond loopback without [tls]; put a proxy that has it in front"
            );
        }
        let public_url = config.public_url.clone().unwrap_or_else(|| url(&config, http_address));
        let public_url = public_url.trim_end_matches('/').to_owned();
        let provider =
            config.oidc.clone().map(|oidc| Provider::new(oidc, &public_url)).transpose()?;
        let gate = access::Gate::new(&store, provider, issuers, exposed);
        let control = control::ControlPoint::new(policies, &store);
        let ingest = ingest::Limits::new(&config);
        let replay = config.replay.endpoint().map_err(ConfigError::at("replay.endpoint"))?;
        let (metrics, rules_error) = (Arc::new(metrics::Metrics::new()), Default::default());
        store.observe_with(metrics.clone());
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let app = Arc::new(App {
            config,
            public_url,
            store,
            gate,
            control,
            gateway,
            ingest,
            reads: Turns::new(8.max(2 * cores)),
            sql_queries: Turns::new(2),
            replay,
            metrics,
            rules_error,
            stopping: CancellationToken::new(),
            tasks: TaskTracker::new(),
        });

        let connections =
            Connections::new(&app.config, tls, app.stopping.clone(), app.tasks.clone());
        let mut server = Self { first_key: None, connections, http_address, grpc_address, app };
        server.watch().await?;
        // Last, so that no failure to start can lose it.
        server.first_key = server.app.gate.first_key().await?;
        server.serve(http, http_address, api::router());
        server.serve(grpc, grpc_address, ingest::grpc::router());
        Ok(server)
    }

    /// Where OTLP over HTTP, the API and the UI are.
    pub fn url(&self) -> String {
        url(&self.app.config, self.http_address)
    }

    pub fn grpc_url(&self) -> String {
        url(&self.app.config, self.grpc_address)
    }

    /// Honours a key until the server stops, without making everyone else need one. Added to the
    /// address of a page as `?sign_in=KEY`, it signs the visitor in.
    pub fn lend<'a>(&'a self, key: &'a NewKey) -> BoxFuture<'a, ()> {
        Box::pin(self.app.gate.lend(key))
    }

    /// Starts alerting, forwarding, sending to the SIEM, and following the rules and policies.
    async fn watch(&self) -> Result<(), StartError> {
        let (app, config) = (&self.app, &self.app.config);
        alerts::start(app).await?;
        forward::start(app)?;
        siem::start(app)?;
        app.store.audit_rules().await?;
        if let Some(path) = config.control.policies.clone() {
            app.run_until_stopping(Box::pin(control::keep_loaded(app.clone(), path)));
        }
        if let Some(path) = config.rules.clone() {
            app.run_until_stopping(Box::pin(rules_file::keep_loaded(app.clone(), path)));
        }
        Ok(())
    }

    fn serve(&self, listener: TcpListener, address: SocketAddr, router: Router<Arc<App>>) {
        let state = Arc::new((guard::Guard::new(address, &self.app.config), self.app.clone()));
        let router = router.layer(middleware::from_fn_with_state(state, guard::check));
        self.connections.serve(listener, address, router.with_state(self.app.clone()));
    }

    /// Finishes the requests under way, then seals everything.
    pub fn stop(self) -> BoxFuture<'static, Result<(), tracebaton_store::Error>> {
        self.app.stopping.cancel();
        self.app.tasks.close();
        Box::pin(async move {
            if tokio::time::timeout(GRACE, self.app.tasks.wait()).await.is_err() {
                tracing::warn!("some requests had not finished after {GRACE:?}");
            }
            self.app.store.close().await
        })
    }
}

fn url(config: &Config, address: impl std::fmt::Display) -> String {
    format!("{}://{address}", if config.tls.is_some() { "https" } else { "http" })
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
