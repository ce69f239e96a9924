//! JSON export requests into records.

use std::ops::Range;
use std::sync::Arc;

use jiter::{LinePosition, Peek};

use super::fields::{attributes, id, message, time, unsigned, value, variant};
use crate::allowance::Allowance;
use crate::json::{Json, Read, Syntax, repair};
use crate::otlp::{decode_with, error_at, lists};
use crate::{
    Batch, DecodeError, Emitter, Event, Link, Log, Receipt, Record, Signal, Span, SpanId, SpanKind,
    Status, StatusCode, TraceId, Value,
};

/// Reads an `ExportTraceServiceRequest` or an `ExportLogsServiceRequest`.
pub fn decode(signal: Signal, request: &[u8], receipt: &Receipt) -> Result<Batch, DecodeError> {
    decode_with(decode_within, signal, request, receipt)
}

/// The same, as a [`DecodeWithin`](crate::otlp::DecodeWithin).
pub fn decode_within(
    signal: Signal,
    request: &[u8],
    receipt: &Receipt,
    room: usize,
) -> Result<Option<Batch>, DecodeError> {
    let request = request.strip_prefix("\u{feff}".as_bytes()).unwrap_or(request);
    read_request(signal, request, receipt, room).unwrap_or_else(|error| {
        let Some((request, repaired)) = repair(request) else {
            return Err(syntax_error(request, &error));
        };
        let batch = read_request(signal, &request, receipt, room);
        let batch = batch.map_err(|error| syntax_error(&request, &error))??;
        Ok(batch.map(|batch| Batch { repaired, ..batch }))
    })
}

fn syntax_error(request: &[u8], error: &Syntax) -> DecodeError {
    let LinePosition { line, column } = LinePosition::find(request, error.index);
    let cause = format!("not valid JSON: {}", error.error_type);
    DecodeError { place: format!("line {line}, column {column}"), cause }
}

fn read_request(
    signal: Signal,
    request: &[u8],
    receipt: &Receipt,
    room: usize,
) -> Read<Result<Option<Batch>, DecodeError>> {
    let (mut json, mut batch) = (Json::new(request), Batch::default());
    json.allowance = Allowance::of(room);
    if json.peek()? == Peek::Null {
        json.note("must be an object");
    }
    let (list, mut listed, mut other_fields) = (lists(signal)[0], false, false);
    let mut decoder = Decoder::new(signal, receipt, &mut batch);
    message(&mut json, |json, field| {
        listed |= field == list;
        other_fields |= field != list;
        if field == list { decoder.resource_groups(json) } else { json.skip() }
    })?;
    json.finish()?;
    if json.allowance.is_overspent() {
        return Ok(Ok(None));
    }
    let wrong_request = (other_fields && !listed).then(|| format!("it has no {list} field"));
    let cause = json.problem.map(|problem| problem.to_string()).or(wrong_request);
    Ok(match cause {
        Some(cause) => Err(error_at(signal, &[], format!("not an OTLP export request: {cause}"))),
        None => Ok(Some(batch)),
    })
}

/// Adds the records of resource groups to a batch.
pub struct Decoder<'a> {
    signal: Signal,
    receipt: &'a Receipt,
    batch: &'a mut Batch,
    /// The index of the resource, scope and record being read.
    path: [usize; 3],
    /// Records hold this until their group ends, since a resource or scope may follow them.
    no_emitter: Arc<Emitter>,
}

impl<'a> Decoder<'a> {
    pub fn new(signal: Signal, receipt: &'a Receipt, batch: &'a mut Batch) -> Self {
        Self { signal, receipt, batch, path: [0; 3], no_emitter: Arc::default() }
    }

    pub fn resource_groups(&mut self, json: &mut Json) -> Read<()> {
        self.each(json, 0, Self::resource_group)
    }

    fn each(
        &mut self,
        json: &mut Json,
        level: usize,
        mut read: impl FnMut(&mut Self, &mut Json) -> Read<()>,
    ) -> Read<()> {
        self.path[level] = 0;
        json.array(|json| read(self, json).map(|()| self.path[level] += 1))
    }

    pub fn resource_group(&mut self, json: &mut Json) -> Read<()> {
        let (mut shared, mut scopes) = (Emitter::default(), Vec::new());
        // The second name is from before OTLP 0.15, and Tempo long kept it.
        let scope_lists = match self.signal {
            Signal::Traces => ["scopeSpans", "instrumentationLibrarySpans"],
            Signal::Logs => ["scopeLogs", "instrumentationLibraryLogs"],
        };
        message(json, |json, field| match field {
            "resource" => resource(json, &mut shared),
            "schemaUrl" => json.text().map(|url| shared.resource_schema_url = url),
            _ if scope_lists.contains(&field) => self.each(json, 1, |decoder, json| {
                let (records, scope) = decoder.scope_group(json)?;
                scopes.extend((!records.is_empty()).then_some((records, scope)));
                Ok(())
            }),
            _ => json.skip(),
        })?;
        for (records, scope) in scopes {
            if !json.allowance.take_scope(&shared) {
                break;
            }
            let emitter = Arc::new(Emitter {
                resource: shared.resource.clone(),
                resource_dropped_attributes: shared.resource_dropped_attributes,
                resource_schema_url: shared.resource_schema_url.clone(),
                ..scope
            });
            for record in &mut self.batch.records[records] {
                match record {
                    Record::Span(span) => Arc::make_mut(span).emitter = emitter.clone(),
                    Record::Log(log) => Arc::make_mut(log).emitter = emitter.clone(),
                }
            }
        }
        Ok(())
    }

    /// Returns where the group's records are in the batch, and their scope.
    fn scope_group(&mut self, json: &mut Json) -> Read<(Range<usize>, Emitter)> {
        let (first, mut emitter) = (self.batch.records.len(), Emitter::default());
        message(json, |json, field| match field {
            "scope" | "instrumentationLibrary" => scope(json, &mut emitter),
            "schemaUrl" => json.text().map(|url| emitter.scope_schema_url = url),
            _ if field == lists(self.signal)[2] => self.each(json, 2, Self::record),
            _ => json.skip(),
        })?;
        Ok((first..self.batch.records.len(), emitter))
    }

    fn record(&mut self, json: &mut Json) -> Read<()> {
        json.allowance.take_record();
        let outside = json.problem.take();
        let record = match self.signal {
            Signal::Traces => self.span(json)?.map(Record::from),
            Signal::Logs => Ok(self.log(json)?.into()),
        };
        let problem = std::mem::replace(&mut json.problem, outside);
        match problem.map_or(record.map_err(String::from), |problem| Err(problem.to_string())) {
            Ok(record) => self.batch.records.push(record),
            Err(cause) => self.batch.reject(error_at(self.signal, &self.path, cause)),
        }
        Ok(())
    }

    fn span(&self, json: &mut Json) -> Read<Result<Span, &'static str>> {
        let (mut trace_id, mut span_id) = (None, None);
        let mut span = Span::new(TraceId::MAX, SpanId::MAX, self.no_emitter.clone());
        span.receipt = self.receipt.clone();
        message(json, |json, field| {
            match field {
                "traceId" => trace_id = id(json, TraceId::from_bytes)?,
                "spanId" => span_id = id(json, SpanId::from_bytes)?,
                "traceState" => span.trace_state = json.text()?,
                "parentSpanId" => span.parent_id = id(json, SpanId::from_bytes)?,
                "name" => span.name = json.text()?,
                "kind" => span.kind = variant(json, SpanKind::from_number, SpanKind::from_name)?,
                "startTimeUnixNano" => span.start = time(json)?,
                "endTimeUnixNano" => span.end = time(json)?,
                "attributes" => span.attributes = attributes(json, 0)?,
                "droppedAttributesCount" => span.dropped_attributes = unsigned(json)?,
                "events" => span.events = json.list(event)?,
                "droppedEventsCount" => span.dropped_events = unsigned(json)?,
                "links" => span.links = json.list(link)?,
                "droppedLinksCount" => span.dropped_links = unsigned(json)?,
                "status" => span.status = status(json)?,
                "flags" => span.flags = unsigned(json)?,
                _ => json.skip()?,
            }
            Ok(())
        })?;
        Ok(match (trace_id, span_id) {
            (None, _) => Err("traceId must be 32 hexadecimal digits, not all zero"),
            (_, None) => Err("spanId must be 16 hexadecimal digits, not all zero"),
            (Some(trace_id), Some(span_id)) => Ok(Span { trace_id, span_id, ..span }),
        })
    }

    fn log(&self, json: &mut Json) -> Read<Log> {
        let mut log = Log::new(self.no_emitter.clone());
        log.receipt = self.receipt.clone();
        let severity = |number: u64| number.try_into().unwrap_or(0);
        message(json, |json, field| {
            match field {
                "timeUnixNano" => log.time = time(json)?,
                "observedTimeUnixNano" => log.observed = time(json)?,
                "severityNumber" => log.severity = variant(json, severity, Log::severity_named)?,
                "severityText" => log.severity_text = json.text()?,
                "eventName" => log.event_name = json.text()?,
                "body" => log.body = value(json, 0)?,
                "attributes" => log.attributes = attributes(json, 0)?,
                "droppedAttributesCount" => log.dropped_attributes = unsigned(json)?,
                "flags" => log.flags = unsigned(json)?,
                "traceId" => log.trace_id = id(json, TraceId::from_bytes)?,
                "spanId" => log.span_id = id(json, SpanId::from_bytes)?,
                _ => json.skip()?,
            }
            Ok(())
        })?;
        Ok(log)
    }
}

fn resource(json: &mut Json, emitter: &mut Emitter) -> Read<()> {
    message(json, |json, field| match field {
        "attributes" => attributes(json, 0).map(|it| emitter.resource = it),
        "droppedAttributesCount" => {
            unsigned(json).map(|count| emitter.resource_dropped_attributes = count)
        }
        _ => json.skip(),
    })
}

fn scope(json: &mut Json, emitter: &mut Emitter) -> Read<()> {
    message(json, |json, field| {
        match field {
            "name" => emitter.scope_name = json.text()?,
            "version" => emitter.scope_version = json.text()?,
            "attributes" => emitter.scope_attributes = attributes(json, 0)?,
            "droppedAttributesCount" => emitter.scope_dropped_attributes = unsigned(json)?,
            _ => json.skip()?,
        }
        Ok(())
    })
}

fn event(json: &mut Json) -> Read<Event> {
    let mut event = Event::default();
    message(json, |json, field| match field {
        "timeUnixNano" => time(json).map(|time| event.time = time),
        "name" => json.text().map(|name| event.name = name),
        "attributes" => attributes(json, 0).map(|it| event.attributes = it),
        "droppedAttributesCount" => unsigned(json).map(|count| event.dropped_attributes = count),
        _ => json.skip(),
    })?;
    Ok(event)
}

fn link(json: &mut Json) -> Read<Link> {
    let mut link = Link::default();
    message(json, |json, field| {
        match field {
            "traceId" => link.trace_id = id(json, TraceId::from_bytes)?,
            "spanId" => link.span_id = id(json, SpanId::from_bytes)?,
            "traceState" => link.trace_state = json.text()?,
            "attributes" => link.attributes = attributes(json, 0)?,
            "droppedAttributesCount" => link.dropped_attributes = unsigned(json)?,
            "flags" => link.flags = unsigned(json)?,
            _ => json.skip()?,
        }
        Ok(())
    })?;
    Ok(link)
}

fn status(json: &mut Json) -> Read<Status> {
    let mut status = Status::default();
    message(json, |json, field| {
        match field {
            "code" => status.code = variant(json, StatusCode::from_number, StatusCode::from_name)?,
            "message" => match json.text()? {
                text if text.is_empty() => {}
                text => status.message = Value::from_text(text),
            },
            _ => json.skip()?,
        }
        Ok(())
    })?;
    Ok(status)
}
