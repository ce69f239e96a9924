//! Connections to the catalog's file.
//!
//! A statement runs on its caller's thread. Handing it to another and waiting for the answer would
//! take several times as long as a look-up does.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use deadpool::managed::{self, Metrics, Object, PoolError, QueueMode, RecycleResult};
use rusqlite::types::{self, ToSql, ToSqlOutput};
use rusqlite::{OpenFlags, Statement};
use tokio::task::block_in_place;

use crate::catalog::sql::{Query, Value};
use crate::{Error, Result};

const BUSY_TIMEOUT: Duration = Duration::from_secs(30);
const PREPARED_STATEMENTS: usize = 100;

#[derive(Clone)]
pub struct Pool(managed::Pool<Opener>);

pub struct Opener {
    pub path: PathBuf,
    pub flags: OpenFlags,
    /// What each new connection runs first.
    pub setup: String,
}

impl managed::Manager for Opener {
    type Type = rusqlite::Connection;
    type Error = rusqlite::Error;

    async fn create(&self) -> rusqlite::Result<Self::Type> {
        block_in_place(|| {
            let flags = self.flags | OpenFlags::SQLITE_OPEN_NO_MUTEX;
            let connection = rusqlite::Connection::open_with_flags(&self.path, flags)?;
            connection.busy_timeout(BUSY_TIMEOUT)?;
            connection.set_prepared_statement_cache_capacity(PREPARED_STATEMENTS);
            connection.execute_batch(&self.setup).map(|()| connection)
        })
    }

    async fn recycle(&self, _: &mut Self::Type, _: &Metrics) -> RecycleResult<Self::Error> {
        Ok(())
    }
}

impl Pool {
    /// Its connections are opened as they are needed.
    pub fn new(opener: Opener, size: usize) -> Self {
        let pool = managed::Pool::builder(opener).max_size(size).queue_mode(QueueMode::Lifo);
        Self(pool.build().expect("it has no timeouts"))
    }

    pub async fn lend(&self) -> Result<Connection> {
        self.0.get().await.map(Connection).map_err(|error| match error {
            PoolError::Backend(error) => error.into(),
            _ => Error::Closed,
        })
    }

    pub async fn begin(&self) -> Result<Transaction> {
        let transaction = Transaction(self.lend().await?);
        transaction.0.script("BEGIN IMMEDIATE").map(|()| transaction)
    }

    pub fn close(&self) {
        block_in_place(|| self.0.close());
    }
}

pub struct Connection(Object<Opener>);

impl Connection {
    pub fn script(&self, statements: &str) -> Result<()> {
        Ok(block_in_place(|| self.0.execute_batch(statements))?)
    }

    /// Gives `take` each row of the answer, and returns how many rows the statement changed.
    pub fn run(&self, query: &Query, take: impl FnMut(Row) -> Result<()>) -> Result<u64> {
        let work = || match query.is_common {
            true => run(&mut *self.0.prepare_cached(&query.sql)?, &query.values, take),
            false => run(&mut self.0.prepare(&query.sql)?, &query.values, take),
        };
        if query.is_look_up { work() } else { block_in_place(work) }?;
        Ok(self.0.changes())
    }
}

fn run(
    statement: &mut Statement,
    values: &[Value],
    mut take: impl FnMut(Row) -> Result<()>,
) -> Result<()> {
    for place in 1..=statement.parameter_count() {
        // To SQLite `$2` is a name, which takes the first place if it comes first.
        let number = statement.parameter_name(place).and_then(|name| name[1..].parse().ok());
        statement.raw_bind_parameter(place, &values[number.unwrap_or(place) - 1])?;
    }
    let columns: Arc<[String]> = statement.column_names().map(Into::into).collect();
    let mut rows = statement.raw_query();
    while let Some(row) = rows.next()? {
        let values = (0..columns.len()).map(|index| row.get(index));
        take(Row { columns: columns.clone(), values: values.collect::<Result<_, _>>()? })?;
    }
    Ok(())
}

/// Rolled back unless it is committed.
pub struct Transaction(pub Connection);

impl Transaction {
    pub fn commit(self) -> Result<()> {
        self.0.script("COMMIT")
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        let Connection(connection) = &self.0;
        if !connection.is_autocommit()
            && let Err(error) = connection.execute_batch("ROLLBACK")
        {
            tracing::error!("the catalog could not roll a transaction back: {error}");
        }
    }
}

pub struct Row {
    columns: Arc<[String]>,
    values: Vec<types::Value>,
}

impl Row {
    pub fn index_of(&self, column: &str) -> Result<usize> {
        let index = self.columns.iter().position(|it| it == column);
        Ok(index.ok_or_else(|| rusqlite::Error::InvalidColumnName(column.into()))?)
    }

    pub fn at(&self, index: usize) -> types::ValueRef<'_> {
        (&self.values[index]).into()
    }
}

impl ToSql for Value {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        match self {
            Self::Integer(it) => it.to_sql(),
            Self::Real(it) => it.to_sql(),
            Self::Text(it) => it.to_sql(),
            Self::Blob(it) => it.to_sql(),
        }
    }
}
