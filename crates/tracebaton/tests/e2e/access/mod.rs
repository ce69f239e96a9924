//! Keys, roles, projects, sessions and the audit log.

mod audit;
mod keys;
mod routes;

use serde_json::{Value, json};
use tracebaton_analysis::scenario::Scenario;
use tracebaton_model::Record;

use crate::harness::Server;

/// In every kind of content that [`loan`] has, and nowhere else.
pub const SECRET: &str = "zebrafish";
/// A figure that one of its findings quotes.
const QUOTED: &str = "96,000";
/// One of its agents.
const AGENT: &str = "underwriter";

pub fn loan() -> Vec<Record> {
    let mut s = Scenario::new();
    s.agent("extraction", |s| {
        s.tool(
            "ocr",
            &format!(r#"{{"file":"{SECRET}"}}"#),
            &format!("{SECRET}. Annual income: {QUOTED}"),
        )
        .log(&format!("read {SECRET}"))
        .event("agent.decision", &[("decision.type", "route"), ("decision.reasoning", SECRET)])
        .handoff("extraction", AGENT, |s| {
            s.agent(AGENT, |s| {
                s.model(
                    &format!("{SECRET}. Income: {QUOTED}"),
                    &format!("Income of {QUOTED} per month"),
                )
            })
        })
        .with("handoff.payload", format!("{SECRET}. Income: {QUOTED}"))
        .edit(|span| span.status.message = SECRET.into())
    })
    .records()
}

impl Server {
    /// Runs a command that must succeed, and reads the JSON that it prints.
    pub fn run_json(&self, arguments: &[&str]) -> Value {
        let output = self.run(&[arguments, &["--json"]].concat());
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    }

    /// A server that needs keys, and is talked to with an admin's.
    pub fn with_admin(config: &str) -> Self {
        let mut server = Self::prepare(config);
        let made = server.run_json(&["keys", "create", "--role", "admin", "--data", "data"]);
        server.key = made["key"].as_str().map(Into::into);
        server.restart();
        server
    }

    pub async fn key_for(&self, role: &str, project: &str) -> Option<String> {
        let made = self.post("/api/v1/keys", json!({"role": role, "project": project})).await;
        made["key"].as_str().map(Into::into)
    }
}
