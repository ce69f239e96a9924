//! Search, SQL and statistics agree with a plain reading of the same records.

use std::collections::BTreeMap;

use reqwest::Method;
use serde_json::{Value, json};
use tracebaton_analysis::scenario::Scenario;
use tracebaton_model::Record;

use crate::harness::{Server, json};

const WORDS: [&str; 5] = ["amber", "Basalt", "INV-2027/14", "年収は九万", "caf\\u00e9"];

fn workflow(number: u32) -> Vec<Record> {
    let word = WORDS[number as usize % WORDS.len()];
    let receiver = ["review", "billing"][number as usize % 2];
    let mut s = Scenario::numbered(number);
    s.wait(std::time::Duration::from_secs(number.into())).agent("intake", |s| {
        s.tool("read", "{}", &format!(r#"{{"text": "first\n{word} number{number}"}}"#));
        s.log(&format!("=read {word}")).with("step", i64::from(number)).with("decision", "approve");
        s.handoff("intake", receiver, |s| {
            s.agent(receiver, |s| {
                s.model("go", "done").with("gen_ai.usage.input_tokens", i64::from(number))
            })
        })
    });
    s.with("gen_ai.conversation.id", format!("chat-{}", number % 3)).records()
}

async fn rows(server: &Server, query: &str) -> Value {
    server.post("/api/v1/sql", json!({"query": query})).await["rows"].take()
}

async fn get(server: &Server, path: &str, query: &[(&str, &str)]) -> Value {
    json(server.request(Method::GET, path).query(query)).await
}

async fn assert_agrees(server: &Server, count: u32, stage: &str) {
    let records: Vec<_> = (1..=count).flat_map(workflow).collect();
    let mut by_name = BTreeMap::<_, u32>::new();
    records
        .iter()
        .filter_map(Record::as_span)
        .for_each(|span| *by_name.entry(&span.name).or_default() += 1);
    let by_name: Vec<_> = by_name.into_iter().collect();
    let (id, tokens) = (workflow(3)[0].trace_id().unwrap(), (1..=count).sum::<u32>());
    let third = workflow(3)[0].time();
    let later =
        records.iter().filter_map(Record::as_span).filter(|span| span.start >= third).count();
    let expected = [
        ("SELECT name, count(*) FROM spans GROUP BY 1 ORDER BY 1".into(), json!(by_name)),
        ("SELECT count(*), sum(usage.input_tokens) FROM workflows".into(), json!([[count, tokens]])),
        ("SELECT count(*), count(DISTINCT workflow_id) FROM handoffs".into(), json!([[count, count]])),
        ("SELECT count(*) FROM decisions WHERE outcome = 'approve'".into(), json!([[count]])),
        ("SELECT count(*) FROM logs l JOIN workflows w ON w.id = l.workflow_id".into(), json!([[count]])),
        (format!("SELECT count(*) FROM spans WHERE start_time >= '{third}'"), json!([[later]])),
        (format!("SELECT count(*), max(duration_ms) FROM spans WHERE workflow_id = '{id}'"), json!([[5, 10.0]])),
        (format!("SELECT receiver FROM handoffs WHERE trace_id = '{id}'"), json!([["billing"]])),
        ("SELECT body FROM logs WHERE attr(attributes, 'step') = '1'".into(), json!([["=read Basalt"]])),
        (
            "SELECT count(*) FROM spans WHERE attr(content, 'gen_ai.tool.call.result') LIKE '%number2\"%'".into(),
            json!([[1]]),
        ),
    ];
    for (query, expected) in expected {
        assert_eq!(rows(server, &query).await, expected, "{stage}: {query}");
    }

    for (typed, index) in
        [("AMBER", 0), ("\"first basalt\"", 1), ("inv-2027/14", 2), ("収は", 3), ("café", 4)]
    {
        let holders = (1..=count).rev().filter(|number| *number as usize % WORDS.len() == index);
        let holders: Vec<_> = holders.map(|number| workflow(number)[0].trace_id()).collect();
        let ids = |list: &Value, key: &str| {
            list.as_array().unwrap().iter().map(|it| it[key].clone()).collect::<Value>()
        };
        let hits = get(server, "/api/v1/search", &[("q", typed)]).await;
        assert_eq!(ids(&hits["hits"], "workflow_id"), json!(holders), "{stage}: {typed}");
        let listed = get(server, "/api/v1/workflows", &[("q", typed)]).await;
        assert_eq!(ids(&listed["workflows"], "id"), json!(holders), "{stage}: {typed}");
    }
    for miss in ["amb", "\"basalt first\"", "amber number1"] {
        assert_eq!(
            get(server, "/api/v1/search", &[("q", miss)]).await["hits"],
            json!([]),
            "{stage}: {miss}"
        );
    }

    let period = [("since", "2027-01-01"), ("until", "2027-01-01T01:00:00Z"), ("interval", "1h")];
    for (by, key, volume, tokens) in [
        ("all", "", count, tokens),
        ("model", "test-model", count, tokens),
        ("agent", "billing", count / 2, (count / 2).pow(2)),
        ("edge", "intake -> billing", count / 2, 0),
    ] {
        let points =
            get(server, "/api/v1/statistics", &[&period[..], &[("by", by)]].concat()).await;
        let point = &points["points"][0];
        let found =
            json!([point["key"], point["volume"], point["input_tokens"], point["cost_usd"]]);
        assert_eq!(found, json!([key, volume, tokens, null]), "{stage}: {by}");
    }
    let sessions = server.get("/api/v1/sessions").await;
    assert_eq!(sessions["sessions"].as_array().unwrap().len(), 3, "{stage}");
}

#[tokio::test]
async fn answers_stay_right_through_sealing_late_records_and_compaction() {
    let mut server = Server::with_config("seal_after = '1h'");
    let all =
        |numbers: std::ops::RangeInclusive<u32>| numbers.flat_map(workflow).collect::<Vec<_>>();
    server.send(&all(1..=6)).await;
    assert_agrees(&server, 6, "open").await;

    // Half of each new workflow is sealed before the rest arrives.
    server.send(&all(7..=10).into_iter().step_by(2).collect::<Vec<_>>()).await;
    server.maintain().await;
    server.send(&all(1..=10)).await;
    assert_agrees(&server, 10, "sealed, with late records open").await;
    server.stop();
    server.restart();
    assert_agrees(&server, 10, "revised").await;
    server.maintain().await;
    assert_agrees(&server, 10, "compacted").await;
}

#[tokio::test]
async fn a_common_word_pages_through_every_workflow() {
    let server = Server::start();
    let one = |number| {
        Scenario::numbered(number)
            .span(if number % 10 == 0 { "rare" } else { "common" }, |s| s)
            .records()
    };
    server.send(&(1..=600).flat_map(one).collect::<Vec<_>>()).await;
    let (mut ids, mut cursor) = (std::collections::BTreeSet::new(), String::new());
    loop {
        let page = get(
            &server,
            "/api/v1/workflows",
            &[("q", "common"), ("limit", "200"), ("cursor", &cursor)],
        )
        .await;
        assert!(
            page["workflows"].as_array().unwrap().iter().all(|it| ids.insert(it["id"].to_string()))
        );
        let Some(next) = page["next"].as_str() else { break };
        cursor = next.into();
    }
    assert_eq!(ids.len(), 540);
}

#[tokio::test]
async fn sql_can_only_read_its_own_project_within_its_limits() {
    let server = Server::with_config("[sql]\nmax_rows = 3\ntimeout = '3s'\nmemory = '4 MiB'");
    server.send(&workflow(1)).await;
    let secret = server.write("secret.csv", "a\n1\n").display().to_string();
    let ask =
        |query: &str| server.request(Method::POST, "/api/v1/sql").json(&json!({"query": query}));
    let refused = [
        format!("SELECT * FROM '{secret}'"),
        format!("CREATE EXTERNAL TABLE t STORED AS CSV LOCATION '{secret}'"),
        format!("COPY spans TO '{secret}'"),
        format!("EXPLAIN ANALYZE COPY spans TO '{secret}'"),
        "DELETE FROM spans".into(),
        "SET datafusion.runtime.memory_limit = '100G'".into(),
        "SELECT 1; SELECT 2".into(),
        "SELECT repeat('x', 2000000000)".into(),
        "SELECT count(DISTINCT value) FROM generate_series(1, 100000000)".into(),
        "SELECT max(value) FROM generate_series(1, 100000000000000)".into(),
        format!("SELECT {}1{}", "(".repeat(5000), ")".repeat(5000)),
        format!("SELECT 1{}", "+1".repeat(20_000)),
    ];
    for query in refused {
        assert_eq!(ask(&query).send().await.unwrap().status(), 400, "{query:.80}");
    }
    assert_eq!(std::fs::read_to_string(secret).unwrap(), "a\n1\n");
    let cut = json(ask("SELECT 9007199254740993 AS n, NULL AS nothing FROM spans")).await;
    assert_eq!(
        (&cut["rows"][2], &cut["truncated"]),
        (&json!([9_007_199_254_740_993_i64, null]), &json!(true))
    );
    let elsewhere =
        json(ask("SELECT count(*) FROM spans").header("x-tracebaton-project", "other")).await;
    assert_eq!(elsewhere["rows"], json!([[0]]));
}

#[tokio::test]
async fn the_commands_print_tables_snippets_and_inert_csv() {
    let server = Server::start();
    server.send(&workflow(1)).await;
    let output = |arguments: &[&str]| String::from_utf8(server.run(arguments).stdout).unwrap();
    let query = "SELECT body, -1 AS n FROM logs";
    assert_eq!(output(&["sql", query, "--format", "csv"]), "body,n\n'=read Basalt,-1\n");
    assert_eq!(output(&["sql", query]), "body          n\n=read Basalt  -1\n1 row\n");
    output(&["sql", query, "--out", "answer.parquet"]);
    assert!(std::fs::read(server.path("answer.parquet")).unwrap().starts_with(b"PAR1"));
    assert!(
        output(&["search", "--signal", "logs", "--attribute", "step=1", "basalt"])
            .contains("=read Basalt")
    );
}
