//! One kind of query for SQLite and PostgreSQL.
//!
//! Queries are written once, in the SQL that both understand. `schema/postgres.sql` gives PostgreSQL
//! the few of SQLite's functions that they use. Every integer is 64 bits, and a truth is 0 or 1.

use std::fmt::{Display, Write};

use futures::future::{self, BoxFuture};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use sqlx::postgres::PgArguments;
use sqlx::{AssertSqlSafe, PgPool, Postgres};
use tokio::sync::mpsc;

pub use super::row::Row;
use super::row::Scalar;
use super::sqlite;
use crate::keeper::uninterrupted;
use crate::{Error, Result};

/// Values in one list, so that no statement nears either database's limit on parameters.
pub const BATCH_ROWS: usize = 500;

#[derive(Clone)]
pub enum Pool {
    Sqlite(sqlite::Connections),
    Postgres(PgPool),
}

/// A connection within a transaction.
pub enum Connection {
    Sqlite(sqlite::Transaction),
    Postgres(sqlx::Transaction<'static, Postgres>),
}

/// Where a query runs.
pub enum On<'a> {
    Pool(&'a Pool),
    Connection(&'a mut Connection),
}

impl<'a> From<&'a Pool> for On<'a> {
    fn from(pool: &'a Pool) -> Self {
        Self::Pool(pool)
    }
}

impl<'a> From<&'a mut Connection> for On<'a> {
    fn from(connection: &'a mut Connection) -> Self {
        Self::Connection(connection)
    }
}

impl Pool {
    /// Waits until no other transaction is under way, in any process.
    pub async fn begin(&self) -> Result<Connection> {
        Ok(match self {
            Self::Sqlite(pool) => Connection::Sqlite(pool.begin().await?),
            Self::Postgres(pool) => {
                Connection::Postgres(pool.begin_with(super::postgres::BEGIN).await?)
            }
        })
    }

    pub async fn close(&self) {
        match self {
            Self::Sqlite(pool) => pool.close(),
            Self::Postgres(pool) => pool.close().await,
        }
    }
}

impl Connection {
    pub async fn commit(self) -> Result<()> {
        match self {
            Self::Sqlite(transaction) => transaction.commit(),
            Self::Postgres(transaction) => Ok(transaction.commit().await?),
        }
    }
}

/// Runs statements that have no parameters.
pub async fn script<'a>(statements: String, on: impl Into<On<'a>>) -> Result<()> {
    let raw = |statements| sqlx::raw_sql(AssertSqlSafe(statements));
    match on.into() {
        On::Pool(Pool::Sqlite(pool)) => pool.lend().await?.script(&statements)?,
        On::Pool(Pool::Postgres(pool)) => raw(statements).execute(pool).await.map(drop)?,
        On::Connection(Connection::Sqlite(it)) => it.0.script(&statements)?,
        On::Connection(Connection::Postgres(it)) => {
            raw(statements).execute(&mut **it).await.map(drop)?
        }
    }
    Ok(())
}

/// A parameter. PostgreSQL needs to know the type of a null too.
#[derive(Clone)]
pub enum Value {
    Integer(Option<i64>),
    Real(Option<f64>),
    Text(Option<String>),
    Blob(Option<Vec<u8>>),
}

macro_rules! parameters {
    ($($variant:ident: $($type:ty),+;)+) => {$($(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                Some(value).into()
            }
        }

        impl From<Option<$type>> for Value {
            fn from(value: Option<$type>) -> Self {
                Self::$variant(value.map(Into::into))
            }
        }
    )+)+};
}

parameters! {
    Integer: i64, i32, u32, u8, bool;
    Real: f64;
    Text: String, &String, &str;
    Blob: Vec<u8>, &[u8], [u8; 8], [u8; 16], [u8; 32];
}

/// A statement with `$1`, `$2`... for [`Query::bind`], or one that is pushed together. Its text
/// comes from the code alone; everything else is a parameter.
pub struct Query {
    pub(super) sql: String,
    pub(super) values: Vec<Value>,
    /// Whether it is worth keeping prepared.
    pub(super) is_common: bool,
    pub(super) is_look_up: bool,
}

pub fn query(sql: impl Into<String>) -> Query {
    Query { sql: sql.into(), values: Vec::new(), is_common: true, is_look_up: false }
}

type Answer<'a, T> = BoxFuture<'a, Result<T>>;

impl Query {
    pub fn bind(mut self, value: impl Into<Value>) -> Self {
        self.values.push(value.into());
        self
    }

    /// Says that it only reads, along an index, and so is over before another thread could start.
    pub fn look_up(self) -> Self {
        Self { is_look_up: true, ..self }
    }

    pub fn push(&mut self, sql: impl Display) -> &mut Self {
        write!(self.sql, "{sql}").expect("a string takes any text");
        self
    }

    pub fn push_bind(&mut self, value: impl Into<Value>) -> &mut Self {
        self.sql.push('?');
        self.values.push(value.into());
        self
    }

    /// A list to follow `IN`. It may be empty, but not after `NOT IN`.
    pub fn push_list(&mut self, values: impl IntoIterator<Item: Into<Value>>) -> &mut Self {
        let before = self.values.len();
        self.sql.push(' ');
        self.push_tuple(|mut tuple| {
            for value in values {
                tuple.push_bind(value);
            }
        });
        let count = self.values.len() - before;
        self.is_common &= count <= 8 || count == BATCH_ROWS;
        self
    }

    pub fn push_tuple(&mut self, fill: impl FnOnce(Tuple<'_>)) -> &mut Self {
        self.sql.push('(');
        fill(Tuple(self));
        if self.sql.ends_with('(') {
            self.sql.push_str("NULL");
        }
        self.sql.push(')');
        self
    }

    fn rows_on(&self, connection: &sqlite::Connection) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        let keep = |row| {
            rows.push(Row::Sqlite(row));
            Ok(())
        };
        connection.run(self, keep).map(|_| rows)
    }

    fn on_postgres(self) -> sqlx::query::Query<'static, Postgres, PgArguments> {
        let mut pieces = self.sql.split('?');
        let mut sql = pieces.next().unwrap_or_default().to_owned();
        for (piece, number) in pieces.zip(1..) {
            sql.extend(["$", itoa::Buffer::new().format::<u32>(number), piece]);
        }
        let query = sqlx::query::<Postgres>(AssertSqlSafe(sql)).persistent(self.is_common);
        self.values.into_iter().fold(query, |query, value| match value {
            Value::Integer(it) => query.bind(it),
            Value::Real(it) => query.bind(it),
            // PostgreSQL's text cannot hold a NUL.
            Value::Text(it) => query.bind(it.map(|text| text.replace('\0', "\u{fffd}"))),
            Value::Blob(it) => query.bind(it),
        })
    }

    /// Returns how many rows it changed.
    pub fn execute<'a>(self, on: impl Into<On<'a>>) -> Answer<'a, u64> {
        let on = on.into();
        Box::pin(async move {
            Ok(match on {
                On::Pool(Pool::Sqlite(it)) => it.lend().await?.run(&self, |_| Ok(()))?,
                On::Pool(Pool::Postgres(it)) => {
                    self.on_postgres().execute(it).await?.rows_affected()
                }
                On::Connection(Connection::Sqlite(it)) => it.0.run(&self, |_| Ok(()))?,
                On::Connection(Connection::Postgres(it)) => {
                    self.on_postgres().execute(&mut **it).await?.rows_affected()
                }
            })
        })
    }

    /// For more rows than memory holds.
    pub fn stream(self, pool: &Pool) -> BoxStream<'_, Result<Row>> {
        let pool = match pool {
            Pool::Sqlite(pool) => pool.clone(),
            Pool::Postgres(it) => {
                return self.on_postgres().fetch(it).map_ok(Row::Postgres).err_into().boxed();
            }
        };
        let (sender, mut rows) = mpsc::channel(BATCH_ROWS);
        let reading = uninterrupted(async move {
            let send = |row| sender.blocking_send(Row::Sqlite(row)).map_err(|_| Error::Closed);
            pool.lend().await?.run(&self, send).map(|_| None)
        });
        let rows = stream::poll_fn(move |context| rows.poll_recv(context)).map(Ok);
        stream::select(rows, stream::once(reading).try_filter_map(future::ok)).boxed()
    }

    pub fn fetch_all<'a>(self, on: impl Into<On<'a>>) -> Answer<'a, Vec<Row>> {
        let on = on.into();
        Box::pin(async move {
            let rows = match on {
                On::Pool(Pool::Sqlite(it)) => return self.rows_on(&it.lend().await?),
                On::Pool(Pool::Postgres(it)) => self.on_postgres().fetch_all(it).await?,
                On::Connection(Connection::Sqlite(it)) => return self.rows_on(&it.0),
                On::Connection(Connection::Postgres(it)) => {
                    self.on_postgres().fetch_all(&mut **it).await?
                }
            };
            Ok(rows.into_iter().map(Row::Postgres).collect())
        })
    }

    pub fn fetch_optional<'a>(self, on: impl Into<On<'a>>) -> Answer<'a, Option<Row>> {
        let rows = self.fetch_all(on);
        Box::pin(async move { Ok(rows.await?.into_iter().next()) })
    }

    pub fn fetch_one<'a>(self, on: impl Into<On<'a>>) -> Answer<'a, Row> {
        let row = self.fetch_optional(on);
        Box::pin(async move {
            row.await?.ok_or_else(|| Error::damaged("the catalog")("a row is missing"))
        })
    }

    /// The first column of the only row.
    pub fn scalar<'a, T: Scalar>(self, on: impl Into<On<'a>>) -> Answer<'a, T> {
        let row = self.fetch_one(on);
        Box::pin(async move { row.await?.at(0) })
    }

    pub fn optional_scalar<'a, T: Scalar>(self, on: impl Into<On<'a>>) -> Answer<'a, Option<T>> {
        let row = self.fetch_optional(on);
        Box::pin(async move { row.await?.map(|row| row.at(0)).transpose() })
    }

    pub fn scalars<'a, T: Scalar>(self, on: impl Into<On<'a>>) -> Answer<'a, Vec<T>> {
        let rows = self.fetch_all(on);
        Box::pin(async move { rows.await?.iter().map(|row| row.at(0)).collect() })
    }
}

/// Parameters between parentheses.
pub struct Tuple<'a>(&'a mut Query);

impl Tuple<'_> {
    pub fn push_bind(&mut self, value: impl Into<Value>) -> &mut Self {
        if !self.0.sql.ends_with('(') {
            self.0.sql.push(',');
        }
        self.0.push_bind(value);
        self
    }
}
