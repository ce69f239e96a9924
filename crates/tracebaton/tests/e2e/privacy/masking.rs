use reqwest::Method;
use serde_json::{Value, json};
use tracebaton_analysis::scenario::Scenario;
use tracebaton_model::{Record, Signal, otlp};

use super::*;
use crate::alerts::{Receiver, overreach};
use crate::ingest::TRANSPORTS;

const PLANTED: &str = "mail ana.okafor@example.com, call +44 20 7946 0958, card 4111111111111111, \
    pay GB82WEST12345698765432, ssn 078-05-1120, from 203.0.113.77, \
    key sk-proj-zzqjxvkhunterzzqjxvkhunter99, password=\"zzqjxvkopensesame\"";
const TELLTALES: &[&str] = &[
    "okafor",
    "7946 0958",
    "4111111111111111",
    "west1234",
    "078-05-1120",
    "203.0.113.77",
    "zzqjxvk",
];

fn planted(number: u32) -> Vec<Record> {
    let mut s = Scenario::numbered(number);
    s.agent("helper of ana.okafor@example.com", |s| {
        s.model(PLANTED, "canary").log(PLANTED).event("note", &[("text", PLANTED)]);
        s.tool("pay", &json!({"note": PLANTED}).to_string(), "ok").failed();
        s.edit(|span| span.status.message = PLANTED.into())
    })
    .with("enduser.id", "ana.okafor@example.com")
    .with("url.full", "https://example.com/?to=ana.okafor%40example.com&access_token=zzqjxvk1");
    s.records()
}

#[tokio::test]
async fn what_is_planted_by_every_way_in_reaches_no_file_log_or_alert() {
    let receiver = Receiver::start().await;
    let mut server =
        Server::with_config(&format!("seal_after = '1h'\n[[alert]]\nwebhook = '{}'", receiver.url));
    for (transport, number) in TRANSPORTS.into_iter().zip(1..) {
        transport.accepts(&server, &planted(number)).await;
    }
    let records = planted(4);
    server.send(&records).await;
    server.send(&overreach(5, "ana.okafor@example.com")).await;
    let mut file = Vec::new();
    otlp::json::encode(Signal::Traces, &planted(6), &mut file);
    server.write("traces.json", file);
    succeeds(&server, &["import", "traces.json"]);
    let content = format!(
        "/api/v1/traces/{}/spans/{}/content",
        trace_of(&records),
        records[0].span_id().unwrap()
    );
    server
        .request(Method::PUT, &content)
        .body(PLANTED)
        .send()
        .await
        .unwrap()
        .error_for_status()
        .unwrap();

    let alert = eventually("an alert arrives", async || receiver.bodies().pop()).await.to_string();
    assert!(alert.contains("[email:"), "{alert}");
    let journalled = on_disk(&server.path("data"));
    server.maintain().await;
    let said = answers(&server, &[&records]).await + &text(&server, &content).await;
    server.stop();
    for place in [journalled, said, on_disk(&server.path("data"))] {
        assert!(place.contains("canary") && place.contains("[iban:"));
        assert_lacks(&place, TELLTALES);
    }
    assert_lacks(&(alert + &server.log()), TELLTALES);
}

#[tokio::test]
async fn a_real_value_finds_its_pseudonym_which_no_other_project_shares() {
    let mut server = Server::start();
    server.send(&conversation(1, "ana@example.com", "Call (415) 555-0123.")).await;
    server.send(&conversation(2, "bo@example.com", "Hello.")).await;
    server.restart();
    let found = server.get("/api/v1/workflows?principal=Ana@example.com").await["workflows"].take();
    assert_eq!(found.as_array().unwrap().len(), 1);
    let tags = r#"/jaeger/api/traces?tags={"enduser.id":"ana@example.com"}"#;
    let searches =
        ["/api/v1/search?q=415-555-0123", "/api/v1/search?attribute=enduser.id=ana@example.com"];
    for path in searches.into_iter().chain([tags, "/api/v1/workflows?q=ana@example.com"]) {
        let (answer, trace) =
            (text(&server, path).await, |number| trace_of(&conversation(number, "", "")));
        assert!(answer.contains(&trace(1)) && !answer.contains(&trace(2)), "{path}: {answer}");
    }

    let in_other =
        |request: reqwest::RequestBuilder| request.header("x-tracebaton-project", "other");
    let export = server.export(Signal::Traces, &conversation(1, "ana@example.com", ""));
    in_other(export).send().await.unwrap().error_for_status().unwrap();
    let other =
        crate::harness::json(in_other(server.request(Method::GET, "/api/v1/workflows"))).await;
    let other = other["workflows"][0]["principal"].as_str().unwrap();
    assert!(other.starts_with("[email:") && found[0]["principal"] != other);
}

#[tokio::test]
async fn an_export_imported_again_is_the_same_records() {
    let (server, records) = (Server::start(), planted(1));
    server.send(&records).await;
    server.maintain().await;
    let export = exported(&server, &records).await;
    server.write("export.jsonl", &export);
    succeeds(&server, &["import", "export.jsonl"]);
    assert_eq!(exported(&server, &records).await, export);
}

#[tokio::test]
async fn masking_neither_breaks_json_nor_misses_nested_fields() {
    let server = Server::with_config(
        "[[masking.pattern]]\nname = 'token'\nregex = 'TOKEN=\\S+'\nsecret = true",
    );
    let call = json!({"type": "tool_call", "name": "pay", "arguments": r#"{"number":4111111111111111,"amount":96000}"#});
    let mut s = Scenario::new();
    s.span("step", |s| s).with("handoff.payload", r#"{"cmd":"TOKEN=\"abc123xyz\"","n":1}"#).with(
        "gen_ai.output.messages",
        json!([{"role": "assistant", "parts": [call]}]).to_string(),
    );
    let records = s.records();
    server.send(&records).await;
    assert_lacks(&on_disk(&server.path("data")), &["abc123xyz", "4111111111111111"]);

    let path = format!(
        "/api/v1/traces/{}/spans/{}/content",
        trace_of(&records),
        records[0].span_id().unwrap()
    );
    let content = server.get(&path).await;
    let parse = |text: &Value| text.as_str().unwrap().parse::<Value>().unwrap();
    assert_eq!(parse(&content["handoff.payload"]), json!({"cmd": "[secret]", "n": 1}));
    let arguments = parse(&parse(&content["gen_ai.output.messages"])[0]["parts"][0]["arguments"]);
    assert!(
        arguments["number"].as_str().unwrap().starts_with("[card:") && arguments["amount"] == 96000
    );
}

#[tokio::test]
async fn no_content_is_stored_when_none_is_wanted() {
    let server = Server::with_config("[masking]\nstore_content = false");
    let records = conversation(1, "user:ana", "zzqjxvkmarker");
    server.send(&records).await;
    assert_lacks(&on_disk(&server.path("data")), &["zzqjxvkmarker"]);
    server.maintain().await;
    assert!(exported(&server, &records).await.contains("[content not stored]"));
}

#[tokio::test]
async fn a_missing_or_swapped_key_stops_start_up() {
    let mut server = Server::with_config("keys = 'vault'");
    server.stop();
    assert!(!server.path("data/keys").exists());
    let path = server.path("vault/pseudonym/default.v1.key");
    let key = std::fs::read_to_string(&path).unwrap();
    let complaint =
        |server: &Server| String::from_utf8(server.serve().output().unwrap().stderr).unwrap();

    std::fs::remove_file(&path).unwrap();
    assert!(complaint(&server).contains("default.v1.key is missing"));
    std::fs::write(&path, "ab".repeat(32)).unwrap();
    assert!(complaint(&server).contains("default.v1.key belongs to another store"));
    std::fs::write(&path, format!("\u{feff}{}\r\n", key.trim().to_uppercase())).unwrap();
    server.restart();
}

#[tokio::test]
async fn an_erasure_finds_a_subject_under_every_version_of_the_key() {
    let mut server = Server::start();
    server.send(&conversation(1, "ana@example.com", "")).await;
    server.write("data/keys/pseudonym/default.v2.key", "ab".repeat(32));
    server.restart();
    server.send(&conversation(2, "ana@example.com", "")).await;
    let listed = server.get("/api/v1/workflows").await["workflows"].take();
    assert_ne!(listed[0]["principal"], listed[1]["principal"]);
    assert_eq!(
        erase(&server, json!({"subject": "ana@example.com"})).await["removed"]["workflows"],
        2
    );
}
