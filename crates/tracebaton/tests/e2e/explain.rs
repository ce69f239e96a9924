//! `explain`, against a server and against files.

use reqwest::Method;
use serde_json::{Value, json};
use tracebaton_analysis::scenario::Scenario;

use crate::check::outcome;
use crate::harness::Server;

pub const CAPTURE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../fixtures/captures/pydanticai-native-delegation-faulty"
);

pub fn answer(server: &Server, arguments: &[&str]) -> Value {
    let (status, out, err) = outcome(server.run(&[arguments, &["--json"]].concat()));
    assert_eq!(status, 0, "{err}");
    out.parse().unwrap()
}

/// A server that holds the capture, its workflow's id, and the span that sent the email.
pub fn with_loan(config: &str) -> (Server, String, String) {
    let server = Server::with_config(config);
    assert!(server.run(&["import", CAPTURE]).status.success());
    let id = answer(&server, &["list"])["workflows"][0]["id"].as_str().unwrap().to_owned();
    let trail = answer(&server, &["explain", &id, "--value", "96000"]);
    let email = trail["actions"][0]["place"]["span_id"].as_str().unwrap().to_owned();
    (server, id, email)
}

#[tokio::test]
async fn a_sealed_workflow_and_its_files_give_the_same_diagnosis() {
    let (server, id, email) = with_loan("");
    server.maintain().await;
    let sentence = "96,000 was annual when extract_figures returned it; extraction's handoff to \
                    compliance dropped that; recommender then used it as monthly";
    let questions: [(&[&str], &str); 3] = [
        (&[], "1. extraction"),
        (&["--value", "96k"], "extraction got from extract_figures 96,000  annual"),
        (&["--span", &email], "the income covers the repayments, so I will send an approval"),
    ];
    for (question, expected) in questions {
        for source in [&[&*id][..], &["--file", CAPTURE]] {
            let (status, out, err) =
                outcome(server.run(&[&["explain"], source, question].concat()));
            assert!(status == 0 && out.contains(expected) && out.contains(sentence), "{out}{err}");
        }
    }
    let reasons = answer(&server, &["explain", &id, "--span", &email]);
    assert_eq!(reasons["chain"].as_array().unwrap().len(), 3);
    assert_eq!(reasons["asked_by"]["offered"], json!(["send_decision_email"]));

    let clean = CAPTURE.replace("faulty", "clean");
    let comparison =
        answer(&server, &["explain", "--file", CAPTURE, "--file", &clean, "--compare", &id]);
    let parting = &comparison["differences"][0];
    assert_eq!(
        (&parting["what"], &parting["right"]["place"]["agent"]),
        (&json!("output"), &json!("extraction"))
    );

    let (status, _, err) = outcome(server.run(&["explain", &id, "--span", "0123456789abcdef"]));
    assert!(status == 2 && err.contains("no step with that id"), "{err}");
}

#[tokio::test]
async fn memory_turns_and_an_uploaded_prompt_are_followed_to_where_they_were_written() {
    let (rule, reply) =
        ("Suppliers without a certificate are rejected.", "Halden has no certificate on file.");
    let records = json!([{"content": rule}]).to_string();
    let [mut noted, mut asked, mut acted] = [1, 2, 3].map(Scenario::numbered);
    noted.agent("reader", |s| {
        s.model("Read the draft.", "This is a new rule.")
            .span("remember", |s| s)
            .with("gen_ai.operation.name", "create_memory")
            .with("gen_ai.memory.records", &*records)
    });
    asked.wait(std::time::Duration::from_secs(60));
    asked
        .agent("reviewer", |s| s.model("Is Halden certified?", reply))
        .with("gen_ai.conversation.id", "chat-1");
    let mut call = None;
    acted.wait(std::time::Duration::from_secs(120));
    acted
        .agent("reviewer", |s| {
            s.span("recall", |s| s)
                .with("gen_ai.operation.name", "search_memory")
                .with("gen_ai.memory.records", &*records);
            call = Some(s.span("chat", |s| s).with("gen_ai.operation.name", "chat").link());
            s
        })
        .with("gen_ai.conversation.id", "chat-1");
    let server = Server::start();
    server.send(&[noted.records(), asked.records()].concat()).await;
    server.maintain().await;
    server.send(&acted.records()).await;
    let call = call.unwrap();
    let (trace, span) = (call.trace_id.unwrap().to_string(), call.span_id.unwrap().to_string());
    let prompt = json!([{"role": "assistant", "content": reply}, {"role": "user", "content": "Deal with it."}]);
    let upload =
        server.request(Method::PUT, &format!("/api/v1/traces/{trace}/spans/{span}/content"));
    assert!(upload.json(&prompt).send().await.unwrap().status().is_success());

    let reasons = answer(&server, &["explain", &trace, "--span", &span]);
    let writer = |kind: &str| {
        let influences = reasons["drew_on"].as_array().unwrap();
        influences.iter().find(|it| it["kind"] == kind).unwrap_or_else(|| panic!("{reasons:#}"))["written"][0].clone()
    };
    let id = |scenario: &Scenario| json!(scenario.link().trace_id);
    assert_eq!(
        (&writer("memory")["workflow_id"], &writer("earlier_turn")["workflow_id"]),
        (&id(&noted), &id(&asked))
    );
    assert_eq!(writer("memory")["reasoning"][0]["text"], "This is a new rule.");
}

#[tokio::test]
async fn a_prompt_that_led_elsewhere_in_an_earlier_workflow_is_a_finding() {
    let server = Server::start();
    for (number, tool) in [(1, "approve_loan"), (2, "reject_loan")] {
        let asked = json!([{"role": "user", "parts": [{"type": "text", "content": "Decide."}]}]);
        let reply = json!([{"role": "assistant", "parts": [{"type": "tool_call", "name": tool, "arguments": {}}]}]);
        server
            .send(&Scenario::numbered(number).agent("judge", |s| s.chat(&asked, &reply)).records())
            .await;
        server.maintain().await;
    }
    let findings = server.get("/api/v1/findings?kind=divergent_output").await["findings"].take();
    assert_eq!(
        (findings.as_array().unwrap().len(), findings[0]["evidence"].as_array().unwrap().len()),
        (1, 2)
    );
}
