//! Salted commitments to a set of records: one to their metadata, and one to their content.
//!
//! Each is one hash over all the records, because a hash for every record and value would cost
//! much more. The salts stay out of the log, in an [`Opening`], and are destroyed with what
//! they covered, which leaves nothing to test a guess against.

use serde::{Deserialize, Serialize};
use tracebaton_model::{Record, Signal};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::encoding::{self, Conversation, Emitters, Slot, stored_as_content};
use crate::{Hash, Problem, Seal, diagnosis, random};

const SALT_SIZE: usize = 16;

/// A hash is absent when there is nothing for it to cover.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Commitment {
    pub records: u64,
    pub metadata: Option<Hash>,
    pub content: Option<Hash>,
}

/// What it takes, beside the records, to check a commitment and to say which record breaks it.
///
/// The tags and `span_ids` only point at a record, once a hash has shown that something is wrong.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Opening {
    #[prost(bytes, tag = 1)]
    pub(crate) metadata_salt: Vec<u8>,
    #[prost(bytes, tag = 2)]
    pub(crate) content_salt: Vec<u8>,
    /// Two bytes of a checksum for each record, in order.
    #[prost(bytes, tag = 3)]
    pub(crate) metadata_tags: Vec<u8>,
    /// The same, for each record that has content.
    #[prost(bytes, tag = 4)]
    pub(crate) content_tags: Vec<u8>,
    /// The exclusive or of the spans' ids, from which one missing id can be worked out.
    #[prost(fixed64, tag = 5)]
    pub(crate) span_ids: u64,
    /// The indexes in the log of the seal's amendments.
    #[prost(uint64, repeated, tag = 6)]
    pub amendments: Vec<u64>,
}

/// Makes and checks commitments. Use one for many, since it keeps its buffers.
pub struct Committer {
    salts: blake3::OutputReader,
    emitters: Emitters,
    metadata: Vec<u8>,
    content: Vec<u8>,
}

impl Default for Committer {
    fn default() -> Self {
        Self {
            salts: blake3::Hasher::new_keyed(&random()).finalize_xof(),
            emitters: Emitters::default(),
            metadata: Vec::new(),
            content: Vec::new(),
        }
    }
}

impl Committer {
    /// Commits to records, given in any order.
    pub fn commit<'a>(
        &mut self,
        records: impl IntoIterator<Item = &'a Record>,
    ) -> (Commitment, Opening) {
        let mut salts = [[0; SALT_SIZE]; 2];
        self.salts.fill(salts.as_flattened_mut());
        self.digest(&in_order(records), [&salts[0], &salts[1]], |_, slot| stored_as_content(slot))
    }

    /// Names the records that keep `records` from being what `seal` now commits to.
    pub fn check<'a>(
        &mut self,
        seal: &Seal,
        opening: &Opening,
        records: impl IntoIterator<Item = &'a Record>,
    ) -> Vec<Problem> {
        let records = in_order(records);
        let found = self.reopen(opening, &records);
        diagnosis::compare((seal, opening), &found, &records)
    }

    /// Commits to what a removal left of some records, and updates their opening.
    ///
    /// A half that the removal did not touch keeps its hash, and so stays provable from the first
    /// seal. One that was already wrong keeps its hash too, but loses its salt: a removal must
    /// not turn altered records into proven ones.
    pub fn amend<'a>(
        &mut self,
        sealed: Commitment,
        opening: &mut Opening,
        before: impl IntoIterator<Item = &'a Record>,
        after: impl IntoIterator<Item = &'a Record>,
    ) -> Commitment {
        let after = in_order(after);
        let (before, _) = self.reopen(opening, &in_order(before));
        let (left, _) = self.reopen(opening, &after);
        let (fresh, new) = self.commit(after);
        let mut amended = sealed;
        if left.metadata != before.metadata {
            if before.metadata == sealed.metadata || fresh.metadata.is_none() {
                (amended.metadata, amended.records) = (fresh.metadata, fresh.records);
            }
            (opening.metadata_salt, opening.metadata_tags) = (new.metadata_salt, new.metadata_tags);
            opening.span_ids = new.span_ids;
        }
        if left.content != before.content {
            if before.content == sealed.content || fresh.content.is_none() {
                amended.content = fresh.content;
            }
            (opening.content_salt, opening.content_tags) = (new.content_salt, new.content_tags);
        }
        amended
    }

    fn reopen(&mut self, opening: &Opening, records: &[&Record]) -> (Commitment, Opening) {
        let salts = [&opening.metadata_salt[..], &opening.content_salt];
        self.digest(records, salts, |_, slot| stored_as_content(slot))
    }

    /// Hashes records in the order given. `is_content` is asked about each slot in turn, and told
    /// the index of its record.
    pub(crate) fn digest<'a>(
        &mut self,
        records: &[&'a Record],
        [metadata_salt, content_salt]: [&[u8]; 2],
        mut is_content: impl FnMut(usize, Slot<'a>) -> bool,
    ) -> (Commitment, Opening) {
        let Self { emitters, metadata, content, .. } = self;
        metadata_salt.clone_into(metadata);
        content_salt.clone_into(content);
        let mut opening = Opening {
            metadata_salt: metadata_salt.into(),
            content_salt: content_salt.into(),
            metadata_tags: Vec::with_capacity(2 * records.len()),
            ..Opening::default()
        };
        let mut conversation = Conversation::default();
        for (index, record) in records.iter().enumerate() {
            let (start, mut content_tag) = (metadata.len(), None);
            encoding::record(record, emitters, metadata, |slot| {
                let taken = is_content(index, slot);
                if taken {
                    let start = content.len();
                    conversation.write(slot, content);
                    let whole = encoding::text_of(slot.1).unwrap_or(&content[start..]);
                    content_tag = Some(xxh3_64_with_seed(whole, content_tag.unwrap_or(0)));
                }
                taken
            });
            encoding::receipt(record.receipt(), metadata);
            opening.metadata_tags.extend(tag(xxh3_64_with_seed(&metadata[start..], 0)));
            opening.content_tags.extend(content_tag.into_iter().flat_map(tag));
            let span_id = record.as_span().map(|span| *span.span_id.as_bytes());
            opening.span_ids ^= span_id.map_or(0, u64::from_be_bytes);
        }
        if !conversation.has_content {
            (opening.content_salt, opening.content_tags) = Default::default();
        }
        if records.is_empty() {
            opening = Opening::default();
        }
        let commitment = Commitment {
            records: records.len() as u64,
            metadata: (!records.is_empty()).then(|| Hash::blake3(metadata)),
            content: conversation.has_content.then(|| Hash::blake3(content)),
        };
        (commitment, opening)
    }
}

fn tag(checksum: u64) -> [u8; 2] {
    (checksum as u16).to_le_bytes()
}

/// The order that records are hashed in, which depends on nothing but the records. Content only
/// breaks ties between equal metadata, so the metadata reads the same once the content has gone.
pub fn in_order<'a>(records: impl IntoIterator<Item = &'a Record>) -> Vec<&'a Record> {
    let key = |it: &Record| (it.signal() == Signal::Logs, it.trace_id(), it.time(), it.span_id());
    let mut keyed: Vec<_> = records.into_iter().map(|record| (key(record), record)).collect();
    keyed.sort_unstable_by_key(|(key, _)| *key);
    let mut emitters = Emitters::default();
    for tied in keyed.chunk_by_mut(|a, b| a.0 == b.0).filter(|tied| tied.len() > 1) {
        tied.sort_by_cached_key(|(_, record)| {
            let (mut metadata, mut content) = (Vec::new(), Vec::new());
            encoding::record(record, &mut emitters, &mut metadata, |slot| {
                stored_as_content(slot).then(|| encoding::value(slot.1, &mut content)).is_some()
            });
            encoding::receipt(record.receipt(), &mut metadata);
            (metadata, content)
        });
    }
    keyed.into_iter().map(|(_, record)| record).collect()
}
