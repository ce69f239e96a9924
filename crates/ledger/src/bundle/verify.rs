//! Checks a bundle with nothing but the public key.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::de::DeserializeOwned;
use tracebaton_model::{Receipt, Record, otlp};

use super::archive::{Files, unpack};
use super::{
    DOCUMENT_TYPE, FORMAT, MANIFEST, Manifest, RecordListing, SEALS, SIGNALS, SealListing,
    fingerprint,
};
use crate::document::{self, Document};
use crate::encoding::Emitters;
use crate::problem::{of_trace, record_name};
use crate::{Amendment, Committer, Entry, Fault, Hash, Problem, PublicKey, Seal};

/// Only a report with no problems says anything that can be relied on.
#[derive(Debug, Default)]
pub struct Report {
    pub manifest: Option<Manifest>,
    pub records: usize,
    /// As first made.
    pub seals: Vec<Seal>,
    pub amendments: Vec<Amendment>,
    pub problems: Vec<Problem>,
}

pub fn verify(zip: &[u8], key: &PublicKey) -> Report {
    let mut report = Report::default();
    if let Err(problem) = report.check(zip, key) {
        report.problems.push(problem);
    }
    report
}

impl Report {
    /// An error is a problem that leaves nothing further to check.
    fn check(&mut self, zip: &[u8], key: &PublicKey) -> Result<(), Problem> {
        let files = unpack(zip)?;
        let manifest: Manifest = parse(&files, MANIFEST)?;
        match document::verify(parse::<Document>(&files, MANIFEST)?, MANIFEST, key) {
            Ok(signed) if signed.kind == DOCUMENT_TYPE => {}
            Ok(_) => return Err(Problem::new(Fault::Unproven, MANIFEST, "it is not a manifest")),
            // Its list of files may have been made to fit a changed record, which can be named.
            Err(problem) if problem.fault == Fault::Changed => self.problems.push(problem),
            Err(problem) => return Err(problem),
        }
        if manifest.format != FORMAT {
            let detail = format!("its format, {}, needs a newer tracebaton", manifest.format);
            return Err(Problem::new(Fault::Unreadable, MANIFEST, detail));
        }
        self.check_files(&files, &manifest);
        let listings: Vec<SealListing> = parse(&files, SEALS)?;
        let records = self.pair_records(&files, &listings);
        let mut committer = Committer::default();
        for (listing, records) in listings.iter().zip(records) {
            let checked = self.check_seal(listing, records, &manifest, key, &mut committer);
            self.problems.extend(checked.err());
        }
        self.manifest = Some(manifest);
        Ok(())
    }

    fn check_files(&mut self, files: &Files, manifest: &Manifest) {
        for (name, hash) in &manifest.files {
            let (fault, detail) = match files.get(name) {
                Some(bytes) if Hash::sha256(&[bytes]) == *hash => continue,
                Some(_) => (Fault::Changed, "it is not the file that was exported"),
                None => (Fault::Removed, "the manifest lists it"),
            };
            self.problems.push(Problem::new(fault, name, detail));
        }
        let extra = files.keys().filter(|it| *it != MANIFEST && !manifest.files.contains_key(*it));
        let added = |name| Problem::new(Fault::Added, name, "the manifest does not list it");
        self.problems.extend(extra.map(added));
    }

    /// The records of each seal, or `None` if one of them is not there as listed.
    fn pair_records(&mut self, files: &Files, seals: &[SealListing]) -> Vec<Option<Vec<Record>>> {
        let mut unclaimed: BTreeMap<Hash, Vec<Record>> = BTreeMap::new();
        let mut emitters = Emitters::default();
        for record in self.read_records(files) {
            unclaimed.entry(fingerprint(&record, &mut emitters)).or_default().push(record);
        }
        let mut missing: HashMap<String, usize> = HashMap::default();
        let mut claim = |listing: &RecordListing| {
            let Some(mut record) = unclaimed.get_mut(&listing.fingerprint).and_then(Vec::pop)
            else {
                let is_span = listing.file == SIGNALS[0].1;
                let name = record_name(is_span, listing.trace_id, listing.span_id);
                *missing.entry(name).or_default() += 1;
                return None;
            };
            *record.receipt_mut() = listing.receipt();
            Some(record)
        };
        // Every listing claims its record, even after one has failed to.
        let claimed: Vec<Vec<_>> =
            seals.iter().map(|seal| seal.records.iter().map(&mut claim).collect()).collect();
        for record in unclaimed.values().flatten() {
            let added = Problem::about(Fault::Added, record, "no seal covers it");
            self.problems.push(match missing.get_mut(&added.subject) {
                Some(count @ 1..) => {
                    *count -= 1;
                    Problem::about(Fault::Changed, record, "it is not the record that was sealed")
                }
                _ => added,
            });
        }
        for (name, count) in BTreeMap::from_iter(missing) {
            let removed = Problem::new(Fault::Removed, name, "it was sealed and exported");
            self.problems.extend(std::iter::repeat_n(removed, count));
        }
        claimed.into_iter().map(|records| records.into_iter().collect()).collect()
    }

    fn read_records(&mut self, files: &Files) -> Vec<Record> {
        let mut records = Vec::new();
        for (signal, name) in SIGNALS {
            let lines = files.get(name).into_iter().flat_map(|it| it.split(|byte| *byte == b'\n'));
            for (line, number) in lines.zip(1..).filter(|(line, _)| !line.is_empty()) {
                match otlp::json::decode(signal, line, &Receipt::default()) {
                    Ok(mut batch) => records.append(&mut batch.records),
                    Err(error) => {
                        let subject = format!("line {number} of {name}");
                        self.problems.push(Problem::new(Fault::Unreadable, subject, error.cause));
                    }
                }
            }
        }
        self.records = records.len();
        records
    }

    fn check_seal(
        &mut self,
        listing: &SealListing,
        records: Option<Vec<Record>>,
        manifest: &Manifest,
        key: &PublicKey,
        committer: &mut Committer,
    ) -> Result<(), Problem> {
        let unproven = |detail| Problem::new(Fault::Unproven, SEALS, detail);
        let mut entries = listing.proofs.iter().map(|proof| proof.open(key));
        let seal = match entries.next().transpose()? {
            Some(Entry::Seal(seal)) if seal.project == manifest.about.project => seal,
            _ => return Err(unproven("some records have no seal of this project")),
        };
        let mut sealed = seal.commitment;
        for entry in entries {
            match entry? {
                Entry::Amendment(amendment) if amendment.seal == seal.seal => {
                    sealed = amendment.commitment;
                    self.amendments.push(amendment);
                }
                _ => return Err(unproven("an entry does not amend the seal before it")),
            }
        }
        self.seals.push(seal.clone());
        let Some(records) = records else { return Ok(()) };

        let salt = |hex| const_hex::decode(hex).map_err(|_| unproven("a salt is malformed"));
        let salts = [salt(&listing.metadata_salt)?, salt(&listing.content_salt)?];
        let mut slots = vec![0; records.len()];
        let is_content = |record: usize, _| {
            slots[record] += 1;
            listing.records[record].content.binary_search(&(slots[record] - 1)).is_ok()
        };
        let records: Vec<_> = records.iter().collect();
        let (found, _) = committer.digest(&records, [&salts[0], &salts[1]], is_content);
        sealed.content = sealed.content.filter(|_| manifest.about.with_content);
        if found == sealed {
            return Ok(());
        }
        let subject = format!("the records{}", of_trace(seal.trace_id));
        Err(Problem::new(Fault::Changed, subject, format!("they differ from seal {}", seal.seal)))
    }
}

fn parse<T: DeserializeOwned>(files: &Files, name: &str) -> Result<T, Problem> {
    let bytes =
        files.get(name).ok_or_else(|| Problem::new(Fault::Removed, name, "a bundle has one"))?;
    serde_json::from_slice(bytes).map_err(|cause| Problem::new(Fault::Unreadable, name, cause))
}
