//! Rules on a running server, triage, following findings, the inventory and metrics.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use reqwest::Method;
use serde_json::{Value, json};

use crate::alerts::overreach;
use crate::harness::{Server, eventually, tracebaton};

fn answer(server: &Server, arguments: &[&str]) -> Value {
    let output = server.run(&[arguments, &["--json"]].concat());
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
}

fn column(rows: &Value, key: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

async fn metrics(server: &Server) -> String {
    server.request(Method::GET, "/metrics").send().await.unwrap().text().await.unwrap()
}

#[tokio::test]
async fn rules_are_reloaded_and_a_bad_file_leaves_the_old_ones_in_force() {
    let mut server = Server::prepare("rules = 'rules.toml'");
    server.write("rules.toml", "[[workflow]]\nedges = ['a -> b']");
    server.restart();
    let unexpected = async |number| {
        server.send(&overreach(number, "b")).await;
        server.maintain().await;
        server.get("/api/v1/findings?kind=unexpected_edge").await["findings"]
            .as_array()
            .unwrap()
            .len()
    };
    let until = async |key: &str, part: &str| {
        let holds =
            async || server.get("/api/v1/rules").await[key].as_str()?.contains(part).then_some(());
        eventually("the file is read again", holds).await;
    };
    assert_eq!(unexpected(0).await, 0);

    server.write("rules.toml", "[[workflow]]\nedges = ['a -> c']");
    until("text", "a -> c").await;
    assert_eq!(unexpected(1).await, 1, "history is not rewritten");

    server.write("rules.toml", "[[workflow]]\nedgs = ['a -> b']");
    until("error", "line 2: unknown key `edgs`; did you mean `edges`?").await;
    assert_eq!(unexpected(2).await, 2);
    assert!(metrics(&server).await.contains("tracebaton_rules_refused 1\n"));

    server.write(
        "rules.toml",
        "[[workflow]]\n[[workflow.handoff]]\nedge = 'a -> b'\nschema = 's.json'",
    );
    until("error", "cannot read the schema").await;
    server.write("s.json", "{}");
    until("text", "s.json").await;
    assert_eq!(unexpected(3).await, 2);
}

#[tokio::test]
async fn triage_outlasts_revisions_and_restarts() {
    let mut server = Server::start();
    let mut first = overreach(0, "b");
    let root = first.split_off(3);
    server.send(&[first, overreach(1, "b"), overreach(2, "c")].concat()).await;
    let groups = answer(&server, &["findings", "--grouped"])["groups"].take();
    assert_eq!(column(&groups, "count"), json!([2, 1]));
    let (to_b, to_c) = (groups[0]["id"].as_str().unwrap(), groups[1]["id"].as_str().unwrap());

    assert_eq!(answer(&server, &["findings", "ack", to_b])["findings"], 2);
    let of_c = answer(&server, &["findings", "--group", to_c])["findings"][0]["id"].take();
    assert_eq!(answer(&server, &["findings", "resolve", of_c.as_str().unwrap()])["findings"], 1);
    server.maintain().await;
    server.send(&root).await;
    server.maintain().await;
    server.restart();
    let statuses = |server: &Server, filter: &[&str]| {
        column(&answer(server, &[&["findings"], filter].concat())["findings"], "status")
    };
    assert_eq!(statuses(&server, &[]), json!(["acknowledged", "acknowledged"]));
    assert_eq!(statuses(&server, &["--status", "resolved"]), json!(["resolved"]));

    answer(&server, &["findings", "mute", to_b, "--for", "1h"]);
    server.send(&overreach(3, "b")).await;
    assert_eq!(statuses(&server, &[]), json!([]));
    assert_eq!(answer(&server, &["findings", "reopen", to_b])["findings"], 3);
    server.send(&overreach(4, "b")).await;
    assert_eq!(statuses(&server, &[]), json!(["open", "open", "open", "open"]));
    assert_eq!(server.run(&["findings", "ack", "0123456789abcdef"]).status.code(), Some(2));
}

#[tokio::test(flavor = "multi_thread")]
async fn following_shows_each_finding_once_even_across_a_restart() {
    let mut server = Server::start();
    server.send(&overreach(0, "b")).await;
    let mut follow = tracebaton();
    follow.args(["findings", "--follow", "--json", "--url", &server.url]);
    let mut follow = follow.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut lines = BufReader::new(follow.stdout.take().unwrap()).lines();
    let mut next = || lines.next().unwrap().unwrap().parse::<Value>().unwrap();
    let mut seen = vec![next()];
    server.send(&overreach(1, "c")).await;
    seen.push(next());

    let address = server.url.replace("http://", "");
    let mut serve = tracebaton();
    serve.args(["serve", "--listen", &address, "--grpc-listen", "127.0.0.1:0", "--data"]);
    serve.arg(server.path("data"));
    server.restart_as(serve);
    server.send(&overreach(2, "d")).await;
    seen.push(next());
    answer(&server, &["findings", "resolve", seen[0]["id"].as_str().unwrap()]);
    seen.push(next());
    follow.kill().unwrap();
    follow.wait().unwrap();
    assert_eq!(column(&json!(seen), "receiver"), json!(["b", "c", "d", "b"]));
    assert_eq!(column(&json!(seen), "change"), json!(["raised", "raised", "raised", "resolved"]));
}

#[tokio::test]
async fn the_inventory_covers_sealed_and_open_workflows() {
    let server = Server::start();
    server.send(&overreach(0, "b")).await;
    server.maintain().await;
    server.send(&overreach(1, "c")).await;
    let agents = answer(&server, &["agents"])["agents"].take();
    assert_eq!(column(&agents, "name"), json!(["a", "b", "c"]));
    assert_eq!(column(&agents[0]["hands_to"], "name"), json!(["b", "c"]));
    assert_eq!(column(&agents[1]["tools"], "name"), json!(["look_up"]));
    assert_eq!(column(&agents[2]["scopes"], "name"), json!(["read"]));
    assert_eq!(agents[0]["first_seen"], "2027-01-01T00:00:00.001Z");
}

#[tokio::test]
async fn rules_are_learned_and_tested_alike_on_a_server_and_on_files() {
    let server = Server::start();
    let history: Vec<_> =
        (0..40).flat_map(|n| overreach(n, if n == 7 { "rare" } else { "b" })).collect();
    server.send(&history[..80]).await;
    server.maintain().await;
    server.send(&history[80..]).await;
    let mut file = Vec::new();
    tracebaton_model::otlp::protobuf::encode(tracebaton_model::Signal::Traces, &history, &mut file);
    server.write("history.pb", file);

    assert!(server.run(&["rules", "learn", "--out", "learned.toml"]).status.success());
    let learned = std::fs::read_to_string(server.path("learned.toml")).unwrap();
    assert!(learned.contains("# \"a -> rare\",  # REVIEW"), "{learned}");
    assert_eq!(server.run(&["rules", "learn", "history.pb"]).stdout, learned.as_bytes());
    assert_eq!(server.run(&["rules", "learn", "--out", "learned.toml"]).status.code(), Some(2));
    assert_eq!(server.run(&["rules", "learn", "--environment", "none"]).status.code(), Some(2));

    for source in [&[][..], &["history.pb"]] {
        let result = answer(&server, &[&["rules", "test", "learned.toml"], source].concat());
        let groups = result["groups"].as_array().unwrap();
        let unexpected: Vec<_> =
            groups.iter().filter(|it| it["kind"] == "unexpected_edge").collect();
        assert_eq!((&result["workflows"], unexpected.len()), (&json!(40), 1));
        assert_eq!(
            (&unexpected[0]["receiver"], &unexpected[0]["count"]),
            (&json!("rare"), &json!(1))
        );
    }
    assert_eq!(server.get("/api/v1/findings?kind=unexpected_edge").await["findings"], json!([]));
}

#[tokio::test]
async fn metrics_count_each_handoff_once_under_a_bounded_set_of_labels() {
    let server = Server::start();
    let mut first = overreach(0, "b");
    let root = first.split_off(3);
    for records in
        [first, root, (1..400).flat_map(|n| overreach(n, &format!("worker-{n}"))).collect()]
    {
        server.send(&records).await;
        server.maintain().await;
    }
    let findings = "tracebaton_findings_total{kind=\"scope_widening\",severity=\"error\"} 400\n";
    let text = eventually("findings are counted", async || {
        Some(metrics(&server).await).filter(|text| text.contains(findings))
    })
    .await;
    for line in [
        "tracebaton_workflows_total 400",
        "tracebaton_handoffs_total{sender=\"a\",receiver=\"b\"} 1",
        "tracebaton_handoffs_total{sender=\"(other)\",receiver=\"(other)\"} 200",
        "tracebaton_handoff_latency_seconds_count{sender=\"a\",receiver=\"b\"} 1",
        "tracebaton_records_total 1600",
    ] {
        assert!(text.lines().any(|it| it == line), "{line}");
    }
}
