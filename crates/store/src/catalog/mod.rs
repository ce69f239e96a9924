//! The SQL database that says what exists and where, and holds the little that is mutable.

mod approvals;
mod audit;
mod claims;
mod copy;
mod credentials;
mod erasures;
mod feed;
mod findings;
mod forwarding;
mod holds;
mod inventory;
mod ledger;
mod marks;
mod nodes;
mod page;
mod postgres;
mod pseudonym_keys;
mod removal;
mod retention;
mod revisions;
mod row;
mod rules;
mod segments;
mod siem;
mod sql;
mod sqlite;
mod summaries;
mod triage;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicI64;

use quick_cache::sync::Cache;
use tokio::sync::Notify;
use tracebaton_model::{Timestamp, const_hex};

pub use approvals::{Approval, ApprovalState};
pub use claims::ClaimKind;
pub use feed::{Change, FeedEntry, Interest, News, Notice, Sequence};
pub use findings::{FindingFilter, Publication, StoredFinding};
pub(crate) use forwarding::Queue;
pub use forwarding::{Forwarding, Parcel};
pub use inventory::{Sighted, SightedAgent, Sightings};
pub use ledger::{BATCH_SIZE, Batch, Head};
pub use nodes::{Leases, Node, NodeId};
pub use page::Page;
pub use removal::{Condemnation, Sentence};
pub use retention::{Aged, Cutoffs};
pub use revisions::Revision;
pub use siem::{Backlog, SIEM_READER};
pub use sqlite::FILE;
pub use summaries::{Listing, Summary, WorkflowFilter};
pub use triage::{FindingStatus, Triaged};

use crate::segment::{Number, Segment, SegmentId};
use crate::{Result, boxed};
use sql::{BATCH_ROWS, Connection, Pool, Query, Row, Tuple, Value, query};

const SCHEMA: &[&str] = &[
    include_str!("schema/store.sql"),
    include_str!("schema/access.sql"),
    include_str!("schema/ledger.sql"),
    include_str!("schema/watch.sql"),
    include_str!("schema/privacy.sql"),
    include_str!("schema/forwarding.sql"),
    include_str!("schema/control.sql"),
];

/// Each takes 1 or 2 KiB.
const KEPT_SEGMENT_ROWS: usize = 8192;

#[derive(Clone)]
pub struct Catalog {
    /// One connection, since transactions are serial.
    writer: Pool,
    readers: Pool,
    /// Writes without waiting for the disk, so that logging a read adds little to it.
    unsynced: Pool,
    /// Signals that the audit log has entries that the ledger lacks.
    pub audited: Arc<Notify>,
    /// A segment's row never changes, and every search needs them all.
    segment_rows: Arc<Cache<SegmentId, Arc<Segment>>>,
    /// The node whose lease every transaction needs, or zero.
    node: Arc<AtomicI64>,
}

/// Changes that become durable and visible together. No other is under way meanwhile, in any
/// process, so what the catalog says once one has begun holds until it ends.
pub struct Transaction {
    connection: Connection,
    node: NodeId,
}

impl Catalog {
    fn on(writer: Pool, readers: Pool, unsynced: Pool) -> Self {
        let (segment_rows, audited, node) =
            (Cache::new(KEPT_SEGMENT_ROWS).into(), Arc::default(), Arc::default());
        Self { writer, readers, unsynced, audited, segment_rows, node }
    }

    /// The catalog at a PostgreSQL URL, or else in the data folder.
    #[boxed]
    pub async fn connect(url: Option<&str>, data: &Path) -> Result<Self> {
        match url {
            Some(url) => Self::open_postgres(url).await,
            None => Self::open(data).await,
        }
    }

    /// The catalog as it is at this moment, whatever servers go on to do, for reading only.
    #[boxed]
    pub async fn snapshot(url: Option<&str>, data: &Path) -> Result<Self> {
        match url {
            Some(url) => Self::snapshot_postgres(url).await,
            None => Self::snapshot_sqlite(data).await,
        }
    }

    pub async fn begin(&self) -> Result<Transaction> {
        self.begin_on(&self.writer).await
    }

    #[boxed]
    async fn begin_on(&self, pool: &Pool) -> Result<Transaction> {
        let mut transaction =
            Transaction { connection: self.await_turn(pool).await?, node: self.node() };
        if transaction.node != 0 {
            transaction.fence().await?;
        }
        Ok(transaction)
    }

    /// Made when it is first asked for.
    pub async fn store_id(&self) -> Result<String> {
        let mut transaction = self.begin().await?;
        let make =
            query("INSERT INTO identity SELECT $1 WHERE NOT EXISTS (SELECT 1 FROM identity)");
        let make = make.bind(const_hex::encode(tracebaton_ledger::random::<8>()));
        make.execute(transaction.connection()).await?;
        let id = query("SELECT store FROM identity").scalar(transaction.connection()).await?;
        transaction.commit().await.map(|()| id)
    }

    pub async fn forget_store_id(&self) -> Result<()> {
        query("DELETE FROM identity").execute(&self.writer).await.map(drop)
    }

    pub async fn next_number(&self) -> Result<Number> {
        query("SELECT next FROM counter").scalar(&self.writer).await
    }

    /// Leaves no deleted text in the database's tables.
    pub async fn shred(&self) -> Result<()> {
        match self.writer {
            Pool::Sqlite(_) => self.shred_sqlite().await,
            Pool::Postgres(_) => self.shred_postgres().await,
        }
    }

    pub async fn close(&self) {
        self.readers.close().await;
        self.unsynced.close().await;
        self.writer.close().await;
    }

    /// Runs `select`, which ends in `IN`, on any number of values.
    async fn select_in<T: Into<Value> + Clone>(
        &self,
        select: impl Fn() -> Query,
        values: &[T],
    ) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        for values in values.chunks(BATCH_ROWS) {
            let mut query = select().look_up();
            query.push_list(values.iter().cloned());
            rows.extend(query.fetch_all(&self.readers).await?);
        }
        Ok(rows)
    }
}

impl Transaction {
    fn connection(&mut self) -> &mut Connection {
        &mut self.connection
    }

    pub async fn commit(self) -> Result<()> {
        self.connection.commit().await
    }

    pub async fn set_next_number(&mut self, next: Number) -> Result<()> {
        let update = query("UPDATE counter SET next = $1 WHERE next < $1").bind(next);
        update.execute(self.connection()).await.map(drop)
    }

    /// Runs `head VALUES ... tail` on any number of rows.
    async fn insert<T>(
        &mut self,
        (head, tail): (&str, &str),
        rows: &[T],
        mut bind: impl FnMut(Tuple<'_>, &T),
    ) -> Result<()> {
        // Short statements of few shapes are prepared once and reused.
        let (full, rest) = rows.as_chunks::<64>();
        for rows in full.iter().map(|rows| &rows[..]).chain(rest.chunks(8)) {
            let mut query = query(head);
            for (index, row) in rows.iter().enumerate() {
                query.push(if index == 0 { " VALUES " } else { "," });
                query.push_tuple(|tuple| bind(tuple, row));
            }
            query.push(" ").push(tail);
            query.execute(self.connection()).await?;
        }
        Ok(())
    }

    /// Inserts whole rows in place of any with their primary keys, which must all differ.
    async fn replace<T>(
        &mut self,
        table: &str,
        rows: &[T],
        bind: impl FnMut(Tuple<'_>, &T),
    ) -> Result<()> {
        let (head, tail) = match self.connection {
            _ if rows.is_empty() => return Ok(()),
            Connection::Sqlite(_) => (format!("INSERT OR REPLACE INTO {table}"), String::new()),
            Connection::Postgres(_) => {
                let tail = query("SELECT or_replace($1)").bind(table);
                (format!("INSERT INTO {table}"), tail.scalar(self.connection()).await?)
            }
        };
        self.insert((&head, &tail), rows, bind).await
    }

    /// Runs `statement`, which ends in `IN`, on any number of numbers.
    async fn execute_in(&mut self, statement: &str, numbers: &[i64]) -> Result<()> {
        for numbers in numbers.chunks(BATCH_ROWS) {
            let mut query = query(statement);
            query.push_list(numbers.iter().copied());
            query.execute(self.connection()).await?;
        }
        Ok(())
    }
}

fn nanos(time: Timestamp) -> i64 {
    time.min(Timestamp::MAX).0 as i64
}

fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("every key is text")
}
