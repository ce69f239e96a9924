//! Masking, retention, erasure and backups, judged by the answers and by the files on disk.

mod backup;
mod erasure;
mod forward;
mod masking;
mod retention;

use std::io::Read;
use std::path::Path;

use serde_json::{Value, json};
use tracebaton_analysis::scenario::Scenario;
use tracebaton_model::Record;

use crate::harness::{Server, eventually};

/// Every file under `folder`, and every zstd frame in one, decompressed, in lower case.
pub fn on_disk(folder: &Path) -> String {
    let mut all = String::new();
    for file in walkdir::WalkDir::new(folder).into_iter().flatten() {
        let bytes = std::fs::read(file.path()).unwrap_or_default();
        all += &String::from_utf8_lossy(&bytes);
        for start in (0..bytes.len()).filter(|&at| bytes[at..].starts_with(b"\x28\xb5\x2f\xfd")) {
            let mut frame = Vec::new();
            let decoder = zstd::Decoder::with_buffer(&bytes[start..]).unwrap();
            let _ = decoder.single_frame().read_to_end(&mut frame);
            all += &String::from_utf8_lossy(&frame);
        }
    }
    all.to_ascii_lowercase()
}

/// A workflow on behalf of `user`, with a handoff, in which `said` is a prompt and a log line.
fn conversation(number: u32, user: &str, said: &str) -> Vec<Record> {
    let mut s = Scenario::numbered(number);
    s.agent("intake", |s| {
        s.model(said, "Noted.").log(said);
        s.handoff("intake", "review", |s| s.agent("review", |s| s.model("Any concerns?", "None.")))
            .with("handoff.principal", user)
    })
    .with("enduser.id", user);
    // With the spans together they arrive as one group, and export alike sealed or not.
    let mut records = s.records();
    records.sort_by_key(|record| record.as_log().is_some());
    records
}

fn trace_of(records: &[Record]) -> String {
    records[0].trace_id().unwrap().to_string()
}

async fn text(server: &Server, path: &str) -> String {
    let response = server.request(reqwest::Method::GET, path).send().await.unwrap();
    response.text().await.unwrap()
}

async fn exported(server: &Server, records: &[Record]) -> String {
    text(server, &format!("/api/v1/workflows/{}/records", trace_of(records))).await
}

async fn is_there(server: &Server, records: &[Record]) -> bool {
    server.status(&format!("/api/v1/workflows/{}", trace_of(records))).await == 200
}

/// What lists, SQL and every route that takes one of these workflows answer, in lower case.
async fn answers(server: &Server, workflows: &[&[Record]]) -> String {
    let mut paths = ["/api/v1/workflows", "/api/v1/findings", "/api/v1/agents", "/api/v1/erasures"]
        .map(String::from)
        .to_vec();
    paths.push("/api/v1/search?q=noted&signal=spans".into());
    for id in workflows.iter().map(|records| trace_of(records)) {
        paths
            .extend(["", "/steps", "/records"].map(|part| format!("/api/v1/workflows/{id}{part}")));
        paths.extend([format!("/api/v1/traces/{id}"), format!("/jaeger/api/traces/{id}")]);
    }
    let mut all = String::new();
    for path in paths {
        all += &text(server, &path).await;
    }
    for table in ["spans", "logs", "workflows", "handoffs", "findings"] {
        all += &server
            .post("/api/v1/sql", json!({"query": format!("SELECT * FROM {table}")}))
            .await
            .to_string();
    }
    all.to_ascii_lowercase()
}

async fn done(server: &Server, erasure: &Value) -> Value {
    let path = format!("/api/v1/erasures/{}", erasure["id"].as_str().unwrap());
    eventually("the erasure is done", async || {
        Some(server.get(&path).await).filter(|it| it["state"] == "done")
    })
    .await
}

/// Erases, and returns the receipt.
pub async fn erase(server: &Server, request: Value) -> Value {
    done(server, &server.post("/api/v1/erasures", request).await).await["receipt"].take()
}

/// The standard output of a command that must succeed.
fn succeeds(server: &Server, arguments: &[&str]) -> String {
    let output = server.run(arguments);
    assert!(output.status.success(), "{arguments:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// The message of a command that must be refused.
fn refused(server: &Server, arguments: &[&str]) -> String {
    let output = server.run(arguments);
    assert_eq!(output.status.code(), Some(2), "{arguments:?}: {output:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[track_caller]
fn assert_lacks(text: &str, markers: &[&str]) {
    for marker in markers {
        if let Some(at) = text.find(marker) {
            let around =
                text.floor_char_boundary(at.saturating_sub(120))..text.ceil_char_boundary(at + 120);
            panic!("found {marker} in {:?}", &text[around]);
        }
    }
}
