//! What the audit log holds, and what it does not.

use serde_json::{Value, json};

use super::{SECRET, loan};
use crate::harness::{Server, eventually};

fn actions(server: &Server, filters: &[&str]) -> Vec<String> {
    let page = server.run_json(&[&["audit"], filters].concat());
    let line = |it: &Value| format!("{} {}", it["action"].as_str().unwrap(), it["status"]);
    page["entries"].as_array().unwrap().iter().rev().map(line).collect()
}

#[tokio::test]
async fn reads_exports_and_refusals_are_logged_and_outlast_a_crash() {
    let (mut server, records) = (Server::with_admin(""), loan());
    server.send(&records).await;
    let trace = records[0].trace_id().unwrap().to_string();
    let admin = server.key.clone();
    let [viewer, investigator] = [
        server.key_for("viewer", "default").await,
        server.key_for("investigator", "default").await,
    ];
    for key in [&viewer, &investigator] {
        server.key = key.clone();
        server.get("/api/v1/workflows").await;
        server.get(&format!("/api/v1/traces/{trace}")).await;
        server.get(&format!("/jaeger/api/traces/{trace}")).await;
        assert!(server.run(&["export", &trace]).status.success());
        assert!(!server.run(&["maintain"]).status.success());
    }
    server.restart();
    server.key = admin;
    let by = |key: &Option<String>| {
        actions(&server, &["--actor", &format!("key:{}", &key.as_ref().unwrap()[4..16])])
    };
    assert_eq!(by(&viewer), ["export.records 200", "store.maintain 403"]);
    let expected =
        ["content.read 200", "content.read 200", "export.records 200", "store.maintain 403"];
    assert_eq!(by(&investigator), expected);
    assert_eq!(actions(&server, &["--about", &trace]).len(), 4);
    assert_eq!(actions(&server, &["--action", "key"]), ["key.create null"; 3]);
    assert_eq!(actions(&server, &["--until", "1h"]), [""; 0]);

    let first = server.run_json(&["audit", "--limit", "2"]);
    let rest = actions(&server, &["--cursor", first["next"].as_str().unwrap()]);
    assert_eq!(rest.len() + 2, actions(&server, &["--since", "1h"]).len());
}

#[tokio::test]
async fn search_text_is_kept_only_as_a_keyed_hash() {
    let query = format!("SELECT '{SECRET}'");
    let mut hashes = Vec::new();
    for mut server in [Server::start(), Server::start()] {
        server.get(&format!("/api/v1/search?q={SECRET}")).await;
        server.post("/api/v1/sql", json!({"query": query})).await;
        assert_eq!(actions(&server, &["--text", &SECRET.to_uppercase()]), ["query.search 200"]);
        assert_eq!(actions(&server, &["--text", &query]), ["query.sql 200"]);
        hashes.push(server.get("/api/v1/audit").await["entries"][0]["texts"][0].take());
        assert!(server.stop().success());
        let catalog = std::fs::read(server.path("data/catalog.sqlite")).unwrap();
        assert!(!String::from_utf8_lossy(&catalog).contains(SECRET));
    }
    assert_ne!(hashes[0], hashes[1]);
}

#[tokio::test]
async fn a_change_of_rules_is_logged_once_for_every_project() {
    let mut server = Server::prepare("rules = 'rules.toml'");
    server.write("rules.toml", "known_agents = ['a']");
    server.restart();
    server.restart();
    let changes = |server: &Server| actions(server, &["--project", "lending"]).len();
    assert_eq!(changes(&server), 1);
    server.write("rules.toml", "known_agents = ['a', 'b']");
    eventually("the reload is logged", async || (changes(&server) == 2).then_some(())).await;
}
