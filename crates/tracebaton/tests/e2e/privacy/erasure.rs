use std::sync::atomic::Ordering;
use std::time::Duration;

use reqwest::Method;
use serde_json::json;
use tracebaton_analysis::scenario::Scenario;
use tracebaton_model::{Record, Timestamp};

use super::*;
use crate::alerts::{Receiver, overreach};

/// Someone else's workflow, which names Amara in its content, a span's name and a finding.
fn mentioning(number: u32) -> Vec<Record> {
    let mut s = Scenario::numbered(number);
    s.agent("clerk", |s| {
        s.model("Is AMARA\nOkafor's zzqjxvkrumour true?", "Unrelated reply.")
            .span("look up Amara Okafor", |s| s);
        s.handoff("clerk", "for-amara-okafor", |s| {
            s.agent("for-amara-okafor", |s| s).with("handoff.effective_scope", "admin")
        })
        .with("handoff.scope", "read")
    })
    .with("enduser.id", "user:bo");
    s.records()
}

fn amara() -> Value {
    json!({"subject": "Amara Okafor"})
}

const GONE: &[&str] = &["zzqjxvk", "okafor"];

#[tokio::test]
async fn own_workflows_go_whole_and_others_lose_only_their_mentions() {
    let mut server = Server::with_config("seal_after = '1h'");
    let own = [1, 2].map(|number| conversation(number, "user:amara.okafor", "zzqjxvksecret"));
    let (other, stranger) = (mentioning(3), conversation(4, "user:cy", "Amara Diallo called."));
    server.send(&[&own[0][..], &other, &stranger].concat()).await;
    server.maintain().await;
    server.send(&own[1]).await;
    let untouched = exported(&server, &stranger).await;
    let reading = format!("/api/v1/workflows/{}", trace_of(&other));
    let before = server.get(&reading).await;

    let preview = succeeds(&server, &["erase", "--subject", "Amara Okafor", "--preview"]);
    assert!(preview.starts_with("Would remove 2 workflows, and mentions in 1 other."), "{preview}");
    let disk = on_disk(&server.path("data"));
    assert!(
        ["zzqjxvksecret", "zzqjxvkrumour", "okafor"].iter().all(|marker| disk.contains(marker))
    );

    let all = [&own[0][..], &own[1], &other, &stranger];
    let erasure = server.post("/api/v1/erasures", amara()).await;
    assert_lacks(&answers(&server, &all).await, GONE);
    let receipt = done(&server, &erasure).await["receipt"].take();
    assert_lacks(&(on_disk(&server.path("data")) + &server.log().to_lowercase()), GONE);
    assert_eq!(
        (&receipt["removed"]["workflows"], &receipt["removed"]["content_values"]),
        (&json!(2), &json!(1))
    );

    server.restart();
    assert_lacks(&answers(&server, &all).await, GONE);
    assert!(!is_there(&server, &own[0]).await && !is_there(&server, &own[1]).await);
    assert_eq!(exported(&server, &stranger).await, untouched);
    let left = exported(&server, &other).await;
    assert!(
        ["[content erased]", "Unrelated reply.", "look up [erased]"]
            .iter()
            .all(|it| left.contains(it))
    );
    let after = server.get(&reading).await;
    assert_eq!(after.to_string(), before.to_string().replace("amara-okafor", "[erased]"));
    assert_eq!(server.get("/api/v1/stats").await["workflows"], 2);

    server.write("key", text(&server, "/api/v1/ledger/key").await);
    succeeds(
        &server,
        &["erase", "--id", erasure["id"].as_str().unwrap(), "--receipt", "receipt.json"],
    );
    succeeds(&server, &["verify", "receipt.json", "--key", "key"]);
    server.stop();
    succeeds(&server, &["verify", "--data", "data"]);
}

#[tokio::test]
async fn an_id_is_not_mistaken_for_a_longer_one_or_a_figure() {
    let server = Server::start();
    let mut with_subject = Scenario::numbered(1);
    with_subject.span("job", |s| s).with("data_subject.id", 12);
    let own = [with_subject.records(), conversation(2, "user:12", "")];
    let others = [("user:123", "12 items for user 12"), ("user:12-b", "user:12-b here")];
    let others =
        [3, 4].map(|at| conversation(at, others[at as usize - 3].0, others[at as usize - 3].1));
    server.send(&[own.concat(), others.concat()].concat()).await;
    server.maintain().await;

    let preview = server.post("/api/v1/erasures/preview", json!({"subject": "user:12"})).await;
    assert!(
        preview["workflows"].as_array().unwrap().iter().all(|it| it["effect"] == "whole"),
        "{preview}"
    );
    let receipt = erase(&server, json!({"subject": "12"})).await;
    assert_eq!(receipt["workflows"].as_array().unwrap().len(), 2, "{receipt}");
    assert!(!is_there(&server, &own[0]).await && !is_there(&server, &own[1]).await);
}

#[tokio::test]
async fn a_delete_deletes_and_an_unknown_id_removes_nothing() {
    let mut server = Server::start();
    let mut s = Scenario::numbered(1);
    s.agent("zzqjxvkagent", |s| s.tool("zzqjxvktool", "{}", "zzqjxvkmarker").log("zzqjxvkline"));
    let records = s.with("enduser.id", "user:zzqjxvkowner").records();
    server.send(&conversation(2, "user:bo", "")).await;
    // Sealed in two parts, so that it has two revisions in two segments.
    for part in records.chunks(records.len() / 2 + 1) {
        server.send(part).await;
        server.stop();
        server.restart();
    }
    assert!(
        succeeds(&server, &["erase", "--workflow", &trace_of(&records)])
            .starts_with("Removed 1 workflow.")
    );
    server.restart();
    assert_lacks(&(answers(&server, &[&records]).await + &on_disk(&server.path("data"))), GONE);

    assert_eq!(server.get("/api/v1/agents").await["agents"].as_array().unwrap().len(), 2);
    assert!(
        succeeds(&server, &["erase", "--workflow", &"7".repeat(32)])
            .starts_with("Removed nothing.")
    );
    assert!(refused(&server, &["erase", "--subject", " * "]).contains("a letter or a digit"));
    assert_eq!(server.status("/api/v1/erasures/0123456789abcdef").await, 404);
    let both = server
        .request(Method::POST, "/api/v1/erasures")
        .json(&json!({"subject": "a", "workflow": "b"}));
    assert_eq!(both.send().await.unwrap().status(), 400);
}

#[tokio::test]
async fn late_and_repeated_copies_stay_out_and_new_activity_does_not() {
    let mut server = Server::start();
    let (own, other) = (conversation(1, "Amara Okafor", "zzqjxvksecret"), mentioning(2));
    server.send(&[&own[..], &other].concat()).await;
    erase(&server, amara()).await;
    let left = exported(&server, &other).await;
    server.restart();

    server.send(&[own.clone(), other.clone(), mentioning(3)].concat()).await;
    assert_lacks(&on_disk(&server.path("data")), GONE);
    assert!(!is_there(&server, &own).await);
    assert_eq!(exported(&server, &other).await, left);

    // Only the root says whose it is, and it comes after the rest has been sealed.
    let mut late = Scenario::numbered(4);
    late.agent("a", |s| s.model("zzqjxvklate", "")).with("user.id", "amara okafor");
    let late = late.records();
    let (root, rest): (Vec<_>, Vec<_>) =
        late.iter().cloned().partition(|it| it.attributes().get("user.id").is_some());
    server.send(&rest).await;
    server.maintain().await;
    server.send(&root).await;
    let follows = async || {
        server.get("/api/v1/erasures").await["erasures"]
            .as_array()?
            .first()
            .filter(|it| it["cause"] == "late_records")
            .cloned()
    };
    done(&server, &eventually("the late trace is erased", follows).await).await;
    assert_lacks(&(answers(&server, &[&late]).await + &on_disk(&server.path("data"))), GONE);

    let mut new = Scenario::numbered(5);
    let now = tracebaton_store::now();
    new.span("job", |s| s)
        .with("user.id", "Amara Okafor")
        .edit(|it| (it.start, it.end) = (now, Timestamp(now.0 + 1)));
    server.send(&new.records()).await;
    assert!(is_there(&server, &new.records()).await);
}

#[tokio::test]
async fn logs_of_no_workflow_are_erased_one_by_one() {
    let server = Server::start();
    let log = |user: &str, body: &str| {
        let attributes = [("user.id", user)].into_iter().collect();
        Record::from(tracebaton_model::Log {
            time: Timestamp(1),
            body: body.into(),
            attributes,
            ..tracebaton_model::Log::new(Default::default())
        })
    };
    server
        .send(&[
            log("okafor", "zzqjxvkown"),
            log("bo", "zzqjxvk about Okafor"),
            log("cy", "unrelated"),
        ])
        .await;
    erase(&server, json!({"subject": "okafor"})).await;
    assert_lacks(&on_disk(&server.path("data")), GONE);
    let left =
        server.post("/api/v1/sql", json!({"query": "SELECT body FROM logs ORDER BY 1"})).await;
    assert_eq!(left["rows"], json!([["[content erased]"], ["unrelated"]]));
}

#[tokio::test]
async fn a_hold_keeps_a_workflow_back_until_it_is_released() {
    let server = Server::start();
    let [held, free] = [1, 2].map(|number| conversation(number, "user:amara", "zzqjxvksecret"));
    server.send(&[&held[..], &free].concat()).await;
    let hold: Value = succeeds(
        &server,
        &["hold", "--workflow", &trace_of(&held), "--reason", "case 7", "--json"],
    )
    .parse()
    .unwrap();
    assert!(succeeds(&server, &["hold"]).contains("case 7"));
    let before = exported(&server, &held).await;

    let receipt = erase(&server, json!({"subject": "user:amara"})).await;
    assert_eq!(receipt["held"][0]["holds"], json!([hold["id"]]));
    server.send(&held).await;
    assert_eq!(exported(&server, &held).await, before);
    assert!(!is_there(&server, &free).await);

    succeeds(&server, &["hold", "--release", hold["id"].as_str().unwrap()]);
    erase(&server, json!({"subject": "user:amara"})).await;
    assert_lacks(&on_disk(&server.path("data")), &["zzqjxvk", "amara"]);
    assert!(
        refused(&server, &["hold", "--workflow", &trace_of(&held)]).contains("nothing was held")
    );
}

#[tokio::test]
async fn recipients_are_told_or_listed_and_a_waiting_alert_forgets_the_subject() {
    let (told, untold) = (Receiver::start().await, Receiver::start().await);
    told.refusing.store(true, Ordering::SeqCst);
    let mut server = Server::with_config(&format!(
        "[[alert]]\nname = 'crm'\nwebhook = '{}'\nevents = ['findings', 'erasures']\n\
         [[alert]]\nname = 'pager'\nwebhook = '{}'\n[erasure]\nother_recipients = ['warehouse']",
        told.url, untold.url
    ));
    let records = overreach(1, "okafor");
    server.send(&records).await;
    eventually("the finding is on its way", async || untold.bodies().pop()).await;
    exported(&server, &records).await;
    let erasure = server.post("/api/v1/erasures", json!({"workflow": trace_of(&records)})).await;
    let path = format!("/api/v1/erasures/{}", erasure["id"].as_str().unwrap());
    eventually("it is announced", async || {
        (server.get(&path).await["state"] == "announcing").then_some(())
    })
    .await;
    told.refusing.store(false, Ordering::SeqCst);

    let recipients = done(&server, &erasure).await["receipt"]["recipients"].take();
    assert_eq!(recipients["told"], json!(["crm"]));
    let by_hand = recipients["to_tell_by_hand"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["kind"].as_str().unwrap());
    assert_eq!(by_hand.collect::<Vec<_>>(), ["export", "alert_target", "other"]);
    let [notice] = &told.bodies()[..] else { panic!("{:?}", told.bodies()) };
    assert_eq!(notice["data"]["workflows"][0]["trace_ids"], json!([trace_of(&records)]));
    assert!(told.taken.lock().unwrap()[0].0.contains_key("webhook-signature"));

    // A recipient that stays down delays the receipt no longer than allowed, and is told in the end.
    told.refusing.store(true, Ordering::SeqCst);
    let mut impatient = server.serve();
    impatient.env("TRACEBATON_ERASURE_ANNOUNCE_WITHIN", "0s");
    server.restart_as(impatient);
    assert_eq!(erase(&server, amara()).await["recipients"]["pending"], json!(["crm"]));
    server.restart();
    told.refusing.store(false, Ordering::SeqCst);
    eventually("the second notice arrives", async || told.bodies().get(1).map(drop)).await;
}

/// `ERASURE_ROUNDS` sets how many times.
#[tokio::test]
async fn an_erasure_that_is_killed_at_any_point_finishes() {
    let rounds: u32 = std::env::var("ERASURE_ROUNDS").map_or(6, |it| it.parse().unwrap());
    let (mut server, mut random) =
        (Server::with_config("memory_budget = '256 KiB'"), fastrand::Rng::with_seed(6));
    for round in 0..rounds {
        let (user, marker) = (format!("user:p{round}x"), format!("zzqjxvk{round}x"));
        let workflow = |at: u32| match at % 4 {
            0 => conversation(round * 100 + at, &user, &marker),
            1 => conversation(round * 100 + at, "user:bo", &format!("{user} said {marker}")),
            _ => conversation(round * 100 + at, "user:cy", "unrelated"),
        };
        let workflows: Vec<_> = (0..24).map(workflow).collect();
        for records in &workflows {
            server.send(records).await;
        }
        let before = exported(&server, &workflows[2]).await;

        let subject = json!({"subject": user});
        let request =
            crate::harness::json(server.request(Method::POST, "/api/v1/erasures").json(&subject));
        // Half are killed while the request runs, which the client then repeats.
        let patience =
            Duration::from_millis(if round % 2 == 0 { 60_000 } else { random.u64(..300) });
        let accepted = tokio::time::timeout(patience, request).await.ok();
        for _ in 0..2 {
            tokio::time::sleep(Duration::from_millis(random.u64(..60))).await;
            server.restart();
        }
        let erasure = match accepted {
            Some(erasure) => erasure,
            None => server.post("/api/v1/erasures", subject).await,
        };
        assert_lacks(&answers(&server, &[&workflows[0], &workflows[1]]).await, &[&marker]);
        done(&server, &erasure).await;
        assert_lacks(&on_disk(&server.path("data")), &[&marker, &user]);
        assert_eq!(exported(&server, &workflows[2]).await, before);
        assert_eq!(server.get("/api/v1/stats").await["workflows"], 18 * (round + 1));
    }
    server.stop();
    succeeds(&server, &["verify", "--data", "data"]);
}

#[tokio::test]
async fn a_note_goes_with_its_workflow_or_with_whom_it_mentions() {
    let server = Server::with_admin("");
    let (own, other) = (conversation(1, "user:zuleika", "Hello"), conversation(2, "user:bo", "Hi"));
    let notes =
        [(&own, "Sounded quixotic"), (&other, "Ask user:zuleika, vexillologist"), (&other, "Fine")];
    for (records, text) in notes {
        server.send(records).await;
        let path = format!("/api/v1/workflows/{}/notes", trace_of(records));
        let request = server.request(reqwest::Method::POST, &path).json(&json!({"text": text}));
        assert_eq!(request.send().await.unwrap().status(), 204);
        server.maintain().await;
    }
    erase(&server, json!({"subject": "user:zuleika"})).await;
    let left = text(&server, &format!("/api/v1/workflows/{}/notes", trace_of(&other))).await;
    assert!(left.contains("Fine") && left.contains("[content erased]"), "{left}");
    assert_lacks(
        &(left + &on_disk(&server.path("data"))),
        &["zuleika", "quixotic", "vexillologist"],
    );
}
