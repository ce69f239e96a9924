//! Bundles, checkpoints and whole stores, through `evidence`, `ledger` and `verify`.

use std::path::Path;

use serde_json::Value;
use tracebaton_analysis::scenario::Scenario;
use tracebaton_ledger::bundle::archive::{Files, pack, unpack};
use tracebaton_model::const_hex;

use crate::access::{SECRET, loan};
use crate::harness::Server;

impl Server {
    /// The exit status and standard output of a command that is given the ledger's key.
    pub fn verify(&self, arguments: &[&str]) -> (i32, String) {
        if !self.path("ledger.pub").exists() {
            self.write("ledger.pub", self.run(&["ledger", "key"]).stdout);
        }
        let output = self.run(&[arguments, &["--key", "ledger.pub"]].concat());
        (
            output.status.code().unwrap(),
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        )
    }

    fn evidence(&self, workflow: &str, options: &[&str]) -> Files {
        self.run_json(
            &[&["evidence", "export", workflow, "--out", "bundle.zip"], options].concat(),
        );
        assert_eq!(self.verify(&["verify", "bundle.zip"]).0, 0);
        unpack(&std::fs::read(self.path("bundle.zip")).unwrap()).unwrap()
    }
}

fn text(files: &Files, name: &str) -> String {
    String::from_utf8(files[name].clone()).unwrap()
}

#[tokio::test]
async fn a_bundle_tells_the_story_and_names_a_changed_record() {
    let (mut server, records) =
        (Server::prepare("rules = 'rules.toml'\nseal_after = '1h'"), loan());
    server.write("rules.toml", "known_agents = ['extraction']");
    server.restart();
    // One part is sealed, and the export must seal the other.
    server.send(&records[..2]).await;
    server.maintain().await;
    server.send(&records[2..]).await;
    let (trace, span) = (records[0].trace_id().unwrap().to_string(), records[0].span_id().unwrap());
    let bare = server.evidence(&trace, &["--no-content"]);
    assert!(
        bare.keys().all(
            |name| !text(&bare, name).contains(SECRET) && !text(&bare, name).contains("96,000")
        )
    );

    let mut files = server.evidence(&trace, &[]);
    let json = |name| serde_json::from_str::<Value>(&text(&files, name)).unwrap();
    assert_eq!(json("seals.json").as_array().unwrap().len(), 2);
    assert_eq!(json("handoffs.json")[0]["receiver"], "underwriter");
    assert_eq!(json("decisions.json")[0]["decision"]["reasoning"], SECRET);
    assert!(text(&files, "findings.json").contains("unknown_agent"));
    assert_eq!(text(&files, "rules.toml"), "known_agents = ['extraction']");
    assert!(text(&files, "account.html").contains("extraction → underwriter"));

    let forged = text(&files, "traces.jsonl").replace("Annual income", "Monthly income");
    files.insert("traces.jsonl".into(), forged.into());
    server.write("forged.zip", pack(&files, tracebaton_store::now()));
    server.kill();
    let (status, report) = server.verify(&["verify", "forged.zip"]);
    assert_eq!(status, 1);
    assert!(report.contains(&format!("changed: span {span} of trace {trace}")), "{report}");
    assert_eq!(server.verify(&["verify", "rules.toml"]).0, 2);
}

#[tokio::test]
async fn text_from_records_stays_text_in_the_account() {
    let (server, markup) = (Server::start(), "</style><script>alert(\"x\")</script>");
    let mut s = Scenario::new();
    let records = s
        .agent(markup, |s| {
            s.tool(markup, markup, markup).log(markup).handoff(markup, "b", |s| s.agent("b", |s| s))
        })
        .records();
    server.send(&records).await;
    let account =
        text(&server.evidence(&records[0].trace_id().unwrap().to_string(), &[]), "account.html");
    assert!(account.contains("&lt;script&gt;") && !account.contains("<script"));
}

#[tokio::test]
async fn a_store_rolled_back_behind_a_kept_checkpoint_fails() {
    let mut server = Server::start();
    let grow = async |server: &Server, number| {
        server.send(&Scenario::numbered(number).agent("a", |s| s).records()).await;
        server.maintain().await;
    };
    let offline = ["verify", "--data", "data", "--checkpoint", "kept"];
    let online = ["ledger", "check", "kept"];
    grow(&server, 1).await;
    assert!(server.stop().success());
    copy(&server.path("data"), &server.path("earlier"));
    server.restart();
    grow(&server, 2).await;
    let kept = String::from_utf8(server.run(&["ledger", "checkpoint"]).stdout).unwrap();
    server.write("kept", format!("\u{feff}{}", kept.trim_end().replace('\n', "\r\n")));
    grow(&server, 3).await;
    for command in [&offline[..], &online, &["verify", "kept"]] {
        assert_eq!(server.verify(command).0, 0, "{command:?}");
    }

    server.kill();
    std::fs::remove_dir_all(server.path("data")).unwrap();
    copy(&server.path("earlier"), &server.path("data"));
    server.restart();
    assert_eq!(server.verify(&offline[..3]).0, 0, "alone, an old store looks sound");
    // Growing past the checkpoint's size does not hide it.
    for number in [4, 5, 6] {
        for (status, report) in [server.verify(&offline), server.verify(&online)] {
            assert!(status == 1 && report.contains("rolled back: the ledger"), "{report}");
        }
        grow(&server, number).await;
    }
}

#[tokio::test]
async fn lawful_removals_verify_and_are_told_from_tampering() {
    let mut server = Server::start();
    let workflow = |number, said: &str| {
        let mut s = Scenario::numbered(number);
        s.agent("a", |s| s.model(said, "Noted.").log("first").log("second"));
        s.records()
    };
    let workflows = [workflow(1, "Ines Okafor called"), workflow(2, "Hello"), workflow(3, "Bye")];
    let traces = workflows.each_ref().map(|it| it[0].trace_id().unwrap().to_string());
    for records in &workflows {
        server.send(records).await;
        server.maintain().await;
    }
    server.write("kept", server.run(&["ledger", "checkpoint"]).stdout);
    let store = ["verify", "--data", "data", "--checkpoint", "kept"];
    let first_seal = |files: &Files| {
        serde_json::from_str::<Value>(&text(files, "seals.json")).unwrap()[0].take()
    };
    let before = first_seal(&server.evidence(&traces[0], &[]));

    server.run_json(&["erase", "--subject", "Ines Okafor", "--receipt", "receipt.json"]);
    server.run_json(&["erase", "--workflow", &traces[1]]);
    let erased = server.evidence(&traces[0], &[]);
    assert!(erased.keys().all(|name| !text(&erased, name).contains("Okafor")));
    assert!(text(&erased, "account.html").contains("Removed some content. Reason: erasure"));
    let after = first_seal(&erased);
    assert_eq!(before["metadata_salt"], after["metadata_salt"]);
    let catalog = std::fs::read(server.path("data/catalog.sqlite")).unwrap();
    let holds = |salt: &Value| {
        let salt = const_hex::decode(salt.as_str().unwrap()).unwrap();
        catalog.windows(salt.len()).any(|bytes| bytes == salt)
    };
    assert!(holds(&after["content_salt"]) && !holds(&before["content_salt"]));

    server.write("config.toml", "[retention]\ncontent = '1ms'");
    server.restart();
    server.send(&workflow(4, "Later")).await;
    server.maintain().await;
    assert!(
        text(&server.evidence(&traces[2], &[]), "account.html").contains("Removed all content")
    );
    let (status, report) = server.verify(&store);
    assert_eq!(status, 0, "{report}");
    assert!(
        report.contains("for retention: 0 records") && report.contains(": 4 records, and"),
        "{report}"
    );

    let receipt = std::fs::read_to_string(server.path("receipt.json")).unwrap();
    assert_eq!(server.verify(&["verify", "receipt.json"]).0, 0);
    server.write("receipt.json", receipt.replacen('{', r#"{"told": "everyone","#, 1));
    assert_eq!(server.verify(&["verify", "receipt.json"]).0, 1);

    server.kill();
    std::fs::remove_dir_all(server.path("data/segments/default/logs")).unwrap();
    let (status, report) = server.verify(&store);
    assert!(
        status == 1 && report.contains(&format!("removed: 2 records of trace {}", traces[2])),
        "{report}"
    );
    assert!(!report.contains(&traces[1]));
}

#[test]
fn a_missing_or_foreign_signing_key_stops_start_up() {
    let (mut server, other) = (Server::with_config("keys = 'vault'"), Server::start());
    server.kill();
    let (key, complaint) = (server.path("vault/signing.key"), || {
        String::from_utf8(server.serve().output().unwrap().stderr).unwrap()
    });
    std::fs::remove_file(&key).unwrap();
    assert!(complaint().contains("signing.key is missing"));
    std::fs::copy(other.path("data/keys/signing.key"), &key).unwrap();
    assert!(complaint().contains("belongs to another store"));
}

fn copy(from: &Path, to: &Path) {
    for entry in walkdir::WalkDir::new(from).into_iter().map(Result::unwrap) {
        let target = to.join(entry.path().strip_prefix(from).unwrap());
        match entry.file_type().is_dir() {
            true => std::fs::create_dir(target).unwrap(),
            false => drop(std::fs::copy(entry.path(), target).unwrap()),
        }
    }
}
