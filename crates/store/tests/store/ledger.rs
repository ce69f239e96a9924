//! `verify` on stores that are sound, and on stores whose files were edited.

use std::fs::File;
use std::path::PathBuf;

use arrow_array::cast::AsArray;
use arrow_array::{RecordBatch, StringArray};
use fastrand::Rng;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::file::properties::WriterProperties;
use serde_json::json;
use tokio::runtime::Runtime;
use tracebaton_ledger::{Checkpoint, document};
use tracebaton_model::Record;
use tracebaton_store::{AuditEvent, Content, Verification, verify};

use crate::fixture::Fixture;
use crate::workload::{chain, delegation, loose_log, oddities};

fn verification(fixture: &Fixture) -> Verification {
    Runtime::new()
        .unwrap()
        .block_on(verify(fixture.folder(), &fixture.settings.storage, None, &[]))
        .unwrap()
}

fn problems(fixture: &Fixture) -> Vec<String> {
    verification(fixture).problems.iter().map(ToString::to_string).collect()
}

#[track_caller]
fn assert_reports(fixture: &Fixture, expected: &str) {
    let problems = problems(fixture);
    assert!(
        problems.iter().any(|it| it.starts_with(expected)),
        "{expected} is not in {problems:#?}"
    );
}

/// A stopped store with three workflows in one segment, and three audit entries.
fn sealed() -> Fixture {
    let mut fixture = Fixture::new();
    fixture.send(&[delegation(1, true), delegation(2, false), oddities(3)].concat());
    for _ in 0..3 {
        fixture
            .run(fixture.store().audit(&AuditEvent::new(&fixture.project, "local", "test")))
            .unwrap();
    }
    fixture.stop();
    assert_eq!(problems(&fixture), [""; 0]);
    fixture
}

/// Rewrites a table as `edit` says, and returns the name of the span that its second row cites.
fn edit_table(
    fixture: &Fixture,
    table: &str,
    edit: impl FnOnce(RecordBatch) -> Vec<RecordBatch>,
) -> String {
    let path = &fixture.files(&format!("segments/default/{table}"))[0];
    let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(path).unwrap()).unwrap();
    let kept = reader.metadata().file_metadata().key_value_metadata().cloned();
    let rows = reader.build().unwrap().next().unwrap().unwrap();
    let cell = |column: &str| rows[column].as_string::<i32>().value(1).to_owned();
    let name = format!("span {} of trace {}", cell("span_id"), cell("trace_id"));
    let properties = WriterProperties::builder().set_key_value_metadata(kept).build();
    let mut writer =
        ArrowWriter::try_new(File::create(path).unwrap(), rows.schema(), Some(properties)).unwrap();
    edit(rows).iter().for_each(|rows| writer.write(rows).unwrap());
    writer.close().unwrap();
    name
}

/// Changes one column of the second row.
fn forge(column: &str) -> impl FnOnce(RecordBatch) -> Vec<RecordBatch> {
    move |rows| {
        let texts = arrow_cast::cast(&rows[column], &arrow_schema::DataType::Utf8).unwrap();
        let cells = texts.as_string::<i32>().iter().enumerate();
        let cells: StringArray =
            cells.map(|(at, cell)| if at == 1 { Some("forged") } else { cell }).collect();
        let mut columns = rows.columns().to_vec();
        columns[rows.schema().index_of(column).unwrap()] =
            arrow_cast::cast(&cells, rows[column].data_type()).unwrap();
        vec![RecordBatch::try_new(rows.schema(), columns).unwrap()]
    }
}

fn edit_catalog(fixture: &Fixture, statements: &str) {
    let catalog = rusqlite::Connection::open(fixture.folder().join("catalog.sqlite")).unwrap();
    catalog.execute_batch(statements).unwrap();
}

#[test]
fn any_history_of_deliveries_seals_merges_and_crashes_verifies() {
    for mut rng in (0..6).map(Rng::with_seed) {
        let mut fixture = Fixture::new();
        let traces = chain(1, &mut rng).concat();
        let mut records =
            [traces, delegation(5, true), oddities(6), vec![loose_log("alone")]].concat();
        let count = records.len() as u64;
        records.extend_from_within(..8);
        rng.shuffle(&mut records);
        for part in records.chunks(5) {
            fixture.send(part);
            match rng.u8(0..4) {
                0 => fixture.maintain(),
                1 => fixture.stop(),
                2 => fixture.crash(),
                _ => {}
            }
            assert_eq!(problems(&fixture), [""; 0]);
            fixture.start_if_stopped();
        }
        fixture.maintain();
        let found = verification(&fixture);
        assert_eq!((found.problems, found.records, found.removals.len()), (vec![], count, 0));
    }
}

#[test]
fn proofs_hold_in_a_ledger_of_many_batches() {
    let fixture = Fixture::new();
    let (store, mut kept) = (fixture.store(), Vec::new());
    let workflows: Vec<Vec<Record>> = (1..=600).map(|number| delegation(number, false)).collect();
    for part in [&workflows[..3], &workflows[3..290], &workflows[290..]] {
        fixture.send(&part.concat());
        fixture.maintain();
        let note = fixture.run(store.checkpoint(0)).unwrap().checkpoint;
        kept.push(Checkpoint::open(&note, store.public_key()).unwrap());
    }
    for earlier in kept {
        let latest = fixture.run(store.checkpoint(earlier.size)).unwrap();
        let checkpoint = Checkpoint::open(&latest.checkpoint, store.public_key()).unwrap();
        assert_eq!(checkpoint.extends(earlier, &latest.proof), Ok(()));
    }
    for records in workflows.iter().step_by(37) {
        let key = records[0].trace_id().unwrap().into();
        let exhibit = fixture.run(store.exhibit(&fixture.project, key, Content::Shown));
        exhibit.unwrap().unwrap().seals[0].proofs[0].open(store.public_key()).unwrap();
    }
    let signed = fixture.run(store.sign(&fixture.project, "note", json!({"a": 1}))).unwrap();
    document::verify(serde_json::from_value(signed).unwrap(), "it", store.public_key()).unwrap();
    assert_eq!(problems(&fixture), [""; 0]);
}

#[test]
fn a_changed_row_is_named_and_cannot_be_exported_as_evidence() {
    let mut fixture = sealed();
    let name = edit_table(&fixture, "spans", forge("name"));
    assert_reports(&fixture, &format!("changed: {name}"));

    // Compaction writes new files, which must not make the change look sealed.
    fixture.start().unwrap();
    fixture.send(&delegation(4, false));
    fixture.maintain();
    assert_eq!(problems(&fixture).len(), 1);
    assert_reports(&fixture, &format!("changed: {name}"));
    let key = name.rsplit(' ').next().unwrap().parse().unwrap();
    let exhibit = fixture.run(fixture.store().exhibit(&fixture.project, key, Content::Shown));
    assert!(exhibit.err().unwrap().to_string().contains(&name));
}

#[test]
fn compaction_does_not_vouch_for_a_changed_handoff() {
    let mut fixture = sealed();
    edit_table(&fixture, "handoffs", forge("sender"));
    assert_reports(&fixture, "changed: segments/default/handoffs/");
    fixture.start().unwrap();
    for number in [4, 5] {
        fixture.send(&delegation(number, false));
        fixture.maintain();
        assert_reports(&fixture, "unproven: segment");
    }
}

#[test]
fn a_removed_row_and_an_added_row_are_named() {
    let fixture = sealed();
    let name = edit_table(&fixture, "spans", |rows| {
        vec![rows.slice(0, 1), rows.slice(2, rows.num_rows() - 2)]
    });
    assert_reports(&fixture, &format!("removed: {name}"));
    let fixture = sealed();
    let name = edit_table(&fixture, "spans", |rows| vec![rows.clone(), rows.slice(1, 1)]);
    assert_reports(&fixture, &format!("added: {name}"));
}

#[test]
fn a_flipped_bit_in_any_file_is_found() {
    let (fixture, mut rng) = (sealed(), Rng::with_seed(7));
    let parts = fixture.files("segments/default").into_iter();
    let files: Vec<PathBuf> = parts.flat_map(|it| fixture.files(it.to_str().unwrap())).collect();
    assert!(files.len() >= 6);
    for path in files {
        let name = path.strip_prefix(fixture.folder()).unwrap().display();
        let whole = std::fs::read(&path).unwrap();
        for _ in 0..4 {
            let mut bytes = whole.clone();
            bytes[rng.usize(..whole.len())] ^= 1 << rng.u8(..8);
            std::fs::write(&path, bytes).unwrap();
            assert_reports(&fixture, &format!("changed: {name}"));
        }
        std::fs::remove_file(&path).unwrap();
        assert_reports(&fixture, &format!("removed: {name}"));
        std::fs::write(&path, whole).unwrap();
    }
}

#[test]
fn edits_to_the_catalog_are_named() {
    let trace = delegation(1, true)[0].trace_id().unwrap();
    let lost = format!("removed: {} records of trace {trace}", delegation(1, true).len());
    let cases = [
        ("DELETE FROM extents; DELETE FROM segments", &*lost),
        ("UPDATE extents SET content_size = 0", "removed: the content of trace"),
        ("UPDATE extents SET spans = spans - 1 WHERE ordinal = 1", "changed: segment"),
        ("UPDATE segment_files SET listing = listing || ' '", "unproven: segment"),
        (
            "UPDATE audit SET entry = replace(entry, 'local', 'key:1') WHERE id = 2",
            "changed: audit entry 2",
        ),
        ("DELETE FROM audit WHERE id = 3", "removed: audit entry 3"),
        ("INSERT INTO audit SELECT 0, entry FROM audit LIMIT 1", "added: audit entry 0"),
        ("DELETE FROM ledger_batches WHERE last_audit = 3", "changed: the ledger"),
        (
            "UPDATE ledger_head SET checkpoint = replace(checkpoint, '=', '')",
            "unproven: the checkpoint",
        ),
    ];
    for (statements, expected) in cases {
        let fixture = sealed();
        edit_catalog(&fixture, statements);
        assert_reports(&fixture, expected);
    }
}

#[test]
fn the_server_does_not_sign_a_ledger_that_was_rewritten() {
    let mut fixture = sealed();
    edit_catalog(&fixture, r#"UPDATE ledger_head SET frontier = '{"size":0,"peaks":[]}'"#);
    fixture.start().unwrap();
    let signed = fixture.run(fixture.store().sign(&fixture.project, "note", json!({})));
    assert!(signed.unwrap_err().to_string().contains("not the one that was signed"));
}
