//! Records into columns.

use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::types::Int32Type;
use arrow_array::{
    ArrayRef, DictionaryArray, Int32Array, Int64Array, RecordBatch, StringArray,
    TimestampNanosecondArray,
};
use arrow_schema::ArrowError;
use foldhash::HashMap;
use serde::Serialize;
use tracebaton_model::const_hex::Buffer;
use tracebaton_model::{
    Emitter, Event, Link, Log, Receipt, Record, Span, SpanKind, StatusCode, Text, Timestamp,
};

use super::{Details, EmitterRow, EventRow, LinkRow};
use crate::segment::json::{Labels, Whole};

/// The rows of some spans, or of some log records.
pub fn write(records: &[&Record]) -> Result<RecordBatch, ArrowError> {
    write_sealed(records, &records.iter().map(|it| it.receipt().seal).collect::<Vec<_>>())
}

/// The same, given the number of the seal of each.
pub fn write_sealed(records: &[&Record], seals: &[u64]) -> Result<RecordBatch, ArrowError> {
    let spans: Vec<_> = records.iter().filter_map(|record| record.as_span()).collect();
    let logs: Vec<_> = records.iter().filter_map(|record| record.as_log()).collect();
    let [service, emitter] = emitters(records);
    let mut columns = vec![
        ("trace_id", ids(records, |it| it.trace_id().map(|id| id.hex()))),
        ("span_id", ids(records, |it| it.span_id().map(|id| id.hex()))),
        ("service", service),
    ];
    columns.extend(if logs.is_empty() { span_columns(&spans) } else { log_columns(&logs) });
    columns.extend([
        ("attributes", jsons(records, |it| Some(Labels(it.attributes())))),
        ("emitter", emitter),
        ("details", jsons(records, |it| Some(details(it)).filter(|it| *it != Details::default()))),
        ("received_at", times(records, |it| it.receipt().at)),
        ("seal", Arc::new(Int64Array::from_iter_values(seals.iter().map(|seal| *seal as i64)))),
    ]);
    RecordBatch::try_from_iter_with_nullable(columns.into_iter().map(|(name, it)| (name, it, true)))
}

fn span_columns(spans: &[&Span]) -> Vec<(&'static str, ArrayRef)> {
    let names = spans.iter().map(|span| span.name.as_str());
    vec![
        ("parent_span_id", ids(spans, |span| span.parent_id.map(|id| id.hex()))),
        ("name", Arc::new(names.collect::<DictionaryArray<Int32Type>>())),
        ("kind", coded(spans.iter().map(|span| span.kind as i32), SpanKind::ALL)),
        ("status", coded(spans.iter().map(|span| span.status.code as i32), StatusCode::ALL)),
        ("start_time", times(spans, |span| span.start)),
        ("end_time", times(spans, |span| span.end)),
        ("flags", ints(spans, |span| span.flags)),
        ("events", jsons(spans, |span| list(&span.events, event_row))),
        ("links", jsons(spans, |span| list(&span.links, link_row))),
    ]
}

fn log_columns(logs: &[&Log]) -> Vec<(&'static str, ArrayRef)> {
    vec![
        ("event_name", texts(logs, |log| &log.event_name)),
        ("severity", ints(logs, |log| log.severity.into())),
        ("severity_text", texts(logs, |log| &log.severity_text)),
        ("time", times(logs, |log| log.time)),
        ("observed_time", times(logs, |log| log.observed)),
        ("flags", ints(logs, |log| log.flags)),
    ]
}

fn details(record: &Record) -> Details {
    let Receipt { credential, origin, .. } = record.receipt().clone();
    let (text, trace_state, dropped) = match record {
        Record::Span(span) => {
            let dropped = [span.dropped_attributes, span.dropped_events, span.dropped_links];
            (&span.status.message, span.trace_state.clone(), dropped)
        }
        Record::Log(log) => (&log.body, Text::default(), [log.dropped_attributes, 0, 0]),
    };
    Details { has_text: !text.is_empty(), trace_state, dropped, credential, origin }
}

fn list<'a, T, R>(items: &'a [T], row: fn(&'a T) -> R) -> Option<Vec<R>> {
    (!items.is_empty()).then(|| items.iter().map(row).collect())
}

fn event_row(event: &Event) -> EventRow<Labels<'_>> {
    EventRow {
        time_unix_nano: event.time.0,
        name: event.name.clone(),
        attributes: Labels(&event.attributes),
        dropped_attributes: event.dropped_attributes,
    }
}

fn link_row(link: &Link) -> LinkRow<Labels<'_>> {
    LinkRow {
        trace_id: link.trace_id,
        span_id: link.span_id,
        trace_state: link.trace_state.clone(),
        attributes: Labels(&link.attributes),
        dropped_attributes: link.dropped_attributes,
        flags: link.flags,
    }
}

/// The `service` and `emitter` columns.
fn emitters(records: &[&Record]) -> [ArrayRef; 2] {
    let (mut codes, mut distinct) = (HashMap::default(), Vec::<&Emitter>::new());
    let mut code_of = |emitter| {
        *codes.entry(std::ptr::from_ref::<Emitter>(emitter)).or_insert_with(|| {
            distinct.push(emitter);
            distinct.len() as i32 - 1
        })
    };
    let codes: Vec<_> = records.iter().map(|record| code_of(record.emitter())).collect();
    let json = |emitter: &&Emitter| {
        let row = EmitterRow {
            resource: Whole(&emitter.resource),
            scope_name: emitter.scope_name.clone(),
            scope_version: emitter.scope_version.clone(),
            scope_attributes: Whole(&emitter.scope_attributes),
            schema_urls: [emitter.resource_schema_url.clone(), emitter.scope_schema_url.clone()],
            dropped: [emitter.resource_dropped_attributes, emitter.scope_dropped_attributes],
        };
        serde_json::to_string(&row).expect("every key is text")
    };
    let services = distinct.iter().map(|emitter| emitter.service());
    [coded(codes.iter().copied(), services), coded(codes.into_iter(), distinct.iter().map(json))]
}

/// A column of few texts, given as positions among `texts`.
fn coded(
    codes: impl Iterator<Item = i32>,
    texts: impl IntoIterator<Item = impl ToString>,
) -> ArrayRef {
    let texts: StringArray = texts.into_iter().map(|text| Some(text.to_string())).collect();
    Arc::new(DictionaryArray::new(Int32Array::from_iter_values(codes), Arc::new(texts)))
}

fn texts<'a, R>(rows: &[&'a R], cell: impl Fn(&'a R) -> &'a Text) -> ArrayRef {
    Arc::new(StringArray::from_iter_values(rows.iter().map(|row| cell(row))))
}

fn ids<R, const N: usize>(rows: &[&R], cell: impl Fn(&R) -> Option<Buffer<N>>) -> ArrayRef {
    let mut column = StringBuilder::with_capacity(rows.len(), 2 * N * rows.len());
    rows.iter().for_each(|row| column.append_option(cell(row).as_ref().map(Buffer::as_str)));
    Arc::new(column.finish())
}

fn jsons<'a, R, T: Serialize>(rows: &[&'a R], cell: impl Fn(&'a R) -> Option<T>) -> ArrayRef {
    let (mut column, mut buffer) = (StringBuilder::with_capacity(rows.len(), 0), Vec::new());
    for row in rows {
        column.append_option(cell(row).and_then(|value| {
            buffer.clear();
            serde_json::to_writer(&mut buffer, &value).expect("every key is text");
            simdutf8::basic::from_utf8(&buffer).ok()
        }));
    }
    Arc::new(column.finish())
}

/// Unset times are null. Casting keeps every bit of a time beyond the year 2262.
fn times<R>(rows: &[&R], cell: impl Fn(&R) -> Timestamp) -> ArrayRef {
    let times = rows.iter().map(|row| Some(cell(row).0 as i64).filter(|time| *time != 0));
    Arc::new(times.collect::<TimestampNanosecondArray>().with_timezone_utc())
}

fn ints<R>(rows: &[&R], cell: impl Fn(&R) -> u32) -> ArrayRef {
    Arc::new(Int32Array::from_iter_values(rows.iter().map(|row| cell(row) as i32)))
}
