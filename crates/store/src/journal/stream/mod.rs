//! The journal on NATS JetStream: one stream for each partition, shared by every node.
//!
//! As with the files, there is no checkpoint. A stream holds what is not yet sealed, whoever takes a
//! partition reads it from the start, and what was sealed after all is recognised as a repeat.

mod piece;
mod tail;

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use async_nats::connection::State;
use async_nats::jetstream::stream::{Config, DiscardPolicy, Stream};
use async_nats::jetstream::{self, Context};
use async_nats::{ConnectOptions, ServerAddr};
use bytes::Bytes;
use futures::TryStreamExt;
use futures::future::try_join_all;
use parking_lot::Mutex;
use tracebaton_analysis::join;
use tracebaton_model::Record;
use xxhash_rust::xxh3::xxh3_64;

pub use tail::Arrival;

use super::Position;
use super::format::Frame;
use crate::intake::{Delivery, Intake};
use crate::open::loose_key;
use crate::{ClusterSettings, Error, Project, Result};

/// A delivery that the streams have not acknowledged by then has failed.
const TIMEOUT: Duration = Duration::from_secs(5);
/// JetStream keeps messages in files of at most 8 MiB, and frees only whole files.
const FILE_SIZE: usize = 8 << 20;
/// How long a partition may stand still before waiting for it is given up.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Streams {
    context: Context,
    /// Unique to the store, so that stores can share a NATS.
    name: String,
    partitions: Vec<Stream<()>>,
    taken: Mutex<Taken>,
}

/// What this node has read. Its deliveries are laid end to end, as they would be in files.
#[derive(Default)]
struct Taken {
    head: Position,
    /// The end of each delivery, its partition, and the last message that is done with once it is.
    marks: VecDeque<(Position, usize, u64)>,
    /// By partition, the last message that is sealed and yet to be removed.
    sealed: BTreeMap<usize, u64>,
}

impl Streams {
    /// `urls` are separated by commas.
    pub async fn connect(
        urls: &str,
        store: &str,
        partitions: usize,
        settings: &ClusterSettings,
    ) -> Result<Self> {
        let servers = urls.split(',').map(|url| url.trim().parse::<ServerAddr>());
        let servers: Vec<_> = servers.collect::<Result<_, _>>().map_err(failed)?;
        let decoded = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into();
        let options = match (servers[0].username(), servers[0].password()) {
            (Some(user), Some(password)) => {
                ConnectOptions::with_user_and_password(decoded(user), decoded(password))
            }
            (Some(token), None) => ConnectOptions::with_token(decoded(token)),
            _ => ConnectOptions::new(),
        };
        let options = options.name("tracebaton").ping_interval(TIMEOUT).reconnect_delay_callback(
            |attempts| Duration::from_millis(100) * attempts.min(10) as u32,
        );
        let client = options.connect(&servers[..]).await.map_err(failed)?;
        let usual = if client.server_info().cluster.is_some() { 3 } else { 1 };
        let mut context = jetstream::new(client);
        context.set_timeout(TIMEOUT);

        let (name, mut streams) = (format!("tracebaton-{store}"), Vec::new());
        for partition in 0..partitions {
            let config = Config {
                name: format!("{name}-{partition}"),
                subjects: vec![format!("{name}.{partition}.>")],
                max_bytes: settings.backlog.as_u64() as i64,
                discard: DiscardPolicy::New,
                num_replicas: settings.replicas.map_or(usual, |it| it.get().into()),
                ..Config::default()
            };
            context.get_or_create_stream(&config).await.map_err(failed)?;
            streams.push(context.get_stream_no_info(&config.name).await.map_err(failed)?);
        }
        Ok(Self { context, name, partitions: streams, taken: Mutex::default() })
    }

    /// `screened` is the last erasure that the records were screened for.
    pub async fn append(
        &self,
        project: &Project,
        records: Vec<Record>,
        screened: i64,
    ) -> Result<()> {
        let mut shares = vec![Vec::new(); self.partitions.len()];
        for record in records {
            let home = join::home(&record).unwrap_or_else(|| loose_key(&record));
            shares[(xxh3_64(home.as_bytes()) % self.partitions.len() as u64) as usize].push(record);
        }
        let mut messages = Vec::new();
        for (partition, records) in shares.into_iter().enumerate().filter(|it| !it.1.is_empty()) {
            // The subject counts the records, so that the streams can say how many are pending.
            let mut count = records.len();
            let mut frame = Frame::of(&Delivery::new(project.clone(), records));
            for piece in piece::cut(frame.marked([0; 8]), screened, self.message_size()) {
                let count = std::mem::take(&mut count);
                messages.push((format!("{}.{partition}.{project}.{count}", self.name), piece));
            }
        }
        self.publish(messages).await
    }

    /// Well within the server's limit, which counts more than the payload.
    fn message_size(&self) -> usize {
        self.context.client().max_payload().min(1 << 20) / 8 * 7
    }

    async fn publish(&self, messages: Vec<(String, Bytes)>) -> Result<()> {
        self.check_connection()?;
        let started = Instant::now();
        let mut acknowledgements = Vec::new();
        for (subject, payload) in messages {
            let sent = self.context.publish(subject, payload).await.map_err(failed)?;
            acknowledgements.push(sent.into_future());
        }
        try_join_all(acknowledgements).await.map_err(failed)?;
        // Readers give up on a frame whose pieces lie far apart.
        if started.elapsed() < TIMEOUT { Ok(()) } else { Err(failed("it took too long to answer")) }
    }

    /// Appends messages that say nothing.
    async fn pad(&self, partition: usize, bytes: usize) -> Result<()> {
        let (subject, size) = (format!("{}.{partition}.padding", self.name), self.message_size());
        let message = (subject, Bytes::from(vec![0; size.min(bytes)]));
        self.publish(vec![message; bytes.div_ceil(size)]).await
    }

    fn check_connection(&self) -> Result<()> {
        match self.context.client().connection_state() {
            State::Connected => Ok(()),
            _ => Err(failed("NATS is unreachable")),
        }
    }

    /// Puts what was read from a partition in the inbox.
    pub fn deliver(&self, partition: usize, arrival: Arrival, intake: &Intake) {
        let (mut taken, Arrival { mut delivery, size, done_with, .. }) =
            (self.taken.lock(), arrival);
        delivery.place = taken.head..taken.head + size as u64 + 1;
        taken.head = delivery.place.end;
        taken.marks.push_back((delivery.place.end, partition, done_with));
        intake.deliver(delivery);
    }

    /// Forgets what was read, which stays in the streams for whoever reads them next.
    pub fn rewind(&self) {
        *self.taken.lock() = Taken::default();
    }

    /// Removes the messages that were delivered before `position`.
    pub async fn trim(&self, position: Position) -> Result<()> {
        let sealed = {
            let mut taken = self.taken.lock();
            while let Some((_, partition, last)) = taken.marks.pop_front_if(|it| it.0 <= position) {
                taken.sealed.insert(partition, last);
            }
            taken.sealed.clone()
        };
        try_join_all(sealed.iter().map(|(partition, last)| self.remove(*partition, *last))).await?;
        self.taken.lock().sealed.retain(|partition, last| sealed.get(partition) != Some(last));
        Ok(())
    }

    /// Asked to purge beyond its last message, the server empties the stream, and with it one that
    /// arrives just then. So the last is deleted by itself.
    async fn remove(&self, partition: usize, last: u64) -> Result<()> {
        self.check_connection()?;
        // The server takes a purge up to the first sequence for one of everything, too.
        if last > 1 {
            self.partitions[partition].purge().sequence(last).await.map_err(failed)?;
        }
        let subject = format!("STREAM.MSG.DELETE.{}-{partition}", self.name);
        let request = serde_json::json!({"seq": last, "no_erase": true});
        // A refusal means that another node was quicker.
        let answer = self.context.request::<_, _, serde_json::Value>(subject, &request).await;
        answer.map(drop).map_err(failed)
    }

    /// How many of a project's records the streams hold.
    pub async fn pending(&self, project: &Project) -> Result<u64> {
        self.check_connection()?;
        let counts = self.partitions.iter().enumerate().map(|(partition, stream)| async move {
            let subjects =
                stream.info_with_subjects(format!("{}.{partition}.{project}.*", self.name));
            let records = |subject: &str| subject.rsplit('.').next()?.parse::<u64>().ok();
            let add = |sum: u64, (subject, messages): (String, usize)| {
                std::future::ready(Ok(sum + records(&subject).unwrap_or(0) * messages as u64))
            };
            subjects.await?.try_fold(0, add).await
        });
        Ok(try_join_all(counts).await.map_err(failed)?.into_iter().sum())
    }

    /// Waits until the workers have sealed and removed all that was appended before.
    pub async fn drain(&self) -> Result<()> {
        self.check_connection()?;
        let drained = self.partitions.iter().map(|stream| async move {
            let mut state = stream.get_info().await.map_err(failed)?.state;
            let (last, mut moved) = (state.last_sequence, Instant::now());
            while state.messages > 0 && state.first_sequence <= last {
                if moved.elapsed() > PATIENCE {
                    return Err(failed("no worker is sealing its records"));
                }
                tokio::time::sleep(Duration::from_millis(100)).await;
                let first = state.first_sequence;
                state = stream.get_info().await.map_err(failed)?.state;
                moved = if state.first_sequence == first { moved } else { Instant::now() };
            }
            Ok(())
        });
        try_join_all(drained).await.map(drop)
    }

    /// Like [`Streams::drain`], and the server has also deleted the files that held it.
    pub async fn shred(&self) -> Result<()> {
        for partition in 0..self.partitions.len() {
            self.pad(partition, FILE_SIZE).await?;
        }
        self.drain().await
    }
}

fn failed(cause: impl ToString) -> Error {
    Error::Journal(cause.to_string())
}
