//! Tells which format a JSON document is in, and reads it.

use std::io;

use super::spelling::{Emitters, Fields};
use super::{Sink, jaeger, log_line, python};
use crate::allowance::OVERSPENT;
use crate::json::{Json, Read};
use crate::otlp::json::Decoder;
use crate::{Attributes, Batch, DecodeError, Receipt, Signal};

/// Small documents are gathered until they hold this many records or bytes.
const BATCH_RECORDS: usize = 512;
const BATCH_BYTES: usize = 1 << 20;

/// A list that holds all of a document's telemetry.
#[derive(Clone, Copy)]
pub enum List {
    ResourceGroups(Signal),
    JaegerTraces,
}

impl List {
    pub fn named(key: &str) -> Option<Self> {
        match key {
            // The last is Tempo's.
            "resourceSpans" | "resource_spans" | "batches" => {
                Some(Self::ResourceGroups(Signal::Traces))
            }
            "resourceLogs" | "resource_logs" => Some(Self::ResourceGroups(Signal::Logs)),
            "data" => Some(Self::JaegerTraces),
            _ => None,
        }
    }
}

/// The records of the documents read since the last flush.
#[derive(Default)]
pub struct Documents {
    pub batch: Batch,
    bytes: usize,
    emitters: Emitters,
}

impl Documents {
    /// Reads the document, or the item of `list`, that starts `text`, and returns its length.
    pub fn read(
        &mut self,
        text: &[u8],
        list: Option<List>,
        line: usize,
        sink: &mut Sink,
    ) -> Read<usize> {
        let (mut json, mut batch) = (Json::new(text), Batch::default());
        let fields = match list {
            Some(List::ResourceGroups(signal)) => {
                Decoder::new(signal, &Receipt::default(), &mut batch).resource_group(&mut json)?;
                None
            }
            _ => otlp_or_fields(&mut json, &mut batch, false)?,
        };
        if json.allowance.is_overspent() {
            json.note(OVERSPENT);
        }
        let is_indented = text[1..].starts_with(b"\n") || text[1..].starts_with(b"\r");
        let fields = fields.map(Fields);
        sink.is_console |= is_indented && fields.as_ref().is_some_and(python::is_span);
        let is_telemetry = fields.is_none_or(|it| self.other_format(it, &mut batch));
        if let Some(problem) = json.problem.take().filter(|_| is_telemetry) {
            batch = Batch::default();
            batch.reject(DecodeError { place: String::new(), cause: problem.to_string() });
        }
        sink.is_telemetry |= is_telemetry;
        sink.ignored += usize::from(!is_telemetry);
        for error in &mut batch.rejections {
            let comma = if error.place.is_empty() { "" } else { ", " };
            error.place = format!("line {line}{comma}{}", error.place);
        }
        self.batch.append(batch);
        self.bytes += json.offset();
        Ok(json.offset())
    }

    /// Returns whether the document is in a format that holds telemetry.
    fn other_format(&mut self, fields: Fields, batch: &mut Batch) -> bool {
        if jaeger::recognises(&fields) {
            jaeger::read(fields, &mut self.emitters, batch);
            return true;
        }
        let record = if python::is_span(&fields) {
            python::span(fields, &mut self.emitters).map(|span| Some(span.into()))
        } else {
            log_line::read(fields, &mut self.emitters).map(|log| log.map(Into::into))
        };
        match record {
            Ok(Some(record)) => batch.records.push(record),
            Ok(None) => return false,
            Err(cause) => batch.reject(DecodeError { place: String::new(), cause: cause.into() }),
        }
        true
    }

    pub fn flush_if_full(&mut self, sink: &mut Sink) -> io::Result<()> {
        let is_full = self.batch.records.len() >= BATCH_RECORDS || self.bytes >= BATCH_BYTES;
        if is_full { self.flush(sink) } else { Ok(()) }
    }

    pub fn flush(&mut self, sink: &mut Sink) -> io::Result<()> {
        self.bytes = 0;
        if sink.is_telemetry { sink.deliver(std::mem::take(&mut self.batch)) } else { Ok(()) }
    }
}

/// Reads an OTLP request into the batch. Any other object is returned as its fields.
fn otlp_or_fields(json: &mut Json, batch: &mut Batch, enveloped: bool) -> Read<Option<Attributes>> {
    let (mut is_otlp, mut fields) = (false, Attributes::default());
    json.object(|json, key| {
        match (List::named(&key), key.as_str()) {
            (Some(List::ResourceGroups(signal)), _)
                if key != "batches" || json.starts_list_of_objects() =>
            {
                is_otlp = true;
                Decoder::new(signal, &Receipt::default(), batch).resource_groups(json)?;
                json.blame(key);
                Ok(())
            }
            // The envelopes of Jaeger's API v3 and Tempo's v2.
            (_, "result" | "trace") if !enveloped && json.starts_with_key("resourceSpans") => {
                is_otlp = true;
                otlp_or_fields(json, batch, true).map(drop)
            }
            _ => json.plain(0).map(|value| fields.push(key, value)),
        }
    })?;
    Ok((!is_otlp).then_some(fields))
}
