use serde_json::json;

use super::*;

const RESTORE: [&str; 6] = ["restore", "backup.tar", "--data", "data", "--keys", "old/keys"];

/// Stops the server and moves its data folder to `old`.
fn lose_data(server: &mut Server) {
    server.kill();
    std::fs::rename(server.path("data"), server.path("old")).unwrap();
}

#[tokio::test]
async fn an_old_backup_brings_back_everything_but_the_erased() {
    let mut server = Server::with_config("seal_after = '1h'");
    let own = conversation(1, "amara@example.com", "zzqjxvksecret");
    let other = conversation(2, "user:bo", "zzqjxvk, says amara@example.com");
    let (named, stranger) = (
        conversation(3, "user:cy", "zzqjxvknamed"),
        conversation(4, "cy@example.com", "unrelated"),
    );
    server.send(&[&own[..], &other, &named].concat()).await;
    server.maintain().await;
    server.send(&stranger).await;
    succeeds(&server, &["backup", "--out", "backup.tar"]);
    let key = std::fs::read_to_string(server.path("data/keys/pseudonym/default.v1.key")).unwrap();
    assert_lacks(&on_disk(&server.path("backup.tar")), &[key.trim(), "signing.key"]);

    let receipt = erase(&server, json!({"subject": "amara@example.com"})).await;
    assert_eq!(receipt["recipients"]["to_tell_by_hand"][0]["kind"], "backup");
    erase(&server, json!({"workflow": trace_of(&named)})).await;
    succeeds(&server, &["backup", "--erasure-log", "log.json"]);
    let expected = [exported(&server, &other).await, exported(&server, &stranger).await];
    lose_data(&mut server);

    assert!(refused(&server, &RESTORE).contains("--erasure-log"));
    let said = succeeds(&server, &[&RESTORE[..], &["--erasure-log", "log.json"]].concat());
    assert!(said.contains("repeated 2 erasures"), "{said}");
    assert_lacks(&on_disk(&server.path("data")), &["zzqjxvk"]);
    succeeds(&server, &["verify", "--data", "data"]);
    server.restart();
    server.send(&[&own[..], &named, &stranger].concat()).await;
    assert_eq!([exported(&server, &other).await, exported(&server, &stranger).await], expected);
    assert_eq!(server.get("/api/v1/stats").await["workflows"], 2);

    server.kill();
    std::fs::remove_dir_all(server.path("data")).unwrap();
    succeeds(&server, &[&RESTORE[..], &["--without-erasure-log"]].concat());
    server.restart();
    assert!(exported(&server, &own).await.contains("zzqjxvksecret"));
}

#[tokio::test]
async fn a_backup_taken_under_load_holds_all_that_was_acknowledged_before_it() {
    let mut server = Server::with_config("memory_budget = '256 KiB'");
    for number in 0..40 {
        server.send(&conversation(number, "user:ana", "before")).await;
    }
    let mut backup = crate::harness::tracebaton();
    let mut backup = backup
        .args(["backup", "--url", &server.url, "--out"])
        .arg(server.path("backup.tar"))
        .spawn()
        .unwrap();
    for number in 40.. {
        server.send(&conversation(number, "user:bo", "during")).await;
        if let Some(status) = backup.try_wait().unwrap() {
            assert!(status.success());
            break;
        }
    }
    lose_data(&mut server);
    succeeds(&server, &[&RESTORE[..], &["--erasure-log", "old/erasures.json"]].concat());
    succeeds(&server, &["verify", "--data", "data"]);
    server.restart();
    let listed = server.get("/api/v1/workflows?principal=user:ana").await;
    assert_eq!(listed["workflows"].as_array().unwrap().len(), 40);
}

#[tokio::test]
async fn a_restore_from_the_wrong_or_damaged_files_says_so_and_makes_no_store() {
    let (mut server, stranger) = (Server::start(), Server::start());
    server.send(&conversation(1, "user:ana", "hello")).await;
    succeeds(&server, &["backup", "--out", "backup.tar"]);
    let restore = |server: &Server, log: &str| {
        refused(server, &[&RESTORE[..], &["--erasure-log", log]].concat())
    };
    assert!(restore(&server, "data/erasures.json").contains("is not empty"));
    lose_data(&mut server);

    let foreign = stranger.path("data/erasures.json");
    assert!(restore(&server, foreign.to_str().unwrap()).contains("another store's"));
    server.write("short.json", &std::fs::read(server.path("old/erasures.json")).unwrap()[..20]);
    assert!(restore(&server, "short.json").contains("the erasure log is damaged"));
    let keyless = ["restore", "backup.tar", "--data", "data", "--without-erasure-log"];
    assert!(refused(&server, &keyless).contains("is missing"));

    let whole = std::fs::read(server.path("backup.tar")).unwrap();
    let mut flipped = whole.clone();
    flipped[5000] ^= 1;
    for (bytes, cause) in [
        (&whole[..whole.len() / 2], "cut short"),
        (&flipped, "not as it was"),
        (b"hello", "not a tracebaton backup"),
    ] {
        server.write("backup.tar", bytes);
        assert!(restore(&server, "old/erasures.json").contains(cause), "{cause}");
    }
    assert_eq!(std::fs::read_dir(server.path("data")).unwrap().count(), 0);
}
