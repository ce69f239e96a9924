//! One kind of query and of row for SQLite and PostgreSQL.
//!
//! Queries are written once, in the SQL that both understand. `schema/postgres.sql` gives PostgreSQL
//! the few of SQLite's functions that they use. Every integer is 64 bits, and a truth is 0 or 1.

use std::fmt::{Display, Write};
use std::ops::Range;
use std::str::FromStr;

use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use sqlx::postgres::{PgArguments, PgRow};
use sqlx::sqlite::{SqliteArguments, SqliteRow};
use sqlx::{AssertSqlSafe, PgPool, Postgres, Row as _, Sqlite, SqlitePool};
use tracebaton_analysis::join::Key;
use tracebaton_model::Timestamp;

use crate::{Error, Result};

/// Values in one list, so that no statement nears either database's limit on parameters.
pub const BATCH_ROWS: usize = 500;

#[derive(Clone)]
pub enum Pool {
    Sqlite(SqlitePool),
    Postgres(PgPool),
}

/// A connection within a transaction.
pub enum Connection {
    Sqlite(sqlx::Transaction<'static, Sqlite>),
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
            Self::Sqlite(pool) => Connection::Sqlite(pool.begin_with("BEGIN IMMEDIATE").await?),
            Self::Postgres(pool) => {
                Connection::Postgres(pool.begin_with(super::postgres::BEGIN).await?)
            }
        })
    }

    pub async fn close(&self) {
        match self {
            Self::Sqlite(pool) => pool.close().await,
            Self::Postgres(pool) => pool.close().await,
        }
    }
}

impl Connection {
    pub async fn commit(self) -> Result<()> {
        Ok(match self {
            Self::Sqlite(transaction) => transaction.commit().await,
            Self::Postgres(transaction) => transaction.commit().await,
        }?)
    }
}

/// Runs statements that have no parameters.
pub async fn script<'a>(statements: String, on: impl Into<On<'a>>) -> Result<()> {
    let raw = sqlx::raw_sql(AssertSqlSafe(statements));
    Ok(match on.into() {
        On::Pool(Pool::Sqlite(pool)) => raw.execute(pool).await.map(drop),
        On::Pool(Pool::Postgres(pool)) => raw.execute(pool).await.map(drop),
        On::Connection(Connection::Sqlite(it)) => raw.execute(&mut **it).await.map(drop),
        On::Connection(Connection::Postgres(it)) => raw.execute(&mut **it).await.map(drop),
    }?)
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
    sql: String,
    values: Vec<Value>,
    /// Whether it is worth keeping prepared.
    is_common: bool,
}

pub fn query(sql: impl Into<String>) -> Query {
    Query { sql: sql.into(), values: Vec::new(), is_common: true }
}

type Answer<'a, T> = BoxFuture<'a, Result<T>>;

impl Query {
    pub fn bind(mut self, value: impl Into<Value>) -> Self {
        self.values.push(value.into());
        self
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

    fn on_sqlite(self) -> sqlx::query::Query<'static, Sqlite, SqliteArguments> {
        let query = sqlx::query::<Sqlite>(AssertSqlSafe(self.sql)).persistent(self.is_common);
        self.values.into_iter().fold(query, |query, value| match value {
            Value::Integer(it) => query.bind(it),
            Value::Real(it) => query.bind(it),
            Value::Text(it) => query.bind(it),
            Value::Blob(it) => query.bind(it),
        })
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
                On::Pool(Pool::Sqlite(it)) => self.on_sqlite().execute(it).await?.rows_affected(),
                On::Pool(Pool::Postgres(it)) => {
                    self.on_postgres().execute(it).await?.rows_affected()
                }
                On::Connection(Connection::Sqlite(it)) => {
                    self.on_sqlite().execute(&mut **it).await?.rows_affected()
                }
                On::Connection(Connection::Postgres(it)) => {
                    self.on_postgres().execute(&mut **it).await?.rows_affected()
                }
            })
        })
    }

    pub fn fetch<'a>(self, on: impl Into<On<'a>>) -> BoxStream<'a, Result<Row>> {
        let rows = match on.into() {
            On::Pool(Pool::Sqlite(it)) => self.on_sqlite().fetch(it).map_ok(Row::Sqlite).boxed(),
            On::Pool(Pool::Postgres(it)) => {
                self.on_postgres().fetch(it).map_ok(Row::Postgres).boxed()
            }
            On::Connection(Connection::Sqlite(it)) => {
                self.on_sqlite().fetch(&mut **it).map_ok(Row::Sqlite).boxed()
            }
            On::Connection(Connection::Postgres(it)) => {
                self.on_postgres().fetch(&mut **it).map_ok(Row::Postgres).boxed()
            }
        };
        rows.err_into().boxed()
    }

    pub fn fetch_all<'a>(self, on: impl Into<On<'a>>) -> Answer<'a, Vec<Row>> {
        Box::pin(self.fetch(on).try_collect())
    }

    pub fn fetch_optional<'a>(self, on: impl Into<On<'a>>) -> Answer<'a, Option<Row>> {
        let rows = self.fetch_all(on);
        Box::pin(async move { Ok(rows.await?.into_iter().next()) })
    }

    pub fn fetch_one<'a>(self, on: impl Into<On<'a>>) -> Answer<'a, Row> {
        let row = self.fetch_optional(on);
        Box::pin(async move { Ok(row.await?.ok_or(sqlx::Error::RowNotFound)?) })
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

pub enum Row {
    Sqlite(SqliteRow),
    Postgres(PgRow),
}

/// What a column can be read as.
pub trait Cell<'a>: Sized {
    fn read(row: &'a Row, index: usize) -> sqlx::Result<Option<Self>>;

    fn null() -> Option<Self> {
        None
    }
}

pub trait Scalar: for<'a> Cell<'a> + Send + 'static {}

impl<T: for<'a> Cell<'a> + Send + 'static> Scalar for T {}

macro_rules! cells {
    ($($type:ty),+) => {$(
        impl<'a> Cell<'a> for $type {
            fn read(row: &'a Row, index: usize) -> sqlx::Result<Option<Self>> {
                match row {
                    Row::Sqlite(row) => row.try_get(index),
                    Row::Postgres(row) => row.try_get(index),
                }
            }
        }
    )+};
}

cells!(f64, String, &'a str, Vec<u8>, &'a [u8]);

impl Cell<'_> for i64 {
    fn read(row: &Row, index: usize) -> sqlx::Result<Option<Self>> {
        use sqlx::{Column, TypeInfo};
        match row {
            Row::Sqlite(row) => row.try_get(index),
            // Expressions have types of their own.
            Row::Postgres(row) => match row.try_column(index)?.type_info().name() {
                "BOOL" => Ok(row.try_get::<Option<bool>, _>(index)?.map(Self::from)),
                "INT4" => Ok(row.try_get::<Option<i32>, _>(index)?.map(Self::from)),
                _ => row.try_get(index),
            },
        }
    }
}

impl Cell<'_> for u32 {
    fn read(row: &Row, index: usize) -> sqlx::Result<Option<Self>> {
        let number = <i64 as Cell>::read(row, index)?.map(Self::try_from).transpose();
        number.map_err(|cause| sqlx::Error::Decode(cause.into()))
    }
}

impl Cell<'_> for bool {
    fn read(row: &Row, index: usize) -> sqlx::Result<Option<Self>> {
        Ok(<i64 as Cell>::read(row, index)?.map(|number| number != 0))
    }
}

impl<'a, T: Cell<'a>> Cell<'a> for Option<T> {
    fn read(row: &'a Row, index: usize) -> sqlx::Result<Option<Self>> {
        Ok(T::read(row, index)?.map(Some))
    }

    fn null() -> Option<Self> {
        Some(None)
    }
}

impl Row {
    pub fn at<'a, T: Cell<'a>>(&'a self, index: usize) -> Result<T> {
        let value = T::read(self, index)?.or_else(T::null);
        value.ok_or_else(|| Error::damaged("the catalog")("a value is missing"))
    }

    pub fn get<'a, T: Cell<'a>>(&'a self, column: &str) -> Result<T> {
        use sqlx::ColumnIndex;
        self.at(match self {
            Self::Sqlite(row) => ColumnIndex::index(&column, row),
            Self::Postgres(row) => ColumnIndex::index(&column, row),
        }?)
    }

    pub fn count(&self, column: &str) -> Result<u64> {
        Ok(self.get::<i64>(column)? as u64)
    }

    pub fn text(&self, column: &str) -> Result<&str> {
        self.get(column)
    }

    pub fn key(&self, column: &str) -> Result<Key> {
        let key = Key::from_bytes(self.get(column)?);
        key.ok_or_else(|| Error::damaged("the catalog")("an id is not 16 bytes"))
    }

    pub fn time(&self, column: &str) -> Result<Timestamp> {
        self.count(column).map(Timestamp)
    }

    pub fn range(&self, start: &str, length: &str) -> Result<Range<u64>> {
        let start = self.count(start)?;
        Ok(start..start + self.count(length)?)
    }

    pub fn parsed<T: FromStr<Err: ToString>>(&self, column: &str) -> Result<T> {
        self.text(column)?.parse().map_err(Error::damaged("the catalog"))
    }

    pub fn json<T: serde::de::DeserializeOwned>(&self, column: &str) -> Result<T> {
        serde_json::from_str(self.text(column)?).map_err(Error::damaged("the catalog"))
    }
}
