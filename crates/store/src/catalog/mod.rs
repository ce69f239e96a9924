//! The SQL database that says what exists and where, and holds the little that is mutable.

mod approvals;
mod audit;
mod credentials;
mod erasures;
mod feed;
mod findings;
mod forwarding;
mod holds;
mod inventory;
mod ledger;
mod page;
mod pseudonym_keys;
mod removal;
mod retention;
mod revisions;
mod rules;
mod segments;
mod siem;
mod signature;
mod summaries;
mod triage;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use sqlx::query_builder::Separated;
use sqlx::sqlite::{
    SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteRow, SqliteSynchronous,
};
use sqlx::{Encode, QueryBuilder, Row, Sqlite, SqliteConnection, SqlitePool, Type};
use tokio::sync::Notify;
use tracebaton_analysis::join::Key;
use tracebaton_model::Timestamp;

pub use approvals::{Approval, ApprovalState};
pub use feed::{Change, FeedEntry, Interest, News, Sequence};
pub use findings::{FindingFilter, Publication, StoredFinding};
pub(crate) use forwarding::Queue;
pub use forwarding::{Forwarding, Parcel};
pub use inventory::{Sighted, SightedAgent, Sightings};
pub use ledger::{BATCH_SIZE, Batch, Head};
pub use page::Page;
pub use removal::{Condemnation, Sentence};
pub use retention::{Aged, Cutoffs};
pub use revisions::Revision;
pub use siem::{Backlog, SIEM_READER};
pub use summaries::{Listing, Summary, WorkflowFilter};
pub use triage::{FindingStatus, Triaged};

use crate::segment::Number;
use crate::{Error, FORMAT_VERSION, Result};

const SCHEMA: &[&str] = &[
    include_str!("schema/store.sql"),
    include_str!("schema/access.sql"),
    include_str!("schema/ledger.sql"),
    include_str!("schema/watch.sql"),
    include_str!("schema/privacy.sql"),
    include_str!("schema/forwarding.sql"),
    include_str!("schema/control.sql"),
];

/// Rows in one statement, so that no statement nears SQLite's limit on parameters.
const BATCH_ROWS: usize = 500;

pub const FILE: &str = "catalog.sqlite";

#[derive(Clone)]
pub struct Catalog {
    /// One connection, since SQLite has one writer.
    writer: SqlitePool,
    readers: SqlitePool,
    /// Writes without waiting for the disk, so that logging a read adds little to it.
    unsynced: SqlitePool,
    /// Signals that the audit log has entries that the ledger lacks.
    pub audited: Arc<Notify>,
}

/// Changes that become durable and visible together.
pub struct Transaction(sqlx::Transaction<'static, Sqlite>);

impl Catalog {
    /// The catalog of a data folder, which another process may have open too.
    pub async fn open(data: &Path) -> Result<Self> {
        // A new catalog would disown the segments.
        let (path, expected) = (data.join(FILE), data.join("segments").exists());
        let options = SqliteConnectOptions::new()
            .filename(&path)
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full)
            .busy_timeout(Duration::from_secs(30))
            .row_buffer_size(1024)
            .pragma("secure_delete", "ON")
            .pragma("temp_store", "MEMORY");
        // Join keys are random, so the writer caches pages and folds its log back in seldom.
        let writer =
            options.clone().pragma("cache_size", "-32768").pragma("wal_autocheckpoint", "8192");
        let writer = pool(1).connect_with(writer).await?;
        let unsynced = options.clone().synchronous(SqliteSynchronous::Normal);
        let unsynced = pool(1).connect_lazy_with(unsynced.pragma("wal_autocheckpoint", "8192"));
        let readers = pool(4).connect_lazy_with(options);
        let catalog = Self { writer, readers, unsynced, audited: Arc::default() };

        let mut transaction = catalog.begin().await?;
        match sqlx::query_scalar("PRAGMA user_version").fetch_one(transaction.connection()).await? {
            0 if expected => {
                return Err(Error::damaged(path.display())(
                    "it is missing or empty; restore a backup",
                ));
            }
            0 => transaction.create_schema().await?,
            FORMAT_VERSION => {}
            found => return Err(Error::Format { what: path.display().to_string(), found }),
        }
        transaction.commit().await?;
        Ok(catalog)
    }

    pub fn exists(data: &Path) -> bool {
        data.join(FILE).exists()
    }

    /// The catalog as it is at this moment, whatever a server goes on to do, for reading only.
    pub async fn snapshot(data: &Path) -> Result<Self> {
        let path = data.join(FILE);
        path.metadata().map_err(Error::io(&path))?;
        let options = SqliteConnectOptions::new().filename(&path).read_only(true);
        let only = pool(1).connect_with(options).await?;
        sqlx::query("BEGIN").execute(&only).await?;
        let (writer, unsynced) = (only.clone(), only.clone());
        match sqlx::query_scalar("PRAGMA user_version").fetch_one(&only).await? {
            0 | FORMAT_VERSION => {
                Ok(Self { writer, readers: only, unsynced, audited: Arc::default() })
            }
            found => Err(Error::Format { what: path.display().to_string(), found }),
        }
    }

    pub async fn begin(&self) -> Result<Transaction> {
        Ok(Transaction(self.writer.begin_with("BEGIN IMMEDIATE").await?))
    }

    pub async fn next_number(&self) -> Result<Number> {
        Ok(sqlx::query_scalar("SELECT next FROM counter").fetch_one(&self.writer).await?)
    }

    /// Folds SQLite's write-ahead log into the database and empties it, unless a long reader such
    /// as `verify` still needs it. Waiting for one would hold up every write.
    pub async fn checkpoint(&self) -> Result<()> {
        let statements = "PRAGMA busy_timeout = 100; PRAGMA wal_checkpoint(TRUNCATE); \
            PRAGMA busy_timeout = 30000";
        sqlx::raw_sql(statements).execute(&self.writer).await?;
        Ok(())
    }

    /// Writes the catalog, as it is at one moment, to a new file.
    pub async fn copy_to(&self, path: &Path) -> Result<()> {
        sqlx::query("VACUUM INTO $1").bind(path.to_string_lossy()).execute(&self.readers).await?;
        Ok(())
    }

    pub async fn close(&self) {
        self.readers.close().await;
        self.unsynced.close().await;
        self.writer.close().await;
    }

    /// Runs `select`, which ends in `IN`, on any number of values.
    async fn select_in<T>(
        &self,
        select: impl Fn() -> QueryBuilder<Sqlite>,
        values: &[T],
    ) -> Result<Vec<SqliteRow>>
    where
        T: for<'t> Encode<'t, Sqlite> + Type<Sqlite> + Clone,
    {
        let mut rows = Vec::new();
        for values in values.chunks(BATCH_ROWS) {
            let mut query = select();
            push_list(&mut query, values);
            rows.extend(
                query.build().persistent(is_common(values)).fetch_all(&self.readers).await?,
            );
        }
        Ok(rows)
    }
}

impl Transaction {
    fn connection(&mut self) -> &mut SqliteConnection {
        &mut self.0
    }

    pub async fn commit(self) -> Result<()> {
        Ok(self.0.commit().await?)
    }

    async fn create_schema(&mut self) -> Result<()> {
        for tables in SCHEMA {
            sqlx::raw_sql(*tables).execute(self.connection()).await?;
        }
        let mut version = QueryBuilder::new(format!("PRAGMA user_version = {FORMAT_VERSION}"));
        version.build().execute(self.connection()).await?;
        Ok(())
    }

    pub async fn set_next_number(&mut self, next: Number) -> Result<()> {
        sqlx::query("UPDATE counter SET next = $1").bind(next).execute(self.connection()).await?;
        Ok(())
    }

    /// Runs `head VALUES ... tail` on any number of rows.
    async fn insert<T>(
        &mut self,
        (head, tail): (&str, &str),
        rows: &[T],
        mut bind: impl FnMut(Separated<'_, Sqlite, &'static str>, &T),
    ) -> Result<()> {
        // Short statements of few shapes are prepared once and reused.
        let (full, rest) = rows.as_chunks::<64>();
        for rows in full.iter().map(|rows| &rows[..]).chain(rest.chunks(8)) {
            let mut query = QueryBuilder::new(head);
            query.push(" ").push_values(rows, &mut bind).push(" ").push(tail);
            query.build().execute(self.connection()).await?;
        }
        Ok(())
    }

    /// Runs `statement`, which ends in `IN`, on any number of numbers.
    async fn execute_in(&mut self, statement: &str, numbers: &[i64]) -> Result<()> {
        for numbers in numbers.chunks(BATCH_ROWS) {
            let mut query = QueryBuilder::new(statement);
            push_list(&mut query, numbers);
            query.build().persistent(is_common(numbers)).execute(self.connection()).await?;
        }
        Ok(())
    }
}

fn pool(connections: u32) -> SqlitePoolOptions {
    let pool = SqlitePoolOptions::new().max_connections(connections);
    pool.test_before_acquire(false).idle_timeout(None).max_lifetime(None)
}

/// Whether a statement with this many values is worth keeping prepared.
fn is_common<T>(values: &[T]) -> bool {
    matches!(values.len(), 1 | BATCH_ROWS)
}

fn push_list<T>(query: &mut QueryBuilder<Sqlite>, values: &[T])
where
    T: for<'t> Encode<'t, Sqlite> + Type<Sqlite> + Clone,
{
    let mut list = query.push(" (").separated(", ");
    for value in values {
        list.push_bind(value.clone());
    }
    query.push(")");
}

fn nanos(time: Timestamp) -> i64 {
    time.min(Timestamp::MAX).0 as i64
}

/// Reads a row's columns as the types that the rest of the store uses.
trait Columns {
    fn count(&self, column: &str) -> Result<u64>;
    fn text(&self, column: &str) -> Result<&str>;
    fn key(&self, column: &str) -> Result<Key>;

    fn time(&self, column: &str) -> Result<Timestamp> {
        self.count(column).map(Timestamp)
    }

    fn range(&self, start: &str, length: &str) -> Result<std::ops::Range<u64>> {
        let start = self.count(start)?;
        Ok(start..start + self.count(length)?)
    }

    fn parsed<T: std::str::FromStr<Err: ToString>>(&self, column: &str) -> Result<T> {
        self.text(column)?.parse().map_err(Error::damaged("the catalog"))
    }

    fn json<T: serde::de::DeserializeOwned>(&self, column: &str) -> Result<T> {
        serde_json::from_str(self.text(column)?).map_err(Error::damaged("the catalog"))
    }
}

impl Columns for SqliteRow {
    fn count(&self, column: &str) -> Result<u64> {
        Ok(self.try_get::<i64, _>(column)? as u64)
    }

    fn text(&self, column: &str) -> Result<&str> {
        Ok(self.try_get(column)?)
    }

    fn key(&self, column: &str) -> Result<Key> {
        let key = Key::from_bytes(self.try_get(column)?);
        key.ok_or_else(|| Error::damaged("the catalog")("an id is not 16 bytes"))
    }
}

fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("every key is text")
}
