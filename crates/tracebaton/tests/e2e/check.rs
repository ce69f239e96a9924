//! `check`, on files.

use std::io::Write;
use std::process::{Output, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;
use tracebaton_analysis::scenario::Scenario;
use tracebaton_model::{Record, Signal, otlp};

use crate::harness::tracebaton;

/// A workflow in which `sender` hands compliance a payload that arrives as `received`.
pub fn loan(number: u32, sender: &str, received: char) -> Vec<Record> {
    let hash = |digit: char| digit.to_string().repeat(64);
    let mut s = Scenario::numbered(number);
    s.agent(sender, |s| {
        s.tool_around("read_document", |s| s)
            .handoff(sender, "compliance", |s| {
                s.agent("compliance", |s| s.log("policy_check pass"))
                    .with("handoff.received_payload_sha256", hash(received))
            })
            .with("handoff.task_id", "t-102")
            .with("handoff.scope", "read:extracted")
            .with("handoff.payload_sha256", hash('a'))
    })
    .with("workflow.id", format!("loan-{number}"));
    s.records()
}

pub fn json_lines(records: &[Record]) -> Vec<u8> {
    let mut lines = Vec::new();
    for record in records {
        otlp::json::encode(record.signal(), std::slice::from_ref(record), &mut lines);
        lines.push(b'\n');
    }
    lines
}

/// A command's exit status, standard output and standard error.
pub fn outcome(output: Output) -> (i32, String, String) {
    let [out, err] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    (output.status.code().unwrap(), out, err)
}

fn check(files: &[(&str, &[u8])], arguments: &[&str]) -> (i32, String, String) {
    let folder = TempDir::new().unwrap();
    for (name, contents) in files {
        std::fs::write(folder.path().join(name), contents).unwrap();
    }
    outcome(tracebaton().current_dir(folder.path()).arg("check").args(arguments).output().unwrap())
}

#[test]
fn the_exit_status_follows_the_worst_finding() {
    let [sound, broken] = ['a', 'b'].map(|received| json_lines(&loan(1, "intake", received)));
    let rules = b"known_agents = ['intake']";
    let files = [("sound", &*sound), ("broken", &*broken), ("rules.toml", rules)];
    let status = |arguments: &[&str]| check(&files, arguments).0;
    assert_eq!(status(&["sound"]), 0);
    assert_eq!(status(&["broken", "--json"]), 1);
    assert_eq!(status(&["sound", "--rules", "rules.toml"]), 1);
    assert_eq!(status(&["sound", "--rules", "rules.toml", "--fail-on", "ERROR"]), 0);
    assert_eq!(status(&["sound", "--fail-on", "bad"]), 2);
}

#[test]
fn the_report_names_the_hop_and_what_was_not_checked() {
    let (_, out, err) = check(&[("a", &json_lines(&loan(1, "intake", 'b')))], &["a"]);
    let hop = out.lines().find(|line| line.contains("intake → compliance")).unwrap();
    assert!(hop.contains("transit_mismatch"), "{out}");
    assert!(out.contains("Unverified") && out.contains("To check more"), "{out}");
    assert!(out.ends_with("1 workflow, 1 handoff: 1 error\n") && err.is_empty(), "{out}{err}");
}

#[test]
fn the_answer_does_not_depend_on_how_records_are_spread_over_files() {
    let mut records: Vec<_> =
        (1..30).flat_map(|n| loan(n, "intake", ['a', 'b'][n as usize % 2])).collect();
    let (_, whole, _) = check(&[("all", &json_lines(&records))], &["--json", "all"]);
    assert_eq!(whole.parse::<Value>().unwrap()["workflows"].as_array().unwrap().len(), 29);

    fastrand::Rng::with_seed(3).shuffle(&mut records);
    let mut spans = Vec::new();
    otlp::protobuf::encode(Signal::Traces, &records[..90], &mut spans);
    let (first, second) = (json_lines(&records[..100]), json_lines(&records[60..]));
    let files = [("a.pb", &*spans), ("b.jsonl", &first), ("c.log", &second), ("d.json", b"{}")];
    let (status, spread, err) = check(&files, &["--json", "."]);
    assert_eq!((status, spread), (1, whole));
    assert_eq!(err, "note: skipped ./d.json, which is not telemetry\n");
}

#[test]
fn input_too_large_to_hold_still_gives_whole_workflows() {
    let part = |n: u32, workflow: u32, size: usize| {
        let mut s = Scenario::numbered(n);
        s.span("part", |s| s).with("workflow.id", format!("job-{workflow}"));
        s.with("image", tracebaton_model::Value::Bytes(vec![0; size].into())).records()
    };
    // Each workflow has two traces: most end soon after they start, and the first ends last.
    let mut file = Vec::new();
    for n in 0..280 {
        let late = if n == 279 { 0 } else { (n + 259) % 279 + 1 };
        let records = [part(n, n, 1 << 20), part(1000 + n, late, 1)].concat();
        otlp::protobuf::encode(Signal::Traces, &records, &mut file);
    }
    let (_, out, _) = check(&[("large", &file)], &["--json", "large"]);
    let answer: Value = out.parse().unwrap();
    let spans = answer["workflows"].as_array().unwrap().iter().map(|it| it["span_count"].as_u64());
    assert_eq!(spans.collect::<Vec<_>>(), [Some(2); 280]);
}

#[test]
fn a_plain_execution_log_joins_its_workflow() {
    let records = loan(1, "intake", 'a');
    let intake = records.last().unwrap();
    let line = json!({
        "time": Scenario::START.to_string(), "msg": "read", "output_sha256": "c".repeat(64),
        "traceId": intake.trace_id(), "spanId": intake.span_id(),
    });
    let (spans, log) = (json_lines(&records), line.to_string());
    let (status, out, _) = check(&[("spans", &spans), ("log", log.as_bytes())], &["."]);
    assert!(status == 1 && out.contains("source_mismatch"), "{out}");
}

#[test]
fn a_bad_line_is_placed_and_fails_the_check_while_the_rest_is_still_read() {
    let file = [b"{\"resourceSpans\":\n", &json_lines(&loan(1, "intake", 'a'))[..]].concat();
    let (status, out, err) = check(&[("a.jsonl", &file)], &["--json", "a.jsonl"]);
    assert_eq!(
        (status, &out.parse::<Value>().unwrap()["workflows"][0]["span_count"]),
        (2, &json!(4))
    );
    assert!(err.starts_with("error: a.jsonl: line 1, column 18: "), "{err}");
}

#[test]
fn input_that_cannot_be_used_is_explained() {
    let files: [(&str, &[u8]); 2] =
        [("notes.txt", b"hello"), ("rules.toml", b"\nknown_agent = []")];
    let cases = [
        (&["missing.json"][..], "cannot read missing.json"),
        (&["notes.txt"], "notes.txt is not telemetry: line 1"),
        (&["."], "no telemetry found"),
        (&[".", "--rules", "rules.toml"], "rules.toml: line 2"),
    ];
    for (arguments, message) in cases {
        let (status, out, err) = check(&files, arguments);
        assert!(status == 2 && out.is_empty() && err.contains(message), "{err}");
    }
}

#[test]
fn telemetry_cannot_drive_the_terminal() {
    let file = json_lines(&loan(1, "in\u{1b}[2J\u{9b}\r\n\0take", 'b'));
    for mode in ["--tree", "--all", "--json"] {
        let (_, out, _) = check(&[("a", &file)], &["a", mode]);
        assert!(
            out.contains("[2J") && !out.contains(|c: char| c.is_control() && c != '\n'),
            "{out}"
        );
    }
}

#[test]
fn standard_input_is_read_and_a_closed_pipe_keeps_the_status() {
    let mut command = tracebaton();
    command
        .args(["check", "-"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    drop(child.stdout.take());
    child.stdin.take().unwrap().write_all(&json_lines(&loan(1, "intake", 'b'))).unwrap();
    assert_eq!(outcome(child.wait_with_output().unwrap()), (1, String::new(), String::new()));
}

#[test]
fn a_flood_of_steps_is_folded_and_a_deep_chain_is_drawn() {
    let mut flood = Scenario::new();
    flood.agent("a", |s| {
        (0..1500).fold(s, |s, n| s.span(["queue.put", "queue.take"][n % 2], |s| s))
    });
    let (_, out, _) = check(&[("a", &json_lines(&flood.records()))], &["a", "--tree"]);
    assert!(out.lines().count() < 30 && out.contains("1,500"), "{out}");

    let (mut chain, mut parent) = (Scenario::new(), None);
    for n in 0..5000 {
        parent = chain
            .tool_around(&format!("step_{n}"), |s| s)
            .edit(|span| span.parent_id = parent)
            .link()
            .span_id;
    }
    let (_, out, _) = check(&[("a", &json_lines(&chain.records()))], &["a", "--tree"]);
    assert_eq!(out.lines().skip(1).filter(|line| line.contains("tool step")).count(), 5000);
    assert!(out.lines().all(|line| line.chars().count() < 400));
}
