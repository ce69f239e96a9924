//! Signed JSON documents: erasure receipts, and the manifests of bundles.
//!
//! The hash of a document enters the log, and the proof of that becomes its `signature`. What is
//! hashed is the canonical form (RFC 8785), so a document survives being indented or reordered.

use serde::Deserialize;
use serde_json::{Map, Value};
use tracebaton_model::{Text, Timestamp};

use crate::{Entry, Fault, Hash, Problem, Proof, PublicKey};

pub const SIGNATURE: &str = "signature";

pub type Document = Map<String, Value>;

/// A document that the ledger vouches for.
#[derive(Debug, Clone, PartialEq)]
pub struct Signed {
    pub kind: Text,
    pub project: Text,
    pub at: Timestamp,
    /// Without its signature.
    pub body: Document,
}

/// The hash of a document that has no signature.
pub fn hash(body: &Document) -> Hash {
    Hash::sha256(&[&serde_json_canonicalizer::to_vec(body).expect("JSON has a canonical form")])
}

pub fn with_signature(mut body: Document, proof: &Proof) -> Document {
    body.insert(SIGNATURE.into(), serde_json::json!(proof));
    body
}

/// Checks a signed document, which a problem calls `subject`.
pub fn verify(mut body: Document, subject: &str, key: &PublicKey) -> Result<Signed, Problem> {
    let unproven = |detail: &str| Problem::new(Fault::Unproven, subject, detail);
    let signature = body.shift_remove(SIGNATURE).ok_or_else(|| unproven("it has no signature"))?;
    let proof =
        Proof::deserialize(signature).map_err(|_| unproven("its signature is malformed"))?;
    match proof.open(key)? {
        Entry::Document { kind, project, at, sha256 } if sha256 == hash(&body) => {
            Ok(Signed { kind, project, at, body })
        }
        _ => Err(Problem::new(Fault::Changed, subject, "it is not the document that was signed")),
    }
}
