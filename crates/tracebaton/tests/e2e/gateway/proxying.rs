//! What holds for every protocol: where requests go, what crosses, and how they end.

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn bodies_cross_byte_for_byte_and_credentials_do_not() {
    let gateway = Gateway::start().await;
    let request =
        r#"{ "new":[1.0, 18446744073709551617, "\u00e9", null],"model" : "small","messages":[] }"#;
    let reply = "{\"choices\": [],  \"newer\":1E2}\n";
    let headers = [("x-request-id", "r1"), ("set-cookie", "session=theirs")];
    gateway.will_answer((headers, reply));
    let sent = gateway.post(CHAT, request).header("x-title", "mine").header("x-tenant", "theirs");
    let sent = ["cookie", "api-key", "x-api-key", "x-http-method-override"]
        .iter()
        .fold(sent, |sent, name| sent.header(*name, &gateway.key));
    let answer = send(sent).await;
    assert_eq!((answer.text.as_str(), answer.header("x-request-id")), (reply, "r1"));
    assert!(!answer.headers.contains_key("set-cookie"));

    let seen = gateway.last_seen();
    assert_eq!((seen.uri.as_str(), seen.body.as_str()), ("/v1/chat/completions", request));
    assert_eq!(seen.headers["authorization"], format!("Bearer {UPSTREAM_KEY}"));
    assert_eq!([&seen.headers["x-title"], &seen.headers["x-tenant"]], ["mine", "ours"]);
    assert!(seen.headers.values().all(|it| !it.to_str().unwrap().contains(&gateway.key)));
}

#[tokio::test(flavor = "multi_thread")]
async fn no_path_leaves_the_upstreams_own() {
    let gateway = Gateway::start().await;
    for path in [
        "/llm/v1/../admin",
        "/llm/v1/models/..",
        "/llm/v1/models/%2E%2e",
        "/llm/v1/models/..%2f..%2fadmin",
        "/llm/v1/models/%252e%252e",
        "/llm/v1/models/..;",
        "/llm/v1/models/a\\..\\..",
        "/llm//v1/models",
        "/llm/v1/files",
        "/tools/admin",
        "/reviewer/../tasks/1",
        "/nowhere/v1/models",
    ] {
        // An HTTP client would tidy the path first.
        let address = gateway.server.url.trim_start_matches("http://");
        let mut socket = tokio::net::TcpStream::connect(address).await.unwrap();
        let head = format!("host: {address}\r\nconnection: close\r\nx-api-key: {}", gateway.key);
        let request = format!("GET /gateway{path} HTTP/1.1\r\n{head}\r\n\r\n");
        socket.write_all(request.as_bytes()).await.unwrap();
        let mut answer = String::new();
        socket.read_to_string(&mut answer).await.unwrap();
        assert!(["400", "404"].contains(&&answer[9..12]), "{path}: {answer}");
    }
    assert!(gateway.seen().is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn the_upstreams_errors_pass_but_not_its_redirects_or_its_doubts_about_our_key() {
    let gateway = Gateway::start().await;
    let limited = r#"{"error":{"type":"rate_limit_error","message":"Slow down"}}"#;
    gateway.will_answer((StatusCode::TOO_MANY_REQUESTS, [("retry-after", "3")], limited));
    let answer = send(gateway.post(CHAT, chat("small", "Hello"))).await;
    assert_eq!((answer.status.as_u16(), answer.header("retry-after")), (429, "3"));
    assert_eq!(answer.text, limited);
    let call = &gateway.steps(answer.trace(), 1, "model_call").await[0];
    assert_eq!((&call["outcome"], &call["error"]), (&json!("failed"), &json!("Slow down")));

    gateway.will_answer((StatusCode::TEMPORARY_REDIRECT, [("location", "/v1/elsewhere")]));
    gateway.will_answer((StatusCode::UNAUTHORIZED, format!("{UPSTREAM_KEY} is wrong")));
    for cause in ["redirect", "credentials"] {
        let answer = send(gateway.post(CHAT, chat("small", "Hello"))).await;
        assert_eq!(answer.status, 502);
        assert!(answer.text.contains(cause) && !answer.text.contains(UPSTREAM_KEY));
    }
    assert_eq!(gateway.seen().len(), 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn without_a_key_each_client_is_refused_in_its_own_form() {
    let gateway = Gateway::start().await;
    for (path, pointer, expected) in [
        (CHAT, "/error/type", json!("authentication_error")),
        ("/llm/v1/messages", "/type", json!("error")),
        ("/tools", "/error/code", json!(-32600)),
        ("/reviewer", "/jsonrpc", json!("2.0")),
        ("/reviewer/message:send", "/error/status", json!("UNAUTHENTICATED")),
    ] {
        let answer = send(gateway.post_as("wrong", path, "{}")).await;
        assert_eq!(
            (answer.status.as_u16(), answer.json().pointer(pointer)),
            (401, Some(&expected))
        );
    }
    assert!(gateway.seen().is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn trace_context_is_continued_or_if_invalid_started_again() {
    let gateway = Gateway::start().await;
    for (parent, continues) in [(PARENT.to_owned(), true), (PARENT.to_uppercase(), false)] {
        let request = gateway.will_say(says("Hi")).post(CHAT, chat("small", "Hello"));
        let request = request.header("traceparent", parent).header("tracestate", "a=1");
        let answer = send(request.header("baggage", "b=2")).await;
        let headers = gateway.last_seen().headers;
        let onward: Vec<_> = headers["traceparent"].to_str().unwrap().split('-').collect();
        assert_eq!((onward[1], PARENT.contains(onward[1])), (answer.trace(), continues));
        assert_eq!(onward[3], if continues { "03" } else { "01" });
        assert_eq!(headers.contains_key("tracestate"), continues);
        assert_eq!(headers["baggage"], "b=2");

        let span = eventually("the span is stored", async || {
            let mut trace =
                gateway.server.get(&format!("/api/v1/workflows/{}/steps", onward[1])).await;
            let steps = trace["steps"].as_array_mut()?;
            Some(steps.iter_mut().find(|it| it["kind"] == "model_call")?.take())
        });
        assert_eq!(span.await["span_id"], onward[2]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_client_that_hangs_up_cancels_the_call() {
    let gateway = Gateway::start().await;
    let feed = gateway.will_stream();
    feed.send(Ok(event(&json!({"choices": [{"delta": {"content": CARD[0]}}]})))).unwrap();
    let mut answer = gateway.post(CHAT, chat("small", "Hello")).send().await.unwrap();
    let trace = answer.headers()["x-tracebaton-trace"].to_str().unwrap().to_owned();
    answer.chunk().await.unwrap();
    drop(answer);
    feed.closed().await;
    let call = &gateway.steps(&trace, 1, "model_call").await[0];
    assert_eq!(attribute(call, "tracebaton.gateway.ending"), Some("cancelled"));
    // Half a card number is not one that masking would find.
    assert_eq!((texts(call, "output"), &call["outcome"]), (vec!["The card is "], &json!("ok")));

    // The same while the upstream has yet to answer.
    let unsampled = PARENT.replace("-03", "-00");
    let request = gateway.post(CHAT, chat("small", "Hello")).header("traceparent", unsampled);
    let waiting = tokio::spawn(request.send());
    eventually("the call arrives", async || (gateway.seen().len() == 2).then_some(())).await;
    waiting.abort();
    let call = &gateway.steps(&PARENT[3..35], 1, "model_call").await[0];
    assert_eq!(attribute(call, "tracebaton.gateway.ending"), Some("cancelled"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stream_that_breaks_off_does_so_for_the_client_too() {
    let gateway = Gateway::start().await;
    let feed = gateway.will_stream();
    feed.send(Ok(event(&json!({"choices": [{"delta": {"content": "Well"}}]})))).unwrap();
    let mut answer = gateway.post(CHAT, chat("small", "Hello")).send().await.unwrap();
    let trace = answer.headers()["x-tracebaton-trace"].to_str().unwrap().to_owned();
    answer.chunk().await.unwrap();
    feed.send(Err("gone".into())).unwrap();
    assert!(answer.bytes().await.is_err());
    let call = &gateway.steps(&trace, 1, "model_call").await[0];
    assert_eq!((texts(call, "output"), &call["outcome"]), (vec!["Well"], &json!("failed")));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_decision_is_on_disk_before_its_call_is_sent() {
    let mut gateway = Gateway::start().await;
    let request = gateway.post(CHAT, chat("small", "Hello")).header("traceparent", PARENT);
    tokio::spawn(request.send());
    eventually("the call arrives", async || gateway.seen().pop()).await;
    gateway.server.restart();
    let workflow = gateway.server.get(&format!("/api/v1/workflows/{}", &PARENT[3..35])).await;
    assert_eq!(each(&workflow["decisions"], "outcome"), ["allow"]);
}

#[test]
fn a_faulty_route_stops_the_server_with_its_name() {
    let sound =
        "[[control.route]]\nname = 'llm'\nkind = 'model'\nupstream = 'http://127.0.0.1:9'\n";
    for (config, cause) in [
        (sound.repeat(2), "another route has this name"),
        (sound.replace("http://", ""), "starts with http://"),
        (format!("{sound}api_key_env = 'NO_SUCH_VARIABLE'"), "is not set"),
        (format!("{sound}pass_headers = ['Authorization']"), "cannot have `Authorization`"),
        (format!("{sound}agent = 'reviewer'"), "only an a2a route"),
    ] {
        let output = Server::prepare(&config).serve().output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(said.contains("control.route `llm`") && said.contains(cause), "{said}");
    }
}
