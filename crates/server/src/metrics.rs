//! Prometheus metrics. They count every workflow as it is sealed, before sampling or retention can
//! remove any, and no label holds content or grows without bound.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use parking_lot::Mutex;
use prometheus_client::encoding::prometheus_text;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};
use tracebaton_analysis::{Handoff, Kind, Severity, Workflow};
use tracebaton_control::{Action, Verdict};
use tracebaton_model::Text;
use tracebaton_store::{Observer, now};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::problem::Problem;
use crate::{App, AppState};

/// Edges past this many are counted together, under [`OTHER`].
const MOST_EDGES: usize = 200;
const LONGEST_LABEL: usize = 64;
const OTHER: &str = "(other)";

const DEPTHS: [f64; 11] = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0, 12.0, 16.0, 32.0];
const LATENCIES: [f64; 10] = [0.01, 0.1, 0.5, 1.0, 2.5, 5.0, 15.0, 60.0, 300.0, 1800.0];
const WRITE_TIMES: [f64; 8] = [0.001, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5];

type Labels<const N: usize> = [(&'static str, String); N];
type Counters<const N: usize> = Family<Labels<N>, Counter>;

pub struct Metrics {
    registry: Registry,
    workflows: Counter,
    depth: Histogram,
    handoffs: Counters<2>,
    retries: Counters<2>,
    latency: Family<Labels<2>, Histogram>,
    /// Each edge's own series, so that counting a handoff is one look-up.
    edges: Mutex<HashMap<(Text, Text), EdgeMetrics>>,
    loops: Counter,
    findings: Counters<2>,
    exports: Counters<1>,
    records: Counter,
    rejected_records: Counter,
    write_time: Histogram,
    memory_held: Gauge,
    memory_budget: Gauge,
    free_disk: Gauge,
    pub rules_refused: Gauge,
    pub policies_refused: Gauge,
    decisions: Counters<2>,
    deliveries: Counters<2>,
    failing_since: Family<Labels<1>, Gauge>,
}

#[derive(Clone)]
struct EdgeMetrics {
    handoffs: Counter,
    retries: Counter,
    latency: Histogram,
}

#[derive(Clone)]
pub struct TargetMetrics {
    delivered: Counter,
    failed: Counter,
    failing_since: Gauge,
}

fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

fn new<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    add(registry, name, help, M::default())
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix("tracebaton");
        let r = &mut registry;
        let build: Family<Labels<1>, Gauge> = new(r, "build_info", "The running version");
        build.get_or_create(&[("version", env!("CARGO_PKG_VERSION").into())]).set(1);
        let latency = Family::<_, _>::new_with_constructor(|| Histogram::new(LATENCIES));
        let metrics = Self {
            workflows: new(r, "workflows", "Workflows seen"),
            depth: add(
                r,
                "workflow_depth",
                "Each workflow's deepest handoff",
                Histogram::new(DEPTHS),
            ),
            handoffs: new(r, "handoffs", "Handoffs, by edge"),
            retries: new(r, "handoff_retries", "Further tries at a handoff, by edge"),
            latency: add(
                r,
                "handoff_latency_seconds",
                "From sending to the receiver starting",
                latency,
            ),
            edges: Mutex::default(),
            loops: new(r, "loops", "Tasks found going round a ring of agents"),
            findings: new(r, "findings", "Findings raised, other than muted ones"),
            exports: new(r, "export_requests", "OTLP requests, by HTTP status or its gRPC equal"),
            records: new(r, "records", "Spans and log records acknowledged"),
            rejected_records: new(
                r,
                "rejected_records",
                "Records left out of a request as invalid",
            ),
            write_time: add(
                r,
                "journal_write_seconds",
                "Time to make a request durable",
                Histogram::new(WRITE_TIMES),
            ),
            memory_held: new(r, "unsealed_bytes", "Memory held by records that are not yet sealed"),
            memory_budget: new(
                r,
                "memory_budget_bytes",
                "Unsealed bytes at which ingest answers 503",
            ),
            free_disk: new(r, "disk_free_bytes", "Free space on the data folder's disk"),
            rules_refused: new(
                r,
                "rules_refused",
                "1 while the rules file is refused and older rules apply",
            ),
            policies_refused: new(
                r,
                "policies_refused",
                "1 while the policy files are refused and older policies apply",
            ),
            decisions: new(r, "decisions", "The control point's decisions, by action and outcome"),
            deliveries: new(
                r,
                "alert_attempts",
                "Attempts to deliver an alert, by target and outcome",
            ),
            failing_since: new(
                r,
                "alert_failing_since_seconds",
                "Unix time since which a target has refused alerts, or 0",
            ),
            registry,
        };
        // A series that first appears at 1 shows no increase, so those worth an alert start at 0.
        for (kind, severity) in itertools::iproduct!(Kind::ALL, Severity::ALL) {
            metrics.finding(kind, severity);
        }
        for status in [StatusCode::OK, StatusCode::BAD_REQUEST, StatusCode::SERVICE_UNAVAILABLE] {
            metrics.export(status);
        }
        metrics
    }

    fn finding(&self, kind: Kind, severity: Severity) -> Counter {
        self.findings
            .get_or_create_owned(&[("kind", kind.to_string()), ("severity", severity.to_string())])
    }

    fn export(&self, status: StatusCode) -> Counter {
        self.exports.get_or_create_owned(&[("code", status.as_str().to_owned())])
    }

    pub fn count_findings(&self, raised: &[(Kind, Severity)]) {
        for (kind, severity) in raised {
            self.finding(*kind, *severity).inc();
            self.loops.inc_by((*kind == Kind::Cycle).into());
        }
    }

    pub fn count_decision(&self, action: Action, verdict: Verdict) {
        let labels = [("action", action.to_string()), ("decision", verdict.to_string())];
        self.decisions.get_or_create(&labels).inc();
    }

    pub fn count_export(&self, rejected_records: usize) {
        self.export(StatusCode::OK).inc();
        self.rejected_records.inc_by(rejected_records as u64);
    }

    pub fn count_refusal(&self, problem: &Problem) {
        self.export(problem.status).inc();
    }

    pub fn count_write(&self, records: usize, took: Duration) {
        self.records.inc_by(records as u64);
        self.write_time.observe(took.as_secs_f64());
    }

    pub fn target(&self, name: &str) -> TargetMetrics {
        let target = ("target", name.to_owned());
        let attempts = |outcome: &str| {
            self.deliveries.get_or_create_owned(&[target.clone(), ("outcome", outcome.into())])
        };
        TargetMetrics {
            delivered: attempts("delivered"),
            failed: attempts("failed"),
            failing_since: self.failing_since.get_or_create_owned(&[target]),
        }
    }

    fn edge(&self, handoff: &Handoff) -> EdgeMetrics {
        let mut edges = self.edges.lock();
        let mut ends = (handoff.sender.clone(), handoff.receiver.clone().unwrap_or_default());
        if edges.len() >= MOST_EDGES && !edges.contains_key(&ends) {
            ends = (OTHER.into(), OTHER.into());
        }
        let series = edges.entry(ends).or_insert_with_key(|(sender, receiver)| {
            let label = |name: &str| name.chars().take(LONGEST_LABEL).collect();
            let labels = [("sender", label(sender)), ("receiver", label(receiver))];
            EdgeMetrics {
                handoffs: self.handoffs.get_or_create_owned(&labels),
                retries: self.retries.get_or_create_owned(&labels),
                latency: self.latency.get_or_create_owned(&labels),
            }
        });
        series.clone()
    }
}

/// A workflow that is sealed again counts only for what is new in it.
impl Observer for Metrics {
    fn sealed(&self, workflow: &Workflow, earlier: &[Workflow]) {
        let depth = |it: &Workflow| it.handoffs.iter().map(|it| it.depth).max().unwrap_or(0);
        self.workflows.inc_by(earlier.is_empty().into());
        if earlier.iter().all(|before| depth(before) < depth(workflow)) {
            self.depth.observe(depth(workflow).into());
        }
        let counted: HashMap<_, _> =
            earlier.iter().flat_map(|it| &it.handoffs).map(|it| (it.id, it)).collect();
        for handoff in &workflow.handoffs {
            let (edge, before) = (self.edge(handoff), counted.get(&handoff.id));
            edge.handoffs.inc_by(before.is_none().into());
            edge.retries
                .inc_by(handoff.retries.saturating_sub(before.map_or(0, |it| it.retries)).into());
            if let Some(latency) =
                handoff.latency().filter(|_| before.is_none_or(|it| it.latency().is_none()))
            {
                edge.latency.observe(latency.as_secs_f64());
            }
        }
    }
}

impl TargetMetrics {
    pub fn delivered(&self) {
        self.delivered.inc();
        self.failing_since.set(0);
    }

    pub fn failed(&self) {
        self.failed.inc();
        if self.failing_since.get() == 0 {
            self.failing_since.set(jiff::Timestamp::from(now()).as_second());
        }
    }
}

pub fn routes() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new().routes(routes!(get_metrics))
}

/// Metrics for Prometheus, over all projects.
#[utoipa::path(get, path = "/metrics", tag = "system", responses((status = 200, body = String)))]
async fn get_metrics(State(app): AppState) -> impl IntoResponse {
    let (metrics, load) = (&app.metrics, app.store.load());
    metrics.memory_held.set(load.memory_held as i64);
    metrics.memory_budget.set(load.memory_budget as i64);
    metrics.free_disk.set(fs4::available_space(&app.config.data).unwrap_or_default() as i64);
    let mut text = String::new();
    prometheus_text::encode(&mut text, &metrics.registry).expect("writing to a string cannot fail");
    ([(header::CONTENT_TYPE, prometheus_text::CONTENT_TYPE)], text)
}
