//! Passing authority on in tokens.

use reqwest::Method;
use serde_json::{Value, json};
use tracebaton_analysis::scenario::Scenario;

use super::{TRACEPARENT, guarded, status, tool, with};
use crate::check::outcome;
use crate::harness::{Server, eventually};

const PAYLOAD: &str = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";

impl Server {
    /// The token, or the name of the error.
    async fn exchange_in(
        &self,
        traceparent: &str,
        key: &str,
        subject: &str,
        more: &[(&str, &str)],
    ) -> Result<String, String> {
        let form = form_urlencoded::Serializer::new(String::new())
            .append_pair("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange")
            .append_pair("subject_token_type", "urn:ietf:params:oauth:token-type:access_token")
            .append_pair("subject_token", subject)
            .extend_pairs(more)
            .finish();
        let request =
            self.request_as(key, Method::POST, "/oauth/token").header("traceparent", traceparent);
        let answer: Value = request.body(form).send().await.unwrap().json().await.unwrap();
        let text = |name: &str| answer[name].as_str().map(String::from);
        text("access_token").ok_or_else(|| text("error").unwrap())
    }

    async fn exchange(
        &self,
        key: &str,
        subject: &str,
        more: &[(&str, &str)],
    ) -> Result<String, String> {
        self.exchange_in(TRACEPARENT, key, subject, more).await
    }

    async fn admits(&self, token: &str) -> bool {
        let request = self.request_as(token, Method::POST, "/api/v1/decide");
        status(request.json(&tool("read", json!({})))).await != 401
    }
}

fn first_agent(server: &Server) -> String {
    server.agent_key(&["--agent", "a", "--principal", "user:amara", "--scope", "read:* mail"])
}

#[tokio::test]
async fn a_chain_of_tokens_proves_depth_and_is_shown_apart_from_what_was_reported() {
    let server = guarded("");
    let mut s = Scenario::new();
    let records = s
        .agent("a", |s| {
            s.handoff("a", "b", |s| s.agent("b", |s| s)).with("handoff.principal", "user:root")
        })
        .records();
    server.send(&records).await;
    let (trace, span) = (records[1].trace_id().unwrap(), records[1].span_id().unwrap());
    let traceparent = format!("00-{trace}-{span}-01");

    let mut key = first_agent(&server);
    let mut token = key.clone();
    for (receiver, scope) in [("b", "read:* mail"), ("c", "read:x mail"), ("d", "mail")] {
        let grant = [("audience", receiver), ("scope", scope)];
        token = server.exchange_in(&traceparent, &key, &token, &grant).await.unwrap();
        key = server.agent_key(&["--agent", receiver]);
    }
    let own = server.exchange(&key, &token, &[]).await.unwrap();
    let claims = json!({"principal": "user:root", "context": {"depth": 0, "scope": ["admin"]}});
    let answer = server.decide(&own, &with(tool("send_email", json!({})), claims)).await;
    assert_eq!(answer["policies"], json!(["shallow-mail"]));
    let seen = server.rows(
        "SELECT agent, attested, principal, actors, scope FROM decisions WHERE kind = 'call_tool'",
    );
    assert_eq!(seen.await, json!([["d", "chain", "user:amara", ["a", "b", "c"], ["mail"]]]));

    server.maintain().await;
    let handoff = server.get(&format!("/api/v1/workflows/{trace}")).await["handoffs"][0].take();
    assert_eq!(
        (&handoff["principal"], &handoff["attestation"]["principal"]),
        (&json!("user:root"), &json!("user:amara"))
    );
    let shown = outcome(server.run(&["show", &trace.to_string()])).1;
    assert!(shown.contains("✓ attested: a · for user:amara · scope read:* mail"), "{shown}");
}

#[tokio::test]
async fn a_token_that_is_widened_misdirected_altered_or_revoked_is_refused() {
    let server = guarded("");
    let a = first_agent(&server);
    let [b, c] = ["b", "c"].map(|name| server.agent_key(&["--agent", name]));
    let (elsewhere, shared) =
        (server.agent_key(&["--agent", "b", "--project", "other"]), server.agent_key(&[]));
    let grant = [("audience", "b"), ("scope", "read:x"), ("payload_sha256", PAYLOAD)];
    let sent = server.exchange(&a, &a, &grant).await.unwrap();
    let (received, other) = (("received_payload_sha256", PAYLOAD), "1".repeat(64));
    let own = server.exchange(&b, &sent, &[received]).await.unwrap();
    let parts = |token: &str| token.split('.').map(String::from).collect::<Vec<_>>();
    let altered = [&*parts(&sent)[0], &parts(&own)[1], &parts(&sent)[2]].join(".");

    for (key, subject, more, error) in [
        (&b, &sent, &[received, ("scope", "read:x mail")][..], "invalid_scope"),
        (&b, &sent, &[received, ("scope", "read:*")], "invalid_scope"),
        (&c, &sent, &[received], "invalid_request"),
        (&a, &sent, &[received], "invalid_request"),
        (&c, &own, &[], "invalid_request"),
        (&elsewhere, &sent, &[received], "invalid_request"),
        (&b, &altered, &[received], "invalid_request"),
        (&b, &sent, &[], "invalid_request"),
        (&b, &sent, &[("received_payload_sha256", &other)], "invalid_request"),
        (&b, &a, &[], "invalid_request"),
        (&b, &b, &[], "invalid_request"),
        (&b, &own, &[("audience", "outsider")], "invalid_target"),
        (&b, &own, &[("audience", "c"), ("audience", "d")], "invalid_target"),
        (&shared, &sent, &[received], "invalid_client"),
        (&own, &own, &[], "invalid_client"),
    ] {
        assert_eq!(server.exchange(key, subject, more).await, Err(error.into()), "{more:?}");
    }
    assert_eq!(
        server.rows("SELECT count(*) FROM decisions WHERE outcome = 'deny'").await,
        json!([[11]])
    );

    assert!(server.admits(&own).await);
    // Its sender holds it too, so it cannot stand for its receiver.
    assert!(!server.admits(&sent).await && !server.admits(&altered).await);
    assert_eq!(status(server.request_as(&own, Method::POST, "/auth/session")).await, 400);
    server.run_json(&["keys", "revoke", &b]);
    assert!(!server.admits(&own).await);
}

#[tokio::test]
async fn a_token_expires_and_no_exchange_prolongs_it() {
    let mut server = guarded("token_lifetime = '4s'");
    let (a, b) = (first_agent(&server), server.agent_key(&["--agent", "b"]));
    let sent = server.exchange(&a, &a, &[("audience", "b")]).await.unwrap();
    server.write("config.toml", "[control]\ntoken_lifetime = '1h'");
    server.restart();
    // On a slow machine it may have expired already.
    if let Ok(own) = server.exchange(&b, &sent, &[]).await {
        eventually("it has expired", async || (!server.admits(&own).await).then_some(())).await;
    }
    assert_eq!(server.exchange(&b, &sent, &[]).await, Err("invalid_request".into()));
}
