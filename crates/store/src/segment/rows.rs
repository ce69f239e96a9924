//! Spans and log records as table rows, and back. Rows hold no content.

use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::cast::AsArray;
use arrow_array::types::{Int32Type, Int64Type, TimestampNanosecondType};
use arrow_array::{
    Array, ArrayRef, Int32Array, Int64Array, RecordBatch, StringArray, TimestampNanosecondArray,
};
use arrow_schema::ArrowError;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use tracebaton_model::{
    Attributes, Emitter, Event, Link, Log, Origin, Receipt, Record, Span, SpanId, SpanKind, Status,
    StatusCode, Text, Timestamp, TraceId, Value, Withheld,
};

use super::json::{self, Labels, Whole};

pub type Failure = Box<dyn std::error::Error + Send + Sync>;

/// The fields that are nearly always at their defaults, in one column.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Details {
    /// Whether there is a status message or a body. It is in the pack.
    has_text: bool,
    trace_state: Text,
    dropped: [u32; 3],
    credential: Text,
    origin: Origin,
}

#[derive(Serialize, Deserialize)]
struct EventRow<A> {
    time_unix_nano: u64,
    name: Text,
    attributes: A,
    dropped_attributes: u32,
}

#[derive(Serialize, Deserialize)]
struct LinkRow<A> {
    trace_id: Option<TraceId>,
    span_id: Option<SpanId>,
    trace_state: Text,
    attributes: A,
    dropped_attributes: u32,
    flags: u32,
}

#[derive(Serialize, Deserialize)]
struct EmitterRow<A> {
    resource: A,
    scope_name: Text,
    scope_version: Text,
    scope_attributes: A,
    schema_urls: [Text; 2],
    dropped: [u32; 2],
}

/// The rows of some spans, or of some log records.
pub fn write(records: &[&Record]) -> Result<RecordBatch, ArrowError> {
    write_sealed(records, &records.iter().map(|it| it.receipt().seal).collect::<Vec<_>>())
}

/// The same, given the number of the seal of each.
pub fn write_sealed(records: &[&Record], seals: &[u64]) -> Result<RecordBatch, ArrowError> {
    let spans: Vec<_> = records.iter().filter_map(|record| record.as_span()).collect();
    let logs: Vec<_> = records.iter().filter_map(|record| record.as_log()).collect();
    let mut columns = vec![
        ("trace_id", texts(records, |it| it.trace_id().map(|id| Text::new(id.hex().as_str())))),
        ("span_id", texts(records, |it| it.span_id().map(span_id_text))),
        ("service", texts(records, |it| Some(it.emitter().service()))),
    ];
    columns.extend(if logs.is_empty() { span_columns(&spans) } else { log_columns(&logs) });
    columns.extend([
        ("attributes", jsons(records, |it| Some(Labels(it.attributes())))),
        ("emitter", emitters(records)),
        ("details", jsons(records, |it| Some(details(it)).filter(|it| *it != Details::default()))),
        ("received_at", times(records, |it| it.receipt().at)),
        ("seal", Arc::new(Int64Array::from_iter_values(seals.iter().map(|seal| *seal as i64)))),
    ]);
    RecordBatch::try_from_iter_with_nullable(columns.into_iter().map(|(name, it)| (name, it, true)))
}

fn span_columns(spans: &[&Span]) -> Vec<(&'static str, ArrayRef)> {
    let kinds = SpanKind::ALL.map(|kind| kind.to_string());
    let codes = StatusCode::ALL.map(|code| code.to_string());
    vec![
        ("parent_span_id", texts(spans, |span| span.parent_id.map(span_id_text))),
        ("name", texts(spans, |span| Some(&span.name))),
        ("kind", texts(spans, |span| Some(&kinds[span.kind as usize]))),
        ("status", texts(spans, |span| Some(&codes[span.status.code as usize]))),
        ("start_time", times(spans, |span| span.start)),
        ("end_time", times(spans, |span| span.end)),
        ("flags", ints(spans, |span| span.flags)),
        ("events", jsons(spans, |span| list(&span.events, event_row))),
        ("links", jsons(spans, |span| list(&span.links, link_row))),
    ]
}

fn log_columns(logs: &[&Log]) -> Vec<(&'static str, ArrayRef)> {
    vec![
        ("event_name", texts(logs, |log| Some(&log.event_name))),
        ("severity", ints(logs, |log| log.severity.into())),
        ("severity_text", texts(logs, |log| Some(&log.severity_text))),
        ("time", times(logs, |log| log.time)),
        ("observed_time", times(logs, |log| log.observed)),
        ("flags", ints(logs, |log| log.flags)),
    ]
}

fn span_id_text(id: SpanId) -> Text {
    id.hex().as_str().into()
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

fn emitters(records: &[&Record]) -> ArrayRef {
    let mut written = HashMap::default();
    let mut column = StringBuilder::with_capacity(records.len(), 0);
    for emitter in records.iter().map(|record| record.emitter()) {
        column.append_value(written.entry(Arc::as_ptr(emitter)).or_insert_with(|| {
            let row = EmitterRow {
                resource: Whole(&emitter.resource),
                scope_name: emitter.scope_name.clone(),
                scope_version: emitter.scope_version.clone(),
                scope_attributes: Whole(&emitter.scope_attributes),
                schema_urls: [
                    emitter.resource_schema_url.clone(),
                    emitter.scope_schema_url.clone(),
                ],
                dropped: [emitter.resource_dropped_attributes, emitter.scope_dropped_attributes],
            };
            serde_json::to_string(&row).expect("every key is text")
        }));
    }
    Arc::new(column.finish())
}

fn texts<'a, R, T: AsRef<str>>(rows: &[&'a R], cell: impl Fn(&'a R) -> Option<T>) -> ArrayRef {
    Arc::new(rows.iter().map(|row| cell(row)).collect::<StringArray>())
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

/// The records of a batch of either table, with their content hidden.
pub fn read(batch: &RecordBatch, records: &mut Vec<Record>) -> Result<(), Failure> {
    let mut emitters = HashMap::default();
    let holds_spans = batch.column_by_name("start_time").is_some();
    for index in 0..batch.num_rows() {
        let row = Row { batch, index };
        let emitter = row.required("emitter")?;
        if !emitters.contains_key(emitter) {
            emitters.insert(emitter, read_emitter(json::parse(emitter)?));
        }
        let read = if holds_spans { read_span } else { read_log };
        records.push(read(&row, emitters[emitter].clone(), row.json("details")?)?);
    }
    Ok(())
}

fn read_span(row: &Row, emitter: Arc<Emitter>, details: Details) -> Result<Record, Failure> {
    let events: Vec<EventRow<Whole<Attributes>>> = row.json("events")?;
    let events = events.into_iter().map(|event| Event {
        time: Timestamp(event.time_unix_nano),
        name: event.name,
        attributes: event.attributes.0,
        dropped_attributes: event.dropped_attributes,
    });
    let links: Vec<LinkRow<Whole<Attributes>>> = row.json("links")?;
    let links = links.into_iter().map(|link| Link {
        trace_id: link.trace_id,
        span_id: link.span_id,
        trace_state: link.trace_state,
        attributes: link.attributes.0,
        dropped_attributes: link.dropped_attributes,
        flags: link.flags,
    });
    Ok(Record::from(Span {
        trace_id: row.required("trace_id")?.parse()?,
        span_id: row.required("span_id")?.parse()?,
        parent_id: row.text("parent_span_id").map(str::parse).transpose()?,
        name: row.required("name")?.into(),
        kind: row.required("kind")?.parse()?,
        start: row.time("start_time"),
        end: row.time("end_time"),
        status: Status { code: row.required("status")?.parse()?, message: details.text() },
        attributes: row.attributes()?,
        events: events.collect(),
        links: links.collect(),
        flags: row.int("flags"),
        dropped_attributes: details.dropped[0],
        dropped_events: details.dropped[1],
        dropped_links: details.dropped[2],
        receipt: details.receipt(row),
        trace_state: details.trace_state,
        emitter,
    }))
}

fn read_log(row: &Row, emitter: Arc<Emitter>, details: Details) -> Result<Record, Failure> {
    Ok(Record::from(Log {
        trace_id: row.text("trace_id").map(str::parse).transpose()?,
        span_id: row.text("span_id").map(str::parse).transpose()?,
        time: row.time("time"),
        observed: row.time("observed_time"),
        severity: row.int("severity") as u8,
        severity_text: row.required("severity_text")?.into(),
        event_name: row.required("event_name")?.into(),
        body: details.text(),
        attributes: row.attributes()?,
        flags: row.int("flags"),
        dropped_attributes: details.dropped[0],
        receipt: details.receipt(row),
        emitter,
    }))
}

fn read_emitter(row: EmitterRow<Whole<Attributes>>) -> Arc<Emitter> {
    let [resource_schema_url, scope_schema_url] = row.schema_urls;
    Arc::new(Emitter {
        resource: row.resource.0,
        resource_dropped_attributes: row.dropped[0],
        resource_schema_url,
        scope_name: row.scope_name,
        scope_version: row.scope_version,
        scope_attributes: row.scope_attributes.0,
        scope_dropped_attributes: row.dropped[1],
        scope_schema_url,
    })
}

impl Details {
    fn text(&self) -> Value {
        if self.has_text { Value::Withheld(Withheld::Hidden) } else { Value::Empty }
    }

    fn receipt(&self, row: &Row) -> Receipt {
        let at = row.time("received_at");
        let seals = row.column("seal").and_then(|it| it.as_primitive_opt::<Int64Type>());
        let seal = seals.map_or(0, |seals| seals.value(row.index) as u64);
        Receipt { at, credential: self.credential.clone(), origin: self.origin, seal }
    }
}

struct Row<'a> {
    batch: &'a RecordBatch,
    index: usize,
}

impl<'a> Row<'a> {
    fn column(&self, name: &str) -> Option<&'a ArrayRef> {
        self.batch.column_by_name(name).filter(|column| column.is_valid(self.index))
    }

    fn text(&self, name: &str) -> Option<&'a str> {
        Some(self.column(name)?.as_string_opt::<i32>()?.value(self.index))
    }

    fn required(&self, name: &str) -> Result<&'a str, String> {
        self.text(name).ok_or_else(|| format!("a row has no {name}"))
    }

    fn json<T: Deserialize<'a> + Default>(&self, name: &str) -> serde_json::Result<T> {
        self.text(name).map_or_else(|| Ok(T::default()), json::parse)
    }

    fn attributes(&self) -> Result<Attributes, Failure> {
        Ok(json::parse::<Whole<Attributes>>(self.required("attributes")?)?.0)
    }

    fn time(&self, name: &str) -> Timestamp {
        let times =
            self.column(name).and_then(|it| it.as_primitive_opt::<TimestampNanosecondType>());
        Timestamp(times.map_or(0, |times| times.value(self.index) as u64))
    }

    fn int(&self, name: &str) -> u32 {
        let ints = self.column(name).and_then(|it| it.as_primitive_opt::<Int32Type>());
        ints.map_or(0, |ints| ints.value(self.index) as u32)
    }
}
