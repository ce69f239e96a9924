//! Awkward telemetry, through each transport and back out of the store.

use std::io::Write;

use bytes::Bytes;
use prost::Message;
use reqwest::Method;
use serde_json::{Value, json};
use tracebaton_analysis::scenario::Scenario;
use tracebaton_model::otlp::response::{ExportResponse, Status};
use tracebaton_model::{Receipt, Record, Signal, Timestamp, otlp};

use crate::check::{loan, outcome};
use crate::harness::Server;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Transport {
    Protobuf,
    Json,
    Grpc,
}

pub const TRANSPORTS: [Transport; 3] = [Transport::Protobuf, Transport::Json, Transport::Grpc];

/// What the sender is told: the number rejected and the message, or a gRPC code and the message.
pub type Answer = Result<(i64, String), (i32, String)>;

impl Transport {
    fn encode(self, records: &[Record]) -> Vec<u8> {
        let mut body = Vec::new();
        let encode = if self == Self::Json { otlp::json::encode } else { otlp::protobuf::encode };
        encode(Signal::Traces, records, &mut body);
        body
    }

    pub async fn accepts(self, server: &Server, records: &[Record]) {
        assert_eq!(
            self.send(server, self.encode(records)).await,
            Ok((0, String::new())),
            "{self:?}"
        );
    }

    /// Sends a traces request, compressed, and reads the answer in the request's own encoding.
    async fn send(self, server: &Server, body: Vec<u8>) -> Answer {
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
        gzip.write_all(&body).unwrap();
        let media_type = match self {
            Self::Grpc => return grpc(server, gzip.finish().unwrap()).await,
            Self::Json => "application/json",
            Self::Protobuf => "application/x-protobuf",
        };
        let request = server.request(Method::POST, "/v1/traces").header("content-type", media_type);
        let request = request.header("content-encoding", "gzip").body(gzip.finish().unwrap());
        let response = request.send().await.unwrap();
        assert_eq!(response.headers()["content-type"], media_type);
        let (status, body) = (response.status().as_u16(), response.bytes().await.unwrap());
        assert!(matches!(status, 200 | 400 | 413), "{status}");
        let json = || serde_json::from_slice::<Value>(&body).unwrap();
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        match (self, status) {
            (Self::Json, 200) => {
                let partial = &json()["partialSuccess"];
                Ok((
                    text(&partial["rejectedSpans"]).parse().unwrap_or(0),
                    text(&partial["errorMessage"]),
                ))
            }
            (Self::Json, _) => {
                Err((json()["code"].as_i64().unwrap() as i32, text(&json()["message"])))
            }
            (_, 200) => accepted(&body),
            _ => Status::decode(body).map(|it| Err((it.code, it.message))).unwrap(),
        }
    }
}

fn accepted(response: &[u8]) -> Answer {
    let partial = ExportResponse::decode(response).unwrap().partial_success.unwrap_or_default();
    Ok((partial.rejected, partial.error_message))
}

pub async fn grpc(server: &Server, compressed: Vec<u8>) -> Answer {
    let stream =
        tokio::net::TcpStream::connect(server.grpc_url.trim_start_matches("http://")).await;
    let (mut client, connection) = h2::client::handshake(stream.unwrap()).await.unwrap();
    tokio::spawn(connection);
    let method = "opentelemetry.proto.collector.trace.v1.TraceService/Export";
    let request = axum::http::Request::post(format!("{}/{method}", server.grpc_url))
        .header("content-type", "application/grpc")
        .header("grpc-encoding", "gzip");
    let (response, mut sending) = client.send_request(request.body(()).unwrap(), false).unwrap();
    let frame = [&[1][..], &(compressed.len() as u32).to_be_bytes(), &compressed].concat();
    sending.send_data(Bytes::from(frame), true).unwrap();

    let ((head, mut body), mut frame) = (response.await.unwrap().into_parts(), Vec::new());
    while !head.headers.contains_key("grpc-status")
        && let Some(chunk) = body.data().await
    {
        frame.extend(chunk.unwrap());
    }
    let trailers =
        if frame.is_empty() { head.headers } else { body.trailers().await.unwrap().unwrap() };
    let field = |name: &str| trailers[name].to_str().unwrap().replace("%20", " ");
    match field("grpc-status").parse().unwrap() {
        0 => accepted(&frame[5..]),
        code => Err((code, field("grpc-message"))),
    }
}

/// The trace's spans, which must read the same before and after sealing.
async fn stored(server: &Server, of: &Record) -> Vec<Record> {
    let read = async || {
        let body =
            server.get(&format!("/api/v1/traces/{}", of.trace_id().unwrap())).await.to_string();
        let batch = otlp::json::decode(Signal::Traces, body.as_bytes(), &Receipt::default());
        let mut records = batch.unwrap().records;
        records.sort_by_key(Record::span_id);
        records
    };
    let open = read().await;
    server.maintain().await;
    assert!(open == read().await, "sealing changed the trace");
    open
}

fn replaced(bytes: &[u8], from: &[u8], to: &[u8]) -> Vec<u8> {
    let at = bytes.windows(from.len()).position(|window| window == from).unwrap();
    [&bytes[..at], to, &bytes[at + from.len()..]].concat()
}

#[tokio::test]
async fn awkward_values_come_back_whole() {
    let server = Server::start();
    for (number, transport) in (1..).zip(TRANSPORTS) {
        let mut s = Scenario::numbered(number);
        s.span("a\0b", |s| s).with("text", "a\0b").with("count", 9_007_199_254_740_993);
        s.span("keys", |s| s).with("a", 1).with("a.b", 2);
        s.tool("sum", r#"{"n":18446744073709551617}"#, r#"{"a.b":1,"a":{"b":2}}"#);
        s.model("", "").with("gen_ai.input.messages", r#"[{"role":"user","content":"hel"#);
        let records = s.records();
        transport.accepts(&server, &records).await;
        assert_eq!(stored(&server, &records[0]).await, records);

        let trace = records[0].trace_id().unwrap().to_string();
        let (_, shown, _) = outcome(server.run(&["show", &trace, "--all"]));
        let (_, exported, _) = outcome(server.run(&["export", &trace]));
        assert!(shown.contains(r"a\u{0}b"), "{shown}");
        assert!(exported.contains("9007199254740993") && exported.contains("18446744073709551617"));
    }
}

#[tokio::test]
async fn broken_unicode_is_repaired_and_the_sender_is_told() {
    let server = Server::start();
    for (number, transport) in (1..).zip(TRANSPORTS) {
        let named =
            |name| Scenario::numbered(number).span(name, |s| s).span("next", |s| s).records();
        let broken: &[u8] = if transport == Transport::Json { br"\ud83d" } else { b"\xe2\x82" };
        let body = replaced(&transport.encode(&named("cost ??")), b"??", broken);
        let (rejected, message) = transport.send(&server, body).await.unwrap();
        assert!(rejected == 0 && message.contains("U+FFFD"), "{message}");
        let mended = named("cost \u{fffd}");
        assert_eq!(stored(&server, &mended[0]).await, mended);
    }
}

#[tokio::test]
async fn a_bad_span_costs_only_itself_and_a_corrupt_request_is_refused() {
    let server = Server::start();
    for (number, transport) in (1..).zip(TRANSPORTS) {
        let records = Scenario::numbered(number).span("kept", |s| s).span("lost", |s| s).records();
        let (body, id) = (transport.encode(&records), records[1].span_id().unwrap());
        let no_id = match transport {
            Transport::Json => replaced(&body, id.to_string().as_bytes(), b"none"),
            _ => replaced(&body, id.as_bytes(), &[0; 8]),
        };
        let (code, message) =
            transport.send(&server, body[..body.len() - 3].into()).await.unwrap_err();
        assert!(code == 3 && message.contains("not valid"), "{message}");
        let (rejected, message) = transport.send(&server, no_id).await.unwrap();
        assert!(rejected == 1 && message.contains("spans[1]: spanId"), "{message}");
        assert_eq!(stored(&server, &records[0]).await, records[..1]);
    }
}

#[tokio::test]
async fn a_large_image_is_kept_whole_and_stays_out_of_lists_and_trees() {
    let (server, small) = (Server::start(), Server::with_config("max_request_size = '2 MiB'"));
    let image = format!("data:image/png;base64,{}", "iVBORw0K".repeat(5 << 17));
    for (number, transport) in [(1, Transport::Protobuf), (2, Transport::Grpc)] {
        let mut s = Scenario::numbered(number);
        (0..149).fold(&mut s, |s, _| s.span("step", |s| s)).tool("screenshot", "{}", &image);
        let records = s.records();
        transport.accepts(&server, &records).await;
        assert!(stored(&server, &records[0]).await == records);

        let workflow = format!("/api/v1/workflows/{}", records[0].trace_id().unwrap());
        for path in ["/api/v1/workflows", &workflow, &format!("{workflow}/steps")] {
            assert!(!server.get(path).await.to_string().contains("iVBORw0K"), "{path}");
        }
        let (code, message) = transport.send(&small, transport.encode(&records)).await.unwrap_err();
        assert!(code == 8 && message.contains("larger than"), "{message}");
    }
}

#[tokio::test]
async fn a_batch_counts_once_however_and_whenever_it_is_delivered_again() {
    let mut server = Server::start();
    let mut records = loan(1, "intake", 'a');
    records.retain(|record| record.signal() == Signal::Traces);
    for _ in 0..2 {
        for transport in TRANSPORTS {
            transport.accepts(&server, &records).await;
        }
        assert_eq!(stored(&server, &records[0]).await.len(), 4);
        server.restart();
    }
    let workflow = server.get("/api/v1/workflows/loan-1").await;
    assert_eq!((&workflow["span_count"], &workflow["findings"]), (&json!(4), &json!([])));
    assert_eq!(workflow["handoffs"][0]["retries"], 0);
    assert_eq!(server.get("/api/v1/stats").await["spans"], 4);
}

#[tokio::test]
async fn a_finished_span_replaces_its_unfinished_self_in_either_order() {
    let server = Server::start();
    for (number, order) in [(1, [0, 1]), (2, [1, 0])] {
        let started = || Scenario::numbered(number).agent("a", |s| s).clone();
        let finished = started().with("output.value", "done").records();
        let versions = [started().edit(|span| span.end = Timestamp(0)).records(), finished];
        for (version, transport) in order.into_iter().zip([Transport::Grpc, Transport::Json]) {
            transport.accepts(&server, &versions[version]).await;
            server.maintain().await;
        }
        assert_eq!(stored(&server, &versions[0][0]).await, versions[1]);
    }
}

#[tokio::test]
async fn late_spans_join_their_trace_across_restarts() {
    let (mut server, mut s) = (Server::start(), Scenario::new());
    let after = std::time::Duration::from_secs;
    s.agent("a", |s| {
        s.tool_around("first", |s| s).agent("b", |s| s.wait(after(90))).wait(after(90_000))
    });
    let records = s.records();
    for (record, transport) in records.chunks(1).zip(TRANSPORTS) {
        transport.accepts(&server, record).await;
        server.maintain().await;
        server.restart();
    }
    assert_eq!(stored(&server, &records[0]).await.len(), 3);
    let workflow =
        server.get(&format!("/api/v1/workflows/{}", records[0].trace_id().unwrap())).await;
    assert_eq!(workflow["ended_at"], s.now().to_string());
    assert_eq!(
        (&workflow["handoffs"][0]["receiver"], &workflow["findings"]),
        (&json!("b"), &json!([]))
    );
}
