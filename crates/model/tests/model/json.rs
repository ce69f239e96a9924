//! OTLP's JSON encoding.

use proptest::prelude::*;
use serde_json::json;
use tracebaton_model::otlp::json::{decode, encode};
use tracebaton_model::{
    Batch, DecodeError, MAX_NESTING, Receipt, Record, Signal, SpanKind, StatusCode, Value, Withheld,
};

use crate::arbitrary;
use crate::protobuf::{nested, span};

const IDS: &str = r#""traceId":"5B8EFFF798038103D269B633813FC60C","spanId":"EEE19B7EC3C1B174""#;

pub fn encoded(signal: Signal, records: &[Record]) -> Vec<u8> {
    let mut request = Vec::new();
    encode(signal, records, &mut request);
    request
}

fn traces(request: impl AsRef<[u8]>) -> Result<Batch, DecodeError> {
    decode(Signal::Traces, request.as_ref(), &Receipt::default())
}

fn request(spans: &str) -> String {
    format!(r#"{{"resourceSpans":[{{"scopeSpans":[{{"spans":[{spans}]}}]}}]}}"#)
}

fn span_with(value: &str) -> String {
    format!(r#"{{{IDS},"attributes":[{{"key":"key","value":{value}}}]}}"#)
}

fn first_value(batch: &Batch) -> &Value {
    batch.records[0].attributes().get("key").unwrap()
}

/// Reverses the order of every object's keys.
fn reversed(json: serde_json::Value) -> serde_json::Value {
    match json {
        serde_json::Value::Object(fields) => {
            fields.into_iter().rev().map(|(key, value)| (key, reversed(value))).collect()
        }
        serde_json::Value::Array(items) => items.into_iter().map(reversed).collect(),
        scalar => scalar,
    }
}

proptest! {
    #![proptest_config(arbitrary::config())]

    #[test]
    fn records_read_back_however_the_keys_are_ordered((signal, records) in arbitrary::request()) {
        let request = encoded(signal, &records);
        let rewritten = serde_json::to_vec_pretty(&reversed(serde_json::from_slice(&request)?))?;
        for request in [request, rewritten] {
            let batch = decode(signal, &request, &Receipt::default())?;
            prop_assert_eq!(batch.complaint(), None);
            prop_assert_eq!(&batch.records, &records);
        }
    }

    #[test]
    fn damage_is_reported_or_leaves_records_that_can_be_written(
        (signal, records) in arbitrary::request(), damage in arbitrary::damage(),
    ) {
        let request = arbitrary::damaged(encoded(signal, &records), &damage);
        match decode(signal, &request, &Receipt::default()) {
            Ok(Batch { records, .. }) => {
                let again = decode(signal, &encoded(signal, &records), &Receipt::default())?;
                prop_assert_eq!(again.records, records);
            }
            Err(error) => prop_assert!(error.cause.starts_with("not "), "{error}"),
        }
    }
}

#[test]
fn writes_hex_ids_numbered_enums_and_quoted_integers() {
    let fields = r#""kind":2,"endTimeUnixNano":18446744073709551615,"status":{"code":2}"#;
    let attributes = r#""attributes":[{"key":"n","value":{"intValue":9007199254740993}}]"#;
    let batch = traces(request(&format!("{{{IDS},{fields},{attributes}}}"))).unwrap();
    let written: serde_json::Value =
        serde_json::from_slice(&encoded(Signal::Traces, &batch.records)).unwrap();
    assert_eq!(
        written["resourceSpans"][0]["scopeSpans"][0]["spans"][0],
        json!({
            "traceId": "5b8efff798038103d269b633813fc60c", "spanId": "eee19b7ec3c1b174",
            "name": "", "kind": 2, "status": {"code": 2},
            "startTimeUnixNano": "0", "endTimeUnixNano": "18446744073709551615",
            "attributes": [{"key": "n", "value": {"intValue": "9007199254740993"}}],
        })
    );
}

#[test]
fn reads_every_spelling_of_a_value() {
    let spellings = [
        ("{}", Value::Empty),
        ("null", Value::Empty),
        (r#"{"future":1}"#, Value::Empty),
        (r#"{"stringValue":"a\u0000b","intValue":null}"#, "a\0b".into()),
        (r#"{"intValue":"-9223372036854775808"}"#, i64::MIN.into()),
        (r#"{"intValue":18446744073709551617}"#, "18446744073709551617".into()),
        (r#"{"intValue":1e+21}"#, 1e21.into()),
        (r#"{"doubleValue":3}"#, 3.0.into()),
        (r#"{"doubleValue":"NaN"}"#, f64::NAN.into()),
        (r#"{"doubleValue":-Infinity}"#, f64::NEG_INFINITY.into()),
        (r#"{"bytesValue":"_w"}"#, Value::Bytes([0xff].into())),
        (r#"{"arrayValue":{}}"#, Value::Array(Vec::new())),
        (r#"{"kvlistValue":{}}"#, Value::Map(Default::default())),
    ];
    for (json, value) in spellings {
        assert_eq!(first_value(&traces(request(&span_with(json))).unwrap()), &value, "{json}");
    }
    let expired = traces(request(&span_with(r#"{"stringValue":"[content expired]"}"#))).unwrap();
    assert!(matches!(first_value(&expired), Value::Withheld(Withheld::Expired)));
}

#[test]
fn reads_plain_protobuf_json() {
    let request = json!({"resource_spans": [{"instrumentation_library_spans": [{
        "instrumentation_library": {"name": "agents"},
        "spans": [{
            "trace_id": "W47/95gDgQPSabYzgT/GDA==", "span_id": "7uGbfsPBsXQ=",
            "parent_span_id": "", "kind": "SPAN_KIND_CLIENT", "links": null,
            "status": {"code": "STATUS_CODE_ERROR"},
        }],
    }]}]});
    let batch = traces(request.to_string()).unwrap();
    let span = batch.records[0].as_span().unwrap();
    assert_eq!(span.trace_id.to_string(), "5b8efff798038103d269b633813fc60c");
    assert_eq!(span.span_id.to_string(), "eee19b7ec3c1b174");
    assert_eq!((span.kind, span.status.code), (SpanKind::Client, StatusCode::Error));
    assert_eq!(span.emitter.scope_name, "agents");
}

#[test]
fn a_log_with_a_bad_id_is_only_uncorrelated() {
    let log = json!({"traceId": "00", "severityNumber": "SEVERITY_NUMBER_WARN2"});
    let request = json!({"resourceLogs": [{"scopeLogs": [{"logRecords": [log]}]}]}).to_string();
    let batch = decode(Signal::Logs, request.as_bytes(), &Receipt::default()).unwrap();
    let log = batch.records[0].as_log().unwrap();
    assert_eq!((log.trace_id, log.severity), (None, 14));
}

#[test]
fn broken_unicode_is_repaired_and_counted() {
    let cases: [(&[u8], &str); 4] = [
        (br"\ud83d", "\u{fffd}"),
        (br"\ude00\ud83d\ud83d\ude00\n", "\u{fffd}\u{fffd}😀\n"),
        (br"\\ud83d \ud83d", "\\ud83d \u{fffd}"),
        (b"cost \xe2\x82", "cost \u{fffd}"),
    ];
    let template = request(&format!("{},{{{IDS}}}", span_with(r#"{"stringValue":"HERE"}"#)));
    let (before, after) = template.split_once("HERE").unwrap();
    for (broken, mended) in cases {
        let batch = traces([before.as_bytes(), broken, after.as_bytes()].concat()).unwrap();
        assert_eq!(first_value(&batch).as_str(), Some(mended));
        assert_eq!((batch.records.len(), batch.repaired), (2, 1));
    }
}

#[test]
fn a_bad_span_is_rejected_alone_and_is_not_quoted() {
    let cases = [
        (r#"{"traceId":"secret","spanId":"EEE19B7EC3C1B174"}"#.into(), "traceId must be 32 hex"),
        (format!(r#"{{{IDS},"startTimeUnixNano":"secret"}}"#), "startTimeUnixNano must be a whole"),
        (format!(r#"{{{IDS},"name":{{"secret":1}}}}"#), "name must be a string"),
        (span_with(r#"{"intValue":"secret"}"#), "intValue must be a number"),
        (r#""secret""#.into(), "it must be an object"),
    ];
    for (bad, cause) in cases {
        let batch = traces(request(&format!("{{{IDS}}},{bad},{{{IDS}}}"))).unwrap();
        let complaint = batch.complaint().unwrap();
        let expected = format!("resourceSpans[0].scopeSpans[0].spans[1]: {cause}");
        assert!(complaint.starts_with(&expected) && !complaint.contains("secret"), "{complaint}");
        assert_eq!((batch.records.len(), batch.rejected), (2, 1));
    }
}

#[test]
fn nesting_is_limited() {
    let records = [span(1, nested(MAX_NESTING)), span(2, nested(MAX_NESTING + 1))];
    let batch = traces(encoded(Signal::Traces, &records)).unwrap();
    assert_eq!((batch.rejected, &batch.records[..]), (1, &records[..1]));

    let bottomless = request(&span_with(&r#"{"arrayValue":{"values":["#.repeat(100_000)));
    assert!(traces(bottomless).unwrap_err().cause.contains("recursion limit"));
}

#[test]
fn a_small_request_cannot_decode_to_a_huge_batch() {
    let resource = format!(r#"{{"attributes":[{{"key":"{}"}}]}}"#, "k".repeat(1 << 20));
    let scopes = vec![format!(r#"{{"spans":[{{{IDS}}}]}}"#); 1000].join(",");
    let request =
        format!(r#"{{"resourceSpans":[{{"resource":{resource},"scopeSpans":[{scopes}]}}]}}"#);
    assert!(traces(request).unwrap_err().cause.contains("512 MiB"));
}

#[test]
fn another_kind_of_body_is_an_error_but_an_empty_request_is_not() {
    let others = [r#"{"resourceLogs":[]}"#, r#"{"spans":[]}"#, r#"{"resourceSpans":{}}"#];
    for body in others.into_iter().chain(["[]", "null", "7", "", "{}{}", "<html>"]) {
        assert!(traces(body).is_err(), "{body}");
    }
    for body in ["{}", "\u{feff}{}", r#"{"resourceSpans":[],"future":1}"#] {
        assert!(traces(body).unwrap().records.is_empty(), "{body}");
    }
}

#[test]
fn a_syntax_error_names_its_line_and_column() {
    let error = traces("{\n  \"resourceSpans\": [secret]}").unwrap_err();
    assert_eq!(error.to_string(), "line 2, column 21: not valid JSON: expected value");
}
