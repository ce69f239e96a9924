//! The log's entries, each one line of JSON, and the proof that one is in the log.

use serde::{Deserialize, Serialize};
use tracebaton_model::{Text, Timestamp, TraceId};

use crate::{Checkpoint, Commitment, Fault, Hash, Problem, PublicKey, merkle};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Entry {
    Seal(Seal),
    Amendment(Amendment),
    /// The list of one segment's files.
    Segment {
        id: i64,
        sha256: Hash,
    },
    /// One entry of the audit log.
    Audit {
        id: i64,
        sha256: Hash,
    },
    /// A receipt, or a bundle's manifest.
    Document {
        #[serde(rename = "type")]
        kind: Text,
        project: Text,
        at: Timestamp,
        sha256: Hash,
    },
}

/// Commits to the records that one workflow had not yet sealed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Seal {
    /// Counts from 1. The store keeps it with each of the records.
    pub seal: u64,
    pub project: Text,
    pub at: Timestamp,
    /// One of the records' traces, to name them by if they vanish.
    pub trace_id: Option<TraceId>,
    #[serde(flatten)]
    pub commitment: Commitment,
}

/// Replaces a seal's commitment with one to what a lawful removal left.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Amendment {
    pub seal: u64,
    pub at: Timestamp,
    /// `retention`, `sampling` or `erasure ID`.
    pub reason: Text,
    #[serde(flatten)]
    pub commitment: Commitment,
}

impl Entry {
    /// The bytes of its leaf.
    pub fn line(&self) -> String {
        serde_json::to_string(self).expect("every key is text")
    }

    /// The seal that it makes or amends, and what it commits to.
    pub fn commitment(&self) -> Option<(u64, Commitment)> {
        match self {
            Self::Seal(Seal { seal, commitment, .. })
            | Self::Amendment(Amendment { seal, commitment, .. }) => Some((*seal, *commitment)),
            Self::Segment { .. } | Self::Audit { .. } | Self::Document { .. } => None,
        }
    }
}

/// Shows, to anyone with the public key, that an entry is in the log.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Proof {
    pub entry: String,
    pub index: u64,
    pub path: Vec<Hash>,
    pub checkpoint: String,
}

impl Proof {
    pub fn open(&self, key: &PublicKey) -> Result<Entry, Problem> {
        let checkpoint = Checkpoint::open(&self.checkpoint, key)?;
        let subject = format!("ledger entry {}", self.index);
        let leaf = merkle::leaf(self.entry.as_bytes());
        if !merkle::proves_inclusion(leaf, self.index, checkpoint.head(), &self.path) {
            return Err(Problem::new(Fault::Unproven, subject, "it is not in the signed log"));
        }
        serde_json::from_str(&self.entry).map_err(|it| Problem::new(Fault::Unreadable, subject, it))
    }
}
