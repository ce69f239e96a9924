//! Protobuf export requests into records. Field numbers are those of `opentelemetry-proto`.

use std::sync::Arc;

use super::wire::Field::{Bytes, Fixed32, Fixed64, Varint};
use super::wire::{Fields, Malformed};
use crate::allowance::{Allowance, OVERSPENT};
use crate::otlp::{decode_with, error_at};
use crate::{
    AttributeKey, Attributes, Batch, DecodeError, Emitter, Event, Link, Log, MAX_NESTING, Receipt,
    Record, Signal, Span, SpanId, SpanKind, Status, StatusCode, Text, Timestamp, TraceId, Value,
};

/// Room for more items than this is taken only as the allowance pays for them.
const MOST_RESERVED: usize = 4096;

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
    let mut decoder = Decoder::new(signal, receipt, Allowance::of(room));
    match decoder.each(request, 1, Decoder::resource_group) {
        _ if decoder.allowance.is_overspent() => Ok(None),
        Ok(()) => Ok(Some(decoder.batch)),
        Err(cause) => Err(decoder.error(format!("not valid OTLP protobuf: {cause}"))),
    }
}

/// Reads values written one after another by [`super::encode_value`].
pub fn decode_values(bytes: &[u8]) -> Result<Vec<Value>, DecodeError> {
    let receipt = &Receipt::default();
    let mut decoder = Decoder::new(Signal::Logs, receipt, Allowance::UNLIMITED);
    decoder.values(bytes, 0).map_err(|cause| decoder.error(cause.into()))
}

/// Which kind of request this is, by the fields of its records. `None` for metrics, or no records.
pub fn signal_of(request: &[u8]) -> Option<Signal> {
    fn nested(message: &[u8], list: u64) -> impl Iterator<Item = &[u8]> {
        Fields(message).readable().filter_map(move |field| match field {
            (number, Bytes(item)) if number == list => Some(item),
            _ => None,
        })
    }
    let mut records = nested(request, 1).flat_map(|it| nested(it, 2)).flat_map(|it| nested(it, 2));
    records.find_map(|record| {
        // Field 1 is a span's trace id, a metric's name, and a log record's time.
        let is_timed = Fields(record).readable().any(|it| matches!(it, (7 | 8, Fixed64(_))));
        match (nested(record, 1).next(), nested(record, 2).next()) {
            _ if is_timed => Some(Signal::Traces),
            (Some(trace), Some(span)) if (trace.len(), span.len()) == (16, 8) => {
                Some(Signal::Traces)
            }
            (None, None) => Some(Signal::Logs),
            _ => None,
        }
    })
}

struct Decoder<'a> {
    signal: Signal,
    receipt: &'a Receipt,
    batch: Batch,
    allowance: Allowance,
    /// The index of the resource, scope and record being read.
    path: Vec<usize>,
}

type Decoded<T> = Result<T, Malformed>;

fn afford(is_allowed: bool) -> Decoded<()> {
    if is_allowed { Ok(()) } else { Err(OVERSPENT) }
}

impl<'a> Decoder<'a> {
    fn new(signal: Signal, receipt: &'a Receipt, allowance: Allowance) -> Self {
        Self { signal, receipt, batch: Batch::default(), allowance, path: Vec::new() }
    }

    fn error(&self, cause: String) -> DecodeError {
        error_at(self.signal, &self.path, cause)
    }

    /// Reads every message in field `list`. After an error, `path` still points at it.
    fn each(
        &mut self,
        message: &[u8],
        list: u64,
        mut read: impl FnMut(&mut Self, &[u8]) -> Decoded<()>,
    ) -> Decoded<()> {
        let (mut fields, mut index) = (Fields(message), 0);
        while let Some((number, field)) = fields.next()? {
            match field {
                Bytes(item) if number == list => {
                    self.path.push(index);
                    read(self, item)?;
                    self.path.pop();
                    index += 1;
                }
                _ if number == list => return Err("a list holds something other than messages"),
                _ => {}
            }
        }
        Ok(())
    }

    fn resource_group(&mut self, group: &[u8]) -> Decoded<()> {
        let (mut fields, mut emitter) = (Fields(group), Emitter::default());
        while let Some(field) = fields.next()? {
            match field {
                (1, Bytes(resource)) => self.resource(resource, &mut emitter)?,
                (3, Bytes(url)) => emitter.resource_schema_url = self.text(url),
                _ => {}
            }
        }
        self.each(group, 2, |decoder, group| {
            afford(decoder.allowance.take_scope(&emitter))?;
            decoder.scope_group(group, emitter.clone())
        })
    }

    fn resource(&mut self, message: &[u8], emitter: &mut Emitter) -> Decoded<()> {
        let mut fields = Fields(message);
        while let Some(field) = fields.next()? {
            match field {
                (1, Bytes(entry)) => emitter.resource.0.push(self.entry(entry, 0)?),
                (2, Varint(count)) => emitter.resource_dropped_attributes = count as u32,
                _ => {}
            }
        }
        Ok(())
    }

    fn scope_group(&mut self, group: &[u8], mut emitter: Emitter) -> Decoded<()> {
        let mut fields = Fields(group);
        while let Some(field) = fields.next()? {
            match field {
                (1, Bytes(scope)) => self.scope(scope, &mut emitter)?,
                (3, Bytes(url)) => emitter.scope_schema_url = self.text(url),
                _ => {}
            }
        }
        let emitter = Arc::new(emitter);
        self.each(group, 2, |decoder, message| {
            afford(decoder.allowance.take_record())?;
            let record = match decoder.signal {
                Signal::Traces => decoder.span(message, &emitter).map(Record::from),
                Signal::Logs => decoder.log(message, &emitter).map(Record::from),
            };
            match record {
                Ok(record) => decoder.batch.records.push(record),
                Err(cause) => decoder.batch.reject(decoder.error(cause.into())),
            }
            Ok(())
        })
    }

    fn scope(&mut self, message: &[u8], emitter: &mut Emitter) -> Decoded<()> {
        let mut fields = Fields(message);
        while let Some(field) = fields.next()? {
            match field {
                (1, Bytes(name)) => emitter.scope_name = self.text(name),
                (2, Bytes(version)) => emitter.scope_version = self.text(version),
                (3, Bytes(entry)) => emitter.scope_attributes.0.push(self.entry(entry, 0)?),
                (4, Varint(count)) => emitter.scope_dropped_attributes = count as u32,
                _ => {}
            }
        }
        Ok(())
    }

    fn span(&mut self, message: &[u8], emitter: &Arc<Emitter>) -> Decoded<Span> {
        let (mut fields, mut trace_id, mut span_id, mut attributes) =
            (Fields(message), None, None, 0);
        while let Some(field) = fields.next()? {
            match field {
                (1, Bytes(id)) => trace_id = TraceId::from_bytes(id),
                (2, Bytes(id)) => span_id = SpanId::from_bytes(id),
                (9, _) => attributes += 1,
                _ => {}
            }
        }
        let trace_id = trace_id.ok_or("traceId must be 16 bytes, not all zero")?;
        let span_id = span_id.ok_or("spanId must be 8 bytes, not all zero")?;
        let mut span = Span::new(trace_id, span_id, emitter.clone());
        span.receipt = self.receipt.clone();
        span.attributes.0.reserve_exact(attributes.min(MOST_RESERVED));

        let mut fields = Fields(message);
        while let Some(field) = fields.next()? {
            match field {
                (3, Bytes(state)) => span.trace_state = self.text(state),
                (4, Bytes(id)) => span.parent_id = SpanId::from_bytes(id),
                (5, Bytes(name)) => span.name = self.text(name),
                (6, Varint(kind)) => span.kind = SpanKind::from_number(kind),
                (7, Fixed64(time)) => span.start = Timestamp(time),
                (8, Fixed64(time)) => span.end = Timestamp(time),
                (9, Bytes(entry)) => span.attributes.0.push(self.entry(entry, 0)?),
                (10, Varint(count)) => span.dropped_attributes = count as u32,
                (11, Bytes(event)) => span.events.push(self.event(event)?),
                (12, Varint(count)) => span.dropped_events = count as u32,
                (13, Bytes(link)) => span.links.push(self.link(link)?),
                (14, Varint(count)) => span.dropped_links = count as u32,
                (15, Bytes(status)) => span.status = self.status(status)?,
                (16, Fixed32(flags)) => span.flags = flags,
                _ => {}
            }
        }
        Ok(span)
    }

    fn event(&mut self, message: &[u8]) -> Decoded<Event> {
        afford(self.allowance.take_part())?;
        let (mut fields, mut event) = (Fields(message), Event::default());
        while let Some(field) = fields.next()? {
            match field {
                (1, Fixed64(time)) => event.time = Timestamp(time),
                (2, Bytes(name)) => event.name = self.text(name),
                (3, Bytes(entry)) => event.attributes.0.push(self.entry(entry, 0)?),
                (4, Varint(count)) => event.dropped_attributes = count as u32,
                _ => {}
            }
        }
        Ok(event)
    }

    fn link(&mut self, message: &[u8]) -> Decoded<Link> {
        afford(self.allowance.take_part())?;
        let (mut fields, mut link) = (Fields(message), Link::default());
        while let Some(field) = fields.next()? {
            match field {
                (1, Bytes(id)) => link.trace_id = TraceId::from_bytes(id),
                (2, Bytes(id)) => link.span_id = SpanId::from_bytes(id),
                (3, Bytes(state)) => link.trace_state = self.text(state),
                (4, Bytes(entry)) => link.attributes.0.push(self.entry(entry, 0)?),
                (5, Varint(count)) => link.dropped_attributes = count as u32,
                (6, Fixed32(flags)) => link.flags = flags,
                _ => {}
            }
        }
        Ok(link)
    }

    fn status(&mut self, message: &[u8]) -> Decoded<Status> {
        let (mut fields, mut status) = (Fields(message), Status::default());
        while let Some(field) = fields.next()? {
            match field {
                (2, Bytes(text @ [_, ..])) => status.message = Value::from_text(self.text(text)),
                (3, Varint(code)) => status.code = StatusCode::from_number(code),
                _ => {}
            }
        }
        Ok(status)
    }

    fn log(&mut self, message: &[u8], emitter: &Arc<Emitter>) -> Decoded<Log> {
        let mut log = Log::new(emitter.clone());
        log.receipt = self.receipt.clone();
        log.attributes.0.reserve_exact(Fields(message).count(6).min(MOST_RESERVED));
        let mut fields = Fields(message);
        while let Some(field) = fields.next()? {
            match field {
                (1 | 2, Bytes(_)) => return Err("it is a span or a metric, not a log record"),
                (1, Fixed64(time)) => log.time = Timestamp(time),
                (2, Varint(severity)) => log.severity = severity.try_into().unwrap_or(0),
                (3, Bytes(text)) => log.severity_text = self.text(text),
                (5, Bytes(body)) => log.body = self.value(body, 0)?,
                (6, Bytes(entry)) => log.attributes.0.push(self.entry(entry, 0)?),
                (7, Varint(count)) => log.dropped_attributes = count as u32,
                (8, Fixed32(flags)) => log.flags = flags,
                (9, Bytes(id)) => log.trace_id = TraceId::from_bytes(id),
                (10, Bytes(id)) => log.span_id = SpanId::from_bytes(id),
                (11, Fixed64(time)) => log.observed = Timestamp(time),
                (12, Bytes(name)) => log.event_name = self.text(name),
                _ => {}
            }
        }
        Ok(log)
    }

    fn entry(&mut self, message: &[u8], depth: usize) -> Decoded<(AttributeKey, Value)> {
        let (mut fields, mut key, mut value) = (Fields(message), &[][..], &[][..]);
        while let Some(field) = fields.next()? {
            match field {
                (1, Bytes(bytes)) => key = bytes,
                (2, Bytes(bytes)) => value = bytes,
                _ => {}
            }
        }
        let key = AttributeKey::common(key).unwrap_or_else(|| self.text(key).into());
        Ok((key, self.value(value, depth)?))
    }

    fn value(&mut self, message: &[u8], depth: usize) -> Decoded<Value> {
        afford(self.allowance.take_item())?;
        let (mut fields, mut value) = (Fields(message), Value::Empty);
        while let Some(field) = fields.next()? {
            value = match field {
                (1, Bytes(text)) => Value::from_text(self.text(text)),
                (2, Varint(flag)) => Value::Bool(flag != 0),
                (3, Varint(int)) => Value::Int(int as i64),
                (4, Fixed64(bits)) => Value::Double(f64::from_bits(bits)),
                (5 | 6, _) if depth == MAX_NESTING => {
                    return Err("a value is nested more than 64 levels deep");
                }
                (5, Bytes(items)) => Value::Array(self.values(items, depth + 1)?),
                (6, Bytes(entries)) => Value::Map(self.entries(entries, depth + 1)?),
                (7, Bytes(bytes)) => Value::Bytes(bytes.into()),
                _ => continue,
            };
        }
        Ok(value)
    }

    fn values(&mut self, message: &[u8], depth: usize) -> Decoded<Vec<Value>> {
        let mut values = Vec::with_capacity(Fields(message).count(1).min(MOST_RESERVED));
        let mut fields = Fields(message);
        while let Some(field) = fields.next()? {
            if let (1, Bytes(value)) = field {
                values.push(self.value(value, depth)?);
            }
        }
        Ok(values)
    }

    fn entries(&mut self, message: &[u8], depth: usize) -> Decoded<Attributes> {
        let (mut fields, mut entries) = (Fields(message), Vec::new());
        while let Some(field) = fields.next()? {
            if let (1, Bytes(entry)) = field {
                entries.push(self.entry(entry, depth)?);
            }
        }
        Ok(Attributes(entries))
    }

    #[inline]
    fn text(&mut self, bytes: &[u8]) -> Text {
        simdutf8::basic::from_utf8(bytes).map(Text::new).unwrap_or_else(|_| {
            self.batch.repaired += 1;
            Text::from_utf8_lossy(bytes)
        })
    }
}
