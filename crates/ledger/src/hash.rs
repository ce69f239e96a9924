//! The two hash functions. SHA-256 is the one that the log's standards name. BLAKE3 covers the
//! records, which are nearly all the bytes, at less than half the cost.

use sha2::{Digest, Sha256};

tracebaton_model::hex_id!(
    /// A SHA-256 or BLAKE3 digest.
    Hash, 32, "hash"
);

impl Hash {
    /// The SHA-256 of `parts`, end to end.
    pub fn sha256(parts: &[&[u8]]) -> Self {
        Self(parts.iter().fold(Sha256::new(), Sha256::chain_update).finalize().into())
    }

    pub fn blake3(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }
}
