//! The evidence bundle: a zip of one workflow's records, what proves them, and what they mean.
//!
//! Two things are proven. The signed manifest lists every file, so nothing has changed since the
//! export. The seals cover the records, so those have not changed since they were received.

pub mod archive;
mod verify;
mod write;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tracebaton_model::{Origin, Receipt, Record, Signal, SpanId, Text, Timestamp, TraceId};

pub use verify::{Report, verify};
pub use write::{Bundle, Sealed};

use crate::encoding::{self, Emitters};
use crate::{Hash, Proof};

/// The type of the ledger entry that signs a manifest.
pub const DOCUMENT_TYPE: &str = "evidence";
const FORMAT: u32 = 1;
const MANIFEST: &str = "manifest.json";
const SEALS: &str = "seals.json";
const SIGNALS: [(Signal, &str); 2] =
    [(Signal::Traces, "traces.jsonl"), (Signal::Logs, "logs.jsonl")];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    #[serde(flatten)]
    pub about: About,
    /// The SHA-256 of every other file.
    pub files: BTreeMap<String, Hash>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct About {
    pub workflow_id: Text,
    pub project: Text,
    pub principal: Option<Text>,
    pub exported_at: Timestamp,
    pub exported_by: Text,
    pub with_content: bool,
}

/// One element of `seals.json`.
#[derive(Serialize, Deserialize)]
struct SealListing {
    /// Of the seal, and then of each amendment.
    proofs: Vec<Proof>,
    /// Hexadecimal, and empty where there is nothing to open.
    metadata_salt: String,
    content_salt: String,
    /// In the order they are hashed in, which is also their order in their files.
    records: Vec<RecordListing>,
}

#[derive(Serialize, Deserialize)]
struct RecordListing {
    file: Text,
    trace_id: Option<TraceId>,
    span_id: Option<SpanId>,
    /// As text, because many JSON readers round large numbers.
    received_unix_nano: Text,
    credential: Text,
    origin: Origin,
    /// Which of its slots hold content.
    content: Vec<usize>,
    fingerprint: Hash,
}

impl RecordListing {
    fn receipt(&self) -> Receipt {
        let at = Timestamp(self.received_unix_nano.parse().unwrap_or_default());
        Receipt { at, credential: self.credential.clone(), origin: self.origin, seal: 0 }
    }
}

/// Identifies a record as the bundle holds it, however its JSON is laid out.
fn fingerprint(record: &Record, emitters: &mut Emitters) -> Hash {
    let mut bytes = Vec::new();
    encoding::record(record, emitters, &mut bytes, |_| false);
    Hash::blake3(&bytes)
}
