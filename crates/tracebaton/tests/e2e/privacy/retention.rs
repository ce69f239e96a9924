use serde_json::json;
use tracebaton_analysis::scenario::Scenario;
use tracebaton_model::Record;

use super::*;

/// One agent that says `said`, and does whatever `more` adds.
fn lone(number: u32, said: &str, more: impl FnOnce(&mut Scenario) -> &mut Scenario) -> Vec<Record> {
    let mut s = Scenario::numbered(number);
    s.agent("solo", |s| more(s.model(said, "Done.")));
    s.records()
}

fn decide(s: &mut Scenario) -> &mut Scenario {
    s.span("weigh", |s| {
        s.event(
            "agent.decision",
            &[("decision.type", "eligibility"), ("decision.reasoning", "zzqjxvkwhy")],
        )
    })
}

/// Ages count from receipt, so the records are received first and the limits set afterwards.
async fn apply(server: &mut Server, config: &str) {
    server.write("config.toml", config);
    server.restart();
    server.maintain().await;
}

#[tokio::test]
async fn content_expires_by_outcome_and_everything_else_stays() {
    let mut server = Server::start();
    let ordinary =
        [conversation(1, "user:ana", "zzqjxvkordinary"), lone(2, "zzqjxvkordinary", decide)];
    let flagged = [
        lone(3, "failure", |s| s.tool("look_up", "{}", "").failed()),
        lone(4, "payment", |s| {
            decide(s).with("decision.high_stakes", true).tool("transfer_funds", "{}", "")
        }),
    ];
    let held = conversation(5, "user:bo", "evidence");
    server.send(&[ordinary.concat(), flagged.concat(), held.clone()].concat()).await;
    server.post("/api/v1/holds", json!({"workflow": trace_of(&held)})).await;
    apply(&mut server, "[retention]\ncontent = '1h'\nmetadata = '1y'").await;
    assert!(
        on_disk(&server.path("data")).contains("zzqjxvkordinary"),
        "old spans are young when just received"
    );
    let reading = format!("/api/v1/workflows/{}", trace_of(&ordinary[0]));
    let before = server.get(&reading).await;

    apply(&mut server, "[retention]\ncontent = '1ms'\nbaseline_sample = 1").await;
    assert!(on_disk(&server.path("data")).contains("zzqjxvkordinary"));
    apply(&mut server, "[retention]\ncontent = '1ms'\nflagged_content = '1h'").await;
    assert_lacks(&on_disk(&server.path("data")), &["zzqjxvkordinary"]);
    assert_eq!(server.get(&reading).await, before);
    let left = exported(&server, &ordinary[1]).await;
    assert!(
        left.contains("[content expired]")
            && left.contains("eligibility")
            && !left.contains("zzqjxvkwhy")
    );
    assert!(exported(&server, &flagged[0]).await.contains("failure"));
    assert!(exported(&server, &flagged[1]).await.contains("payment"));

    let findings = server.get("/api/v1/findings").await;
    apply(&mut server, "[retention]\nflagged_content = '1ms'").await;
    assert_lacks(&on_disk(&server.path("data")), &["failure\"", "payment\""]);
    assert_eq!(server.get("/api/v1/findings").await, findings);

    apply(&mut server, "[retention]\nmetadata = '1ms'\ncontent = '1ms'").await;
    assert_eq!(server.get("/api/v1/stats").await["workflows"], 1);
    assert!(exported(&server, &held).await.contains("evidence"));
    server.stop();
    succeeds(&server, &["verify", "--data", "data"]);
}

#[tokio::test]
async fn retention_runs_by_itself() {
    let server = Server::with_config("seal_after = '50ms'\n[retention]\nmetadata = '100ms'");
    let records = conversation(1, "user:ana", "");
    server.send(&records).await;
    eventually("it has expired", async || (!is_there(&server, &records).await).then_some(())).await;
}

#[tokio::test]
async fn only_quiet_traces_are_sampled_away_and_they_still_count() {
    let mut server = Server::start();
    let kept = [
        conversation(1, "user:ana", ""),
        lone(2, "", decide),
        lone(3, "", |s| s.tool("look_up", "{}", "").failed()),
        lone(4, "", |s| s.tool("transfer_funds", "{}", "")),
    ];
    let quiet: Vec<_> = (10..210).flat_map(|number| lone(number, "zzqjxvkquiet", |s| s)).collect();
    server.send(&[kept.concat(), quiet].concat()).await;
    let listed = async |server: &Server| {
        server.get("/api/v1/workflows?limit=1000").await["workflows"].as_array().unwrap().len()
    };

    apply(&mut server, "[sampling]\nquiet_traces = 0").await;
    assert_eq!(listed(&server).await, 204, "nothing is judged before orphan_after");
    let stats = server.get("/api/v1/stats").await;
    server.write("rules.toml", "[[workflow]]\nmatch = '*'\norphan_after = '1ms'");
    apply(&mut server, "rules = 'rules.toml'\n[sampling]\nquiet_traces = 0.25").await;
    let sample = listed(&server).await;
    assert!((34..74).contains(&sample), "{sample}");
    server.maintain().await;
    assert_eq!(listed(&server).await, sample);

    apply(&mut server, "rules = 'rules.toml'\n[sampling]\nquiet_traces = 0").await;
    assert_eq!(listed(&server).await, kept.len());
    assert_lacks(&on_disk(&server.path("data")), &["zzqjxvkquiet"]);
    assert_eq!(server.get("/api/v1/stats").await, stats);
}

#[test]
fn a_share_beyond_one_is_refused_with_its_line() {
    let server = Server::prepare("[sampling]\nquiet_traces = 10");
    let complaint = String::from_utf8(server.serve().output().unwrap().stderr).unwrap();
    assert!(complaint.contains("line 2") && complaint.contains("between 0 and 1"), "{complaint}");
}
