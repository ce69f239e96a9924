//! Alerts, as a receiver on this machine gets them.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode};
use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use tracebaton_analysis::scenario::Scenario;
use tracebaton_model::Record;

use crate::harness::{Server, eventually};

/// Keeps the requests that it accepts.
#[derive(Clone, Default)]
pub struct Receiver {
    pub url: String,
    pub taken: Arc<Mutex<Vec<(HeaderMap, String)>>>,
    pub refusing: Arc<AtomicBool>,
}

impl Receiver {
    pub async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/hook", listener.local_addr().unwrap());
        let receiver = Self { url, ..Self::default() };
        let it = receiver.clone();
        let router = axum::Router::new().fallback(async move |headers: HeaderMap, body: String| {
            if it.refusing.load(Ordering::SeqCst) {
                return StatusCode::SERVICE_UNAVAILABLE;
            }
            it.taken.lock().unwrap().push((headers, body));
            StatusCode::NO_CONTENT
        });
        tokio::spawn(axum::serve(listener, router).into_future());
        receiver
    }

    pub fn bodies(&self) -> Vec<Value> {
        self.taken.lock().unwrap().iter().map(|(_, body)| body.parse().unwrap()).collect()
    }

    /// The groups of all webhooks so far, once they hold this many findings with this change.
    async fn groups(&self, change: &str, findings: u64) -> Vec<Value> {
        eventually(&format!("{findings} findings are {change}"), async || {
            let groups = self
                .bodies()
                .into_iter()
                .flat_map(|it| it["data"]["groups"].as_array().cloned().unwrap());
            let groups: Vec<_> = groups.filter(|group| group["change"] == change).collect();
            let count: u64 = groups.iter().map(|group| group["count"].as_u64().unwrap()).sum();
            (count >= findings).then_some(groups)
        })
        .await
    }
}

/// A workflow in which `receiver` acts beyond the scope that `a` gave it.
pub fn overreach(number: u32, receiver: &str) -> Vec<Record> {
    let mut s = Scenario::numbered(number);
    s.agent("a", |s| {
        s.handoff("a", receiver, |s| {
            s.agent(receiver, |s| s.tool_around("look_up", |s| s))
                .with("handoff.effective_scope", "admin")
        })
        .with("handoff.scope", "read")
    });
    s.records()
}

fn overreaches(numbers: std::ops::Range<u32>) -> Vec<Record> {
    numbers.flat_map(|number| overreach(number, "b")).collect()
}

fn webhook_to(receiver: &Receiver) -> String {
    format!("[[alert]]\nwebhook = '{}'\n", receiver.url)
}

#[tokio::test]
async fn a_thousand_of_one_fault_arrive_signed_grouped_and_before_the_workflows_end() {
    let receiver = Receiver::start().await;
    let server = Server::with_config(&format!("seal_after = '1h'\n{}", webhook_to(&receiver)));
    let mut running = overreaches(0..1000);
    running.retain(|record| record.as_span().is_some_and(|span| span.parent_id.is_some()));
    server.send(&running).await;

    let groups = receiver.groups("raised", 1000).await;
    assert!(groups.len() < 5, "{} alerts", groups.len());
    assert_eq!(groups[0]["message"], "b acted with admin, which a did not grant");
    assert_eq!(
        groups.iter().map(|it| it["findings"].as_array().unwrap().len()).sum::<usize>(),
        1000
    );

    let secret = std::fs::read_to_string(server.path("data/keys/webhook.secret")).unwrap();
    let key = BASE64_STANDARD.decode(secret.trim().strip_prefix("whsec_").unwrap()).unwrap();
    for (headers, body) in receiver.taken.lock().unwrap().iter() {
        let header = |name: &str| headers[format!("webhook-{name}")].to_str().unwrap();
        let mac = Hmac::<sha2::Sha256>::new_from_slice(&key).unwrap();
        let mac = mac.chain_update(format!("{}.{}.{body}", header("id"), header("timestamp")));
        assert_eq!(
            header("signature"),
            format!("v1,{}", BASE64_STANDARD.encode(mac.finalize().into_bytes()))
        );
    }
}

#[tokio::test]
async fn every_alert_outlasts_a_receiver_that_is_down_and_a_server_that_is_killed() {
    let receiver = Receiver::start().await;
    receiver.refusing.store(true, Ordering::SeqCst);
    let mut server = Server::with_config(&webhook_to(&receiver));
    server.send(&overreaches(0..10)).await;
    eventually("a delivery fails", async || server.log().contains("answered 503").then_some(()))
        .await;
    server.send(&overreaches(10..20)).await;
    server.restart();
    server.send(&overreaches(20..30)).await;
    server.stop();
    server.restart();
    receiver.refusing.store(false, Ordering::SeqCst);
    receiver.groups("raised", 30).await;

    // Re-delivered records raise nothing again.
    server.send(&overreaches(0..31)).await;
    let groups = receiver.groups("raised", 31).await;
    let told = groups.iter().flat_map(|it| it["findings"].as_array().unwrap());
    let mut told: Vec<_> = told.map(|it| it["id"].as_str().unwrap()).collect();
    let stored = server.get("/api/v1/findings").await;
    let mut stored: Vec<_> = stored["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["id"].as_str().unwrap())
        .collect();
    told.sort();
    stored.sort();
    assert_eq!(told, stored);
}

#[tokio::test]
async fn a_deadline_fires_after_a_restart_and_is_withdrawn_when_the_task_turns_up() {
    let receiver = Receiver::start().await;
    let mut server = Server::prepare(&format!("rules = 'rules.toml'\n{}", webhook_to(&receiver)));
    server.write("rules.toml", "[[workflow]]\norphan_after = '3s'");
    server.restart();
    let mut s = Scenario::new();
    let mut link = None;
    s.agent("a", |s| {
        link = Some(s.handoff("a", "b", |s| s).link());
        s
    });
    server.send(&s.records()).await;
    server.maintain().await;
    server.restart();
    let raised = receiver.groups("raised", 1).await;
    assert_eq!(raised[0]["kind"], "orphaned_task");

    server.send(&s.trace(|s| s.agent("b", |s| s).linked(&link.unwrap())).records()).await;
    let withdrawn = receiver.groups("withdrawn", 1).await;
    assert_eq!(withdrawn[0]["findings"][0]["id"], raised[0]["findings"][0]["id"]);
    assert_eq!(receiver.bodies().last().unwrap()["type"], "findings.resolved");
}

#[tokio::test]
async fn alerts_quote_no_content_and_names_stay_text() {
    let (webhook, slack) = (Receiver::start().await, Receiver::start().await);
    let config =
        format!("rules = 'rules.toml'\n{}[[alert]]\nslack = '{}'", webhook_to(&webhook), slack.url);
    let mut server = Server::prepare(&config);
    server.write(
        "rules.toml",
        "[[workflow]]\n[[workflow.handoff]]\nedge = '* -> *'\nschema = 'n.json'",
    );
    server.write("n.json", r#"{"additionalProperties": {"type": "number"}}"#);
    server.restart();
    let (mut s, name) = (Scenario::new(), "<!channel> & `b`");
    s.agent("a", |s| {
        s.handoff("a", name, |s| s.agent(name, |s| s))
            .with("handoff.payload", r#"{"quince": "quince"}"#)
    });
    server.send(&s.records()).await;

    assert!(server.get("/api/v1/findings").await.to_string().contains("quince"));
    assert!(!json!(webhook.groups("raised", 1).await).to_string().contains("quince"));
    let message = eventually("Slack is told", async || slack.bodies().pop()).await;
    let text = message["text"].as_str().unwrap();
    assert!(
        text.ends_with(
            "handed &lt;!channel&gt; &amp;  b  breaks n.json#/additionalProperties/type`"
        ),
        "{text}"
    );
}

#[tokio::test]
async fn a_muted_group_alerts_no_more_and_others_still_do() {
    let receiver = Receiver::start().await;
    let server = Server::with_config(&webhook_to(&receiver));
    server.send(&overreach(0, "b")).await;
    let group = receiver.groups("raised", 1).await[0]["id"].as_str().unwrap().to_owned();
    server.post(&format!("/api/v1/findings/{group}/status"), json!({"status": "muted"})).await;
    receiver.groups("muted", 1).await;
    server.send(&[overreach(1, "b"), overreach(2, "c")].concat()).await;
    let raised = receiver.groups("raised", 2).await;
    assert_eq!(
        raised.iter().map(|it| it["receiver"].as_str().unwrap()).collect::<Vec<_>>(),
        ["b", "c"]
    );
}

#[test]
fn a_bad_target_stops_the_start_and_says_why() {
    for (table, cause) in [
        ("min_severity = 'error'", "exactly one of"),
        ("webhook = 'example.com/hook'", "starts with http://"),
        ("webhook = 'http://localhost/'\nsecret = 'hunter2'", "24 random bytes"),
        ("webhook = 'http://localhost/'\nmin_severity = 'warn'", "did you mean `warning`"),
    ] {
        let output = Server::prepare(&format!("[[alert]]\n{table}")).serve().output().unwrap();
        let error = String::from_utf8(output.stderr).unwrap();
        assert!(error.contains(cause) && error.contains("line "), "{error}");
        assert_eq!(output.status.code(), Some(2));
    }
}
