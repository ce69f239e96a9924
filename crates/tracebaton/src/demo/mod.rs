//! The workflows that `demo` sends, one story a file.
//!
//! A story scripts what the agents say and do. What is wrong with it is found by the real analysis.

pub mod guard;
mod loan;
mod script;
mod stock;
mod supplier;

use std::sync::Arc;
use std::time::Duration;

use tracebaton_analysis::scenario::Scenario;
use tracebaton_model::{Record, SpanId, Timestamp, TraceId};

/// One run of a story.
pub struct Run {
    /// What to look at in it. A run without one is ordinary traffic.
    pub caption: Option<&'static str>,
    pub scenario: Scenario,
}

/// The time from the end of one run to the end of the next.
const SPACING: Duration = Duration::from_secs(97);

/// Each run's caption and records. The first is the one that `demo` diagnoses.
pub fn runs(now: Timestamp) -> Vec<(Option<&'static str>, Vec<Record>)> {
    let mut runs: Vec<Run> =
        [loan::runs(), stock::runs(), supplier::runs()].into_iter().flatten().collect();
    runs.sort_by_key(|run| run.caption.is_none());
    let ends = std::iter::successors(Some(now), |end| Some(*end - SPACING));
    let live = |(run, end): (&Run, _)| {
        // The control point is about to decide on its last step.
        let end = if run.caption == Some(supplier::CAPTION) { now } else { end };
        (run.caption, as_if_live(&run.scenario, end))
    };
    runs.iter().zip(ends).map(live).collect()
}

/// The scenario's records with fresh random ids, moved in time so that it finishes at `end`.
fn as_if_live(scenario: &Scenario, end: Timestamp) -> Vec<Record> {
    let (shift, seed) = (end.since(scenario.now()), fastrand::u64(..));
    let rewind = scenario.now().since(end);
    let time =
        |time: &mut Timestamp| *time = if time.is_set() { *time + shift - rewind } else { *time };
    let random = |id: &[u8]| {
        let mut rng =
            fastrand::Rng::with_seed(seed ^ id.iter().fold(0, |n, byte| n << 8 | u64::from(*byte)));
        rng.u128(..).to_be_bytes()
    };
    let trace = |id: TraceId| TraceId::from_bytes(&random(id.as_bytes())).unwrap_or(id);
    let span = |id: SpanId| SpanId::from_bytes(&random(id.as_bytes())[..8]).unwrap_or(id);

    let mut records = scenario.records();
    for record in &mut records {
        match record {
            Record::Span(it) => {
                let it = Arc::make_mut(it);
                (it.trace_id, it.span_id) = (trace(it.trace_id), span(it.span_id));
                it.parent_id = it.parent_id.map(span);
                let events = it.events.iter_mut().map(|event| &mut event.time);
                events.chain([&mut it.start, &mut it.end]).for_each(time);
                for link in &mut it.links {
                    (link.trace_id, link.span_id) =
                        (link.trace_id.map(trace), link.span_id.map(span));
                }
            }
            Record::Log(it) => {
                let it = Arc::make_mut(it);
                (it.trace_id, it.span_id) = (it.trace_id.map(trace), it.span_id.map(span));
                time(&mut it.time);
            }
        }
    }
    records
}
