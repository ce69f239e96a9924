//! Which records count, given that they come in any order and any number of times.

use std::hash::{Hash, Hasher};

use tracebaton_model::{Attributes, Record, Timestamp, Value};
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64, xxh3_64_with_seed};

/// A record's trace and span, and for a log record also its time. Zero stands for no id.
pub(super) type Identity = (u128, u64, Option<Timestamp>);

pub(super) struct Kept<'a> {
    pub identity: Identity,
    pub record: &'a Record,
    /// Counts the different records of one identity.
    pub ordinal: u32,
}

/// The records to show, oldest first: without repeats, or unfinished spans that have since finished.
pub fn distinct(records: &[Record]) -> Vec<&Record> {
    let mut records: Vec<_> = keep(records).into_iter().map(|kept| kept.record).collect();
    records.sort_by_key(|record| record.time());
    records
}

/// The same, in order of identity.
pub(super) fn keep(records: &[Record]) -> Vec<Kept<'_>> {
    let identified = |record| Kept { identity: identity(record), record, ordinal: 0 };
    let mut all: Vec<_> = records.iter().map(identified).collect();
    all.sort_unstable_by_key(|it| it.identity);
    if all.windows(2).all(|pair| pair[0].identity != pair[1].identity) {
        return all;
    }
    let mut kept = Vec::with_capacity(all.len());
    for rivals in all.chunk_by(|a, b| a.identity == b.identity) {
        let identity = rivals[0].identity;
        let survivors = choose(rivals.iter().map(|it| it.record).collect());
        kept.extend(survivors.into_iter().zip(0..).map(|(record, ordinal)| Kept {
            identity,
            record,
            ordinal,
        }));
    }
    kept
}

fn identity(record: &Record) -> Identity {
    let trace = record.trace_id().map_or(0, |id| u128::from_be_bytes(*id.as_bytes()));
    let span = record.span_id().map_or(0, |id| u64::from_be_bytes(*id.as_bytes()));
    (trace, span, record.as_log().map(|log| log.when()))
}

/// The different records among those of one identity, in an order that their values alone decide.
/// Of repeats, the one kept has content if any does, and was received first.
fn choose(mut rivals: Vec<&Record>) -> Vec<&Record> {
    if rivals.len() == 1 {
        return rivals;
    }
    let unfinished = |record: &Record| record.as_span().is_some_and(|span| !span.is_finished());
    if !rivals.iter().all(|it| unfinished(it)) {
        rivals.retain(|it| !unfinished(it));
    }
    let mut marked: Vec<_> = rivals.into_iter().map(|it| (Fingerprint::of(it), it)).collect();
    marked.sort_by_key(|(mark, it)| (mark.labels, mark.withheld, mark.content, it.receipt().at));
    let mut kept: Vec<&Record> = Vec::new();
    for alike in marked.chunk_by(|a, b| a.0.labels == b.0.labels) {
        let first_alike = kept.len();
        for same in alike.chunk_by(|a, b| a.0 == b.0) {
            // Withheld content equals any other.
            let from = if same[0].0.withheld > 0 { first_alike } else { kept.len() };
            for (_, record) in same {
                if !kept[from..].contains(record) {
                    kept.push(record);
                }
            }
        }
    }
    kept
}

/// Equal for equal records, whatever the order of their attributes. Content is apart, so that
/// records keep their order when it expires.
#[derive(Default, PartialEq)]
struct Fingerprint {
    labels: u64,
    content: u64,
    withheld: usize,
}

impl Fingerprint {
    fn of(record: &Record) -> Self {
        let (mut mark, mut fields) = (Self::default(), Xxh3Default::new());
        let text = match record {
            Record::Span(span) => {
                (&span.name, span.parent_id, span.start, span.end, span.flags).hash(&mut fields);
                (span.kind as u8, span.status.code as u8).hash(&mut fields);
                for event in &span.events {
                    (&event.name, event.time).hash(&mut fields);
                    mark.add(&event.attributes);
                }
                for link in &span.links {
                    (link.trace_id, link.span_id, &link.trace_state).hash(&mut fields);
                    mark.add(&link.attributes);
                }
                (&span.trace_state, span.dropped_attributes).hash(&mut fields);
                &span.status.message
            }
            Record::Log(log) => {
                (log.observed, log.severity, &log.event_name).hash(&mut fields);
                (&log.severity_text, log.flags, log.dropped_attributes).hash(&mut fields);
                &log.body
            }
        };
        record.emitter().scope_name.hash(&mut fields);
        mark.add(record.attributes());
        mark.add(&record.emitter().resource);
        mark.add_content("", text);
        Self { labels: mark.labels ^ fields.finish(), ..mark }
    }

    fn add(&mut self, attributes: &Attributes) {
        for (key, value) in attributes.iter() {
            if key.holds_content(value) {
                self.add_content(key, value);
            } else {
                self.labels = self.labels.wrapping_add(hash(key, value));
            }
        }
    }

    fn add_content(&mut self, key: &str, value: &Value) {
        self.withheld += usize::from(matches!(value, Value::Withheld(_)));
        self.content = self.content.wrapping_add(hash(key, value));
    }
}

/// Decoders bound the nesting of values.
fn hash(key: &str, value: &Value) -> u64 {
    let seed = xxh3_64(key.as_bytes());
    match value {
        Value::Text(text) => xxh3_64_with_seed(text.as_bytes(), seed),
        Value::Array(items) => items.iter().fold(seed, |all, it| all.rotate_left(5) ^ hash("", it)),
        Value::Map(entries) => {
            entries.iter().fold(seed, |all, (key, it)| all.wrapping_add(hash(key, it)))
        }
        _ => xxh3_64_with_seed(value.to_string().as_bytes(), seed),
    }
}
