//! Every route, for every role, for no key, and for another project's key.
//!
//! The table here is written apart from the server's, so that a mistake in one shows.

use std::collections::BTreeSet;

use reqwest::Method;
use serde_json::json;

use super::{AGENT, QUOTED, SECRET, loan};
use crate::harness::Server;

const ROLES: [&str; 8] =
    ["ingest", "viewer", "investigator", "auditor", "privacy", "agent", "approver", "admin"];

const PUBLIC: &str = "public";
const ANY: &str = "ingest viewer investigator auditor privacy agent approver admin";
const SENDERS: &str = "ingest agent admin";
const READERS: &str = "viewer investigator auditor privacy approver admin";
const INVESTIGATORS: &str = "investigator admin";
const ADMINS: &str = "admin";
/// Those who get in only if their role holds in every project.
const READERS_OF_ALL: &str = "* viewer investigator auditor privacy approver admin";
const WITH_CONTENT: &str = "investigator auditor privacy admin";

/// The method, the route, who may use it, and a query string or a JSON body to try it with.
#[rustfmt::skip]
const TABLE: &[(&str, &str, &str, &str)] = &[
    ("GET", "/healthz", PUBLIC, ""),
    ("GET", "/readyz", PUBLIC, ""),
    ("GET", "/auth/session", PUBLIC, ""),
    ("POST", "/auth/session", ANY, ""),
    ("DELETE", "/auth/session", PUBLIC, ""),
    ("GET", "/auth/login", PUBLIC, ""),
    ("GET", "/auth/callback", PUBLIC, ""),
    ("GET", "/api/openapi.json", ANY, ""),
    ("GET", "/metrics", READERS_OF_ALL, ""),

    ("POST", "/v1/traces", SENDERS, "{}"),
    ("POST", "/v1/logs", SENDERS, "{}"),
    ("POST", "/v1/metrics", SENDERS, "{}"),
    ("POST", "/opentelemetry.proto.collector.trace.v1.TraceService/Export", SENDERS, ""),
    ("POST", "/opentelemetry.proto.collector.logs.v1.LogsService/Export", SENDERS, ""),
    ("POST", "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export", SENDERS, ""),
    ("PUT", "/api/v1/traces/{trace_id}/spans/{span_id}/content", SENDERS, r#"{"a":"zebrafish"}"#),

    ("GET", "/api/v1/stats", READERS, ""),
    ("GET", "/api/v1/workflows", READERS, ""),
    ("GET", "/api/v1/workflows/{id}", READERS, ""),
    ("GET", "/api/v1/workflows/{id}/steps", READERS, ""),
    ("GET", "/api/v1/workflows/{id}/steps/{step}", READERS, ""),
    ("GET", "/api/v1/workflows/{id}/handoffs/{handoff}", READERS, ""),
    ("GET", "/api/v1/workflows/{id}/notes", READERS, ""),
    ("POST", "/api/v1/workflows/{id}/notes", "investigator admin", r#"{"text":"Seen"}"#),
    ("GET", "/api/v1/workflows/{id}/instrumentation", READERS, ""),
    ("GET", "/api/v1/workflows/{id}/records", READERS, ""),
    ("GET", "/api/v1/workflows/{id}/suspects", READERS, ""),
    ("GET", "/api/v1/workflows/{id}/trail", WITH_CONTENT, "?value=income"),
    ("GET", "/api/v1/workflows/{id}/comparison", READERS, "?with=other"),
    ("GET", "/api/v1/workflows/{id}/steps/{step}/reasons", READERS, ""),
    ("GET", "/api/v1/workflows/{id}/steps/{step}/case", WITH_CONTENT, ""),
    ("GET", "/api/v1/replay", READERS, ""),
    ("GET", "/api/v1/findings", READERS, ""),
    ("GET", "/api/v1/findings/groups", READERS, ""),
    ("GET", "/api/v1/findings/stream", READERS, ""),
    ("GET", "/api/v1/agents", READERS, ""),
    ("GET", "/api/v1/rules", READERS, ""),
    ("GET", "/api/v1/traces/{trace_id}", READERS, ""),
    ("GET", "/api/v1/traces/{trace_id}/spans/{span_id}/content", WITH_CONTENT, ""),
    ("GET", "/api/v1/search", READERS, "?q=income"),
    ("POST", "/api/v1/sql", READERS, r#"{"query":"SELECT * FROM spans, logs"}"#),
    ("GET", "/api/v1/sql/tables", READERS, ""),
    ("POST", "/mcp", READERS, r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#),
    ("GET", "/api/v1/sessions", READERS, ""),
    ("GET", "/api/v1/statistics", READERS, "?by=agent"),

    ("POST", "/api/v1/findings/{id}/status", INVESTIGATORS, r#"{"status":"open"}"#),
    ("POST", "/api/v1/replay", INVESTIGATORS, r#"{"case":{"model":"m","messages":[]}}"#),
    ("POST", "/api/v1/rules/learn", INVESTIGATORS, "{}"),
    ("POST", "/api/v1/rules/test", INVESTIGATORS, "{}"),

    ("GET", "/jaeger/api/services", READERS, ""),
    ("GET", "/jaeger/api/services/{service}/operations", READERS, ""),
    ("GET", "/jaeger/api/dependencies", READERS, ""),
    ("GET", "/jaeger/api/traces", READERS, ""),
    ("GET", "/jaeger/api/traces/{trace_id}", READERS, ""),

    ("GET", "/api/v1/workflows/{id}/evidence", "investigator auditor admin", ""),
    ("GET", "/api/v1/ledger/key", ANY, ""),
    ("GET", "/api/v1/ledger/checkpoint", ANY, ""),
    ("GET", "/api/v1/ledger/consistency", ANY, "?from=1"),
    ("GET", "/api/v1/audit", "auditor admin", ""),

    ("GET", "/api/v1/erasures", "auditor privacy admin", ""),
    ("GET", "/api/v1/erasures/{id}", "auditor privacy admin", ""),
    ("POST", "/api/v1/erasures/preview", "privacy admin", r#"{"subject":"income"}"#),
    ("POST", "/api/v1/erasures", "privacy admin", r#"{"subject":"nobody at all"}"#),
    ("GET", "/api/v1/holds", "auditor privacy admin", ""),
    ("POST", "/api/v1/holds", "privacy admin", r#"{"subject":"income"}"#),
    ("DELETE", "/api/v1/holds/{id}", "privacy admin", ""),
    ("POST", "/api/v1/backup", "* admin", ""),
    ("GET", "/api/v1/backup/erasure-log", "* admin", ""),

    ("GET", "/gateway/{*path}", "agent admin", ""),
    ("POST", "/gateway/{*path}", "agent admin", ""),
    ("DELETE", "/gateway/{*path}", "agent admin", ""),
    ("POST", "/api/v1/decide", "agent admin", r#"{"action":"call_tool","resource":"pay"}"#),
    ("POST", "/oauth/token", PUBLIC, ""),
    ("GET", "/.well-known/jwks.json", PUBLIC, ""),
    ("GET", "/.well-known/oauth-authorization-server", PUBLIC, ""),
    ("GET", "/api/v1/policies", READERS, ""),
    ("POST", "/api/v1/policies/test", INVESTIGATORS, r#"{"files":{}}"#),
    ("GET", "/api/v1/approvals", "approver admin", ""),
    ("GET", "/api/v1/approvals/{id}", "approver admin", ""),
    ("GET", "/api/v1/approvals/{id}/state", "agent admin", ""),
    ("POST", "/api/v1/approvals/{id}/approve", "approver admin", ""),
    ("POST", "/api/v1/approvals/{id}/reject", "approver admin", ""),

    ("GET", "/api/v1/keys", ADMINS, ""),
    ("POST", "/api/v1/keys", ADMINS, r#"{"role":"viewer"}"#),
    ("DELETE", "/api/v1/keys/{id}", ADMINS, ""),
    ("POST", "/api/v1/maintain", ADMINS, ""),
];

#[derive(Debug, PartialEq)]
enum Outcome {
    Unknown,
    Refused,
    Admitted,
}

struct Probe {
    server: Server,
    trace: String,
    span: String,
}

impl Probe {
    async fn new() -> Self {
        let (server, records) = (Server::with_admin("seal_after = '1h'"), loan());
        server.send(&records).await;
        let (trace, span) = (records[0].trace_id().unwrap(), records[0].span_id().unwrap());
        Self { server, trace: trace.to_string(), span: span.to_string() }
    }

    async fn ask(
        &self,
        (method, route, _, sample): (&str, &str, &str, &str),
        key: &Option<String>,
        project: Option<&str>,
    ) -> (Outcome, String) {
        let fill = |part| match part {
            "{span_id}" | "{step}" => &self.span,
            _ if str::starts_with(part, '{') => &self.trace,
            part => part,
        };
        let path = route.split('/').map(fill).collect::<Vec<&str>>().join("/");
        let base = if route.starts_with("/opentelemetry") {
            &self.server.grpc_url
        } else {
            &self.server.url
        };
        let (query, body) = if sample.starts_with('?') { (sample, "") } else { ("", sample) };
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let request = client.request(method.parse().unwrap(), format!("{base}{path}{query}"));
        let request = request.header("content-type", "application/json").body(body.to_owned());
        let request = key.iter().fold(request, |request, key| request.bearer_auth(key));
        let request =
            project.iter().fold(request, |it, name| it.header("x-tracebaton-project", *name));
        let response = request.send().await.unwrap();
        let header = |name| response.headers().get(name).map(|it| it.to_str().unwrap());
        let outcome = match (response.status().as_u16(), header("grpc-status")) {
            (401, _) | (_, Some("16")) => Outcome::Unknown,
            (403, _) | (_, Some("7")) => Outcome::Refused,
            (status @ (405 | 500..), _) => panic!("{method} {route} answered {status}"),
            _ => Outcome::Admitted,
        };
        if header("content-type") == Some("text/event-stream") {
            return (outcome, String::new());
        }
        (outcome, response.text().await.unwrap())
    }
}

#[tokio::test]
async fn no_route_is_missing_from_either_table() {
    let document = Server::start().get("/api/openapi.json").await;
    let declared: BTreeSet<_> = tracebaton_server::declared_routes().collect();
    for (route, methods) in document["paths"].as_object().unwrap() {
        for method in methods.as_object().unwrap().keys().map(|it| it.to_uppercase()) {
            let listed = declared.contains(&(&method, route));
            assert!(listed, "add {method} {route} to crates/server/src/access/routes.rs");
        }
    }
    let tested = TABLE.iter().map(|(method, route, ..)| (*method, *route)).collect();
    let differences: Vec<_> = declared.symmetric_difference(&tested).collect();
    assert!(
        differences.is_empty(),
        "{differences:?} must be in both tables, and one is in {}",
        file!()
    );
}

#[tokio::test]
async fn each_role_gets_in_only_where_it_should_and_sees_only_what_it_may() {
    let probe = Probe::new().await;
    // The admin's turn comes last, and seals the workflow for the second round.
    for (reach, role) in ["default", "*"].into_iter().flat_map(|it| ROLES.map(|role| (it, role))) {
        let (key, mut saw_content) = (probe.server.key_for(role, reach).await, false);
        for row @ (method, route, allowed, _) in TABLE {
            let (outcome, body) = probe.ask(*row, &key, None).await;
            let fits = allowed.contains(role) && (reach == "*" || !allowed.starts_with('*'));
            let expected =
                if fits || *allowed == PUBLIC { Outcome::Admitted } else { Outcome::Refused };
            assert_eq!(outcome, expected, "{role} of {reach}: {method} {route}: {body}");
            let has_content = body.contains(SECRET) || body.contains(QUOTED);
            assert!(
                !has_content || WITH_CONTENT.contains(role),
                "{role}: {method} {route}: {body}"
            );
            saw_content |= has_content;
        }
        assert_eq!(saw_content, WITH_CONTENT.contains(role), "{role}");
    }
}

#[tokio::test]
async fn without_a_valid_key_only_the_probes_and_sign_in_answer() {
    let probe = Probe::new().await;
    let revoked = probe.server.key_for("admin", "*").await;
    probe.server.run_json(&["keys", "revoke", revoked.as_ref().unwrap()]);
    for key in [None, Some(format!("tbk_{}", "0".repeat(64))), revoked] {
        for row @ (method, route, allowed, _) in TABLE {
            let expected = if *allowed == PUBLIC { Outcome::Admitted } else { Outcome::Unknown };
            assert_eq!(probe.ask(*row, &key, None).await.0, expected, "{method} {route}");
        }
    }
}

#[tokio::test]
async fn another_projects_admin_finds_nothing_and_cannot_name_this_one() {
    let probe = Probe::new().await;
    let key = probe.server.key_for("admin", "other").await;
    for row @ (method, route, allowed, _) in TABLE.iter().filter(|row| row.0 != "PUT") {
        let (_, body) = probe.ask(*row, &key, None).await;
        assert!(
            ![SECRET, QUOTED, AGENT].iter().any(|it| body.contains(it)),
            "{method} {route}: {body}"
        );
        let expected = if *allowed == PUBLIC { Outcome::Admitted } else { Outcome::Refused };
        assert_eq!(probe.ask(*row, &key, Some("default")).await.0, expected, "{method} {route}");
    }
    let upload = TABLE.iter().find(|row| row.0 == "PUT").unwrap();
    assert_eq!(probe.ask(*upload, &key, Some("default")).await.0, Outcome::Refused);
}

#[tokio::test]
async fn a_viewer_cannot_learn_content_by_asking_whether_it_is_there() {
    let mut server = Probe::new().await.server;
    let (admin, viewer) = (server.key.clone(), server.key_for("viewer", "default").await);
    let query = format!("SELECT body FROM logs WHERE body LIKE '%{SECRET}%'");
    let tags = format!(r#"/jaeger/api/traces?tags={{"decision.reasoning":"{SECRET}"}}"#);
    for sealed in [false, true] {
        for (key, sees) in [(&viewer, false), (&admin, true)] {
            server.key = key.clone();
            let answers = [
                server.get(&format!("/api/v1/search?q={SECRET}")).await["hits"].take(),
                server.get(&format!("/api/v1/workflows?q={SECRET}")).await["workflows"].take(),
                server.get(&tags).await["data"].take(),
                server.post("/api/v1/sql", json!({"query": query})).await["rows"].take(),
            ];
            assert_eq!(answers.map(|found| found != json!([])), [sees; 4], "sealed: {sealed}");
        }
        server.maintain().await;
    }
}

#[tokio::test]
async fn a_wrong_method_is_told_the_right_ones() {
    let server = Server::start();
    let response = server.request(Method::PATCH, "/api/v1/keys").send().await.unwrap();
    assert_eq!(
        (response.status().as_u16(), &response.headers()["allow"]),
        (405, &"GET, POST".parse().unwrap())
    );
}
