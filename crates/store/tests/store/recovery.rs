//! What the store does after a crash, on damage, and when it must refuse.

use std::fs;

use tracebaton_analysis::Rules;
use tracebaton_store::{Error, Settings, Store};

use crate::fixture::{Fixture, assert_same_records};
use crate::workload::delegation;

/// A crashed store whose journal holds three requests, and the journal's bytes after each.
fn crashed() -> (Fixture, Vec<usize>) {
    let mut fixture = Fixture::new();
    let send = |number| {
        fixture.send(&delegation(number, false));
        fs::read(&fixture.files("journal")[0]).unwrap().len()
    };
    let ends = (1..=3).map(send).collect();
    fixture.crash();
    (fixture, ends)
}

fn survivors(fixture: &Fixture) -> Vec<u32> {
    let whole = |number: &u32| {
        let records = delegation(*number, false);
        fixture.records(records[0].trace_id().unwrap()).len() == records.len()
    };
    (1..=4).filter(whole).collect()
}

#[test]
fn a_torn_tail_costs_only_the_request_that_was_not_acknowledged() {
    let (mut fixture, ends) = crashed();
    let journal = &fixture.files("journal")[0];
    fs::write(journal, &fs::read(journal).unwrap()[..ends[2] - 7]).unwrap();
    fixture.start().unwrap();
    fixture.send(&delegation(4, false));
    fixture.crash();
    fixture.start().unwrap();
    assert_eq!(survivors(&fixture), [1, 2, 4]);
}

#[test]
fn damage_in_the_journal_costs_only_the_request_that_it_hit() {
    // In the frame's length, and in its payload.
    for offset in [9, 200] {
        let (mut fixture, ends) = crashed();
        let journal = &fixture.files("journal")[0];
        let mut bytes = fs::read(journal).unwrap();
        bytes[ends[0] + offset] ^= 0x55;
        fs::write(journal, bytes).unwrap();
        fixture.start().unwrap();
        assert_eq!(survivors(&fixture), [1, 3]);
    }
}

#[test]
fn a_crash_between_sealing_and_trimming_duplicates_nothing() {
    let (mut fixture, _) = crashed();
    let journal = fixture.files("journal").remove(0);
    let bytes = fs::read(&journal).unwrap();
    fixture.start().unwrap();
    fixture.stop();
    let segments = fixture.files("segments/default/spans");

    fs::write(journal, bytes).unwrap();
    fixture.start().unwrap();
    assert_eq!(fixture.stats().pending, 0);
    fixture.maintain();
    assert_eq!(fixture.files("segments/default/spans"), segments);
}

#[test]
fn objects_that_the_catalog_never_listed_are_removed() {
    let (mut fixture, _) = crashed();
    fixture.start().unwrap();
    fixture.stop();
    let listed = fixture.files("segments/default/content");
    for leftover in ["000000009999.pack", "000000009999.pack#1"] {
        fs::write(listed[0].with_file_name(leftover), "half written").unwrap();
    }
    fixture.start().unwrap();
    assert_eq!(fixture.files("segments/default/content"), listed);
}

#[test]
fn a_lost_catalog_stops_start_up_and_spares_the_segments() {
    let (mut fixture, _) = crashed();
    fixture.start().unwrap();
    fixture.stop();
    fs::remove_file(fixture.folder().join("catalog.sqlite")).unwrap();
    assert!(matches!(fixture.start(), Err(Error::Damaged { .. })));
    assert_eq!(fixture.files("segments/default/spans").len(), 1);
}

#[test]
fn a_newer_format_is_refused() {
    let (mut fixture, _) = crashed();
    let journal = &fixture.files("journal")[0];
    let mut bytes = fs::read(journal).unwrap();
    bytes[4] = 99;
    fs::write(journal, bytes).unwrap();
    assert!(matches!(fixture.start(), Err(Error::Format { found: 99, .. })));
}

#[test]
fn a_damaged_segment_is_named_and_holds_up_nothing_else() {
    let mut fixture = Fixture::new();
    let (damaged, healthy) = (delegation(1, false), delegation(2, false));
    fixture.send(&damaged[1..]);
    fixture.stop();
    fs::write(&fixture.files("segments/default/spans")[0], "not Parquet").unwrap();
    fixture.start().unwrap();

    fixture.send(&[&damaged[..1], &healthy].concat());
    fixture.stop();
    fixture.start().unwrap();
    assert_eq!(fixture.files("journal").len(), 0);
    assert_same_records(&fixture.records(healthy[0].trace_id().unwrap()), &healthy);
    let key = damaged[0].trace_id().unwrap().into();
    let read = fixture.store().records(&fixture.project, key, tracebaton_store::Content::Shown);
    assert!(fixture.run(read).unwrap_err().to_string().contains(".parquet is damaged"));
}

#[test]
fn a_second_store_on_one_folder_is_refused() {
    let fixture = Fixture::new();
    let second = fixture.run(Store::open(fixture.folder(), Settings::default(), Rules::default()));
    assert!(matches!(second, Err(Error::InUse(_))));
}

#[test]
fn a_nearly_full_disk_stops_ingest_but_not_reads_or_sealing() {
    let (mut fixture, _) = crashed();
    fixture.settings.min_free_disk = Some(u64::MAX);
    fixture.start().unwrap();
    assert!(matches!(fixture.try_send(&delegation(4, false)), Err(Error::DiskFull { .. })));
    fixture.maintain();
    assert_eq!(survivors(&fixture), [1, 2, 3]);
}

#[test]
fn more_than_the_memory_budget_is_sealed_without_waiting_for_quiet() {
    let fixture =
        Fixture::with(Settings { memory_budget: 256 << 10, ..Fixture::new().settings.clone() });
    for number in 1..=200 {
        // With no root, it never looks finished.
        let records = delegation(number, false);
        while let Err(error) = fixture.try_send(&records[..records.len() - 1]) {
            assert!(matches!(error, Error::Busy));
        }
    }
    let stats = fixture.stats();
    assert_eq!(stats.spans + stats.logs, 200 * 5);
    assert!(stats.pending < 400, "{} records are held", stats.pending);
}
