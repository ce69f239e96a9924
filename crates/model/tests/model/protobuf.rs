//! OTLP's protobuf encoding.

use std::sync::Arc;

use opentelemetry_proto::tonic::trace::v1::TracesData;
use proptest::prelude::*;
use prost::Message;
use tracebaton_model::otlp::protobuf::{decode, decode_values, encode, encode_value};
use tracebaton_model::{Batch, Log, MAX_NESTING, Receipt, Record, Signal, Span, Value, Withheld};

use crate::{arbitrary, reference};

pub fn span(number: u8, value: impl Into<Value>) -> Record {
    let (trace_id, span_id) = ("ab".repeat(16), format!("{number:016x}"));
    let span = Span::new(trace_id.parse().unwrap(), span_id.parse().unwrap(), Arc::default());
    Span { attributes: [("key", value)].into_iter().collect(), ..span }.into()
}

pub fn nested(levels: usize) -> Value {
    (0..levels).fold(Value::Int(1), |inner, _| Value::Map([("k", inner)].into_iter().collect()))
}

pub fn encoded(signal: Signal, records: &[Record]) -> Vec<u8> {
    let mut request = Vec::new();
    encode(signal, records, &mut request);
    request
}

fn traces(request: &[u8]) -> Batch {
    decode(Signal::Traces, request, &Receipt::default()).unwrap()
}

proptest! {
    #![proptest_config(arbitrary::config())]

    #[test]
    fn reads_what_the_reference_writes((signal, records) in arbitrary::request()) {
        let batch = decode(signal, &reference::encode(signal, &records), &Receipt::default())?;
        prop_assert_eq!(batch.complaint(), None);
        prop_assert_eq!(batch.records, records);
    }

    #[test]
    fn writes_what_the_reference_reads((signal, records) in arbitrary::request()) {
        let request = encoded(signal, &records);
        prop_assert_eq!(reference::reencode(signal, &request), reference::encode(signal, &records));
        prop_assert_eq!(decode(signal, &request, &Receipt::default())?.records, records);
    }

    #[test]
    fn whatever_is_read_from_a_damaged_request_can_be_written(
        (signal, records) in arbitrary::request(), damage in arbitrary::damage(),
    ) {
        let request = arbitrary::damaged(reference::encode(signal, &records), &damage);
        if let Ok(Batch { records, .. }) = decode(signal, &request, &Receipt::default()) {
            let again = decode(signal, &encoded(signal, &records), &Receipt::default())?;
            prop_assert_eq!(again.records, records);
        }
    }
}

#[test]
fn a_span_with_a_bad_id_is_rejected_alone() {
    let records = [span(1, "a"), span(2, "b"), span(3, "c")];
    let mut data = TracesData::decode(&*encoded(Signal::Traces, &records)).unwrap();
    data.resource_spans[1].scope_spans[0].spans[0].trace_id = vec![0; 16];
    let batch = traces(&data.encode_to_vec());
    assert_eq!(
        batch.complaint().unwrap(),
        "resourceSpans[1].scopeSpans[0].spans[0]: traceId must be 16 bytes, not all zero"
    );
    assert_eq!(batch.records, [span(1, "a"), span(3, "c")]);
}

#[test]
fn a_character_cut_in_two_is_repaired_and_counted() {
    let mut request = encoded(Signal::Traces, &[span(1, "cost: ??")]);
    let at = request.windows(2).position(|pair| pair == b"??").unwrap();
    request[at..at + 2].copy_from_slice(&[0xe2, 0x82]);
    let batch = traces(&request);
    assert_eq!((batch.records, batch.repaired), (vec![span(1, "cost: \u{fffd}")], 1));
}

#[test]
fn nesting_is_limited_for_each_span() {
    let records = [span(1, nested(MAX_NESTING)), span(2, nested(MAX_NESTING + 1))];
    let batch = traces(&encoded(Signal::Traces, &records));
    assert_eq!((batch.rejected, &batch.records[..]), (1, &records[..1]));
}

#[test]
fn one_signal_is_never_read_as_the_other() {
    let log = Record::from(Log { body: "hello".into(), ..Log::new(Arc::default()) });
    let as_logs =
        decode(Signal::Logs, &encoded(Signal::Traces, &[span(1, 1)]), &Receipt::default());
    for batch in [as_logs.unwrap(), traces(&encoded(Signal::Logs, &[log]))] {
        assert_eq!((batch.records.len(), batch.rejected), (0, 1));
    }
}

#[test]
fn a_small_request_cannot_decode_to_a_huge_batch() {
    let mut data = TracesData::decode(&*encoded(Signal::Traces, &[span(1, 1)])).unwrap();
    let group = &mut data.resource_spans[0];
    let mut wide = group.scope_spans[0].spans[0].attributes.clone();
    wide[0].key = "k".repeat(1 << 20);
    group.resource.as_mut().unwrap().attributes = wide;
    group.scope_spans.resize(1000, Default::default());
    let error = decode(Signal::Traces, &data.encode_to_vec(), &Receipt::default()).unwrap_err();
    assert!(error.cause.contains("512 MiB"), "{error}");
}

#[test]
fn a_request_cut_short_is_an_error() {
    let request = encoded(Signal::Traces, &[span(1, "text")]);
    let error = decode(Signal::Traces, &request[..request.len() - 1], &Receipt::default());
    assert!(error.unwrap_err().cause.contains("runs past the end"));
}

#[test]
fn values_read_back_in_order_and_withheld_content_stays_withheld() {
    let mut bytes = Vec::new();
    for value in [Value::Empty, nested(2), Value::Withheld(Withheld::Erased)] {
        encode_value(&value, &mut bytes);
    }
    let values = decode_values(&bytes).unwrap();
    assert!(matches!(values[..], [Value::Empty, Value::Map(_), Value::Withheld(Withheld::Erased)]));
}
