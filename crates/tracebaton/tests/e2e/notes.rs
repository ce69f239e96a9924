//! Notes and scores.

use reqwest::Method;
use serde_json::{Value, json};
use tracebaton_analysis::scenario::Scenario;
use tracebaton_model::Record;

use crate::harness::Server;
use crate::privacy::erase;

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

/// A model call, which always gets the same reply, and an evaluation that names only that reply.
fn scored(number: u32, name: &str) -> Vec<Record> {
    const REPLY: &str = "chatcmpl-B9MHDbslfkBeAs8l4bebGdFO";
    let mut s = Scenario::numbered(number);
    s.agent("intake", |s| s.model("question", "answer").with("gen_ai.response.id", REPLY))
        .log("")
        .with("event.name", "gen_ai.evaluation.result")
        .with("gen_ai.evaluation.name", name)
        .with("gen_ai.response.id", REPLY);
    s.records()
}

#[tokio::test]
async fn an_evaluation_that_names_only_a_reply_is_shown_on_its_model_call() {
    let server = Server::start();
    let records = scored(1, "relevance");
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

#[tokio::test]
async fn an_evaluation_that_comes_late_shares_the_fate_of_its_workflow() {
    let server = Server::start();
    let [first, second] = [scored(1, "early"), scored(2, "late")];
    let target = |records: &[Record]| json!({"workflow": records[0].trace_id()});
    let hits = async |word| {
        server.get(&format!("/api/v1/search?q={word}")).await["hits"].as_array().unwrap().len()
    };
    server.send(&[&first[..2], &second[..2]].concat()).await;
    let hold = server.post("/api/v1/holds", target(&second)).await;
    erase(&server, target(&first)).await;
    server.send(&second[2..]).await;
    assert_eq!(hits("late").await, 1);

    let release = format!("/api/v1/holds/{}", hold["id"].as_str().unwrap());
    server.request(Method::DELETE, &release).send().await.unwrap().error_for_status().unwrap();
    erase(&server, target(&second)).await;
    assert_eq!(hits("late").await, 0);

    let unheld = Server::start();
    unheld.send(&first[..2]).await;
    erase(&unheld, target(&first)).await;
    unheld.send(&first[2..]).await;
    assert_eq!(unheld.get("/api/v1/stats").await["logs"], 0);
}
