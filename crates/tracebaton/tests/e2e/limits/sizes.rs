//! Input that is small as sent, and huge once unpacked.

use std::io::Write;

use prost::encoding::{WireType, encode_key, encode_varint};
use reqwest::Method;
use serde_json::json;
use tracebaton_analysis::scenario::Scenario;

use super::workflow;
use crate::check::outcome;
use crate::harness::Server;
use crate::ingest::grpc;

const MIB: usize = 1 << 20;
const SMALL_LIMITS: &str = "max_request_size = '8 MiB'";

fn field(number: u32, bytes: &[u8]) -> Vec<u8> {
    let mut field = Vec::new();
    encode_key(number, WireType::LengthDelimited, &mut field);
    encode_varint(bytes.len() as u64, &mut field);
    [&field, bytes].concat()
}

fn span(number: u64, rest: &[u8]) -> Vec<u8> {
    field(2, &[&field(1, &[1; 16]), &field(2, &(number + 1).to_be_bytes()), rest].concat())
}

fn request(resource: &[u8], records: &[u8]) -> Vec<u8> {
    field(1, &[field(1, resource), field(2, records)].concat())
}

fn attribute(value: &[u8]) -> Vec<u8> {
    [field(1, b"key"), field(2, value)].concat()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    gzip.write_all(bytes).unwrap();
    gzip.finish().unwrap()
}

async fn post(server: &Server, path: &str, encoding: &str, body: Vec<u8>) -> (u16, String) {
    let form = if body.starts_with(b"{") { "application/json" } else { "application/x-protobuf" };
    let method = if path.ends_with("content") { Method::PUT } else { Method::POST };
    let request = server.request(method, path).header("content-type", form);
    let response = request.header("content-encoding", encoding).body(body).send().await.unwrap();
    (response.status().as_u16(), response.text().await.unwrap())
}

async fn assert_unharmed(server: &Server) {
    server.send(&workflow(9)).await;
    server.maintain().await;
    assert!(server.peak_mib().is_none_or(|peak| peak < 400), "{:?} MiB", server.peak_mib());
}

#[tokio::test]
async fn a_compression_bomb_is_refused_on_every_way_in() {
    let server = Server::with_config(SMALL_LIMITS);
    // Each unpacks to 2 GiB.
    let zeroes = vec![0; MIB];
    let (gzip, zstd) =
        (gzip(&zeroes).repeat(2048), zstd::encode_all(&*zeroes, 1).unwrap().repeat(2048));
    let upload = format!("/api/v1/traces/{}/spans/{}/content", "1".repeat(32), "1".repeat(16));
    for path in ["/v1/traces", "/v1/logs", &upload] {
        for (encoding, bomb) in [("gzip", &gzip), ("zstd", &zstd)] {
            let (status, text) = post(&server, path, encoding, bomb.clone()).await;
            assert!(status == 413 && text.contains("max_request_size"), "{path}: {text}");
        }
    }
    assert_eq!(grpc(&server, gzip).await.unwrap_err().0, 8);
    assert_unharmed(&server).await;
}

#[test]
fn a_file_that_is_a_compression_bomb_is_refused() {
    let folder = Server::prepare("");
    let spaces = zstd::encode_all(&*vec![b' '; MIB], 1).unwrap().repeat(100_000);
    folder.write("bomb", zstd::encode_all(&*spaces, 1).unwrap());
    let (status, _, error) = outcome(folder.run(&["check", "bomb"]));
    assert!(status == 2 && error.contains("10,000 times its size"), "{error}");
}

#[tokio::test]
async fn records_that_are_tiny_only_on_the_wire_are_refused() {
    let server = Server::with_config(SMALL_LIMITS);
    let empty = |number| field(number, b"").repeat(3 * MIB);
    let spans = |count| (0..count).flat_map(|number| span(number, b"")).collect::<Vec<_>>();
    let scopes = (0..3000).flat_map(|number| field(2, &span(number, b""))).collect();
    let logs = format!(
        r#"{{"resourceLogs":[{{"scopeLogs":[{{"logRecords":[{}{{}}]}}]}}]}}"#,
        "{},".repeat(MIB / 2)
    );
    let cases = [
        ("logs", "logs", request(b"", &empty(2))),
        ("logs in JSON", "logs", logs.into()),
        ("attributes", "traces", request(b"", &span(0, &empty(9)))),
        ("events", "traces", request(b"", &span(0, &empty(11)))),
        ("links", "traces", request(b"", &span(0, &empty(13)))),
        ("items", "traces", request(b"", &span(0, &field(9, &attribute(&field(5, &empty(1))))))),
        (
            "scopes of a long URL",
            "traces",
            field(1, &[field(3, &vec![b'x'; MIB]), scopes].concat()),
        ),
        ("spans", "traces", request(b"", &spans(100_000))),
        (
            "spans of a large resource",
            "traces",
            request(&field(1, &attribute(&field(1, &[b'x'; 60_000]))), &spans(5000)),
        ),
    ];
    for (what, signal, body) in cases {
        let (status, text) = post(&server, &format!("/v1/{signal}"), "identity", body).await;
        assert!(status == 413 && text.contains("send smaller batches"), "{what}: {status} {text}");
    }
    assert_unharmed(&server).await;
}

#[tokio::test]
async fn what_needs_unusual_room_but_is_within_the_limits_is_kept() {
    let server = Server::start();
    let vector = field(5, &field(1, &[0x18, 1]).repeat(100_000));
    let body = gzip(&request(b"", &span(0, &field(9, &attribute(&vector)))));
    assert_eq!(post(&server, "/v1/traces", "gzip", body).await, (200, String::new()));
    assert_eq!(server.get("/api/v1/stats").await["spans"], 1);
}

#[tokio::test]
async fn a_huge_resource_costs_only_its_own_records() {
    let server = Server::start();
    let huge = field(1, &attribute(&field(1, &vec![b'x'; MIB])));
    let spans: Vec<_> = (1..=3000).flat_map(|number| span(number, b"")).collect();
    let body = [request(&huge, &spans), request(b"", &span(0, b""))].concat();
    let (rejected, message) = grpc(&server, gzip(&body)).await.unwrap();
    assert!(rejected == 3000 && message.contains("larger than 64 KiB"), "{message}");
    assert_eq!(server.get("/api/v1/stats").await["spans"], 1);
    assert_unharmed(&server).await;
}

#[tokio::test]
async fn deep_nesting_costs_at_most_its_own_record() {
    let server = Server::start();
    for (depth, rejected) in [(64, 0), (65, 1), (5000, 1)] {
        let nested = (0..depth).fold(Vec::new(), |inner, _| field(5, &field(1, &inner)));
        let spans = [span(depth, &field(9, &attribute(&nested))), span(0, b"")].concat();
        assert_eq!(grpc(&server, gzip(&request(b"", &spans))).await.unwrap().0, rejected);
    }
    let (open, close) = (r#"{"a":["#.repeat(50_000), "]}".repeat(50_000));
    let body = format!(r#"{{"resourceSpans":[],"other":{open}{close}}}"#);
    let (status, text) = post(&server, "/v1/traces", "identity", body.into()).await;
    assert!(status == 400 && text.contains("recursion limit"), "{text}");

    // In a string it is only text, however much it looks like JSON.
    let quoted = (0..14).fold(json!("ana@example.com"), |inner, _| json!({"a": inner.to_string()}));
    let texts = [format!("{open}{close}"), open, "f(a=".repeat(50_000), quoted.to_string()];
    for (number, text) in (1..).zip(texts) {
        let mut s = Scenario::numbered(number);
        s.agent("a", |s| {
            s.tool("t", &text, &text)
                .agent("b", |s| s.model(&text, &text).with("gen_ai.input.messages", &*text))
        });
        server.send(&s.records()).await;
        let path = format!("/api/v1/workflows/{}", s.records()[0].trace_id().unwrap());
        assert_eq!(server.get(&path).await["handoffs"][0]["receiver"], "b");
        server.get(&format!("{path}/suspects")).await;
    }
    assert_unharmed(&server).await;
}

#[tokio::test]
async fn a_long_name_is_not_copied_whole_to_every_handoff() {
    let (server, mut s) = (Server::start(), Scenario::new());
    s.agent(&"long ".repeat(100_000), |s| (0..1000).fold(s, |s, _| s.agent("worker", |s| s)));
    server.send(&s.records()).await;
    let path = format!("/api/v1/workflows/{}", s.records()[0].trace_id().unwrap());
    assert_eq!(server.get(&path).await["handoffs"][999]["sender"].as_str().unwrap().len(), 512);
    assert_unharmed(&server).await;
}

#[tokio::test]
async fn a_workflow_past_its_limit_can_still_be_queried_and_erased() {
    let (server, mut s) = (Server::with_config("max_workflow_size = '64 KiB'"), Scenario::new());
    s.agent("endless", |s| (0..300).fold(s, |s, _| s.model("Again", "Again")));
    server.send(&s.records()).await;
    server.maintain().await;
    let id = s.records()[0].trace_id().unwrap().to_string();
    let (status, _, error) = outcome(server.run(&["export", &id]));
    assert!(status == 2 && error.contains("max_workflow_size"), "{error}");

    let count =
        async || server.post("/api/v1/sql", json!({"query": "SELECT count(*) FROM spans"})).await;
    assert_eq!(count().await["rows"], json!([[301]]));
    assert_eq!(server.get("/api/v1/workflows?q=again").await["workflows"][0]["id"], id);
    assert_eq!(outcome(server.run(&["erase", "--workflow", &id, "--yes"])).0, 0);
    assert_eq!(count().await["rows"], json!([[0]]));
}
