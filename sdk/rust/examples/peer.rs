//! The Rust end of the cross-language tests: answers each JSON line on standard input with one.

use std::{error::Error, io, time::Duration};

use base64::prelude::{BASE64_STANDARD, Engine};
use opentelemetry::{
    KeyValue, global,
    trace::{Span, Tracer},
};
use serde_json::{Value, json};
use tracebaton::{Bytes, Decision, Message, Payload, Setup, Shape};

type Answer = Result<Value, Box<dyn Error>>;

fn main() -> Result<(), Box<dyn Error>> {
    let flag = |name: &str| std::env::args().any(|argument| argument == name);
    let mut setup = Setup::new().capture_payloads(flag("capture")).sample(if flag("sample") {
        0.0
    } else {
        1.0
    });
    if flag("mask") {
        setup = setup.mask(|text| text.replace("Whitlock", "[name]"));
    }
    let _exporting = setup.start("rust-peer")?;
    for line in lines() {
        let answer = answer(&serde_json::from_str(&line?)?);
        println!("{}", answer.unwrap_or_else(|error| json!({"error": error.to_string()})));
    }
    Ok(())
}

fn answer(request: &Value) -> Answer {
    let text = |key: &str| request[key].as_str().unwrap_or_default();
    match text("do") {
        "hash" => Ok(
            json!({"sha256": tracebaton::payload_sha256(&serde_json::from_str::<Value>(text("json"))?)?}),
        ),
        "receive" => receive(request),
        "guard" => guard(request),
        _ if request["base64"].is_string() => {
            send(request, &Bytes(&BASE64_STANDARD.decode(text("base64"))?))
        }
        _ => send(request, &serde_json::from_str::<Value>(text("json"))?),
    }
}

fn guard(request: &Value) -> Answer {
    let desk = tracebaton::agent("desk").principal("user:zoë").scope(["pay"]).start();
    let _current = desk.enter();
    let run = tracebaton::agent("clerk").start();
    let guard = run.guard(request["tool"].as_str().unwrap_or_default(), &request["arguments"]);
    let ruling = guard.wait(Duration::from_secs(request["wait"].as_u64().unwrap_or(0))).ask()?;
    Ok(json!({"id": ruling.id, "workflow": run.workflow_id()}))
}

fn send(request: &Value, payload: &impl Payload) -> Answer {
    let shape = match request["shape"].as_str() {
        Some("switch") => Shape::Switch,
        Some("remote") => Shape::Remote,
        Some("queue") => Shape::Queue,
        Some("tool") => Shape::Tool,
        _ => Shape::Delegation,
    };
    let run = tracebaton::agent("sender").principal("user:zoë").scope(["read:*"]).start();
    run.produced(payload);
    let handoff = run.hand_off("receiver", payload).shape(shape).scope(["read:figures"]).start()?;
    let body = BASE64_STANDARD.encode(handoff.body()?);
    let sent = json!({"envelope": handoff.envelope()?, "headers": handoff.headers(), "body": body});
    if request["wait"] != true {
        return Ok(sent);
    }
    println!("{sent}");

    let reply = lines().next().ok_or("no reply")??;
    handoff.result(&serde_json::from_str::<Value>(&reply)?);
    Ok(json!({}))
}

fn receive(request: &Value) -> Answer {
    let message = match (request["envelope"].as_str(), request["headers"].as_object()) {
        (Some(envelope), _) => Message::from_envelope(envelope.as_bytes())?,
        (_, headers) => {
            let headers = headers
                .into_iter()
                .flatten()
                .filter_map(|(name, value)| Some((name, value.as_str()?)));
            Message::from_headers(headers)
                .with_body(&BASE64_STANDARD.decode(request["body"].as_str().unwrap_or_default())?)
        }
    };
    let builder = tracebaton::receive("receiver", &message);
    let run = if request["strict"] == true { builder.strict() } else { builder }.start()?;
    if request["work"] == true {
        let _current = run.enter();
        global::tracer("other")
            .start("lookup")
            .set_attribute(KeyValue::new("applicant", "Dana Whitlock"));
        run.prompt("Assess Dana Whitlock.");
        run.decision(
            Decision::new("policy_check", "deny")
                .reasoning("Whitlock owes too much.")
                .options(["pass", "deny"]),
        );
        drop(run.action("send_letter", &json!({"to": "Whitlock"}), "The applicant must be told."));
    }
    let result = json!({"approved": true, "rate": 4.5});
    run.result(&result);
    Ok(json!({
        "verified": run.verified(),
        "workflow": run.workflow_id(),
        "principal": run.principal(),
        "scope": run.scope(),
        "depth": run.depth(),
        "result": result,
    }))
}

/// Unlike `Stdin::lines`, holds no lock between lines, so a sender can wait for its reply.
fn lines() -> impl Iterator<Item = io::Result<String>> {
    std::iter::from_fn(|| io::stdin().lines().next())
}
