//! A ledger in memory.

use std::ops::Range;

use tracebaton_ledger::document::{self, Document};
use tracebaton_ledger::{Checkpoint, Entry, Hash, Proof, SigningKey, merkle};
use tracebaton_model::Timestamp;

pub struct Log {
    pub key: SigningKey,
    leaves: Vec<Hash>,
}

impl Log {
    pub fn new() -> Self {
        Self { key: SigningKey::generate(), leaves: vec![merkle::leaf(b"earlier"); 5] }
    }

    pub fn append(&mut self, entry: &Entry) -> Proof {
        let (index, entry) = (self.leaves.len() as u64, entry.line());
        self.leaves.push(merkle::leaf(entry.as_bytes()));
        let head = Checkpoint { size: index + 1, root: merkle::root(self.leaves.clone()) };
        let path = hashes(&self.leaves, merkle::inclusion_path(index, head.size));
        Proof { entry, index, path, checkpoint: head.sign(&self.key) }
    }

    pub fn sign(&mut self, kind: &str, body: Document) -> Document {
        let (kind, project, sha256) = (kind.into(), "default".into(), document::hash(&body));
        let proof = self.append(&Entry::Document { kind, project, at: Timestamp(1), sha256 });
        document::with_signature(body, &proof)
    }
}

/// Hashes each range the way a store does, from its complete subtrees.
pub fn hashes(leaves: &[Hash], path: Vec<Range<u64>>) -> Vec<Hash> {
    let root = |it: Range<u64>| merkle::root(leaves[it.start as usize..it.end as usize].to_vec());
    let join = |range| merkle::join(&merkle::subtrees(range).map(root).collect::<Vec<_>>());
    path.into_iter().map(join).collect()
}
