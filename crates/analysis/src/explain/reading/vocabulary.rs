//! The qualifiers that a value can have, and the words that say them.

use std::collections::BTreeMap;
use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};
use std::sync::{Arc, LazyLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind, Match, MatchKind};
use foldhash::HashMap;
use serde::{Deserialize, Deserializer};

use super::token::{self, Token};

const MOST_MEANINGS: usize = 384;

/// A set of meanings, such as "annual" and "EUR". Several of one dimension say "one of these".
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Qualifiers([u64; MOST_MEANINGS / 64]);

impl Qualifiers {
    fn only(meaning: usize) -> Self {
        let mut set = Self::default();
        set.0[meaning / 64] = 1 << (meaning % 64);
        set
    }

    pub fn is_empty(self) -> bool {
        self == Self::default()
    }

    pub fn meets(self, other: Self) -> bool {
        !(self & other).is_empty()
    }

    fn members(self) -> impl Iterator<Item = usize> {
        self.0.into_iter().enumerate().flat_map(|(word, bits)| {
            std::iter::successors(Some(bits), |bits| Some(bits & bits.wrapping_sub(1)))
                .take_while(|bits| *bits != 0)
                .map(move |bits| word * 64 + bits.trailing_zeros() as usize)
        })
    }
}

macro_rules! set_operation {
    ($name:ident, $method:ident, $combine:expr) => {
        impl $name for Qualifiers {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                Self(std::array::from_fn(|at| $combine(self.0[at], other.0[at])))
            }
        }
    };
}

set_operation!(BitOr, bitor, u64::bitor);
set_operation!(BitAnd, bitand, u64::bitand);
set_operation!(Sub, sub, |ours: u64, theirs: u64| ours & !theirs);

impl BitOrAssign for Qualifiers {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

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
    Declaring,
    Periodic,
    Generic,
    Naming,
    Reference,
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

/// Further phrases, by dimension and meaning.
type Additions = BTreeMap<String, BTreeMap<String, Vec<String>>>;

#[derive(Deserialize)]
struct File {
    ignored: String,
    confusable: Vec<[String; 2]>,
    dimension: BTreeMap<String, DimensionEntry>,
    subject: BTreeMap<String, SubjectEntry>,
    words: BTreeMap<Class, String>,
}

#[derive(Deserialize)]
struct DimensionEntry {
    #[serde(default)]
    unit: bool,
    #[serde(default)]
    common: bool,
    meanings: BTreeMap<String, MeaningEntry>,
}

#[derive(Deserialize)]
struct MeaningEntry {
    size: Option<f64>,
    #[serde(default)]
    zero: f64,
    words: String,
}

#[derive(Deserialize)]
struct SubjectEntry {
    takes: String,
    words: String,
}

fn list(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty())
}

impl Default for Vocabulary {
    fn default() -> Self {
        static BUILT_IN: LazyLock<Arc<Words>> = LazyLock::new(|| Arc::new(Words::built_in()));
        Self(BUILT_IN.clone())
    }
}

/// Reads the `[vocabulary]` table of a rules file.
impl<'de> Deserialize<'de> for Vocabulary {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut words = Words::built_in();
        words.extend(Additions::deserialize(deserializer)?).map_err(serde::de::Error::custom)?;
        Ok(Self(Arc::new(words)))
    }
}

impl std::ops::Deref for Vocabulary {
    type Target = Words;

    fn deref(&self) -> &Words {
        &self.0
    }
}

impl Words {
    fn built_in() -> Self {
        let file: File =
            toml::from_str(include_str!("vocabulary.toml")).expect("the vocabulary is valid");
        let mut words = Self::default();
        for (name, dimension) in file.dimension {
            let at = words.add_dimension(name, dimension.common);
            for (name, meaning) in dimension.meanings {
                let (size, zero) = (meaning.size, meaning.zero);
                let says = words.add_meaning(Meaning { name, dimension: at, size, zero });
                list(&meaning.words).for_each(|phrase| words.add_phrase(phrase, says));
            }
            if dimension.unit {
                words.units |= words.dimensions[at].all;
            }
        }
        list(&file.ignored).for_each(|phrase| words.add_phrase(phrase, Qualifiers::default()));
        for (class, members) in &file.words {
            for word in list(members) {
                words.entries.entry(token::key(word)).or_default().classes |= 1 << *class as u32;
            }
        }
        for (bit, subject) in file.subject.values().enumerate() {
            let takes = list(&subject.takes).map(|name| words.all_of(name));
            words.takes.push(takes.fold(Qualifiers::default(), BitOr::bitor));
            for word in list(&subject.words) {
                *words.subjects.entry(token::stem(word)).or_default() |= 1 << bit;
            }
        }
        let members = |class| list(&file.words[&class]).map(String::from);
        let named = |name| {
            let at = words.meanings.iter().position(|meaning| meaning.name == name);
            Qualifiers::only(at.expect("a built-in meaning"))
        };
        let pair = |names: &[String; 2]| names.each_ref().map(|name| words.all_of(name));
        Self {
            confusable: file.confusable.iter().map(pair).collect(),
            months: members(Class::Month).collect(),
            negators: Negators::new(members(Class::Negator).chain(members(Class::Negated))),
            period: words.all_of("period"),
            currency: words.all_of("currency"),
            scale: words.all_of("scale"),
            sign: words.all_of("sign"),
            temperature: words.all_of("temperature"),
            negative: named("negative"),
            positive: named("positive"),
            unscaled: named("unscaled"),
            total: named("in total"),
            ..words
        }
    }

    fn extend(&mut self, additions: Additions) -> Result<(), String> {
        for (name, meanings) in additions {
            let at = match self.dimensions.iter().position(|it| it.name == name) {
                Some(at) => at,
                None => {
                    refuse_slip(&name, self.dimensions.iter().map(|it| it.name.as_str()))?;
                    self.add_dimension(name, false)
                }
            };
            let is_unit = self.dimensions[at].all - self.units == Qualifiers::default();
            for (name, phrases) in meanings {
                let says = self.meaning_for(at, name)?;
                if is_unit {
                    self.units |= says;
                }
                for phrase in phrases {
                    if token::split(&phrase).is_empty() {
                        return Err("a phrase of the vocabulary cannot be empty".into());
                    }
                    self.add_phrase(&phrase, says);
                }
            }
        }
        Ok(())
    }

    /// The meaning with this name or this spelling, or else a new one. A second name for an old
    /// meaning would conflict with the first and raise false alarms.
    fn meaning_for(&mut self, dimension: usize, name: String) -> Result<Qualifiers, String> {
        let all = self.dimensions[dimension].all;
        if let Some(at) = all.members().find(|at| self.meanings[*at].name == name) {
            return Ok(Qualifiers::only(at));
        }
        let tokens = token::split(&name);
        let spelled = self.phrase_at(&name, &tokens).filter(|(length, _)| *length == tokens.len());
        if let Some(says) = spelled.map(|(_, says)| says & all).filter(|says| !says.is_empty()) {
            return Ok(says);
        }
        refuse_slip(&name, all.members().map(|at| self.meanings[at].name.as_str()))?;
        if self.meanings.len() == MOST_MEANINGS {
            return Err(format!("the vocabulary can hold {MOST_MEANINGS} meanings in all"));
        }
        Ok(self.add_meaning(Meaning { name, dimension, size: None, zero: 0.0 }))
    }

    fn add_dimension(&mut self, name: String, common: bool) -> usize {
        self.dimensions.push(Dimension { name, all: Qualifiers::default(), common });
        self.dimensions.len() - 1
    }

    fn add_meaning(&mut self, meaning: Meaning) -> Qualifiers {
        let only = Qualifiers::only(self.meanings.len());
        self.dimensions[meaning.dimension].all |= only;
        self.meanings.push(meaning);
        only
    }

    fn add_phrase(&mut self, phrase: &str, says: Qualifiers) {
        if let Some(rest) = phrase.strip_prefix("per ").filter(|rest| *rest != "cent") {
            for lead in ["/", "a ", "an ", "each ", "every "] {
                self.add_phrase(&format!("{lead}{rest}"), says);
            }
        }
        let keys: Vec<u64> = token::split(phrase).iter().map(|token| token.key).collect();
        let exactly = phrase.chars().any(char::is_uppercase).then(|| phrase.to_owned());
        let phrases = &mut self.entries.entry(keys[0]).or_default().phrases;
        match phrases.iter_mut().find(|it| it.keys == keys && it.exactly == exactly) {
            Some(known) => known.says |= says,
            None => phrases.push(Phrase { keys, exactly, says }),
        }
        phrases.sort_by_key(|it| (usize::MAX - it.keys.len(), it.exactly.is_none()));
    }

    fn all_of(&self, dimension: &str) -> Qualifiers {
        self.dimensions.iter().find(|it| it.name == dimension).expect("a built-in dimension").all
    }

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

/// Refuses a new name that is a slip of the keyboard away from a known one.
fn refuse_slip<'n>(name: &str, mut known: impl Iterator<Item = &'n str>) -> Result<(), String> {
    match known.find(|known| name.len() > 4 && strsim::damerau_levenshtein(name, known) == 1) {
        Some(known) => Err(format!("the vocabulary has no `{name}`; did you mean `{known}`?")),
        None => Ok(()),
    }
}
