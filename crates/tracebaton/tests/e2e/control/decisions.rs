//! Deciding, the records that it leaves, and the policy files.

use reqwest::Method;
use serde_json::{Value, json};
use tracebaton_analysis::scenario::Scenario;
use tracebaton_model::{Receipt, Signal, otlp};

use super::{POLICIES, TRACE, guarded, prepared, status, tool, with};
use crate::check::outcome;
use crate::harness::{Server, eventually, json};
use crate::privacy::erase;

#[tokio::test]
async fn a_decision_outlasts_a_kill_joins_its_workflow_and_enters_the_ledger() {
    let mut server = guarded("[sampling]\nquiet_traces = 0.0");
    let key = server.agent_key(&["--agent", "billing"]);
    let records = Scenario::new().agent("billing", |s| s).records();
    let (trace, span) = (records[0].trace_id().unwrap(), records[0].span_id().unwrap());
    server.send(&records).await;
    let mut ids = Vec::new();
    for (amount, decision, policy) in
        [(99.5, "allow", "anything"), (10000.5, "deny", "payment-limit")]
    {
        let call = tool("pay", json!({"amount": amount, "to": "zebrafish@example.com"}));
        let request = server.request_as(&key, Method::POST, "/api/v1/decide").json(&call);
        let answer = json(request.header("traceparent", format!("00-{trace}-{span}-00"))).await;
        assert_eq!(
            (&answer["decision"], &answer["policies"]),
            (&json!(decision), &json!([policy]))
        );
        ids.push(answer["id"].clone());
    }
    server.restart();

    let query = "SELECT id, outcome, origin, attested FROM decisions ORDER BY time";
    let row = |id, outcome| json!([id, outcome, "control_point", "agent"]);
    for _ in ["open", "sealed"] {
        assert_eq!(server.rows(query).await, json!([row(&ids[0], "allow"), row(&ids[1], "deny")]));
        let workflow = server.get(&format!("/api/v1/workflows/{trace}")).await;
        let [finding] = &workflow["findings"].as_array().unwrap()[..] else { panic!("{workflow}") };
        assert_eq!(
            (&finding["kind"], &finding["agent"]),
            (&json!("policy_denied"), &json!("billing"))
        );
        assert!(finding["message"].as_str().unwrap().ends_with("no payment above 10,000"));
        server.maintain().await;
    }
    assert_eq!(outcome(server.run(&["verify", "--data", "data"])).0, 0);

    let steps = format!("/api/v1/workflows/{trace}/steps");
    let shown = server.get(&steps).await.to_string();
    assert!(shown.contains("10000.5") && !shown.contains("zebrafish"), "{shown}");
    server.key = server.key_for("viewer", "default").await;
    let shown = server.get(&steps).await.to_string();
    assert!(shown.contains("payment-limit") && !shown.contains("10000.5"), "{shown}");
}

#[tokio::test]
async fn the_credential_is_believed_over_the_request() {
    let server = guarded("");
    let bound = ["--agent", "billing", "--principal", "user:amara", "--scope", "read:* pay"];
    let (own, shared) = (server.agent_key(&bound), server.agent_key(&[]));
    let as_agent = |name: &str| with(tool("read", json!({})), json!({"agent": name}));
    for (key, name, decision) in [
        (&own, "billing", "allow"),
        (&own, "treasury", "deny"),
        (&shared, "billing", "deny"),
        (&shared, "treasury", "allow"),
    ] {
        assert_eq!(server.decide(key, &as_agent(name)).await["decision"], decision, "{name}");
    }
    let context =
        json!({"scope": "read:x admin", "actors": ["a", "b", "c", "billing"], "depth": 0});
    let claims = json!({"principal": "user:root", "context": context});
    let answer = server.decide(&own, &with(tool("send_email", json!({})), claims)).await;
    assert_eq!(answer["policies"], json!(["shallow-mail"]));

    let seen = server.rows("SELECT agent, attested, principal, scope FROM decisions ORDER BY time");
    let billing = |scope| json!(["billing", "agent", "user:amara", scope]);
    let (whole, reported) =
        (billing(json!(["read:*", "pay"])), |it| json!([it, "nothing", null, []]));
    let expected = [
        whole.clone(),
        whole,
        reported("billing"),
        reported("treasury"),
        billing(json!(["read:x"])),
    ];
    assert_eq!(seen.await, json!(expected));
}

#[tokio::test]
async fn telemetry_cannot_pose_as_the_control_point() {
    let server = guarded("");
    let key = server.agent_key(&["--agent", "a"]);
    server.decide(&key, &json!({"action": "hand_off", "resource": "b"})).await;
    let exported = outcome(server.run(&["export", TRACE])).1;
    let forged = exported.replace(
        TRACE,
        &Scenario::new().span("", |s| s).records()[0].trace_id().unwrap().to_string(),
    );
    let mut records =
        otlp::json::decode(Signal::Logs, forged.trim().as_bytes(), &Receipt::default())
            .unwrap()
            .records;
    records.extend(
        Scenario::new().agent("a", |s| s.handoff("a", "b", |s| s.agent("b", |s| s))).records(),
    );
    server.send(&records).await;

    let workflow =
        server.get(&format!("/api/v1/workflows/{}", records[0].trace_id().unwrap())).await;
    let decision = &workflow["decisions"][0];
    assert_eq!((&decision["origin"], &decision["ruling"]), (&json!("telemetry"), &Value::Null));
    assert_eq!(workflow["handoffs"][0]["attestation"], Value::Null);
}

#[tokio::test]
async fn naming_an_erased_trace_does_not_hide_a_call() {
    let server = guarded("");
    let (key, call) = (server.agent_key(&[]), tool("read", json!({})));
    server.decide(&key, &call).await;
    erase(&server, json!({"workflow": TRACE})).await;
    let answer = server.decide(&key, &call).await;
    assert_eq!(server.rows("SELECT id FROM decisions").await, json!([[answer["id"]]]));
}

#[tokio::test]
async fn nothing_is_permitted_by_default_and_record_mode_enforces_nothing() {
    let call = json!({"agent": "a", "action": "call_tool", "resource": "pay", "context": {"amount": 20000}});
    assert_eq!(Server::start().post("/api/v1/decide", call.clone()).await["decision"], "deny");

    let mut server = prepared("mode = 'record'");
    server.restart();
    for (call, would_be) in [(call, "deny"), (tool("refund", json!({})), "needs_approval")] {
        let answer = server.post("/api/v1/decide", call).await;
        assert_eq!((&answer["decision"], &answer["would_be"]), (&json!("allow"), &json!(would_be)));
    }
    let findings = server.rows("SELECT severity, message FROM findings").await;
    let message = "the control point would have refused a the tool pay: forbidden by payment-limit: \
                   no payment above 10,000";
    assert_eq!(findings, json!([["info", message]]));
}

#[tokio::test]
async fn a_request_that_could_be_read_two_ways_is_refused() {
    let server = guarded("");
    let long = format!(r#""agent":"{}""#, "a".repeat(300));
    for members in [
        r#""context":{"arguments":{"amount":20000,"amount":1}}"#,
        r#""context":{"amount":20000,"amount":1}"#,
        r#""context":{"arguments":{"amount":20000},"arguments":{"amount":1}}"#,
        r#""context":{"arguments":{"amount":1},"amount":20000}"#,
        r#""context":{"arguments":"{\"amount\":1}"}"#,
        r#""context":{"depth":-1}"#,
        r#""resource":"read""#,
        r#""arguments":{"amount":20000}"#,
        &long,
    ] {
        let body = format!(r#"{{"action":"call_tool","resource":"pay",{members}}}"#);
        let request = server.request(Method::POST, "/api/v1/decide").body(body);
        let status = status(request.header("content-type", "application/json")).await;
        assert!(matches!(status, 400 | 422), "{members}: {status}");
    }
}

#[tokio::test]
async fn changed_files_take_effect_and_faulty_ones_do_not() {
    let mut server = prepared("");
    let faulty = "\n\nforbid (principal, action, resource) when { context.dept > 1 };";
    server.write("policies/new.cedar", faulty);
    let (code, _, error) = outcome(server.serve().output().unwrap());
    assert!(code == 2 && error.contains("new.cedar: line 3: "), "{error}");
    server.write("policies/new.cedar", "");
    server.restart();

    std::fs::create_dir(server.path("policies/more")).unwrap();
    server.write(
        "policies/more/READ.CEDAR",
        "\u{feff}forbid (principal, action,\r\n resource is Tool);\r\n",
    );
    let denial = async || {
        let answer = server.post("/api/v1/decide", tool("read", json!({}))).await;
        (answer["decision"] == "deny").then(|| answer["policies"].clone())
    };
    assert_eq!(
        eventually("the new policy is in force", denial).await,
        json!(["more/READ.CEDAR:1"])
    );
    server.write("policies/new.cedar", faulty);
    let is_refused = async || server.get("/api/v1/policies").await["error"].as_str().map(drop);
    eventually("the fault is reported", is_refused).await;
    assert!(denial().await.is_some());
    let changes = server.get("/api/v1/audit?action=policies.change").await;
    assert_eq!(changes["entries"].as_array().unwrap().len(), 2);
}

#[tokio::test]
async fn policies_are_tried_on_decisions_and_on_plain_telemetry() {
    let server = guarded("");
    let records = Scenario::new()
        .agent("billing", |s| {
            s.tool("pay", r#"{"amount":700}"#, "ok")
                .tool("pay", r#"{"amount":7}"#, "ok")
                .tool_around("pay", |s| s)
        })
        .records();
    server.send(&records).await;
    server
        .decide(&server.agent_key(&["--agent", "clerk"]), &tool("pay", json!({"amount": 900})))
        .await;
    // Its denial was not the policies', so they are not asked again.
    let impostor = with(tool("read", json!({})), json!({"agent": "clerk"}));
    server.decide(&server.agent_key(&[]), &impostor).await;
    server.write("stricter.cedar", POLICIES.replace("10000", "500"));
    server.write("traces.jsonl", crate::check::json_lines(&records));

    for (paths, denied) in [(&[][..], 2), (&["traces.jsonl"], 1)] {
        let command = [&["policies", "test", "stricter.cedar", "--json"], paths].concat();
        let (code, printed, error) = outcome(server.run(&command));
        let result: Value = printed.parse().expect(&error);
        let counts =
            ["allow", "deny", "unverified", "changed"].map(|it| result[it].as_u64().unwrap());
        assert_eq!((code, counts), (1, [1, denied, 1, denied]), "{result}");
    }
    assert_eq!(outcome(server.run(&["policies", "test", "policies"])).0, 0);
}
