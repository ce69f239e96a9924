//! The catalog in a SQLite file in the data folder.

use std::path::Path;

use std::time::Duration;

use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};

use super::erasures::TABLES_WITH_TEXT;
use super::sql::{Pool, query, script};
use super::{Catalog, SCHEMA};
use crate::{Error, FORMAT_VERSION, Result};

pub const FILE: &str = "catalog.sqlite";

impl Catalog {
    /// The catalog of a data folder, which another process may have open too.
    pub async fn open(data: &Path) -> Result<Self> {
        // A new catalog would disown the segments.
        Self::open_file(&data.join(FILE), data.join("segments").exists()).await
    }

    pub(super) async fn open_file(path: &Path, expected: bool) -> Result<Self> {
        let options = SqliteConnectOptions::new()
            .filename(path)
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full)
            .busy_timeout(Duration::from_secs(30))
            .row_buffer_size(1024)
            // On macOS a plain fsync leaves data in the drive's cache.
            .pragma("fullfsync", "ON")
            .pragma("secure_delete", "ON")
            .pragma("temp_store", "MEMORY");
        // Join keys are random, so the writer caches pages and folds its log back in seldom.
        let writer =
            options.clone().pragma("cache_size", "-16384").pragma("wal_autocheckpoint", "8192");
        let writer = Pool::Sqlite(pool(1).connect_with(writer).await?);
        let unsynced = options.clone().synchronous(SqliteSynchronous::Normal);
        let unsynced = unsynced.pragma("wal_autocheckpoint", "8192");
        let unsynced = Pool::Sqlite(pool(1).connect_lazy_with(unsynced));
        let readers = Pool::Sqlite(pool(4).connect_lazy_with(options));
        let catalog = Self::on(writer, readers, unsynced);

        let mut transaction = catalog.begin().await?;
        match query("PRAGMA user_version").scalar(transaction.connection()).await? {
            0 if expected => {
                return Err(Error::damaged(path.display())(
                    "it is missing or empty; restore a backup",
                ));
            }
            0 => {
                let schema = format!("{} PRAGMA user_version = {FORMAT_VERSION}", SCHEMA.concat());
                script(schema, transaction.connection()).await?;
            }
            FORMAT_VERSION => {}
            found => return Err(Error::Format { what: path.display().to_string(), found }),
        }
        transaction.commit().await?;
        Ok(catalog)
    }

    pub fn exists(data: &Path) -> bool {
        data.join(FILE).exists()
    }

    pub(super) async fn snapshot_sqlite(data: &Path) -> Result<Self> {
        let path = data.join(FILE);
        path.metadata().map_err(Error::io(&path))?;
        let options = SqliteConnectOptions::new().filename(&path).read_only(true);
        let only = Pool::Sqlite(pool(1).connect_with(options).await?);
        query("BEGIN").execute(&only).await?;

        match query("PRAGMA user_version").scalar(&only).await? {
            0 | FORMAT_VERSION => Ok(Self::on(only.clone(), only.clone(), only)),
            found => Err(Error::Format { what: path.display().to_string(), found }),
        }
    }

    /// Folds SQLite's write-ahead log into the database and empties it, unless a long reader such
    /// as `verify` still needs it. Waiting for one would hold up every write.
    pub async fn checkpoint(&self) -> Result<()> {
        let statements = "PRAGMA busy_timeout = 100; PRAGMA wal_checkpoint(TRUNCATE); \
            PRAGMA busy_timeout = 30000";
        match &self.writer {
            Pool::Sqlite(_) => script(statements.into(), &self.writer).await,
            Pool::Postgres(_) => Ok(()),
        }
    }

    /// `secure_delete` zeroes a row where it last lay, but not the copies that moving rows between
    /// pages left in their unused space. Emptying a table zeroes its pages whole.
    pub(super) async fn shred_sqlite(&self) -> Result<()> {
        let mut transaction = self.begin().await?;
        for table in TABLES_WITH_TEXT {
            // Generated columns are not listed, and cannot be inserted.
            let columns = query("SELECT group_concat(name) FROM pragma_table_info($1)");
            let columns: String = columns.bind(table).scalar(transaction.connection()).await?;
            let statements = format!(
                "CREATE TEMP TABLE copy AS SELECT {columns} FROM {table}; DELETE FROM {table}; \
                 INSERT INTO {table} ({columns}) SELECT * FROM temp.copy; DROP TABLE temp.copy"
            );
            script(statements, transaction.connection()).await?;
        }
        transaction.commit().await?;
        let is_blocked: bool =
            query("PRAGMA wal_checkpoint(TRUNCATE)").scalar(&self.writer).await?;
        if is_blocked { Err(Error::CatalogInUse) } else { Ok(()) }
    }
}

fn pool(connections: u32) -> SqlitePoolOptions {
    let pool = SqlitePoolOptions::new().max_connections(connections);
    pool.test_before_acquire(false).idle_timeout(None).max_lifetime(None)
}
