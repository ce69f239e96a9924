//! Forwarding, with a second server as the other backend.

use serde_json::json;
use tracebaton_analysis::scenario::Scenario;
use tracebaton_model::Record;

use super::{assert_lacks, erase, on_disk};
use crate::harness::{Server, eventually};

fn workflow(number: u32, text: &str) -> Vec<Record> {
    Scenario::numbered(number).agent("clerk", |s| s.tool("read", "{}", text).log("read")).records()
}

#[tokio::test]
async fn masked_records_outlast_an_outage_and_a_crash_but_not_an_erasure() {
    // Until it is restarted without this, the backend answers 503.
    let mut backend = Server::with_config("min_free_disk = '1000 PB'");
    let address = backend.url.trim_start_matches("http://").to_owned();
    let mut front = Server::with_config(&format!("[forward]\nurl = '{}'", backend.url));
    let (kept, erased) = (workflow(1, "Write to jo@example.com"), workflow(2, "Zephyrine's file"));
    front.send(&[&kept[..], &erased].concat()).await;
    front.maintain().await;
    assert!(on_disk(&front.path("data")).contains("zephyrine"));
    front.restart();

    let receipt = erase(&front, json!({"workflow": erased[0].trace_id()})).await;
    assert!(receipt.to_string().contains("forwarded to"));
    assert_lacks(&on_disk(&front.path("data")), &["zephyrine"]);

    backend.write(
        "config.toml",
        format!("listen = '{address}'\ngrpc_listen = '127.0.0.1:0'\n[masking]\nenabled = false"),
    );
    let mut serve = crate::harness::tracebaton();
    serve
        .args(["serve", "--config"])
        .arg(backend.path("config.toml"))
        .arg("--data")
        .arg(backend.path("data"));
    backend.restart_as(serve);
    let arrived = async || {
        Some(backend.get("/api/v1/stats").await).filter(|it| it["spans"] != 0 && it["logs"] != 0)
    };
    let stats = eventually("both signals arrive", arrived).await;
    assert_eq!(json!([stats["spans"], stats["logs"]]), json!([2, 1]));
    let trace =
        backend.get(&format!("/api/v1/traces/{}", kept[0].trace_id().unwrap())).await.to_string();
    assert!(trace.contains("Write to [email:"), "{trace}");
}
