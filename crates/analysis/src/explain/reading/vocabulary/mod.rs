//! The qualifiers that a value can have, and the words that say them.

mod build;

use std::sync::Arc;

use aho_corasick::{AhoCorasick, AhoCorasickKind, Match, MatchKind};
use foldhash::HashMap;
use serde::Deserialize;

use super::qualifiers::Qualifiers;
use super::token::{self, Token};

/// Meanings that exclude each other: the periods, the currencies, the units of mass.
#[derive(Debug)]
pub struct Dimension {
    pub name: String,
    pub all: Qualifiers,
    /// Whether one number often stands for two things in it.
    pub common: bool,
}

impl Dimension {
    /// What a value has when it has one of the meanings.
    pub fn noun(&self) -> String {
        match self.name.as_str() {
            "period" | "currency" | "scale" | "sign" | "basis" => self.name.clone(),
            "tax" | "deductions" => format!("treatment of {}", self.name),
            measure => format!("unit of {measure}"),
        }
    }
}

#[derive(Debug)]
struct Meaning {
    name: String,
    dimension: usize,
    size: Option<f64>,
    zero: f64,
}

/// A part that a word plays in a sentence. `vocabulary.toml` lists the words of each.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Class {
    Filler,
    Adverb,
    Copula,
    Modal,
    Auxiliary,
    Preposition,
    Conjunction,
    Negator,
    Negated,
    Lacking,
    Owing,
    Supposing,
    Asking,
    Sought,
    Affirming,
    Outcome,
    Person,
    Declaring,
    Periodic,
    Generic,
    Naming,
    Reference,
    Operator,
    Derived,
    Contrasting,
    Month,
}

/// What is known of one word.
#[derive(Debug, Default)]
pub struct Entry {
    classes: u32,
    /// Those that start with it, the longest first.
    phrases: Vec<Phrase>,
}

impl Entry {
    pub fn is(&self, class: Class) -> bool {
        self.classes & (1 << class as u32) != 0
    }
}

#[derive(Debug)]
struct Phrase {
    keys: Vec<u64>,
    /// The spelling, where letter case matters.
    exactly: Option<String>,
    says: Qualifiers,
}

/// The built-in vocabulary, with whatever the rules add. Cheap to clone.
#[derive(Debug, Clone)]
pub struct Vocabulary(Arc<Words>);

#[derive(Debug, Default)]
pub struct Words {
    entries: HashMap<u64, Entry>,
    meanings: Vec<Meaning>,
    dimensions: Vec<Dimension>,
    /// By stem, a bit for each subject that the word may name.
    subjects: HashMap<u64, u64>,
    /// By subject, the qualifiers that it is measured in.
    takes: Vec<Qualifiers>,
    confusable: Vec<[Qualifiers; 2]>,
    /// The names of the months, in order and twice over: in full, then short.
    pub(super) months: Vec<String>,
    /// The words that deny something.
    pub(super) negators: Negators,
    pub units: Qualifiers,
    pub period: Qualifiers,
    pub currency: Qualifiers,
    pub scale: Qualifiers,
    pub sign: Qualifiers,
    pub temperature: Qualifiers,
    pub negative: Qualifiers,
    pub positive: Qualifiers,
    pub unscaled: Qualifiers,
    pub total: Qualifiers,
}

/// Finds the words that deny something.
#[derive(Debug, Default)]
pub(super) struct Negators(Option<AhoCorasick>);

impl Negators {
    fn new(words: impl Iterator<Item = String>) -> Self {
        let spellings = words.flat_map(|word| [word.replace('\'', "’"), word]);
        let mut builder = AhoCorasick::builder();
        builder.ascii_case_insensitive(true).match_kind(MatchKind::LeftmostLongest);
        Self(builder.kind(Some(AhoCorasickKind::DFA)).build(spellings).ok())
    }

    pub fn find_iter(&self, text: &str) -> impl Iterator<Item = Match> {
        self.0.iter().flat_map(move |finder| finder.find_iter(text))
    }
}

impl std::ops::Deref for Vocabulary {
    type Target = Words;

    fn deref(&self) -> &Words {
        &self.0
    }
}

impl Words {
    pub(super) fn entry(&self, key: u64) -> Option<&Entry> {
        self.entries.get(&key)
    }

    /// The longest phrase that `tokens` start with: how many it takes, and what it says.
    pub(super) fn phrase_at(&self, text: &str, tokens: &[Token]) -> Option<(usize, Qualifiers)> {
        self.entry(tokens.first()?.key)?.phrase_at(text, tokens)
    }

    /// What a word of the vocabulary may mean.
    pub fn said_by(&self, word: &str) -> Qualifiers {
        self.phrase_at(word, &token::split(word)).unwrap_or_default().1
    }

    /// The period of which `word` is the length: "monthly" for "month".
    pub(super) fn period_of(&self, word: u64) -> Qualifiers {
        let phrases = self.entry(token::key("per")).into_iter().flat_map(|it| &it.phrases);
        let mut matching = phrases.filter(|phrase| phrase.keys[1..] == [word]);
        matching.next().map(|phrase| phrase.says).unwrap_or_default()
    }

    pub(super) fn subjects_of(&self, stem: u64) -> u64 {
        self.subjects.get(&stem).copied().unwrap_or_default()
    }

    /// The qualifiers that any of these subjects is measured in.
    pub(super) fn taken_by(&self, subjects: u64) -> Qualifiers {
        let chosen = self.takes.iter().enumerate().filter(|(bit, _)| subjects & (1 << bit) != 0);
        chosen.fold(Qualifiers::default(), |all, (_, takes)| all | *takes)
    }

    pub fn dimensions_of(&self, set: Qualifiers) -> impl Iterator<Item = &Dimension> {
        let mut left = set;
        std::iter::from_fn(move || {
            let dimension = &self.dimensions[self.meanings[left.members().next()?].dimension];
            left = left - dimension.all;
            Some(dimension)
        })
    }

    /// Every meaning of the dimensions that `set` has a meaning in.
    pub fn widened(&self, set: Qualifiers) -> Qualifiers {
        self.dimensions_of(set).fold(set, |all, dimension| all | dimension.all)
    }

    /// The units that say what is measured: all but the scales.
    pub fn measures(&self) -> Qualifiers {
        self.units - self.scale
    }

    /// The meanings of other dimensions that a value with these is mistaken for.
    pub fn mistaken_for(&self, set: Qualifiers) -> Qualifiers {
        let sides = self.confusable.iter().flat_map(|[a, b]| [(*a, *b), (*b, *a)]);
        sides.filter(|(own, _)| own.meets(set)).fold(Qualifiers::default(), |all, it| all | it.1)
    }

    /// `value` in its dimension's common measure, if `set` has a meaning with a known size.
    pub fn measure(&self, value: f64, set: Qualifiers) -> Option<f64> {
        let meaning = &self.meanings[set.members().next()?];
        Some((value - meaning.zero) * meaning.size?)
    }

    /// What people call the meanings that `set` has of one dimension.
    pub fn name(&self, set: Qualifiers) -> String {
        let names: Vec<&str> = set.members().map(|at| self.meanings[at].name.as_str()).collect();
        // A word that several meanings share says it better than a list of them.
        let shared = ["dollars", "pesos", "days", "each", "tons"]
            .into_iter()
            .find(|word| names.len() > 1 && (self.said_by(word) - set).is_empty());
        shared.map_or_else(|| names.join(" or "), String::from)
    }
}

impl Entry {
    pub(super) fn phrase_at(&self, text: &str, tokens: &[Token]) -> Option<(usize, Qualifiers)> {
        let matches = |phrase: &&Phrase| {
            let Some(run) = tokens.get(..phrase.keys.len()) else { return false };
            let written = || &text[run[0].start..run[run.len() - 1].end];
            run.iter().map(|token| token.key).eq(phrase.keys.iter().copied())
                && phrase.exactly.as_ref().is_none_or(|exactly| exactly == written())
        };
        self.phrases.iter().find(matches).map(|phrase| (phrase.keys.len(), phrase.says))
    }
}
