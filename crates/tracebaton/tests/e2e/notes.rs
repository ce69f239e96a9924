//! Notes and scores.

use reqwest::Method;
use serde_json::{Value, json};
use tracebaton_analysis::scenario::Scenario;

use crate::harness::Server;

async fn add(server: &Server, workflow: &str, note: Value) -> u16 {
    let request = server.request(Method::POST, &format!("{workflow}/notes")).json(&note);
    request.send().await.unwrap().status().as_u16()
}

#[tokio::test]
async fn notes_join_evaluations_and_leave_the_workflow_as_it_was() {
    let mut server = Server::with_admin("seal_after = '1h'");
    let mut s = Scenario::new();
    let scored = [
        ("gen_ai.evaluation.name", "relevance"),
        ("gen_ai.evaluation.score.value", "4"),
        ("tracebaton.note.author", "forged"),
    ];
    s.agent("intake", |s| s.event("gen_ai.evaluation.result", &scored));
    let records = s.records();
    server.send(&records).await;
    server.send(&records).await;
    server.maintain().await;
    let path = format!("/api/v1/workflows/{}", records[0].trace_id().unwrap());
    let before = server.get(&path).await;

    let span = records[0].span_id().unwrap();
    assert_eq!(
        add(&server, &path, json!({"text": "Wrong", "score": 0.5, "span_id": span})).await,
        204
    );
    assert_eq!(add(&server, &path, json!({"text": " "})).await, 400);
    assert_eq!(add(&server, &path, json!({"text": "x", "span_id": "f".repeat(16)})).await, 404);
    assert_eq!(server.get(&path).await, before);

    server.restart();
    let notes = server.get(&format!("{path}/notes")).await["notes"].take();
    let read = |it: &Value| json!([it["name"], it["score"], it["text"], it["author"].is_string()]);
    let notes: Vec<_> = notes.as_array().unwrap().iter().map(read).collect();
    assert_eq!(
        notes,
        [json!(["relevance", 4.0, null, false]), json!(["note", 0.5, "Wrong", true])]
    );

    server.key = server.key_for("viewer", "default").await;
    assert!(!server.get(&format!("{path}/notes")).await.to_string().contains("Wrong"));
}

#[tokio::test]
async fn an_evaluation_that_names_only_a_reply_is_shown_on_its_model_call() {
    const REPLY: &str = "chatcmpl-B9MHDbslfkBeAs8l4bebGdFO";
    let server = Server::start();
    let mut s = Scenario::new();
    s.agent("intake", |s| s.model("question", "answer").with("gen_ai.response.id", REPLY))
        .log("")
        .with("event.name", "gen_ai.evaluation.result")
        .with("gen_ai.evaluation.name", "relevance")
        .with("gen_ai.response.id", REPLY);
    let records = s.records();
    server.send(&records).await;
    server.maintain().await;

    let path = format!("/api/v1/workflows/{}/notes", records[0].trace_id().unwrap());
    let note = server.get(&path).await["notes"][0].take();
    assert_eq!(json!([note["name"], note["span_id"]]), json!(["relevance", records[0].span_id()]));
    let listed = server.get("/api/v1/workflows").await;
    assert_eq!(listed["workflows"].as_array().unwrap().len(), 1);

    let workflow = records[0].trace_id().unwrap();
    let export = server.request(Method::GET, &format!("/api/v1/workflows/{workflow}/records"));
    let export = export.send().await.unwrap().text().await.unwrap();
    assert!(export.contains("relevance"), "{export}");
    server.post("/api/v1/erasures", json!({"workflow": workflow})).await;
    assert_eq!(server.get("/api/v1/search?q=relevance").await["hits"], json!([]));
    assert_eq!(server.get("/api/v1/stats").await["logs"], 0);
}
