//! Tool calls over MCP.

use super::*;

fn call(tool: &str, arguments: Value) -> Value {
    rpc("tools/call", json!({"name": tool, "arguments": arguments}))
}

fn returns(text: &str, is_error: bool) -> Value {
    result(json!({"content": [{"type": "text", "text": text}], "isError": is_error}))
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_is_recorded_with_its_result_and_only_its_trace_context_changes() {
    let gateway = Gateway::start().await;
    let progress = json!({"jsonrpc": "2.0", "method": "notifications/progress", "params": {}});
    gateway.will_stream_all([progress, returns("Rain", false)]);
    let parent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-00";
    let request = format!(
        r#"{{"jsonrpc":"2.0","id":7,"method":"tools/call","new":1.0,
        "params":{{"name":"weather","arguments":{{"n": 1e3}},"_meta":{{"traceparent":"{parent}"}}}}}}"#
    );
    let answer = send(gateway.post("/tools", &request)).await;
    let seen = gateway.last_seen();
    let onward = seen.headers["traceparent"].to_str().unwrap();
    assert_eq!((seen.uri.as_str(), answer.trace()), ("/mcp", &parent[3..35]));
    assert_eq!(seen.body, request.replace(parent, onward));
    let step = &gateway.steps(answer.trace(), 1, "tool_call").await[0];
    assert_eq!([texts(step, "input"), texts(step, "output")], [[r#"{"n": 1e3}"#], ["Rain"]]);
    assert_eq!(
        [&step["name"], &step["agent"], &step["span_id"]],
        ["weather", "planner", &onward[36..52]]
    );

    gateway.will_say(returns("No such city", true));
    let answer = send(gateway.post("/tools/mcp", call("weather", json!({})))).await;
    assert_eq!(gateway.steps(answer.trace(), 1, "tool_call").await[0]["outcome"], "failed");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refusal_is_a_json_rpc_error_and_never_reaches_the_server() {
    let gateway = Gateway::start().await;
    let post = |body: Value| gateway.post("/tools", body);
    for (request, status, code, id) in [
        (post(call("delete", json!({}))), 200, -31001, json!(7)),
        (post(rpc("resources/read", json!({"uri": "secret:plan"}))), 200, -31001, json!(7)),
        (post(call("pay", json!({}))), 200, -31002, json!(7)),
        (post(call("delete", json!({}))).header("mcp-name", "weather"), 400, -32020, json!(7)),
        (post(rpc("tools/run", json!({}))), 200, -32601, json!(7)),
        (
            post(rpc("tools/run", json!({}))).header("mcp-protocol-version", "2026-07-28"),
            404,
            -32601,
            json!(7),
        ),
        (post(json!([call("weather", json!({}))])), 400, -32600, Value::Null),
        (gateway.post("/tools", "{"), 400, -32700, Value::Null),
    ] {
        let answer = send(request).await;
        let body = answer.json();
        assert_eq!(
            (answer.status.as_u16(), &body["error"]["code"], &body["id"]),
            (status, &json!(code), &id)
        );
    }
    assert!(gateway.seen().is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_held_call_passes_once_when_tried_again_under_a_new_id() {
    let gateway = Gateway::start().await;
    let mut payment = call("pay", json!({"amount": 5}));
    let held = send(gateway.post("/tools", &payment)).await;
    let approval = held.header("x-tracebaton-approval");
    assert_eq!(
        held.json()["error"]["data"],
        json!({"reason": "approval_required", "approval": approval})
    );
    gateway.approve(&held).await;
    (payment["id"], payment["params"]["_meta"]) = (json!("new"), json!({"progressToken": 2}));
    let again = || gateway.post("/tools", &payment).header("x-tracebaton-approval", approval);
    gateway.will_say(returns("Paid", false));
    assert_eq!(send(again()).await.json(), returns("Paid", false));
    assert_eq!(send(again()).await.json()["error"]["code"], -31001);
    assert_eq!(gateway.seen().len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_session_passes_unrecorded_and_its_stream_ends_with_the_key() {
    let gateway = Gateway::start().await;
    gateway.will_answer(([("mcp-session-id", "s1")], axum::Json(result(json!({})))));
    let opened = send(gateway.post("/tools", rpc("initialize", json!({})))).await;
    assert_eq!(opened.header("mcp-session-id"), "s1");

    let feed = gateway.will_stream();
    feed.send(Ok(": open\n\n".into())).unwrap();
    let listening = gateway.get("/tools").header("mcp-session-id", "s1").send().await.unwrap();
    assert_eq!(gateway.last_seen().headers["mcp-session-id"], "s1");
    gateway.server.run_json(&["keys", "revoke", &gateway.key]);
    assert_eq!(listening.text().await.unwrap(), ": open\n\n");
    feed.closed().await;
    assert_eq!(gateway.server.get("/api/v1/stats").await["workflows"], 0);
}
