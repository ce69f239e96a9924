//! The one way in for records: decode, mask, journal. The transports only differ in framing.

pub mod body;
pub mod grpc;
pub mod http;
mod reply;

use std::num::NonZero;
use std::time::Instant;

use tokio::sync::{Semaphore, SemaphorePermit};
use tracebaton_model::{Batch, DecodeError, Record};

use crate::caller::Caller;
use crate::problem::{Problem, Result};
use crate::{App, Config};
use reply::Outcome;

/// The most permits that one request takes. There are enough for two such requests a core.
const UNPACKING_SHARE: u32 = 16;

/// What bounds the memory of requests that the store has not yet taken.
pub struct Limits {
    max_request_size: usize,
    /// One permit for each KiB of request body being held.
    buffered: Semaphore,
    /// About one permit for each MiB that is being decoded or awaits its acknowledgement.
    unpacking: Semaphore,
}

impl Limits {
    pub fn new(config: &Config) -> Self {
        let max_request_size = config.max_request_size.as_u64().min(1 << 30) as usize;
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        Self {
            max_request_size,
            buffered: Semaphore::new((2 * max_request_size).max(32 << 20) >> 10),
            unpacking: Semaphore::new(2 * cores * UNPACKING_SHARE as usize),
        }
    }
}

impl App {
    /// Waits until a request may be unpacked. Hold the turn until it is acknowledged.
    async fn take_turn(&self, size: usize, compressed: bool) -> Result<SemaphorePermit<'_>> {
        self.store.admit().await?;
        // A thousandfold is the most that gzip unpacks to.
        let unpacked = if compressed { size.saturating_mul(1000) } else { size };
        let share = (unpacked / (1 << 20)).min(UNPACKING_SHARE as usize) as u32;
        self.ingest.unpacking.acquire_many(share).await.map_err(Problem::unavailable)
    }

    /// Keeps the good records of a request, and accounts for the rest.
    async fn accept(&self, caller: &Caller, batch: Result<Batch, DecodeError>) -> Result<Outcome> {
        let batch = batch.map_err(Problem::bad_request)?;
        let outcome = Outcome { rejected: batch.rejected, complaint: batch.complaint() };
        self.keep(caller, batch.records).await?;
        self.metrics.count_export(outcome.rejected);
        Ok(outcome)
    }

    /// Makes records durable. The store masks them first.
    pub(crate) async fn keep(&self, caller: &Caller, records: Vec<Record>) -> Result<()> {
        // Whatever the cause, an exporter retries a 503 and drops its batch on a 500.
        let (count, started) = (records.len(), Instant::now());
        let stored = self.store.append(&caller.project, records).await;
        let stored = stored.map(|()| self.metrics.count_write(count, started.elapsed()));
        stored.map_err(|error| Problem::unavailable(Problem::from(error).detail))
    }
}
