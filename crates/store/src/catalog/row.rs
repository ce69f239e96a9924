//! One kind of row for SQLite and PostgreSQL.

use std::ops::Range;
use std::str::FromStr;

use rusqlite::types::FromSqlResult;
use sqlx::Row as _;
use sqlx::postgres::PgRow;
use tracebaton_analysis::join::Key;
use tracebaton_model::Timestamp;

use super::sqlite;
use crate::{Error, Result};

pub enum Row {
    Sqlite(sqlite::Row),
    Postgres(PgRow),
}

/// What a column can be read as.
pub trait Cell<'a>: Sized {
    fn read(row: &'a Row, index: usize) -> Result<Option<Self>>;

    fn null() -> Option<Self> {
        None
    }
}

pub trait Scalar: for<'a> Cell<'a> + Send + 'static {}

impl<T: for<'a> Cell<'a> + Send + 'static> Scalar for T {}

fn in_sqlite<T>(value: FromSqlResult<T>) -> Result<T> {
    value.map_err(Error::damaged("the catalog"))
}

macro_rules! cells {
    ($($type:ty: $from_sqlite:ident),+) => {$(
        impl<'a> Cell<'a> for $type {
            fn read(row: &'a Row, index: usize) -> Result<Option<Self>> {
                Ok(match row {
                    Row::Sqlite(row) => in_sqlite(row.at(index).$from_sqlite())?.map(Into::into),
                    Row::Postgres(row) => row.try_get(index)?,
                })
            }
        }
    )+};
}

cells!(
    f64: as_f64_or_null,
    String: as_str_or_null,
    &'a str: as_str_or_null,
    Vec<u8>: as_bytes_or_null,
    &'a [u8]: as_bytes_or_null
);

impl Cell<'_> for i64 {
    fn read(row: &Row, index: usize) -> Result<Option<Self>> {
        use sqlx::{Column, TypeInfo};
        Ok(match row {
            Row::Sqlite(row) => in_sqlite(row.at(index).as_i64_or_null())?,
            // Expressions have types of their own.
            Row::Postgres(row) => match row.try_column(index)?.type_info().name() {
                "BOOL" => row.try_get::<Option<bool>, _>(index)?.map(Self::from),
                "INT4" => row.try_get::<Option<i32>, _>(index)?.map(Self::from),
                _ => row.try_get(index)?,
            },
        })
    }
}

impl Cell<'_> for u32 {
    fn read(row: &Row, index: usize) -> Result<Option<Self>> {
        let number = <i64 as Cell>::read(row, index)?.map(Self::try_from).transpose();
        number.map_err(Error::damaged("the catalog"))
    }
}

impl Cell<'_> for bool {
    fn read(row: &Row, index: usize) -> Result<Option<Self>> {
        Ok(<i64 as Cell>::read(row, index)?.map(|number| number != 0))
    }
}

impl<'a, T: Cell<'a>> Cell<'a> for Option<T> {
    fn read(row: &'a Row, index: usize) -> Result<Option<Self>> {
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
        self.at(match self {
            Self::Sqlite(row) => row.index_of(column)?,
            Self::Postgres(row) => sqlx::ColumnIndex::index(&column, row)?,
        })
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
