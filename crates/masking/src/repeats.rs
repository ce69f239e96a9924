//! Remembers beginnings of text in which there was nothing to mask.
//!
//! Each prompt of a conversation starts as the one before it did, and hashing that start is many
//! times faster than scanning it. What is remembered changes the time that masking takes, never
//! its result.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::field::Field;

/// Longer than any detector reads ahead across a space, which makes one block a safe margin.
const BLOCK: usize = 256;
const SLOTS: usize = 1 << 15;

/// The hashes of recent beginnings, each a whole number of blocks long. All but its last block is
/// known to hold nothing.
pub(crate) struct Repeats(Box<[AtomicU64]>);

/// The beginning of one text.
#[derive(Clone, Copy)]
pub(crate) struct Beginning {
    len: usize,
    hash: u64,
}

impl Beginning {
    /// Where a scan can start and find all that it would from the first byte.
    pub fn resume_at(self, field: Field) -> usize {
        memchr::memrchr(b' ', &field.bytes()[..self.len.saturating_sub(BLOCK)]).unwrap_or(0)
    }

    fn longer(self, field: Field) -> impl Iterator<Item = Self> {
        field.bytes()[self.len..].as_chunks::<BLOCK>().0.iter().scan(self, |last, block| {
            // XXH3 is several times faster on half a block than on a whole one.
            let halves = block.as_chunks::<{ BLOCK / 2 }>().0.iter();
            let hash = halves.fold(last.hash, |hash, half| xxh3_64_with_seed(half, hash));
            *last = Self { len: last.len + BLOCK, hash };
            Some(*last)
        })
    }
}

impl Repeats {
    pub fn new() -> Self {
        Self((0..SLOTS).map(|_| AtomicU64::new(0)).collect())
    }

    fn slot(&self, beginning: Beginning) -> &AtomicU64 {
        &self.0[beginning.hash as usize % SLOTS]
    }

    /// The longest beginning that is known. `None` for text too short to gain by it.
    #[inline]
    pub fn known(&self, field: Field) -> Option<Beginning> {
        (field.text.len() >= 2 * BLOCK).then(|| {
            // The key labels the first value, so it is part of the beginning.
            let empty = Beginning { len: 0, hash: xxh3_64(field.key.as_bytes()) };
            let known = empty.longer(field).filter(|it| self.slot(*it).load(Relaxed) == it.hash);
            known.last().unwrap_or(empty)
        })
    }

    /// Notes that nothing of interest comes before `clean_len`.
    pub fn remember(&self, field: Field, known: Beginning, clean_len: usize) {
        for beginning in known.longer(field).take_while(|it| it.len <= clean_len + BLOCK) {
            self.slot(beginning).store(beginning.hash, Relaxed);
        }
    }
}
