//! The servers that `.ci/suites/cluster` names in the environment. Without them, tests use files.

use std::process::Command;

use tracebaton_store::Storage;

/// A new database and a new prefix on whichever of the engines are named.
pub fn storage() -> Storage {
    let name = format!("test_{:016x}", fastrand::u64(..));
    let place = |engine| std::env::var(engine).ok().map(|url| format!("{url}/{name}"));
    if let Ok(server) = std::env::var("TEST_CATALOG") {
        psql(&format!("{server}/postgres"), &format!("CREATE DATABASE {name}"));
    }
    let journal = std::env::var("TEST_JOURNAL").ok();
    Storage { journal, objects: place("TEST_OBJECTS"), catalog: place("TEST_CATALOG") }
}

/// Spares a test the seconds until a crashed node's lease lapses.
pub fn end_leases(storage: &Storage) {
    if let Some(catalog) = &storage.catalog {
        psql(catalog, "UPDATE nodes SET expires_at = 0");
    }
}

fn psql(database: &str, statement: &str) {
    assert!(Command::new("psql").args(["-qXc", statement, database]).status().unwrap().success());
}
