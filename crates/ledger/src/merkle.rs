//! The Merkle tree of RFC 6962.
//!
//! Nothing here holds a tree. A proof is described as ranges of leaves, so whoever stores the
//! leaves can hash those ranges however it likes, and the same ranges drive verification.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::Hash;

pub fn leaf(entry: &[u8]) -> Hash {
    Hash::sha256(&[&[0], entry])
}

fn node(left: Hash, right: Hash) -> Hash {
    Hash::sha256(&[&[1], left.as_bytes(), right.as_bytes()])
}

/// The hash of a range, from the hashes of its [`subtrees`].
pub fn join(subtrees: &[Hash]) -> Hash {
    let joined = subtrees.iter().copied().rev().reduce(|right, left| node(left, right));
    joined.unwrap_or_else(|| Hash::sha256(&[]))
}

/// The hash of the tree with these leaves.
pub fn root(leaves: impl IntoIterator<Item = Hash>) -> Hash {
    let mut frontier = Frontier::default();
    leaves.into_iter().for_each(|leaf| frontier.push(leaf, |_, _| {}));
    frontier.root()
}

/// Splits a range of a proof into complete subtrees, whose hashes never change.
pub fn subtrees(mut range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    std::iter::from_fn(move || {
        let start = range.start;
        range.start += 1 << (range.end - start).checked_ilog2()?;
        Some(start..range.start)
    })
}

/// The right edge of a tree: all that appending to it needs.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Frontier {
    size: u64,
    peaks: Vec<Hash>,
}

impl Frontier {
    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn root(&self) -> Hash {
        join(&self.peaks)
    }

    /// Appends a leaf, and reports each subtree that it completes.
    pub fn push(&mut self, leaf: Hash, mut completed: impl FnMut(Range<u64>, Hash)) {
        self.size += 1;
        let mut hash = leaf;
        for height in 1..=self.size.trailing_zeros() {
            hash = self.peaks.pop().map_or(hash, |left| node(left, hash));
            completed(self.size - (1 << height)..self.size, hash);
        }
        self.peaks.push(hash);
    }
}

/// Descends from the root towards leaf `index` until `stop`. Returns the range reached and the
/// siblings passed, lowest first.
fn descend(
    index: u64,
    size: u64,
    stop: impl Fn(&Range<u64>) -> bool,
) -> (Range<u64>, Vec<Range<u64>>) {
    let (mut range, mut siblings) = (0..size, Vec::new());
    while range.end - range.start > 1 && !stop(&range) {
        let middle = range.start + (1 << (range.end - range.start - 1).ilog2());
        let (left, right) = (range.start..middle, middle..range.end);
        let sibling;
        (range, sibling) = if index < middle { (left, right) } else { (right, left) };
        siblings.push(sibling);
    }
    siblings.reverse();
    (range, siblings)
}

/// The ranges whose hashes prove that leaf `index` is in the tree of `size` leaves.
pub fn inclusion_path(index: u64, size: u64) -> Vec<Range<u64>> {
    descend(index, size, |_| false).1
}

/// The ranges whose hashes prove that the tree of `new` leaves extends that of `old` leaves.
pub fn consistency_path(old: u64, new: u64) -> Vec<Range<u64>> {
    if old == 0 || old >= new {
        return Vec::new();
    }
    let (last, siblings) = descend(old - 1, new, |range| range.end == old);
    // A verifier already has the hash of the whole old tree.
    Some(last).filter(|last| last.start > 0).into_iter().chain(siblings).collect()
}

/// A tree's size and root.
pub type Head = (u64, Hash);

pub fn proves_inclusion(leaf: Hash, index: u64, (size, root): Head, proof: &[Hash]) -> bool {
    let path = inclusion_path(index, size);
    let climb = |hash, (range, sibling): (&Range<u64>, &Hash)| {
        if range.start > index { node(hash, *sibling) } else { node(*sibling, hash) }
    };
    index < size && path.len() == proof.len() && path.iter().zip(proof).fold(leaf, climb) == root
}

pub fn proves_consistency(old: Head, new: Head, proof: &[Hash]) -> bool {
    let path = consistency_path(old.0, new.0);
    if old.0 > new.0 || path.len() != proof.len() {
        return false;
    }
    if old.0 == 0 {
        return old.1 == join(&[]);
    }
    let mut steps = path.iter().zip(proof).peekable();
    let last = steps.next_if(|(range, _)| range.end == old.0).map_or(old.1, |(_, hash)| *hash);
    let roots = steps.fold((last, last), |(before, after), (range, sibling)| {
        if range.start < old.0 {
            (node(*sibling, before), node(*sibling, after))
        } else {
            (before, node(after, *sibling))
        }
    });
    roots == (old.1, new.1)
}
