//! Puts a bundle together.

use std::slice;

use serde::Serialize;
use tracebaton_model::{Record, Withheld, otlp};

use super::archive::{Files, pack};
use super::{
    About, FORMAT, MANIFEST, Manifest, RecordListing, SEALS, SIGNALS, SealListing, fingerprint,
};
use crate::commitment::in_order;
use crate::document::Document;
use crate::encoding::{self, Emitters, stored_as_content};
use crate::{Hash, Opening, Proof};

/// The records of one seal, and what proves them.
#[derive(Clone)]
pub struct Sealed {
    /// Of the seal, and then of each amendment.
    pub proofs: Vec<Proof>,
    pub opening: Opening,
    pub records: Vec<Record>,
}

pub struct Bundle {
    about: About,
    files: Files,
}

impl Bundle {
    pub fn new(about: About, seals: &[Sealed]) -> Self {
        let (mut lines, mut listings) = ([Vec::new(), Vec::new()], Vec::new());
        let mut emitters = Emitters::default();
        for Sealed { proofs, opening, records } in seals {
            let list = |record: &Record| {
                let mut record = record.clone();
                if !about.with_content {
                    record.withhold_content(Withheld::Hidden);
                }
                let file = usize::from(record.as_log().is_some());
                otlp::json::encode(record.signal(), slice::from_ref(&record), &mut lines[file]);
                lines[file].push(b'\n');
                listing(&record, SIGNALS[file].1, &mut emitters)
            };
            let content_salt = if about.with_content { &opening.content_salt[..] } else { &[] };
            listings.push(SealListing {
                proofs: proofs.clone(),
                metadata_salt: const_hex::encode(&opening.metadata_salt),
                content_salt: const_hex::encode(content_salt),
                records: in_order(records).into_iter().map(list).collect(),
            });
        }
        let files = SIGNALS.iter().map(|(_, name)| name.to_string()).zip(lines).collect();
        let mut bundle = Self { about, files };
        bundle.add_json(SEALS, &listings);
        bundle
    }

    pub fn add(&mut self, name: &str, bytes: impl Into<Vec<u8>>) {
        self.files.insert(name.into(), bytes.into());
    }

    pub fn add_json(&mut self, name: &str, value: &impl Serialize) {
        let json = serde_json::to_string_pretty(value).expect("every key is text");
        self.add(name, json + "\n");
    }

    /// The document to sign, once every file has been added.
    pub fn manifest(&self) -> Document {
        let files = self.files.iter().map(|(name, bytes)| (name.clone(), Hash::sha256(&[bytes])));
        let manifest =
            Manifest { format: FORMAT, about: self.about.clone(), files: files.collect() };
        serde_json::from_value(serde_json::json!(manifest)).expect("a manifest is an object")
    }

    /// The zip file.
    pub fn finish(mut self, signed_manifest: &impl Serialize) -> Vec<u8> {
        self.add_json(MANIFEST, signed_manifest);
        pack(&self.files, self.about.exported_at)
    }
}

fn listing(record: &Record, file: &str, emitters: &mut Emitters) -> RecordListing {
    let (mut content, mut slots) = (Vec::new(), 0..);
    encoding::record(record, emitters, &mut Vec::new(), |slot| {
        content.extend(slots.next().filter(|_| stored_as_content(slot)));
        true
    });
    let receipt = record.receipt();
    RecordListing {
        file: file.into(),
        trace_id: record.trace_id(),
        span_id: record.span_id(),
        received_unix_nano: receipt.at.0.to_string().into(),
        credential: receipt.credential.clone(),
        origin: receipt.origin,
        content,
        fingerprint: fingerprint(record, emitters),
    }
}
