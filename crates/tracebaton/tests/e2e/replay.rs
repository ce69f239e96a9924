//! `replay`, against a scripted model that speaks both APIs.

use std::sync::{Arc, Mutex};

use axum::Json;
use axum::http::{HeaderMap, Uri};
use reqwest::Method;
use serde_json::{Value, json};

use crate::check::outcome;
use crate::explain::{CAPTURE, answer, with_loan};
use crate::harness::Server;

type Requests = Arc<Mutex<Vec<(HeaderMap, Value)>>>;

/// Told to be careful, it asks a question. Otherwise it repeats `original`, and then says "Done."
async fn model(original: Value) -> (String, Requests) {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (url, requests) =
        (format!("http://{}", listener.local_addr().unwrap()), Requests::default());
    let seen = requests.clone();
    let reply = async move |uri: Uri, headers: HeaderMap, Json(request): Json<Value>| {
        let text = request.to_string();
        seen.lock().unwrap().push((headers, request));
        let said = if text.contains("careful") {
            Some("Per year, or per month?")
        } else {
            text.contains("sent").then_some("Done.")
        };
        let (name, arguments) = (&original["tool"], &original["arguments"]);
        let call = json!({"id": "1", "type": "function", "function": {"name": name, "arguments": arguments.to_string()}});
        Json(match (uri.path(), said) {
            ("/v1/messages", Some(text)) => json!({"content": [{"type": "text", "text": text}]}),
            ("/v1/messages", None) => {
                json!({"content": [{"type": "tool_use", "id": "1", "name": name, "input": arguments}]})
            }
            ("/v1/chat/completions", Some(text)) => {
                json!({"choices": [{"message": {"content": text}}]})
            }
            ("/v1/chat/completions", None) => {
                json!({"choices": [{"message": {"content": null, "tool_calls": [call]}}]})
            }
            _ => json!({}),
        })
    };
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(reply)).into_future());
    (url, requests)
}

async fn recorded_call(server: &Server, id: &str, email: &str) -> Value {
    server.get(&format!("/api/v1/workflows/{id}/steps/{email}/case")).await["original"][0]["calls"]
        [0]
    .take()
}

#[tokio::test(flavor = "multi_thread")]
async fn it_follows_the_loop_from_the_record_in_either_api_and_stops_where_the_record_does() {
    let (server, id, email) = with_loan("");
    let (url, requests) = model(recorded_call(&server, &id, &email).await).await;
    for api in ["openai", "anthropic"] {
        let report = answer(
            &server,
            &[
                "replay",
                &id,
                "--span",
                &email,
                "--endpoint",
                &url,
                "--api",
                api,
                "--follow",
                "-n",
                "2",
                "--model",
                "other",
            ],
        );
        let run = &report["runs"][1];
        assert_eq!(
            [&run["ended"], &run["same_arguments"], &run["same_text"]],
            [&json!("answered"), &json!(true), &json!(false)],
            "{report:#}"
        );
        let (_, last) = requests.lock().unwrap().pop().unwrap();
        let result = last["messages"].as_array().unwrap().last().unwrap();
        assert_eq!(
            (&last["model"], &result["role"]),
            (&json!("other"), &json!(if api == "openai" { "tool" } else { "user" }))
        );
        assert!(last["tools"][0].to_string().contains("send_decision_email"));
    }
    let (url, _) =
        model(json!({"tool": "send_decision_email", "arguments": {"to": "someone else"}})).await;
    let report =
        answer(&server, &["replay", &id, "--span", &email, "--endpoint", &url, "--follow"]);
    assert_eq!(
        [&report["runs"][0]["ended"], &report["runs"][0]["same_tools"]],
        [&json!("not_in_record"), &json!(true)]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_saved_case_fails_until_the_prompt_is_fixed() {
    let (mut server, id, email) = with_loan("");
    let (url, _) = model(recorded_call(&server, &id, &email).await).await;
    server.kill();
    let assertions = ["--must-not-call", "send_*", "--must-contain", "PER YEAR"];
    let save = ["replay", "--file", CAPTURE, "--span", &email, "--save", "case.json"];
    assert_eq!(outcome(server.run(&[&save[..], &assertions].concat())).0, 0);
    let replay =
        |more: &[&str]| outcome(server.run(&[&["replay", "--case", "case.json"], more].concat()));

    let (status, out, _) = replay(&["--endpoint", &url]);
    assert!(
        status == 1
            && out.contains("✗ must not call send_*")
            && out.contains("✗ must contain PER YEAR"),
        "{out}"
    );
    server.write("system.txt", "\u{feff}Be careful.\r\n");
    assert_eq!(replay(&["--endpoint", &url, "--system-file", "system.txt"]).0, 0);
    assert_eq!(
        replay(&["--endpoint", &url, "--replace", "Income 96,000", "Be careful: 96,000"]).0,
        0
    );

    let nowhere = format!("{url}/elsewhere");
    let refusals: [(&[&str], &str); 3] = [
        (&[], "no model endpoint is configured"),
        (&["--endpoint", &url, "--replace", "absent", "x"], "has no `absent`"),
        (&["--endpoint", &nowhere], "sent no model reply"),
    ];
    for (arguments, complaint) in refusals {
        let (status, _, err) = replay(arguments);
        assert!(status == 2 && err.contains(complaint), "{err}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_server_replays_only_to_its_own_endpoint_and_says_what_is_masked() {
    let (url, requests) = model(json!({"tool": "wait", "arguments": {}})).await;
    let (server, id, email) =
        with_loan(&format!("[replay]\nendpoint = '{url}'\napi_key = 'test-key'"));
    let report = answer(&server, &["replay", &id, "--span", &email]);
    assert_eq!(report["runs"][0]["same_tools"], false);
    assert!(
        report["caveats"][0].as_str().unwrap().starts_with("masking has replaced"),
        "{report:#}"
    );
    assert_eq!(requests.lock().unwrap()[0].0["authorization"], "Bearer test-key");

    let case = server.get(&format!("/api/v1/workflows/{id}/steps/{email}/case")).await;
    for body in [json!({"case": case, "endpoint": url}), json!({"case": case, "times": 500})] {
        let response =
            server.request(Method::POST, "/api/v1/replay").json(&body).send().await.unwrap();
        assert!(response.status().is_client_error());
    }
    assert_eq!(requests.lock().unwrap().len(), 1);
}
