//! Which records belong to one workflow: those connected by shared keys.
//!
//! A record's keys depend on that record alone, so joining is the same in any order and the store
//! can do it without reading what it has already sealed.

use foldhash::HashMap;
use tracebaton_model::{Record, TraceId, hex_id};
use xxhash_rust::xxh3::xxh3_128;

hex_id!(
    /// Something unique that the records of one workflow share: a trace id, or a hashed name.
    Key, 16, "workflow id"
);

impl Key {
    /// The key of a `workflow.id`, task id, handoff id or message id.
    pub fn named(name: &str) -> Self {
        let hash = xxh3_128(name.as_bytes()).max(1);
        Self::from_bytes(&hash.to_be_bytes()).expect("16 bytes, not all zero")
    }
}

impl From<TraceId> for Key {
    fn from(id: TraceId) -> Self {
        Self::from_bytes(id.as_bytes()).expect("a trace id is 16 bytes, not all zero")
    }
}

/// Calls `found` with each key of the record, its trace's first. Runs on every record received.
pub fn keys(record: &Record, mut found: impl FnMut(Key)) {
    record.trace_id().inspect(|id| found((*id).into()));
}

/// The record's first key, under which it is filed. `None` for a log that joins nothing.
pub fn home(record: &Record) -> Option<Key> {
    record.trace_id().map(Key::from).or_else(|| {
        let mut first = None;
        keys(record, |key| first = first.or(Some(key)));
        first
    })
}

/// Sorts records into workflows, leaving out logs that join nothing.
pub fn group(records: impl IntoIterator<Item = Record>) -> Vec<Vec<Record>> {
    let mut groups = HashMap::<Key, Vec<Record>>::default();
    for record in records {
        if let Some(key) = home(&record) {
            groups.entry(key).or_default().push(record);
        }
    }
    groups.into_values().collect()
}
