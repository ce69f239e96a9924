//! `kill -9` under load loses no acknowledged span and duplicates none.

use std::time::Duration;

use futures::future::join_all;
use reqwest::Method;
use tracebaton_analysis::scenario::Scenario;
use tracebaton_model::{Record, Signal};

use crate::harness::Server;

/// So small and so eager that the server is nearly always sealing or compacting.
const CONFIG: &str = "seal_after = '20ms'\nmemory_budget = '2 MiB'";
const SENDERS: u32 = 3;
const SPANS: usize = 6;

fn workflow(number: u32) -> Vec<Record> {
    let mut s = Scenario::numbered(number);
    s.agent("a", |s| {
        s.tool("look", "{}", "found")
            .handoff("a", "b", |s| s.agent("b", |s| s.model("go", "on").model("on", "done")))
    });
    s.records()
}

/// Request `n` ends workflow `n - 1` and begins workflow `n`, so that seals fall between halves.
fn request(sender: u32, n: u32) -> Vec<Record> {
    let [ended, begun] = [n - 1, n].map(|n| workflow(n * SENDERS + sender));
    [&ended[SPANS / 2..], &begun[..SPANS / 2]].concat()
}

/// Sends until the server is gone, and returns the first request that was not acknowledged.
async fn send(requests: impl Fn(u32) -> reqwest::RequestBuilder, mut next: u32) -> u32 {
    while let Ok(response) = requests(next).send().await {
        match response.status().as_u16() {
            200 => next += 1,
            status => assert_eq!(status, 503),
        }
    }
    next
}

/// `CRASH_ROUNDS=100` gives the full run.
#[tokio::test(flavor = "multi_thread")]
async fn killing_the_server_under_load_loses_and_duplicates_nothing() {
    let rounds = std::env::var("CRASH_ROUNDS").map_or(8, |rounds| rounds.parse().unwrap());
    let (mut server, mut rng) = (Server::with_config(CONFIG), fastrand::Rng::with_seed(9));
    let mut next = vec![1; SENDERS as usize];
    for _ in 0..rounds {
        let sending = join_all((0..SENDERS).map(|sender| {
            let server = &server;
            send(move |n| server.export(Signal::Traces, &request(sender, n)), next[sender as usize])
        }));
        let maintaining = async {
            while server.request(Method::POST, "/api/v1/maintain").send().await.is_ok() {}
        };
        let killing = async {
            tokio::time::sleep(Duration::from_millis(rng.u64(50..500))).await;
            server.signal("KILL");
        };
        (next, ..) = tokio::join!(sending, maintaining, killing);
        server.restart();
    }

    // Only the request under way at each kill was ever sent again.
    for (sender, next) in (0..).zip(&next) {
        server.send(&request(sender, *next)).await;
    }
    server.maintain().await;
    let sent = next.iter().sum::<u32>() as usize * SPANS;
    assert!(sent > rounds * SPANS, "too little was sent to show anything");
    assert_eq!(server.get("/api/v1/stats").await["spans"], sent);
    assert!(server.stop().success());
    assert_eq!(stored_rows(&server), sent);
    assert!(!server.log().contains("ERROR"));
}

/// Counted in the Parquet files themselves, since reading a workflow would hide a duplicate.
fn stored_rows(server: &Server) -> usize {
    let files = std::fs::read_dir(server.path("data/segments/default/spans")).unwrap();
    let rows = files.map(|file| {
        let file = std::fs::File::open(file.unwrap().path()).unwrap();
        let footer = parquet::file::metadata::ParquetMetaDataReader::new().parse_and_finish(&file);
        footer.unwrap().file_metadata().num_rows() as usize
    });
    rows.sum()
}
