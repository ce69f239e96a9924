//! Lists, newest first, a page at a time.

use tracebaton_analysis::join::Key;
use tracebaton_model::Timestamp;

use super::nanos;
use super::sql::Query;
use crate::{Error, Result};

const DEFAULT_LIMIT: usize = 50;
const MAX_LIMIT: usize = 1000;

pub struct Page<T> {
    pub items: Vec<T>,
    /// The cursor of the next page, if there is one.
    pub next: Option<String>,
}

/// A cursor is the time and id of the last item shown, so later arrivals do not shift a list.
pub struct Paging {
    after: Option<(i64, Key)>,
    limit: usize,
}

impl Paging {
    pub fn new(limit: Option<usize>, cursor: Option<&str>) -> Result<Self> {
        let parse = |cursor: &str| {
            let (time, id) = cursor.split_once('-')?;
            Some((time.parse().ok()?, id.parse().ok()?))
        };
        let after = cursor.map(|cursor| parse(cursor).ok_or_else(bad_cursor)).transpose()?;
        Ok(Self { after, limit: page_size(limit)? })
    }

    /// Ends a query that has a `WHERE`, on rows with an `id` and the given time column.
    pub fn push(&self, query: &mut Query, time: &str) {
        if let Some((after, id)) = self.after {
            query.push(format_args!(" AND ({time}, id) < (")).push_bind(after);
            query.push(", ").push_bind(*id.as_bytes()).push(")");
        }
        query.push(format_args!(" ORDER BY {time} DESC, id DESC LIMIT "));
        query.push_bind(self.limit as i64 + 1);
    }

    pub fn page<T, Id: std::fmt::Display>(
        &self,
        mut items: Vec<T>,
        place: impl Fn(&T) -> (Timestamp, Id),
    ) -> Page<T> {
        let more = items.len() > self.limit;
        items.truncate(self.limit);
        let last = items.last().filter(|_| more).map(place);
        Page { next: last.map(|(time, id)| format!("{}-{id}", nanos(time))), items }
    }
}

pub fn page_size(limit: Option<usize>) -> Result<usize> {
    match limit.unwrap_or(DEFAULT_LIMIT) {
        0 => Err(Error::BadRequest("`limit` must be at least 1".into())),
        limit => Ok(limit.min(MAX_LIMIT)),
    }
}

pub fn bad_cursor() -> Error {
    Error::BadRequest("`cursor` is not one that an earlier page gave".into())
}
