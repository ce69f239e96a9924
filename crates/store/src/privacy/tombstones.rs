//! What an erasure leaves behind: enough to recognise what it erased, and nothing to read it from.
//!
//! Every value here is a hash under a key derived from the project's first pseudonym key.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use siphasher::sip128::SipHasher;
use tracebaton_analysis::join::{self, Key};
use tracebaton_masking::PseudonymKey;
use tracebaton_model::{Origin, Record, Timestamp, hex_id};

use crate::open::loose_key;
use crate::segment::{Phrase, words};

hex_id!(
    /// The keyed hash of a join key, a word or an identity.
    Mark, 16, "keyed hash"
);

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Tombstone {
    pub subjects: Vec<Subject>,
    /// The keys of the workflows that went whole.
    pub gone: Vec<Mark>,
    /// The keys of those that went on the word of late telemetry, and are gone only for telemetry.
    pub late: Vec<Mark>,
    /// The keys of those that only mentioned a subject.
    pub mentioning: Vec<Mark>,
    /// The keys of those that a hold kept back.
    pub kept: Vec<Mark>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Subject {
    /// What the person does after this is new data.
    pub erased_at: Timestamp,
    /// The values of an identifying attribute that make a workflow the subject's own.
    pub identities: Vec<Mark>,
    pub phrases: Vec<MarkedPhrase>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct MarkedPhrase {
    /// Each word, and whether it is a short number attached to the one before.
    words: Vec<(Mark, bool)>,
    /// `user:12` is not in `user:12-b`, whereas `Okafor` is in `loan-okafor-7`.
    is_id: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Fate {
    Gone,
    /// With the positions of the subjects that it mentioned.
    Mentioning(Vec<usize>),
    Kept,
}

/// A project's tombstones, ready for look-ups.
#[derive(Clone)]
pub struct Tombstones {
    hasher: SipHasher,
    fates: HashMap<Mark, Fate>,
    late: HashSet<Mark>,
    subjects: Vec<Subject>,
    by_identity: HashMap<Mark, Vec<usize>>,
    /// Positions of a subject and of one of its phrases.
    by_first_word: HashMap<Mark, Vec<(usize, usize)>>,
    pub last_erased_at: Timestamp,
}

impl Tombstones {
    pub fn new(key: &PseudonymKey) -> Self {
        let key = key.hash("tombstones", "");
        Self {
            hasher: SipHasher::new_with_key(key.first_chunk().expect("the hash is longer")),
            fates: HashMap::default(),
            late: HashSet::default(),
            subjects: Vec::new(),
            by_identity: HashMap::default(),
            by_first_word: HashMap::default(),
            last_erased_at: Timestamp::default(),
        }
    }

    pub fn add(&mut self, tombstone: &Tombstone) {
        let added = self.subjects.len()..self.subjects.len() + tombstone.subjects.len();
        for (subject, at) in tombstone.subjects.iter().zip(added.clone()) {
            for identity in &subject.identities {
                self.by_identity.entry(*identity).or_default().push(at);
            }
            for (index, phrase) in subject.phrases.iter().enumerate() {
                let Some((first, _)) = phrase.words.first() else { continue };
                self.by_first_word.entry(*first).or_default().push((at, index));
            }
            self.last_erased_at = self.last_erased_at.max(subject.erased_at);
            self.subjects.push(subject.clone());
        }
        for mark in &tombstone.kept {
            self.fates.entry(*mark).or_insert(Fate::Kept);
        }
        for mark in &tombstone.mentioning {
            match self.fates.entry(*mark).or_insert(Fate::Kept) {
                Fate::Gone => {}
                Fate::Mentioning(subjects) => subjects.extend(added.clone()),
                kept @ Fate::Kept => *kept = Fate::Mentioning(added.clone().collect()),
            }
        }
        self.fates.extend(tombstone.gone.iter().map(|mark| (*mark, Fate::Gone)));
        self.late.extend(&tombstone.late);
    }

    pub fn subjects(&self) -> &[Subject] {
        &self.subjects
    }

    fn hash(&self, bytes: &[u8]) -> Mark {
        Mark::from_hash(self.hasher.hash(bytes).as_bytes())
    }

    pub fn mark(&self, key: Key) -> Mark {
        self.hash(key.as_bytes())
    }

    pub fn fate_of_key(&self, key: Key) -> Option<&Fate> {
        self.fates.get(&self.mark(key))
    }

    /// That of the record's trace. Other keys count only without one, since a `workflow.id` may be
    /// used again for something new.
    pub fn fate(&self, record: &Record) -> Option<&Fate> {
        let is_telemetry = record.receipt().origin == Origin::Telemetry;
        let of = |key: Key| match self.mark(key) {
            mark if is_telemetry && self.late.contains(&mark) => Some(&Fate::Gone),
            mark => self.fates.get(&mark),
        };
        match record.trace_id() {
            Some(trace) => of(trace.into()),
            None => keys_of(record).into_iter().find_map(of),
        }
    }

    /// Whether late telemetry has had the record's trace erased.
    pub fn is_in_late_trace(&self, record: &Record) -> bool {
        record.trace_id().is_some_and(|trace| self.late.contains(&self.mark(trace.into())))
    }

    /// The subject that has these spellings.
    pub fn subject(&self, spellings: &[String], erased_at: Timestamp) -> Subject {
        let phrase = |text: &String| {
            let mut marked = Vec::new();
            words::each(text, |word, place| {
                marked.push((self.hash(word), words::is_attached_number(text, place)))
            });
            let is_id =
                !text.contains(char::is_whitespace) && !text.chars().all(char::is_alphabetic);
            MarkedPhrase { words: marked, is_id }
        };
        let identities =
            spellings.iter().flat_map(|text| self.identity_marks(text).into_iter().take(1));
        // A short number alone is in every workflow, so it counts only as an identity.
        let distinctive = spellings.iter().filter(|it| Phrase::verbatim(it).is_distinctive());
        Subject {
            erased_at,
            identities: identities.collect(),
            phrases: distinctive.map(phrase).collect(),
        }
    }

    /// `user:Amara.Okafor` is the identity `amara.okafor`, and also answers to `Amara Okafor`.
    fn identity_marks(&self, identity: &str) -> [Mark; 2] {
        let identity = identity.trim().to_lowercase();
        let bare = identity.strip_prefix("user:").unwrap_or(&identity);
        let as_name = bare.replace(['.', '_', '-'], " ");
        [bare, &as_name].map(|text| self.hash(format!("identity {text}").as_bytes()))
    }

    /// The positions of the subjects that `identity` is.
    pub fn identified_by(&self, identity: &str) -> impl Iterator<Item = usize> {
        let marks = self.identity_marks(identity);
        marks.into_iter().filter_map(|mark| self.by_identity.get(&mark)).flatten().copied()
    }

    /// Where `text` mentions any of the subjects that `counts` picks, in order.
    pub fn mentions(&self, text: &str, counts: &dyn Fn(usize) -> bool) -> Vec<Range<usize>> {
        let mut found: Vec<Range<usize>> = Vec::new();
        // Each attempt under way: its phrase, how many words have matched, and where it began.
        let mut attempts: Vec<(&MarkedPhrase, usize, usize)> = Vec::new();
        words::each(text, |word, place| {
            let mark = self.hash(word);
            let is_next = |(phrase, matched, _): &(&MarkedPhrase, usize, usize)| {
                phrase.words[*matched] == (mark, words::is_attached_number(text, place.clone()))
            };
            attempts.retain(is_next);
            let begun =
                self.by_first_word.get(&mark).into_iter().flatten().filter(|it| counts(it.0));
            attempts.extend(
                begun.map(|&(at, index)| (&self.subjects[at].phrases[index], 0, place.start)),
            );
            attempts.retain_mut(|(phrase, matched, start)| {
                *matched += 1;
                let is_whole = *matched == phrase.words.len();
                if is_whole && !(phrase.is_id && is_within_id(text, *start..place.end)) {
                    let mut start = *start;
                    while let Some(overlapped) = found.pop_if(|last| last.end > start) {
                        start = start.min(overlapped.start);
                    }
                    found.push(start..place.end);
                }
                !is_whole
            });
        });
        found
    }
}

/// Whether `place` is only part of a longer id or address. A file's extension does not make it so.
fn is_within_id(text: &str, place: Range<usize>) -> bool {
    let continues = match text.as_bytes()[place.end..] {
        [b'-' | b'_', next, ..] => next.is_ascii_alphanumeric(),
        [b'.', ref rest @ ..] => {
            let word = rest.iter().take_while(|byte| byte.is_ascii_alphanumeric());
            word.clone().take(5).count() > 4 || rest.first().is_some_and(u8::is_ascii_digit)
        }
        _ => false,
    };
    let before = &text.as_bytes()[..place.start];
    continues || matches!(before, [.., last, b'.'] if last.is_ascii_alphanumeric())
}

/// The keys under which the store files a record.
pub fn keys_of(record: &Record) -> Vec<Key> {
    let mut keys = Vec::new();
    join::keys(record, |key| keys.push(key));
    if keys.is_empty() {
        keys.push(loose_key(record));
    }
    keys
}
