//! The requests that Grafana's Jaeger data source makes.

use reqwest::Method;
use serde_json::{Value, json};
use tracebaton_analysis::scenario::Scenario;
use tracebaton_model::Record;

use crate::harness::{Server, json};

fn checkout(number: u32) -> Vec<Record> {
    let mut s = Scenario::numbered(number);
    s.span("checkout", |s| {
        let link = s.span("queue", |s| s).link();
        s.service("billing", |s| {
            s.span("charge", |s| s.event("retried", &[("reason", "timeout")]))
                .with("order.id", format!("order-{number}-x"))
                .with("amount", 9_007_199_254_740_993)
                .linked(&link)
                .failed()
        })
    });
    s.records()
}

#[tokio::test]
async fn grafana_can_browse_search_and_open_traces() {
    let server = Server::start();
    let [first, second] = [1, 2].map(checkout);
    let id = |records: &[Record]| records[0].trace_id().unwrap().to_string();
    server.send(&first).await;
    server.maintain().await;
    server.send(&second).await;

    assert_eq!(server.get("/jaeger/api/services").await["data"], json!(["app", "billing"]));
    assert_eq!(
        server.get("/jaeger/api/services/app/operations").await["data"],
        json!(["checkout", "queue"])
    );

    let search = async |query: &[(&str, &str)]| {
        let found = json(server.request(Method::GET, "/jaeger/api/traces").query(query)).await;
        let traces = found["data"].as_array().unwrap().iter();
        traces.map(|trace| trace["traceID"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    let billing = ("service", "billing");
    assert_eq!(search(&[billing, ("tags", r#"{"order.id":"order-1-x"}"#)]).await, [id(&first)]);
    assert_eq!(
        search(&[billing, ("tags", r#"{"error":"true"}"#)]).await,
        [id(&second), id(&first)]
    );
    assert_eq!(search(&[billing, ("tags", r#"{"amount":"9007199254740993"}"#)]).await.len(), 2);
    assert_eq!(search(&[billing, ("limit", "1"), ("operation", "")]).await, [id(&second)]);
    assert_eq!(search(&[("service", "app"), ("minDuration", "3ms")]).await.len(), 2);
    for miss in [
        ("tags", r#"{"order.id":"order-1"}"#),
        ("operation", "queue"),
        ("minDuration", "1.5s"),
        ("end", "1"),
    ] {
        assert_eq!(search(&[billing, miss]).await.len(), 0, "{miss:?}");
    }

    // Grafana sends these two in milliseconds, and Jaeger's ids lack leading zeroes.
    let path = format!("/jaeger/api/traces/{}?start=1&end=2", id(&first).trim_start_matches('0'));
    let trace = &server.get(&path).await["data"][0];
    let named = |list: &Value, key: &str, name: &str| {
        list.as_array().unwrap().iter().find(|it| it[key] == name).unwrap().clone()
    };
    let charge = named(&trace["spans"], "operationName", "charge");
    assert_eq!(trace["processes"][charge["processID"].as_str().unwrap()]["serviceName"], "billing");
    assert_eq!(
        (&charge["startTime"], &charge["duration"]),
        (&json!(first[1].time().0 / 1000), &json!(2000))
    );
    assert_eq!([0, 1].map(|n| &charge["references"][n]["refType"]), ["CHILD_OF", "FOLLOWS_FROM"]);
    assert_eq!(
        named(&charge["tags"], "key", "amount"),
        json!({"key": "amount", "type": "int64", "value": 9_007_199_254_740_993_i64})
    );
    assert_eq!(charge["logs"][0]["fields"][0]["value"], "retried");
    assert_eq!(server.status("/jaeger/api/traces/abc").await, 404);

    let window = format!("endTs={}&lookback=60000", Scenario::START.0 / 1_000_000 + 1000);
    let dependencies = server.get(&format!("/jaeger/api/dependencies?{window}")).await;
    assert_eq!(
        dependencies["data"],
        json!([{"parent": "app", "child": "billing", "callCount": 2}])
    );
}

#[tokio::test]
async fn a_trace_of_many_chunks_arrives_whole() {
    let server = Server::start();
    let text =
        |n: usize| format!("{n} \"quoted\" \\ \0\u{1f}\n caf\u{e9} \u{1f600} ").repeat(n % 40);
    let mut s = Scenario::new();
    for n in 0..1500 {
        s.span("step", |s| s).with("remark", text(n));
    }
    let records = s.records();
    server.send(&records).await;

    let id = records[0].trace_id().unwrap();
    let mut answer = server.get(&format!("/jaeger/api/traces/{id}")).await;
    let spans = answer["data"][0]["spans"].as_array_mut().unwrap();
    spans.sort_by_key(|span| span["startTime"].as_u64());
    let remarks = spans.iter().map(|span| span["tags"][0]["value"].as_str().unwrap());
    assert!(remarks.eq((0..1500).map(text)));
}
