//! Reads one partition from its start, in order and with no gaps, or fails.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use async_nats::jetstream::consumer::{AckPolicy, pull};
use futures::StreamExt;

use super::piece::Assembly;
use super::{Streams, failed};
use crate::intake::Delivery;
use crate::journal::format;
use crate::{Project, Result};

pub struct Tail<'a> {
    streams: &'a Streams,
    partition: usize,
    messages: pull::Stream,
    read: u64,
    connections: u64,
    assembly: Assembly,
}

/// What one message brought, which may be no records.
pub struct Arrival {
    pub delivery: Delivery,
    /// The last erasure that its records were screened for.
    pub screened: i64,
    pub(super) size: usize,
    /// The last message that is of no more use once this and all before it are sealed.
    pub(super) done_with: u64,
}

impl Streams {
    pub async fn tail(&self, partition: usize) -> Result<Tail<'_>> {
        self.check_connection()?;
        let connections = self.connections();
        // The stream is trimmed instead, so the server need keep nothing for a reader.
        let config = pull::Config {
            ack_policy: AckPolicy::None,
            memory_storage: true,
            num_replicas: 1,
            inactive_threshold: Duration::from_secs(60),
            ..Default::default()
        };
        let consumer = self.partitions[partition].create_consumer(config).await.map_err(failed)?;
        let messages = consumer.stream().max_bytes_per_batch(2 << 20).max_messages_per_batch(1000);
        let messages =
            messages.heartbeat(Duration::from_secs(2)).messages().await.map_err(failed)?;
        let assembly = Assembly::default();
        Ok(Tail { streams: self, partition, messages, read: 0, connections, assembly })
    }

    fn connections(&self) -> u64 {
        self.context.client().statistics().connects.load(Relaxed)
    }
}

impl Tail<'_> {
    pub async fn next(&mut self) -> Result<Arrival> {
        let message = loop {
            let next = tokio::time::timeout(Duration::from_secs(1), self.messages.next()).await;
            // Messages on their way were lost with the connection.
            if self.streams.connections() != self.connections {
                return Err(failed("the connection was interrupted"));
            }
            match next {
                Ok(message) => break message.ok_or_else(|| failed("it ended"))?.map_err(failed)?,
                // Only a later message can show that an unfinished frame will stay so.
                Err(_) if self.assembly.first_needed().is_some() => {
                    self.streams.pad(self.partition, 1).await?;
                }
                Err(_) => {}
            }
        };
        let info = message.info().map_err(failed)?;
        self.read += 1;
        if info.consumer_sequence != self.read {
            return Err(failed("a message went missing on its way"));
        }
        let (sequence, size) = (info.stream_sequence, message.payload.len());
        let frame = self.assembly.add(message.payload.clone(), sequence, info.published.into());
        let decoded = frame.and_then(|(frame, screened)| {
            let decoded = format::frame(&frame).map(|(delivery, _)| (delivery, screened));
            if decoded.is_none() {
                tracing::error!("{}: skipped a damaged request at {sequence}", info.stream);
            }
            decoded
        });
        let nothing = || (Delivery::new(Project::default(), Vec::new()), i64::MAX);
        let (delivery, screened) = decoded.unwrap_or_else(nothing);
        let done_with = self.assembly.first_needed().map_or(sequence, |first| first - 1);
        Ok(Arrival { delivery, screened, size, done_with })
    }
}
