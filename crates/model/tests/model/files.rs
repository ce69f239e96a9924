//! Trace and log files.

use std::io::Write;

use proptest::prelude::*;
use serde_json::json;
use tracebaton_model::files::{self, Contents};
use tracebaton_model::{Batch, Log, Record, Signal, SpanKind, StatusCode, Timestamp, Value};

use crate::protobuf::span;
use crate::{arbitrary, json, protobuf};

const TRACE: &str = "5b8efff798038103d269b633813fc60c";
const NINE_O_CLOCK: Timestamp = Timestamp(1_798_880_400_250_000_000);

fn try_read(file: impl AsRef<[u8]>) -> (Batch, std::io::Result<Contents>) {
    let mut all = Batch::default();
    let contents = files::read(file.as_ref(), |batch| {
        all.append(batch);
        Ok(())
    });
    (all, contents)
}

fn read(file: impl AsRef<[u8]>) -> Batch {
    let (batch, contents) = try_read(file);
    assert!(matches!(contents, Ok(Contents::Telemetry { .. })), "{contents:?}");
    batch
}

fn clean(file: impl AsRef<[u8]>) -> Vec<Record> {
    let batch = read(file);
    assert_eq!(batch.complaint(), None);
    batch.records
}

fn line(record: Record) -> String {
    String::from_utf8(json::encoded(record.signal(), &[record])).unwrap()
}

fn pretty(json: &str) -> String {
    format!("{:#}", json.parse::<serde_json::Value>().unwrap())
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 1).unwrap()
}

fn framed(message: &[u8]) -> Vec<u8> {
    [&(message.len() as u32).to_be_bytes(), message].concat()
}

/// Each way in which a file can hold two requests, one of each signal or both of the same.
fn forms(requests: [&(Signal, Vec<Record>); 2]) -> Vec<Vec<u8>> {
    let binary = requests.map(|(signal, records)| protobuf::encoded(*signal, records));
    let text =
        requests.map(|(it, records)| String::from_utf8(json::encoded(*it, records)).unwrap());
    let windows = format!("\u{feff}\r\n{}\r\n\r\n", text.join("\r\n\r\n"));
    vec![
        binary.concat(),
        binary.each_ref().map(|it| gzip(it)).concat(),
        binary.each_ref().map(|it| framed(it)).concat(),
        gzip(&binary.each_ref().map(|it| framed(&zstd(it))).concat()),
        text.each_ref().map(|it| framed(&zstd(it.as_bytes()))).concat(),
        zstd(text.join("\n").as_bytes()),
        format!("\n```json\n// two requests\n{}\n```", text.concat()).into(),
        text.each_ref().map(|it| format!("\u{feff}{}", pretty(it))).concat().into(),
        pretty(&format!("[{}]", text.join(","))).into(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.into(),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, ..arbitrary::config() })]

    #[test]
    fn every_form_gives_the_same_records(a in arbitrary::request(), b in arbitrary::request()) {
        for (index, file) in forms([&a, &b]).into_iter().enumerate() {
            prop_assert_eq!(clean(file), [&a.1[..], &b.1].concat(), "form {}", index);
        }
    }

    #[test]
    fn damage_never_loses_a_file_in_silence(
        request in arbitrary::request(), damage in arbitrary::damage(),
    ) {
        for file in forms([&request, &request]) {
            let (batch, contents) = try_read(arbitrary::damaged(file, &damage));
            let is_silent = batch.records.is_empty() && batch.rejected == 0;
            prop_assert!(!is_silent || contents.ok() != Some(Contents::Telemetry { ignored: 0 }), "silent");
        }
    }
}

#[test]
fn the_envelopes_of_tempo_and_jaeger_are_opened() {
    let request = line(span(1, "a"));
    let batches = request.replace("resourceSpans", "batches");
    for file in [batches, format!(r#"{{"trace":{request}}}"#), format!(r#"{{"result":{request}}}"#)]
    {
        assert_eq!(clean(file), [span(1, "a")]);
    }
}

#[test]
fn a_bad_line_costs_only_itself_and_is_placed() {
    let good = line(span(1, "a"));
    let cases = [
        (&good[..40], "line 2, column 41: not valid JSON: the line is cut short"),
        (&good[..18], "line 2, column 19: not valid JSON: the line is cut short"),
        (&good[10..], "line 2: not a JSON object"),
        ("{'resourceSpans': []}", "line 2, column 2: not valid JSON: key must be a string"),
        (r#"{"resourceSpans":7}"#, "line 2: resourceSpans must be an array"),
        (&good.replace("abab", "zz"), "line 2, resourceSpans[0].scopeSpans[0].spans[0]: traceId"),
    ];
    for (bad, complaint) in cases {
        let batch = read(format!("{good}\n{bad}\n{good}\n{good}\n"));
        assert_eq!((batch.records.len(), batch.rejected), (3, 1), "{bad}");
        assert!(batch.complaint().unwrap().starts_with(complaint), "{:?}", batch.rejections);
    }
}

#[test]
fn a_bad_indented_document_costs_only_itself() {
    let good = pretty(&line(span(1, "a")));
    let batch = read(
        [&good, &good.replace("\"key\":", "key:"), &good].map(|it| format!("{it}\n")).concat(),
    );
    assert_eq!((batch.records.len(), batch.rejected), (2, 1));
}

#[test]
fn a_file_cut_short_gives_what_it_has_and_says_so() {
    let records: Vec<_> = (1..=3).map(|number| span(number, "a")).collect();
    let lines: Vec<_> = records.iter().cloned().map(line).collect();
    let binary = protobuf::encoded(Signal::Traces, &records);
    let array = format!("[{}", lines[..2].join(",\n"));
    for file in [&binary[..binary.len() - 1], &framed(&binary)[..binary.len()], array.as_bytes()] {
        let batch = read(file);
        assert_eq!(batch.records, records[..2]);
        assert!(batch.complaint().unwrap().contains("the file ends"));
    }
    let archive = gzip(lines.join("\n").as_bytes());
    let (batch, contents) = try_read(&archive[..archive.len() - 4]);
    assert_eq!(batch.records, records);
    assert!(contents.is_err());
}

#[test]
fn one_long_document_is_read_a_piece_at_a_time() {
    let records: Vec<_> = (1..=100).map(|number| span(number, "é".repeat(50_000))).collect();
    let request = String::from_utf8(json::encoded(Signal::Traces, &records)).unwrap();
    let file = format!(r#"{},"total":100}} {}"#, &request[..request.len() - 1], line(span(1, 1)));
    let mut batches = Vec::new();
    let contents = files::read(file.as_bytes(), |batch| {
        assert_eq!(batch.complaint(), None);
        batches.push(batch.records);
        Ok(())
    });
    assert_eq!(contents.unwrap(), Contents::Telemetry { ignored: 0 });
    assert!(batches.iter().all(|records| records.len() < 20));
    assert!(batches.concat() == [records, vec![span(1, 1)]].concat());
}

#[test]
fn broken_unicode_is_repaired() {
    let batch = read(line(span(1, "HERE")).replace("HERE", r"\ud83d"));
    assert_eq!((batch.records, batch.repaired), (vec![span(1, "\u{fffd}")], 1));
}

#[test]
fn other_files_are_told_apart() {
    let others: [&[u8]; 7] = [
        b"",
        b"\n\n",
        b"name,total\nloans,3\n",
        b"{\"agents\": [\"intake\"], \"data\": [1]}",
        b"{\"resourceMetrics\": []}",
        b"{ // settings\n}",
        b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
    ];
    for file in others {
        let (batch, contents) = try_read(file);
        assert!(matches!(contents, Ok(Contents::Other(_))) && batch.rejected == 0, "{file:?}");
    }
    let endless = (0..5).fold(b"{}".to_vec(), |inner, _| gzip(&inner));
    assert!(try_read(endless).1.is_err());
}

#[test]
fn jaeger_tags_become_fields_again() {
    let tag = |key, kind, value| json!({"key": key, "type": kind, "value": value});
    let reference = |kind, span| json!({"refType": kind, "traceID": "7b", "spanID": span});
    let good = json!({
        "traceID": "7b", "spanID": "2", "operationName": "agent.handoff", "processID": "p1",
        "startTime": NINE_O_CLOCK.0 / 1000, "duration": 5,
        "references": [reference("FOLLOWS_FROM", "3"), reference("CHILD_OF", "1")],
        "tags": [
            tag("span.kind", "string", json!("client")),
            tag("error", "bool", json!(true)),
            tag("otel.scope.name", "string", json!("agents")),
            tag("handoff.scope", "string", json!(r#"["read:a","read:b"]"#)),
            tag("gen_ai.tool.call.result", "string", json!(r#"["a"]"#)),
            tag("count", "int64", json!("9007199254740993")),
            tag("ratio", "float64", json!(1)),
        ],
        "logs": [{"timestamp": 9, "fields": [tag("event", "string", json!("exception"))]}],
    });
    let trace = json!({
        "traceID": "7b", "spans": [good, {"traceID": "7b"}],
        "processes": {"p1": {"serviceName": "loans", "tags": []}},
    });
    let batch = read(json!({"data": [trace], "errors": null}).to_string());
    assert!(batch.complaint().unwrap().starts_with("line 1, data[0].spans[1]: a span id is"));
    let span = batch.records[0].as_span().unwrap();
    assert_eq!(span.trace_id.to_string(), format!("{:032x}", 0x7b));
    assert_eq!(span.parent_id, "0000000000000001".parse().ok());
    assert_eq!(
        span.links.iter().map(|it| it.span_id).collect::<Vec<_>>(),
        ["0000000000000003".parse().ok()]
    );
    assert_eq!((span.start, span.end.0 - span.start.0), (NINE_O_CLOCK, 5000));
    assert_eq!((span.kind, span.status.code), (SpanKind::Client, StatusCode::Error));
    assert_eq!((span.emitter.service(), &*span.emitter.scope_name), ("loans", "agents"));
    assert_eq!(span.events[0].name, "exception");
    assert_eq!(
        json!(span.attributes),
        json!({
            "handoff.scope": ["read:a", "read:b"], "gen_ai.tool.call.result": r#"["a"]"#,
            "count": 9007199254740993_i64, "ratio": 1.0,
        })
    );
}

#[test]
fn console_spans_are_found_among_a_programs_own_output() {
    let context = json!({"trace_id": format!("0x{TRACE}"), "span_id": "0x00000000000000a2", "trace_state": "[]"});
    let printed = json!({
        "name": "invoke_agent intake", "context": context, "kind": "SpanKind.SERVER",
        "parent_id": "0x00000000000000a1",
        "start_time": "2027-01-02T09:00:00.250000Z", "end_time": null,
        "status": {"status_code": "ERROR", "description": "no"},
        "attributes": {"handoff.scope": ["read:a"]},
        "events": [{"name": "agent.decision", "timestamp": "2027-01-02T09:00:00.25Z", "attributes": {}}],
        "links": [{"context": context, "attributes": null}],
        "resource": {"attributes": {"service.name": "loans"}, "schema_url": ""},
    });
    let records =
        clean(format!("[INFO] starting\n{printed:#}\n{{'answer': 1}}\n{printed:#}\ndone\n"));
    let span = records[1].as_span().unwrap();
    assert_eq!(
        (span.trace_id.to_string(), span.parent_id),
        (TRACE.into(), "00000000000000a1".parse().ok())
    );
    assert_eq!(
        (span.start, span.events[0].time, span.is_finished()),
        (NINE_O_CLOCK, NINE_O_CLOCK, false)
    );
    assert_eq!((span.kind, span.status.code), (SpanKind::Server, StatusCode::Error));
    assert_eq!((span.links[0].span_id, span.emitter.service()), (Some(span.span_id), "loans"));
    assert_eq!(span.attributes.get("handoff.scope"), Some(&Value::Array(vec!["read:a".into()])));

    let monocle = format!("[{printed:#}\n,{printed:#}]").replace("0x", "");
    assert_eq!(clean(monocle), records);
}

fn log(line: serde_json::Value) -> Log {
    clean(line.to_string())[0].as_log().unwrap().clone()
}

#[test]
fn log_lines_read_alike_whichever_logger_wrote_them() {
    let expected = log(json!({
        "timestamp": "2027-01-02T09:00:00.25Z", "level": "warn", "message": "checked",
        "trace_id": TRACE, "span_id": "00000000000000a1", "workflow.id": "loan-7", "task_id": "t-1",
    }));
    assert_eq!(
        (expected.time, expected.severity, expected.body.as_str()),
        (NINE_O_CLOCK, 13, Some("checked"))
    );
    assert_eq!(expected.trace_id, TRACE.parse().ok());
    assert_eq!(json!(expected.attributes), json!({"workflow.id": "loan-7", "task_id": "t-1"}));

    let others = [
        json!({
            "asctime": "2027-01-02 09:00:00,250", "levelname": "WARNING", "msg": "checked",
            "otelTraceID": TRACE, "otelSpanID": 0xa1, "workflow_id": "loan-7", "taskId": "t-1",
        }),
        json!({
            "time": NINE_O_CLOCK.0 / 1_000_000, "level": 40, "event": "checked",
            "traceparent": format!("00-{TRACE}-00000000000000a1-01"),
            "extra": {"workflow": {"id": "loan-7"}, "Task_ID": "t-1"},
        }),
        json!({
            "ts": 1_798_880_400.25, "severity_number": 13, "body": "checked", "attributes": {"workflow.id": "loan-7"},
            "trace": {"id": format!("0x{}", TRACE.to_uppercase())}, "span.id": "0x00000000000000a1", "task": {"id": "t-1"},
        }),
    ];
    for line in others {
        assert_eq!(Log { severity_text: "warn".into(), ..log(line) }, expected);
    }
    for time in ["2027-01-02 10:00:00.25 +0100", "2027-01-02 09:00:00.250 UTC", "1798880400250000"]
    {
        assert_eq!(log(json!({"@timestamp": time, "task_id": "t-1"})).time, NINE_O_CLOCK, "{time}");
    }
    assert_eq!(
        log(json!({"event": "agent.decision", "task_id": "t-1"})).event(),
        Some("agent.decision")
    );
}

#[test]
fn log_lines_are_never_misread() {
    let lines = [
        json!({"message": "starting", "otelTraceID": "0"}),
        json!({"trace_id": TRACE, "timestamp": "01/02/2027"}),
        json!({"trace_id": "abc123"}),
        json!({"traceId": TRACE, "id": "a1", "localEndpoint": {}}),
        json!({"trace_id": "abc123", "workflow_id": "loan-7"}),
    ];
    let (batch, contents) = try_read(lines.map(|line| format!("{line}\n")).concat());
    assert_eq!(contents.unwrap(), Contents::Telemetry { ignored: 1 });
    let places: Vec<_> = batch.rejections.iter().map(|error| &error.place).collect();
    assert_eq!(places, ["line 2", "line 3", "line 4"]);
    assert_eq!(batch.records.iter().map(Record::trace_id).collect::<Vec<_>>(), [None]);
}

#[test]
fn a_large_process_is_not_copied_without_end() {
    let scope = |number| json!([{"key": "otel.scope.name", "value": format!("scope {number}")}]);
    let span = |tags| json!({"traceID": TRACE, "spanID": "1", "processID": "p", "startTime": 1, "duration": 1, "tags": tags});
    let process = json!({"serviceName": "s", "tags": [{"key": "k", "value": "x".repeat(1 << 20)}]});
    for (scopes, kept) in [(2, 1000), (1000, 512)] {
        let spans: Vec<_> = (0..1000).map(|number| span(scope(number % scopes))).collect();
        let trace = json!({"traceID": TRACE, "processes": {"p": process}, "spans": spans});
        let batch = read(trace.to_string());
        assert_eq!((batch.records.len(), batch.rejected), (kept, 1000 - kept));
    }
}

#[test]
fn a_status_message_is_text_however_it_was_typed() {
    let tags = json!([{"key": "otel.status_description", "type": "int64", "value": 503}]);
    let span =
        json!({"traceID": TRACE, "spanID": "1", "startTime": 1, "duration": 1, "tags": tags});
    let records = clean(json!({"traceID": TRACE, "spans": [span]}).to_string());
    assert_eq!(records[0].as_span().unwrap().status.message.as_str(), Some("503"));
}
