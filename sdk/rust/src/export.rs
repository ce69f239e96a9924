//! One call that connects the OpenTelemetry SDK to a server.

use std::{
    collections::HashMap,
    env,
    sync::{OnceLock, mpsc},
    thread,
    time::{Duration, Instant},
};

use opentelemetry::global;
use opentelemetry_http::{Bytes, HttpClient, HttpError, Request, Response};
use opentelemetry_otlp::{LogExporter, SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::{
    Resource, logs,
    logs::{BatchLogProcessor, SdkLoggerProvider},
    trace,
    trace::{BatchSpanProcessor, Sampler, SdkTracerProvider},
};

use crate::{
    Error, EvidenceSampler, MaskingExporter, Setup, WorkflowStamp, setup::already_set_up,
    telemetry::SETTINGS,
};

// Events go out almost at once, so that a handoff is seen even if its process then dies.
const EVENT_DELAY: Duration = Duration::from_millis(50);
const SPAN_DELAY: Duration = Duration::from_millis(500);
const QUEUE_SIZE: usize = 16_384;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const EXIT_TIMEOUT: Duration = Duration::from_secs(2);

/// The server that [`Setup::start`] was given.
pub(crate) static SERVER: OnceLock<Server> = OnceLock::new();

pub(crate) struct Server {
    pub url: Option<String>,
    pub key: Option<String>,
}

#[derive(Default)]
pub(crate) struct Destination {
    url: Option<String>,
    api_key: Option<String>,
    sample: Option<f64>,
    exit_timeout: Option<Duration>,
}

impl Setup {
    /// The server; by default `TRACEBATON_URL`, then the `OTEL_EXPORTER_OTLP_*` variables.
    pub fn url(mut self, url: impl Into<String>) -> Self {
        self.destination.url = Some(url.into());
        self
    }

    /// By default `TRACEBATON_API_KEY`.
    pub fn api_key(mut self, key: impl Into<String>) -> Self {
        self.destination.api_key = Some(key.into());
        self
    }

    /// The share of traces that keep their ordinary spans. Evidence is always kept.
    pub fn sample(mut self, share: f64) -> Self {
        self.destination.sample = Some(share);
        self
    }

    /// The longest that dropping [`Exporting`] waits for a server that is slow or down. By default 2 seconds.
    pub fn exit_timeout(mut self, timeout: Duration) -> Self {
        self.destination.exit_timeout = Some(timeout);
        self
    }

    /// Sets the global tracer provider and exports from background threads, until the result is dropped.
    ///
    /// An application that has its own provider calls [`attach`](Self::attach) instead.
    pub fn start(mut self, service: impl Into<String>) -> Result<Exporting, Error> {
        if SETTINGS.get().is_some() {
            return Err(already_set_up());
        }
        let Destination { url, api_key, sample, exit_timeout } =
            std::mem::take(&mut self.destination);
        let url = url.or_else(|| variable("TRACEBATON_URL"));
        let effective = url.clone().or_else(|| variable("OTEL_EXPORTER_OTLP_ENDPOINT"));
        if !cfg!(feature = "https") && effective.is_some_and(|url| url.starts_with("https:")) {
            return Err(Error::Setup("an https URL needs this crate's `https` feature".into()));
        }
        let key = api_key.or_else(|| variable("TRACEBATON_API_KEY"));
        let headers: HashMap<_, _> =
            key.iter().map(|key| ("authorization".into(), format!("Bearer {key}"))).collect();
        // An empty endpoint leaves the choice to the standard variables.
        let endpoint = |signal| {
            url.as_ref()
                .map_or(String::new(), |url| format!("{}/v1/{signal}", url.trim_end_matches('/')))
        };
        let failed =
            |error: opentelemetry_otlp::ExporterBuildError| Error::Setup(error.to_string());

        let spans = SpanExporter::builder().with_http().with_http_client(Client::new());
        let spans = spans
            .with_endpoint(endpoint("traces"))
            .with_headers(headers.clone())
            .build()
            .map_err(failed)?;
        let batching = trace::BatchConfigBuilder::default().with_max_queue_size(QUEUE_SIZE);
        let spans = BatchSpanProcessor::builder(MaskingExporter(spans))
            .with_batch_config(batching.with_scheduled_delay(SPAN_DELAY).build());

        let events = LogExporter::builder().with_http().with_http_client(Client::new());
        let events =
            events.with_endpoint(endpoint("logs")).with_headers(headers).build().map_err(failed)?;
        let batching = logs::BatchConfigBuilder::default().with_max_queue_size(QUEUE_SIZE);
        let events = BatchLogProcessor::builder(events)
            .with_batch_config(batching.with_scheduled_delay(EVENT_DELAY).build());

        let resource = Resource::builder().with_service_name(service.into()).build();
        let exporting = Exporting {
            traces: SdkTracerProvider::builder()
                .with_resource(resource.clone())
                .with_sampler(EvidenceSampler(Sampler::TraceIdRatioBased(sample.unwrap_or(1.0))))
                .with_span_processor(WorkflowStamp(spans.build()))
                .build(),
            logs: SdkLoggerProvider::builder()
                .with_resource(resource)
                .with_log_processor(events.build())
                .build(),
            timeout: exit_timeout.unwrap_or(EXIT_TIMEOUT),
        };
        SERVER.get_or_init(|| Server { url, key });
        global::set_tracer_provider(exporting.traces.clone());
        self.attach(&exporting.logs).map(|()| exporting)
    }
}

pub(crate) fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// Keeps exporting alive. Dropping it sends what is waiting.
#[derive(Debug)]
#[must_use = "exporting stops when this is dropped"]
pub struct Exporting {
    traces: SdkTracerProvider,
    logs: SdkLoggerProvider,
    timeout: Duration,
}

impl Exporting {
    /// Sends what is waiting. Returns false if that fails or takes longer than the exit timeout.
    pub fn flush(&self) -> bool {
        self.on_both(|traces| traces.force_flush().is_ok(), |logs| logs.force_flush().is_ok())
    }

    /// On threads that are left behind if they overrun: the providers' own limits are longer, and add up.
    fn on_both(
        &self,
        on_traces: fn(&SdkTracerProvider) -> bool,
        on_logs: fn(&SdkLoggerProvider) -> bool,
    ) -> bool {
        let deadline = Instant::now() + self.timeout;
        let (done, outcomes) = mpsc::channel();
        let (traces, logs, also_done) = (self.traces.clone(), self.logs.clone(), done.clone());
        thread::spawn(move || done.send(on_traces(&traces)));
        thread::spawn(move || also_done.send(on_logs(&logs)));
        [(); 2].map(|()| outcomes.recv_timeout(deadline.saturating_duration_since(Instant::now())))
            == [Ok(true); 2]
    }
}

impl Drop for Exporting {
    fn drop(&mut self) {
        self.on_both(|traces| traces.shutdown().is_ok(), |logs| logs.shutdown().is_ok());
    }
}

/// Blocking, since each processor exports from a thread of its own. It spares users an async runtime.
#[derive(Debug)]
pub(crate) struct Client(pub ureq::Agent);

impl Client {
    pub fn new() -> Self {
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .timeout_global(Some(REQUEST_TIMEOUT));
        #[cfg(feature = "https")]
        let config = config.tls_config(
            ureq::tls::TlsConfig::builder()
                .root_certs(ureq::tls::RootCerts::PlatformVerifier)
                .build(),
        );
        Self(config.build().into())
    }
}

#[async_trait::async_trait]
impl HttpClient for Client {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let (head, mut body) = self.0.run(request.map(Vec::from))?.into_parts();
        Ok(Response::from_parts(head, body.read_to_vec()?.into()))
    }
}
