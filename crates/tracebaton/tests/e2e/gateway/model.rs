//! Model calls, in OpenAI's two APIs and in Anthropic's.

use super::*;

const RESPONSES: &str = "/llm/responses";
const MESSAGES: &str = "/llm/v1/messages";

/// For each API, a stream that says [`CARD`] and calls a tool, with 30 tokens in, 20 of them
/// cached, and 5 out.
fn streams() -> [(&'static str, Vec<Value>); 3] {
    let arguments = [r#"{"city":"#, r#""Oslo"}"#];
    let delta = |delta| json!({"id": "c1", "model": "small-1", "choices": [{"delta": delta}]});
    let call = |id: &str, function| {
        delta(json!({"tool_calls": [{"index": 0, "id": id, "function": function}]}))
    };
    let chat = vec![
        delta(json!({"content": CARD[0]})),
        delta(json!({"content": CARD[1]})),
        call("call_1", json!({"name": "weather", "arguments": arguments[0]})),
        call("", json!({"arguments": arguments[1]})),
        json!({"choices": [{"delta": {}, "finish_reason": "tool_calls"}]}),
        json!({"choices": [], "usage": {
            "prompt_tokens": 30, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 20},
        }}),
    ];
    let piece = |kind: &str, index: u8, delta: &str| json!({"type": format!("response.{kind}.delta"), "output_index": index, "delta": delta});
    let item =
        json!({"type": "function_call", "call_id": "call_1", "name": "weather", "arguments": ""});
    let responses = vec![
        json!({"type": "response.created", "response": {"model": "small-1", "status": "in_progress"}}),
        piece("output_text", 0, CARD[0]),
        piece("output_text", 0, CARD[1]),
        json!({"type": "response.output_item.added", "output_index": 1, "item": item}),
        piece("function_call_arguments", 1, arguments[0]),
        piece("function_call_arguments", 1, arguments[1]),
        json!({"type": "response.completed", "response": {"status": "completed", "usage": {
            "input_tokens": 30, "output_tokens": 5, "input_tokens_details": {"cached_tokens": 20},
        }}}),
    ];
    let piece =
        |index: u8, delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
    let usage = json!({"input_tokens": 10, "cache_read_input_tokens": 20, "output_tokens": 1});
    let block = json!({"type": "tool_use", "id": "call_1", "name": "weather", "input": {}});
    let messages = vec![
        json!({"type": "message_start", "message": {"model": "small-1", "usage": usage}}),
        piece(0, json!({"text": CARD[0]})),
        piece(0, json!({"text": CARD[1]})),
        json!({"type": "content_block_start", "index": 1, "content_block": block}),
        piece(1, json!({"partial_json": arguments[0]})),
        piece(1, json!({"partial_json": arguments[1]})),
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 5}}),
        json!({"type": "message_stop"}),
    ];
    [(CHAT, chat), (RESPONSES, responses), (MESSAGES, messages)]
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stream_reaches_the_client_unchanged_and_at_once_and_is_masked_whole() {
    let gateway = Gateway::start().await;
    for (path, events) in streams() {
        let feed = gateway.will_stream();
        feed.send(Ok(": hello\n\n".into())).unwrap();
        let mut answer = gateway.post(path, chat("small", "Hello")).send().await.unwrap();
        let trace = answer.headers()["x-tracebaton-trace"].to_str().unwrap().to_owned();
        assert_eq!(answer.chunk().await.unwrap().unwrap(), ": hello\n\n");
        // The upstream says nothing more until the client has had each half of an event.
        for event in events.iter().map(event) {
            for half in <[_; 2]>::from(event.split_at(event.len() / 2)) {
                feed.send(Ok(half.into())).unwrap();
                assert_eq!(answer.chunk().await.unwrap().unwrap(), half);
            }
        }
        drop(feed);
        assert_eq!(answer.chunk().await.unwrap(), None);

        let call = &gateway.steps(&trace, 1, "model_call").await[0];
        let said = texts(call, "output");
        assert_card_is_masked(said[0]);
        assert_eq!(
            (&said[1..], texts(call, "input")),
            (&[r#"{"city":"Oslo"}"#][..], vec!["Hello"])
        );
        assert_eq!((&call["name"], &call["agent"]), (&json!("small-1"), &json!("planner")));
        let tokens = ["input", "cache_read", "output"].map(|it| &call["tokens"][it]);
        assert_eq!(tokens, [30, 20, 5], "{path}");
    }
    assert_eq!(gateway.last_seen().headers["x-api-key"], UPSTREAM_KEY);
    gateway.server.maintain().await;
    let stored = crate::privacy::on_disk(&gateway.server.path("data"));
    assert!(stored.contains("the card is") && !stored.contains("4111 1111"));
}

#[tokio::test(flavor = "multi_thread")]
async fn whole_replies_are_read_in_each_api() {
    let gateway = Gateway::start().await;
    let usage = json!({"input_tokens": 10, "output_tokens": 5});
    let mut with_tokens = says("Hi");
    with_tokens["choices"][0]["logprobs"] = json!({"content": [{"token": "unmasked"}]});
    let output = json!([{"type": "message", "content": [{"type": "output_text", "text": "Hi"}]}]);
    let content = json!([{"type": "text", "text": "H"}, {"type": "text", "text": "i"}]);
    for (path, request, reply) in [
        (
            CHAT,
            json!({"messages": [{"role": "system", "content": "Be brief"}, {"role": "user", "content": "Hello"}]}),
            with_tokens,
        ),
        (
            RESPONSES,
            json!({"instructions": "Be brief", "input": "Hello"}),
            json!({"status": "completed", "output": output, "usage": usage}),
        ),
        (
            MESSAGES,
            json!({"system": "Be brief", "messages": [{"role": "user", "content": "Hello"}]}),
            json!({"type": "message", "content": content, "usage": usage}),
        ),
    ] {
        let mut request = request;
        request["model"] = "gpt-4o".into();
        let answer = send(gateway.will_say(reply).post(path, request)).await;
        let call = &gateway.steps(answer.trace(), 1, "model_call").await[0];
        assert_eq!(
            [texts(call, "input"), texts(call, "output")],
            [vec!["Be brief", "Hello"], vec!["Hi"]]
        );
        assert_eq!(call["tokens"]["output"], 5);
        assert!(!call.to_string().contains("unmasked"));
        assert_eq!(call["cost_usd"].is_number(), call["name"] == "gpt-4o");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_denied_model_is_never_called_however_it_is_named() {
    let gateway = Gateway::start().await;
    for (path, request) in [
        (CHAT, chat("big", "Hello")),
        (RESPONSES, json!({"model": "big", "input": "Hello"})),
        ("/llm/v1/embeddings", json!({"model": "big", "input": "Hello"})),
        ("/llm/v1/messages/count_tokens", chat("big", "Hello")),
        (MESSAGES, json!({"model": "small", "fallbacks": [{"model": "big"}]})),
        (CHAT, json!({"model": "small", "models": ["big"]})),
    ] {
        let answer = send(gateway.post(path, request)).await;
        let error = &answer.json()["error"];
        assert_eq!((answer.status.as_u16(), &error["type"]), (403, &json!("permission_error")));
        assert!(error["message"].as_str().unwrap().contains("no-big-model"));
        let workflow = gateway.workflow(answer.trace(), 1).await;
        assert_eq!(each(&workflow["findings"], "kind"), ["policy_denied"]);
        assert_eq!(
            (&workflow["name"], &workflow["usage"]["model_calls"]),
            (&json!("planner"), &json!(0))
        );
    }
    let sound = || gateway.post(CHAT, chat("small", "Hello"));
    for (request, status) in [
        (gateway.post(CHAT, r#"{"model":"small","model":"big"}"#), 400),
        (gateway.post(&format!("{CHAT}?model=big"), chat("small", "Hello")), 400),
        (gateway.post("/llm/v1/messages/batches", json!({"requests": []})), 404),
        (sound().header("content-encoding", "gzip"), 415),
    ] {
        assert_eq!(send(request).await.status, status);
    }
    assert!(gateway.seen().is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn an_approval_is_for_one_prompt_and_one_call() {
    let gateway = Gateway::start().await;
    let ask = async |prompt| send(gateway.post(CHAT, chat("costly", prompt))).await;
    let held = ask("Hello").await;
    assert_eq!(
        (held.status.as_u16(), &held.json()["error"]["code"]),
        (403, &json!("approval_required"))
    );
    gateway.approve(&held).await;
    assert_eq!(ask("Something else").await.status, 403);
    gateway.will_say(says("Hi"));
    assert_eq!([ask("Hello").await.status, ask("Hello").await.status], [200, 403]);
    assert_eq!(gateway.seen().len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn what_is_too_large_to_keep_still_passes_whole() {
    let gateway = Gateway::start().await;
    let large = "word ".repeat(2 << 20);
    let messages =
        json!([{"role": "user", "content": large}, {"role": "user", "content": "Hello"}]);
    let request = json!({"model": "small", "messages": messages}).to_string();
    let answer = send(gateway.will_say(says(&large)).post(CHAT, &request)).await;
    assert!(gateway.last_seen().body == request && answer.json() == says(&large));
    let call = &gateway.steps(answer.trace(), 1, "model_call").await[0];
    assert_eq!(texts(call, "input"), ["Hello"]);
    assert_eq!(attribute(call, "tracebaton.gateway.partial"), Some("true"));
}
