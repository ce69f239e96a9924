//! The catalog in a SQLite file in the data folder.

mod pool;

use std::path::Path;

use rusqlite::OpenFlags;

pub use pool::{Connection, Pool as Connections, Row, Transaction};

use super::erasures::TABLES_WITH_TEXT;
use super::sql::{Pool, query, script};
use super::{Catalog, SCHEMA};
use crate::{Error, FORMAT_VERSION, Result};
use pool::Opener;

pub const FILE: &str = "catalog.sqlite";

/// On macOS, a sync without `fullfsync` leaves data in the drive's cache. The log is folded back in
/// seldom, since the same pages are written again and again.
const SETUP: &str = "PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 8192; \
    PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON; \
    PRAGMA temp_store = MEMORY;";

impl Catalog {
    /// The catalog of a data folder, which another process may have open too.
    pub async fn open(data: &Path) -> Result<Self> {
        // A new catalog would disown the segments.
        Self::open_file(&data.join(FILE), data.join("segments").exists()).await
    }

    pub(super) async fn open_file(path: &Path, expected: bool) -> Result<Self> {
        let pool = |size, own: &str| {
            let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE;
            let opener = Opener { path: path.into(), flags, setup: format!("{SETUP} {own}") };
            Pool::Sqlite(Connections::new(opener, size))
        };
        // Join keys are random, so the writer caches pages.
        let writer = pool(1, "PRAGMA cache_size = -16384");
        let catalog = Self::on(writer, pool(4, ""), pool(1, "PRAGMA synchronous = NORMAL"));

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
        let (flags, setup) = (OpenFlags::SQLITE_OPEN_READ_ONLY, "BEGIN".into());
        let only = Pool::Sqlite(Connections::new(Opener { path: path.clone(), flags, setup }, 1));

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
