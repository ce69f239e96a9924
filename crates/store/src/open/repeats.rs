//! Recognises records that were delivered before.

use std::hash::{BuildHasher, Hash, Hasher};
use std::slice;

use foldhash::HashSet;
use foldhash::fast::FixedState;
use tracebaton_model::otlp::protobuf;
use tracebaton_model::{Record, Value};
use xxhash_rust::xxh3::xxh3_128;

/// Past this many different records that look alike, only an exact copy is a repeat, so that a
/// sender whose ids never change costs linear time.
const MOST_COMPARED: usize = 16;

/// Removes from `fresh` whatever repeats a sealed record or an earlier fresh one.
pub fn drop_repeats(sealed: &[Record], fresh: &mut Vec<Record>) {
    let logs = sealed.iter().chain(&*fresh).filter(|record| record.as_log().is_some());
    let with_content = !logs.into_iter().any(has_lost_content);

    let all: Vec<_> = sealed.iter().chain(&*fresh).collect();
    let mut order: Vec<_> = all.iter().map(|it| fingerprint(it, with_content)).zip(0..).collect();
    order.sort_unstable();
    let mut repeated = vec![false; all.len()];
    for alike in order.chunk_by(|a, b| a.0 == b.0).filter(|alike| alike.len() > 1) {
        let (mut compared, mut others) = (Vec::new(), HashSet::default());
        for &(_, index) in alike {
            if compared.contains(&all[index]) {
                repeated[index] = true;
            } else if compared.len() < MOST_COMPARED {
                compared.push(all[index]);
            } else {
                let mut encoded = Vec::new();
                protobuf::encode(all[index].signal(), slice::from_ref(all[index]), &mut encoded);
                repeated[index] = !others.insert(xxh3_128(&encoded));
            }
        }
    }
    let mut repeated = repeated[sealed.len()..].iter();
    fresh.retain(|_| repeated.next() == Some(&false));
}

pub fn has_lost_content(record: &Record) -> bool {
    let mut lost = false;
    record.for_each_content(|value| lost |= matches!(value, Value::Withheld(_)));
    lost
}

/// Equal for equal records, and nearly always different for others. Many logs can share a span
/// and a time, so what they say counts too.
fn fingerprint(record: &Record, with_content: bool) -> u64 {
    let state = FixedState::default();
    let mut hasher = state.build_hasher();
    (record.trace_id(), record.span_id(), record.time()).hash(&mut hasher);
    match record {
        Record::Span(span) => (span.end, &span.name).hash(&mut hasher),
        Record::Log(log) => {
            // A sum, because the order of keys does not matter.
            let mut sum = 0u64;
            let mut add = |text: &str| sum = sum.wrapping_add(state.hash_one(text));
            let counted =
                log.attributes.iter().filter(|(key, it)| with_content || !key.holds_content(it));
            counted.for_each(|(_, value)| value.for_each_text(&mut add));
            if with_content {
                log.body.for_each_text(&mut add);
            }
            (log.observed, sum).hash(&mut hasher);
        }
    }
    hasher.finish()
}
