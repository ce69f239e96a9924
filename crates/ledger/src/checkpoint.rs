//! Signed statements of the log's size and root (c2sp.org/tlog-checkpoint).

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::merkle::{self, Frontier, Head};
use crate::{Fault, Hash, Problem, PublicKey, SigningKey};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Checkpoint {
    pub size: u64,
    pub root: Hash,
}

impl Checkpoint {
    pub fn of(frontier: &Frontier) -> Self {
        Self { size: frontier.size(), root: frontier.root() }
    }

    pub fn sign(self, key: &SigningKey) -> String {
        let root = BASE64_STANDARD.encode(self.root.as_bytes());
        key.sign(&format!("{}\n{}\n{root}\n", key.public().name(), self.size))
    }

    /// Reads a checkpoint that `key` signed.
    pub fn open(note: &str, key: &PublicKey) -> Result<Self, Problem> {
        let unproven = |cause: String| Problem::new(Fault::Unproven, "the checkpoint", cause);
        let text = key.open(note).map_err(unproven)?;
        Self::parse(text, key).ok_or_else(|| unproven("its text is not a checkpoint".into()))
    }

    fn parse(text: &str, key: &PublicKey) -> Option<Self> {
        let mut lines = text.lines();
        let (origin, size, root) = (lines.next()?, lines.next()?, lines.next()?);
        let checkpoint = Self {
            size: size.parse().ok()?,
            root: Hash::from_bytes(&BASE64_STANDARD.decode(root).ok()?)?,
        };
        (origin == key.name() && size == checkpoint.size.to_string()).then_some(checkpoint)
    }

    pub(crate) fn head(self) -> Head {
        (self.size, self.root)
    }

    /// Checks that the log still begins with what it held at the `kept` checkpoint.
    pub fn extends(self, kept: Self, proof: &[Hash]) -> Result<(), Problem> {
        let (now, then) = (self.size, kept.size);
        let detail = if now < then {
            format!("it has {now} entries, and had {then} at the kept checkpoint")
        } else if !merkle::proves_consistency(kept.head(), self.head(), proof) {
            format!("its first {then} entries are not those of the kept checkpoint")
        } else {
            return Ok(());
        };
        Err(Problem::new(Fault::RolledBack, "the ledger", detail))
    }
}
