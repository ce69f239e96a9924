//! Events for a SIEM. `tests/control` validates them against the schema.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode};
use serde_json::{Value, json};

use super::{guarded, tool, with};
use crate::harness::{eventually, json};
use crate::privacy::{erase, on_disk};

#[tokio::test]
async fn every_event_outlasts_an_outage_and_a_kill_but_not_an_erasure() {
    let (is_up, events) =
        (Arc::new(AtomicBool::new(false)), Arc::new(Mutex::new(Vec::<Value>::new())));
    let (up, taken) = (is_up.clone(), events.clone());
    let collect = async move |headers: HeaderMap, body: String| {
        if !up.load(SeqCst) || headers["authorization"] != "Splunk t0ken" {
            return StatusCode::SERVICE_UNAVAILABLE;
        }
        let lines = body.lines().map(|line| line.parse::<Value>().unwrap()["event"].take());
        taken.lock().unwrap().extend(lines);
        StatusCode::OK
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let config =
        format!("[siem]\nsplunk = 'http://{}'\ntoken = 't0ken'", listener.local_addr().unwrap());
    let router =
        axum::Router::new().route("/services/collector/event", axum::routing::post(collect));
    tokio::spawn(axum::serve(listener, router).into_future());

    let mut server = guarded(&config);
    let key = server.agent_key(&["--agent", "billing"]);
    let erased = with(tool("read", json!({})), json!({"principal": "user:zebrafish"}));
    json(server.request_as(&key, reqwest::Method::POST, "/api/v1/decide").json(&erased)).await;
    server.maintain().await;
    erase(&server, json!({"subject": "user:zebrafish"})).await;
    assert!(!on_disk(&server.path("data")).contains("zebrafish"));
    let mut expected = HashSet::new();
    for amount in (10_001..10_002).chain(0..250) {
        let answer =
            server.decide(&key, &tool("pay", json!({"amount": amount, "memo": "okapi"}))).await;
        expected.insert(format!("decision:{}", answer["id"].as_str().unwrap()));
    }
    server.restart();
    is_up.store(true, SeqCst);

    let text = |it: &Value| it.as_str().unwrap_or_default().to_owned();
    expected.extend(["policy_denied", "key.create", "erasure.request"].map(String::from));
    eventually("every event has come", async || {
        let events = events.lock().unwrap();
        let names = events.iter().flat_map(|it| {
            [&it["metadata"]["uid"], &it["finding_info"]["title"], &it["api"]["operation"]]
                .map(text)
        });
        expected.is_subset(&names.collect()).then_some(())
    })
    .await;
    let all = json!(*events.lock().unwrap()).to_string();
    assert!(!all.contains("zebrafish") && !all.contains("okapi"));
}
