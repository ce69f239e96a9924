//! Clients that are slow, many or noisy.

use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tracebaton_analysis::scenario::Scenario;
use tracebaton_model::{Record, Signal};

use super::workflow;
use crate::harness::{Server, eventually};

const HTTP_2: &str = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

async fn connect(url: &str, start: &str) -> TcpStream {
    let mut stream = TcpStream::connect(url.trim_start_matches("http://")).await.unwrap();
    stream.write_all(start.as_bytes()).await.unwrap();
    stream
}

fn post(path: &str, length: usize) -> String {
    let headers =
        format!("host: localhost\r\ncontent-type: application/json\r\ncontent-length: {length}");
    format!("POST {path} HTTP/1.1\r\n{headers}\r\nx-tracebaton-project: noisy\r\n\r\n")
}

/// What the server says before it hangs up. The limit only keeps a failure from hanging.
async fn until_closed(mut stream: TcpStream) -> String {
    let mut said = Vec::new();
    let closed = tokio::time::timeout(Duration::from_secs(60), stream.read_to_end(&mut said)).await;
    assert!(closed.is_ok(), "the connection stayed open");
    String::from_utf8_lossy(&said).into()
}

async fn send_as(server: &Server, project: &str, records: &[Record]) -> u16 {
    let request = server.export(Signal::Traces, records).header("x-tracebaton-project", project);
    request.send().await.unwrap().status().as_u16()
}

#[tokio::test]
async fn a_client_that_stalls_at_any_point_is_let_go() {
    let server = Server::with_config("client_timeout = '2s'");
    let cases = [
        (&server.url, String::new(), ""),
        (&server.url, "GET /healthz HTTP/1.1\r\nhost: loc".into(), ""),
        (&server.url, "GET /healthz HTTP/1.1\r\nhost: localhost\r\n\r\n".into(), "200 OK"),
        (&server.url, post("/v1/traces", 100) + "{", "client_timeout"),
        (&server.url, post("/api/v1/sql", 100) + "{", "client_timeout"),
        (&server.grpc_url, HTTP_2[..9].into(), ""),
        (&server.grpc_url, HTTP_2.into(), ""),
        (&server.grpc_url, format!("{HTTP_2}\0\0\0\x04\0\0\0\0\0"), ""),
    ];
    futures::future::join_all(cases.map(async |(url, start, expected)| {
        let said = until_closed(connect(url, &start).await).await;
        assert!(said.contains(expected), "{start:?} was answered with {said:?}");
    }))
    .await;
}

#[tokio::test]
async fn a_client_that_trickles_is_let_go_but_a_long_answer_is_not_cut_off() {
    let server = Server::with_config("client_timeout = '2s'");
    let stream = server.request(reqwest::Method::GET, "/api/v1/findings/stream");
    let mut stream = stream.send().await.unwrap();
    for start in ["GET /healthz HTTP/1.1\r\nx-long: ".into(), post("/v1/traces", 1 << 20)] {
        let mut trickle = connect(&server.url, &start).await;
        eventually("it is closed", async || trickle.write_all(b" ").await.err()).await;
    }
    server.send(&crate::check::loan(1, "intake", 'b')).await;
    while !String::from_utf8_lossy(&stream.chunk().await.unwrap().unwrap()).contains("mismatch") {}
}

#[tokio::test]
async fn a_client_that_does_not_read_its_answer_is_let_go() {
    let server = Server::with_config("client_timeout = '5s'");
    // More than the sockets' buffers hold.
    let records = Scenario::new().tool("t", "", &"words ".repeat(3 << 20)).records();
    server.send(&records).await;
    let path = format!("/api/v1/traces/{}", records[0].trace_id().unwrap());
    let request = format!("GET {path} HTTP/1.1\r\nhost: localhost\r\n\r\n");
    let mut deaf = connect(&server.url, &request).await;
    deaf.read_exact(&mut [0]).await.unwrap();
    eventually("it is closed", async || deaf.write_all(b"\r\n").await.err()).await;
}

#[tokio::test]
async fn unused_connections_make_way_and_those_in_use_do_not() {
    let server = Server::with_config("max_connections = 8");
    let expecting = post("/v1/traces", 2).replace("\r\n\r\n", "\r\nexpect: 100-continue\r\n\r\n");
    let mut in_use = connect(&server.url, &expecting).await;
    in_use.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).await.unwrap();
    let mut silent = Vec::new();
    for _ in 0..50 {
        silent.push(connect(&server.url, "GET /").await);
    }
    server.send(&workflow(1)).await;
    assert_eq!(until_closed(silent.remove(0)).await, "");

    let mut answer = [0; "HTTP/1.1 200".len()];
    in_use.write_all(b"{}").await.unwrap();
    in_use.read_exact(&mut answer).await.unwrap();
    assert_eq!(&answer, b"HTTP/1.1 200");
}

#[cfg(unix)]
#[tokio::test]
async fn connections_never_take_the_files_that_the_store_needs() {
    let mut server = Server::prepare("");
    let (serve, mut limited) = (server.serve(), std::process::Command::new("sh"));
    limited.args(["-c", r#"ulimit -n 128 && exec "$0" "$@""#]).arg(serve.get_program());
    limited.args(serve.get_args()).current_dir(server.path(""));
    server.restart_as(limited);
    let mut silent = Vec::new();
    for _ in 0..200 {
        silent.push(connect(&server.url, "").await);
    }
    server.send(&workflow(1)).await;
    server.maintain().await;
}

#[tokio::test]
async fn a_project_whose_uploads_fill_the_buffer_keeps_out_only_itself() {
    const UPLOAD: usize = 8 << 20;
    let server = Server::with_config("max_request_size = '16 MiB'");
    let mut stalled = Vec::new();
    for _ in 0..4 {
        let start = post("/v1/traces", UPLOAD + 1) + &" ".repeat(UPLOAD);
        stalled.push(connect(&server.url, &start).await);
    }
    let noisy =
        async |status| (send_as(&server, "noisy", &workflow(1)).await == status).then_some(());
    // A request that comes between the uploads' last bytes can cost one of them its place.
    eventually("the buffer is full", async || {
        let start = post("/v1/traces", UPLOAD) + &" ".repeat(UPLOAD / 16);
        stalled.push(connect(&server.url, &start).await);
        noisy(503).await
    })
    .await;
    assert_eq!(send_as(&server, "quiet", &workflow(2)).await, 200);
    drop(stalled);
    eventually("there is room again", async || noisy(200).await).await;
}

#[tokio::test]
async fn a_project_whose_records_fill_the_memory_budget_keeps_out_only_itself() {
    let server = Server::with_config("memory_budget = '1 MiB'");
    // Its records cannot be sealed, as if they came faster than they could be.
    let obstacle = server.write("data/segments/noisy", "");
    let large =
        |number| Scenario::numbered(number).tool("t", "", &"words ".repeat(200_000)).records();
    assert_eq!(send_as(&server, "noisy", &large(1)).await, 200);
    assert_eq!(send_as(&server, "noisy", &large(2)).await, 503);
    assert_eq!(send_as(&server, "quiet", &workflow(3)).await, 200);
    std::fs::remove_file(obstacle).unwrap();
    let accepted = async || (send_as(&server, "noisy", &large(2)).await == 200).then_some(());
    eventually("there is room again", accepted).await;
}

#[tokio::test]
async fn a_project_whose_reads_take_all_its_turns_keeps_out_only_itself() {
    let (server, mut stalled) = (Server::start(), Vec::new());
    for _ in 0..8 * std::thread::available_parallelism().unwrap().get() {
        stalled.push(connect(&server.url, &post("/api/v1/sql", 100)).await);
    }
    let status = async |project| {
        let request = server.request(reqwest::Method::GET, "/api/v1/stats");
        request.header("x-tracebaton-project", project).send().await.unwrap().status().as_u16()
    };
    eventually("its turns are taken", async || (status("noisy").await == 503).then_some(())).await;
    assert_eq!(status("quiet").await, 200);
    drop(stalled);
    assert_eq!(status("noisy").await, 200);
}
