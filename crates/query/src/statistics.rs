//! Totals over time, and sessions. Both are SQL over the same tables that users query.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tracebaton_model::Timestamp;
use utoipa::ToSchema;

use crate::sql::{self, Limits};
use crate::{Error, Result, View};

const MAX_INTERVALS: u32 = 2000;

/// What statistics are broken down by.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Dimension {
    /// Nothing: one point for each interval.
    #[default]
    All,
    /// The workflow's name.
    Name,
    Agent,
    Edge,
    Model,
}

tracebaton_model::named_variants!(Dimension);

/// The workflows that started in one interval, for one name, agent, edge or model.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Point {
    pub time: Timestamp,
    pub key: String,
    /// Workflows; for an edge, handoffs; for a model, calls.
    pub volume: u64,
    /// Failed steps; for an edge, failed handoffs.
    pub errors: u64,
    /// Warnings and errors.
    pub findings: u64,
    /// From sending a handoff to its receiver starting.
    pub latency_p50_ms: Option<f64>,
    pub latency_p95_ms: Option<f64>,
    /// That of the deepest handoff.
    pub depth: Option<u64>,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// Null unless the price of every call is known.
    pub cost_usd: Option<f64>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Session {
    pub id: String,
    pub workflows: u64,
    pub started_at: Timestamp,
    pub ended_at: Timestamp,
    pub principal: Option<String>,
    pub errors: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
}

impl Dimension {
    /// Rows of `time, key, volume, errors, usage`, each to be counted once.
    fn work(self) -> Option<String> {
        let each = |list, volume| {
            format!(
                "SELECT time, it.name AS key, {volume} AS volume, it.error_count AS errors, \
                it.usage AS usage FROM (SELECT time, unnest({list}) AS it FROM w)"
            )
        };
        let whole = |key| {
            format!("SELECT time, {key} AS key, 1 AS volume, error_count AS errors, usage FROM w")
        };
        match self {
            Self::All => Some(whole("''")),
            Self::Name => Some(whole("name")),
            Self::Agent => Some(each("agents", "1")),
            Self::Model => Some(each("models", "get_field(it.usage, 'model_calls')")),
            Self::Edge => None,
        }
    }

    /// The keys of a handoff and of a finding.
    fn keys(self) -> (&'static str, &'static str) {
        match self {
            Self::All => ("''", "''"),
            Self::Name => ("w.name", "w.name"),
            Self::Agent => ("receiver", "coalesce(agent, sender)"),
            Self::Edge => {
                ("sender || ' -> ' || coalesce(receiver, '?')", "sender || ' -> ' || receiver")
            }
            Self::Model => ("NULL", "NULL"),
        }
    }
}

/// A round interval that gives a chart about a hundred points at most.
pub fn default_interval(span: Duration) -> Duration {
    let round = [1, 5, 15, 60, 300, 900, 3600, 6 * 3600, 86_400, 7 * 86_400, 30 * 86_400]
        .map(Duration::from_secs);
    round
        .into_iter()
        .find(|interval| *interval * 100 >= span)
        .unwrap_or(Duration::from_secs(365 * 86_400))
}

pub async fn points(
    view: &View,
    by: Dimension,
    (since, until): (Timestamp, Timestamp),
    interval: Duration,
    limits: Limits,
) -> Result<Vec<Point>> {
    let seconds = interval.as_secs();
    if seconds == 0 || interval.saturating_mul(MAX_INTERVALS) < until.since(since) {
        return Err(Error::Refused(
            "`interval` must be at least 1s, and fit the period at most 2000 times".into(),
        ));
    }
    let (handoff, finding) = by.keys();
    let (volume, failed) = match by {
        Dimension::Edge => ("1", "CAST(h.state IN ('failed', 'rejected') AS BIGINT)"),
        _ => ("0", "0"),
    };
    let work = by.work().map_or_else(String::new, |work| {
        format!("UNION ALL SELECT time, key, CAST(volume AS BIGINT), CAST(errors AS BIGINT), 0, NULL, NULL, \
            usage.input_tokens, usage.output_tokens, usage.cost_usd, \
            usage.cost_usd IS NULL AND usage.model_calls > 0 FROM ({work})")
    });
    let query = format!(
        "WITH w AS (
            SELECT id, name, error_count, usage, agents, models,
                date_bin(INTERVAL '{seconds} seconds', started_at) AS time FROM workflows
            WHERE started_at BETWEEN '{since}' AND '{until}'
        ), facts AS (
            SELECT time, {handoff} AS key, {volume} AS volume, {failed} AS errors, 0 AS findings,
                CASE WHEN received_at >= sent_at
                    THEN (CAST(received_at AS BIGINT) - CAST(sent_at AS BIGINT)) / 1e6 END AS latency,
                depth, CAST(0 AS BIGINT UNSIGNED) AS input, CAST(0 AS BIGINT UNSIGNED) AS output,
                CAST(NULL AS DOUBLE) AS cost, false AS unpriced
            FROM w JOIN handoffs h ON h.workflow_id = w.id
            UNION ALL SELECT time, {finding}, 0, 0, 1, NULL, NULL, NULL, NULL, NULL, false
            FROM findings f JOIN w ON f.workflow_id = w.id WHERE severity <> 'info'
            {work}
        )
        SELECT time, key, sum(volume) AS volume, sum(errors) AS errors, sum(findings) AS findings,
            approx_percentile_cont(0.5) WITHIN GROUP (ORDER BY latency) AS latency_p50_ms,
            approx_percentile_cont(0.95) WITHIN GROUP (ORDER BY latency) AS latency_p95_ms,
            max(depth) AS depth, CAST(coalesce(sum(input), 0) AS BIGINT) AS input_tokens,
            CAST(coalesce(sum(output), 0) AS BIGINT) AS output_tokens,
            CASE WHEN NOT bool_or(unpriced) THEN sum(cost) END AS cost_usd
        FROM facts WHERE key IS NOT NULL GROUP BY time, key ORDER BY time, key"
    );
    let answer = sql::run(view, &query, limits).await?;
    if answer.truncated {
        return Err(Error::Refused(
            "there are too many points; take a longer interval or a shorter period".into(),
        ));
    }
    answer.parse()
}

/// The sessions with a workflow that started in the period, latest first.
pub async fn sessions(
    view: &View,
    (since, until): (Timestamp, Timestamp),
    limit: usize,
    limits: Limits,
) -> Result<Vec<Session>> {
    let query = format!(
        "SELECT session_id AS id, count(*) AS workflows, min(started_at) AS started_at,
            max(ended_at) AS ended_at, min(principal) AS principal, sum(error_count) AS errors,
            sum(usage.input_tokens) AS input_tokens, sum(usage.output_tokens) AS output_tokens
        FROM workflows WHERE session_id IS NOT NULL AND started_at BETWEEN '{since}' AND '{until}'
        GROUP BY session_id ORDER BY ended_at DESC, id LIMIT {limit}"
    );
    sql::run(view, &query, limits).await?.parse()
}
