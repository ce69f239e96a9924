use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};
use tracebaton_ledger::bundle::{self, About, Bundle, Sealed, archive};
use tracebaton_ledger::{Amendment, Committer, Entry, Fault, Hash, SigningKey};
use tracebaton_model::{Record, Timestamp};

use crate::log::Log;
use crate::records::{name, seal, trace, workflow};

type Files = BTreeMap<String, String>;

fn sealed(log: &mut Log, records: Vec<Record>) -> Sealed {
    let (commitment, opening) = Committer::default().commit(&records);
    Sealed { proofs: vec![log.append(&Entry::Seal(seal(commitment)))], opening, records }
}

fn export(log: &mut Log, seals: &[Sealed], with_content: bool) -> Files {
    let about = About {
        workflow_id: trace().to_string().into(),
        project: "default".into(),
        principal: None,
        exported_at: Timestamp(2),
        exported_by: "local".into(),
        with_content,
    };
    let mut bundle = Bundle::new(about, seals);
    bundle.add("account.html", "<p>What happened</p>");
    let manifest = log.sign(bundle::DOCUMENT_TYPE, bundle.manifest());
    let files = archive::unpack(&bundle.finish(&manifest)).unwrap().into_iter();
    files.map(|(name, bytes)| (name, String::from_utf8(bytes).unwrap())).collect()
}

fn faults(log: &Log, files: &Files) -> Vec<(Fault, String)> {
    let files = files.clone().into_iter().map(|(name, text)| (name, text.into())).collect();
    let report = bundle::verify(&archive::pack(&files, Timestamp(2)), log.key.public());
    report.problems.into_iter().map(|problem| (problem.fault, problem.subject)).collect()
}

fn example() -> (Log, Vec<Record>, Files) {
    let (mut log, records) = (Log::new(), workflow(&mut Rng::with_seed(0)));
    let seals = [sealed(&mut log, records.clone())];
    let files = export(&mut log, &seals, true);
    (log, records, files)
}

fn with(files: &Files, name: &str, text: String) -> Files {
    files.clone().into_iter().chain([(name.into(), text)]).collect()
}

#[test]
fn a_bundle_verifies_with_its_content_and_without() {
    for mut rng in (0..10).map(Rng::with_seed) {
        let mut log = Log::new();
        let seals = [(); 2].map(|()| sealed(&mut log, workflow(&mut rng)));
        let (whole, bare) = (export(&mut log, &seals, true), export(&mut log, &seals, false));
        assert_eq!((faults(&log, &whole), faults(&log, &bare)), (vec![], vec![]));
        assert!(whole["logs.jsonl"].contains("three") && !bare["logs.jsonl"].contains("three"));
        assert!(bare["seals.json"].contains(r#""content_salt": """#));
    }
}

#[test]
fn an_amended_seal_verifies_only_with_its_amendment() {
    let mut log = Log::new();
    let mut it = sealed(&mut log, workflow(&mut Rng::with_seed(0)));
    let (_, first) = it.proofs[0].open(log.key.public()).unwrap().commitment().unwrap();
    let before = std::mem::take(&mut it.records);
    it.records = before[1..].to_vec();
    let commitment = Committer::default().amend(first, &mut it.opening, &before, &it.records);
    let unexplained = export(&mut log, std::slice::from_ref(&it), true);
    assert_eq!(faults(&log, &unexplained)[0].0, Fault::Changed);

    let amendment = Amendment { seal: 1, at: Timestamp(2), reason: "erasure 1".into(), commitment };
    it.proofs.push(log.append(&Entry::Amendment(amendment)));
    let explained = export(&mut log, &[it], true);
    assert_eq!(faults(&log, &explained), []);
}

#[test]
fn changed_removed_and_added_records_are_named() {
    let (log, records, files) = example();
    let (traces, record) = (&files["traces.jsonl"], &records[4]);
    let id = record.span_id().unwrap().to_string();
    let line = traces.lines().find(|line| line.contains(&id)).unwrap();
    let cases = [
        (Fault::Changed, traces.replace(line, &line.replace("chat", "chad"))),
        (Fault::Changed, traces.replace(line, &line.replacen('é', "e", 1))),
        (Fault::Removed, traces.replace(line, "")),
        (Fault::Added, format!("{traces}{line}\n")),
    ];
    for (fault, text) in cases {
        let expected = [(Fault::Changed, "traces.jsonl".into()), (fault, name(record))];
        assert_eq!(faults(&log, &with(&files, "traces.jsonl", text)), expected);
    }
}

#[test]
fn changed_removed_and_added_files_are_named() {
    let (log, _, mut files) = example();
    let changed = with(&files, "account.html", "<p>Nothing</p>".into());
    assert_eq!(faults(&log, &changed), [(Fault::Changed, "account.html".into())]);
    let added = with(&files, "notes.txt", String::new());
    assert_eq!(faults(&log, &added), [(Fault::Added, "notes.txt".into())]);
    files.remove("account.html");
    assert_eq!(faults(&log, &files), [(Fault::Removed, "account.html".into())]);
}

#[test]
fn even_the_keys_holder_cannot_change_a_sealed_record() {
    let (mut log, _, mut files) = example();
    let seals = files["seals.json"].replacen(r#""credential": """#, r#""credential": "x""#, 1);
    let mut manifest: Value = serde_json::from_str(&files["manifest.json"]).unwrap();
    manifest["files"]["seals.json"] = json!(Hash::sha256(&[seals.as_bytes()]));
    files.insert("seals.json".into(), seals);
    let records = (Fault::Changed, format!("the records of trace {}", trace()));
    let unsigned = faults(&log, &with(&files, "manifest.json", manifest.to_string()));
    assert_eq!(unsigned, [(Fault::Changed, "manifest.json".into()), records.clone()]);

    let mut body = manifest.as_object().unwrap().clone();
    body.remove("signature");
    let signed = json!(log.sign(bundle::DOCUMENT_TYPE, body)).to_string();
    assert_eq!(faults(&log, &with(&files, "manifest.json", signed)), [records]);
}

#[test]
fn another_key_proves_nothing() {
    let (mut log, _, files) = example();
    log.key = SigningKey::generate();
    assert_eq!(faults(&log, &files), [(Fault::Unproven, "the checkpoint".into())]);
}

#[test]
fn a_second_file_under_one_name_is_refused() {
    let (log, _, files) = example();
    let files = with(&files, "account.htmX", "<p>Nothing</p>".into()).into_iter();
    let mut zip =
        archive::pack(&files.map(|(name, text)| (name, text.into())).collect(), Timestamp(2));
    while let Some(at) = zip.windows(5).position(|bytes| bytes == b".htmX") {
        zip[at + 4] = b'l';
    }
    let problems = bundle::verify(&zip, log.key.public()).problems;
    assert_eq!((problems[0].fault, &*problems[0].subject), (Fault::Unreadable, "account.html"));
}
