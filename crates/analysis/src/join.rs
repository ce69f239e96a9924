//! Which records belong to one workflow: those connected by shared keys.
//!
//! A record's keys depend on that record alone, so joining is the same in any order and the store
//! can do it without reading what it has already sealed.

use foldhash::HashMap;
use itertools::Itertools;
use tracebaton_model::{Attributes, Record, Span, SpanKind, TraceId, Value, hex_id};
use xxhash_rust::xxh3::xxh3_128;

use crate::dialects::{names_definitions, response_id};

hex_id!(
    /// Something unique that the records of one workflow share: a trace id, or a hashed name.
    Key, 16, "workflow id"
);

impl Key {
    /// The key of a `workflow.id`, task id, handoff id or message id.
    pub fn named(name: &str) -> Self {
        Self::from_hash(xxh3_128(name.as_bytes()).to_be_bytes())
    }
}

impl From<TraceId> for Key {
    fn from(id: TraceId) -> Self {
        Self(*id.as_bytes())
    }
}

/// Calls `found` with each key of the record, its trace's first. Runs on every record received.
pub fn keys(record: &Record, mut found: impl FnMut(Key)) {
    record.trace_id().inspect(|id| found((*id).into()));
    let is_named = named_keys(record, record.attributes(), &mut found);
    if !is_named && record.trace_id().is_none() && record.is_evaluation() {
        response_key(record).inspect(|key| found(*key));
    }
    if let Record::Span(span) = record {
        for event in &span.events {
            named_keys(record, &event.attributes, &mut found);
        }
        linked_trace(span).inspect(|id| found((*id).into()));
    }
}

/// The key under which an evaluation is filed if all it names is a model's reply, the one that
/// `record` has or scores. Model calls do not join by it: a cache gives many workflows one reply.
pub fn response_key(record: &Record) -> Option<Key> {
    /// Shorter ids are counters, or a mock's.
    const SHORTEST: usize = 16;
    // Some frameworks give a reply the id of its task, whose key is that of a workflow.
    let key = |id| Key::named(&format!("\0reply {id}"));
    response_id(record.attributes()).filter(|id| id.len() >= SHORTEST).map(key)
}

/// The keys of the replies that the records' own model calls got.
pub fn reply_keys(records: &[Record]) -> Vec<Key> {
    let calls = records.iter().filter(|record| record.trace_id().is_some());
    calls.filter_map(response_key).unique().collect()
}

/// Returns whether there were any.
fn named_keys(record: &Record, attributes: &Attributes, found: &mut dyn FnMut(Key)) -> bool {
    let mut any = false;
    for (key, value) in attributes.iter() {
        let joins: fn(&str) -> bool = match key.as_str() {
            "workflow.id" if names_definitions(&record.emitter().scope_name) => continue,
            "workflow.id" => |id| id.bytes().any(|byte| byte.is_ascii_digit()),
            "handoff.id" | "handoff.task_id" => is_unique,
            "a2a.task.id" | "a2a.task_id" | "a2a.message.id" | "a2a.message_id" => is_unique,
            // On a span it is a framework's name for a task's definition.
            "task_id" if record.as_log().is_some() => is_unique,
            // A consumer's span within a trace may be one of a batch.
            "messaging.message.id" if record.as_span().is_some_and(sends_or_starts) => is_unique,
            _ => continue,
        };
        match value {
            Value::Text(id) if joins(id) => found(Key::named(id)),
            Value::Int(id) if key == "workflow.id" => found(Key::named(&id.to_string())),
            _ => continue,
        }
        any = true;
    }
    any
}

fn sends_or_starts(span: &Span) -> bool {
    span.parent_id.is_none() || span.kind == SpanKind::Producer
}

/// Whether an id is or contains a UUID or long hexadecimal, or is a ULID after any prefix.
pub fn is_unique(id: &str) -> bool {
    /// 96 bits.
    const HEX_DIGITS: usize = 24;
    const ULID_LENGTH: usize = 26;
    let is_hex = |word: &[u8]| {
        let digits = || word.iter().filter(|byte| **byte != b'-');
        // Not the nil UUID.
        digits().count() >= HEX_DIGITS && digits().any(|byte| *byte != b'0')
    };
    let is_ulid = |word: &str| {
        word.len() == ULID_LENGTH
            && word.starts_with(|first| ('0'..='7').contains(&first))
            && word.bytes().all(|it| it.is_ascii_alphanumeric() && !b"ILOUilou".contains(&it))
    };
    id.len() >= HEX_DIGITS
        && (id.as_bytes().split(|byte| !byte.is_ascii_hexdigit() && *byte != b'-').any(is_hex)
            || id.rsplit(['_', '-', ':']).next().is_some_and(is_ulid))
}

/// The other trace whose work the span carries on, if its links say so.
pub(crate) fn linked_trace(span: &Span) -> Option<TraceId> {
    // A consumer of a batch links to many producers, whose workflows stay apart.
    let others = span.links.iter().filter_map(|link| link.trace_id);
    let trace = others.filter(|id| *id != span.trace_id).all_equal_value().ok()?;
    let has = |test: fn(&str) -> bool| span.attributes.iter().any(|(key, _)| test(key));
    if has(|key| key.starts_with("handoff.")) {
        return Some(trace);
    }
    // Any other span within a trace may be that of one message in a batch.
    let is_agent = span.attributes.text("gen_ai.operation.name") == Some("invoke_agent");
    let consumes = span.kind == SpanKind::Consumer || has(|key| key.starts_with("messaging."));
    // The turns of a conversation are a session, however they are linked.
    let mut labels = span.links.iter().flat_map(|link| link.attributes.iter());
    let is_next_turn = has(|key| matches!(key, "gen_ai.conversation.id" | "session.id"))
        || labels.any(|(key, value)| {
            key.contains("previous") || value.as_str().is_some_and(|it| it.contains("previous"))
        });
    ((span.parent_id.is_none() || is_agent) && (consumes || !is_next_turn)).then_some(trace)
}

/// The record's first key, under which it is filed. `None` for a log that joins nothing.
pub fn home(record: &Record) -> Option<Key> {
    record.trace_id().map(Key::from).or_else(|| {
        // The least, since attributes come in any order.
        let mut least: Option<Key> = None;
        keys(record, |key| least = Some(least.map_or(key, |it| it.min(key))));
        least
    })
}

/// Sorts records into workflows, in order of first appearance, leaving out logs that join nothing.
pub fn group(records: impl IntoIterator<Item = Record>) -> Vec<Vec<Record>> {
    let mut numbers = HashMap::<Key, usize>::default();
    // For each key, an earlier one that it is joined to, or itself.
    let mut joined: Vec<usize> = Vec::new();
    let mut filed = Vec::new();
    for record in records {
        let mut home = None;
        keys(&record, |key| {
            let number = *numbers.entry(key).or_insert(joined.len());
            if number == joined.len() {
                joined.push(number);
            }
            let (own, other) =
                (first(&mut joined, number), first(&mut joined, *home.get_or_insert(number)));
            joined[own.max(other)] = own.min(other);
        });
        filed.extend(home.map(|home| (home, record)));
    }
    let mut groups = vec![Vec::new(); joined.len()];
    for (home, record) in filed {
        groups[first(&mut joined, home)].push(record);
    }
    groups.retain(|group| !group.is_empty());
    groups
}

fn first(joined: &mut [usize], mut number: usize) -> usize {
    while joined[number] != number {
        joined[number] = joined[joined[number]];
        number = joined[number];
    }
    number
}
