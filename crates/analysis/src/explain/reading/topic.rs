//! Who or what a clause is about. "Adults need a ticket" does not go against "Children do not".

use std::ops::Range;

use super::document::Document;
use super::vocabulary::Class;

const SINGULAR_VERBS: &[&str] =
    &["is", "isn't", "was", "wasn't", "has", "hasn't", "does", "doesn't"];

#[derive(Debug, Clone)]
pub struct Topic {
    /// The stem of each telling word, and its key as written.
    words: Vec<(u64, u64)>,
    sort: Sort,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Sort {
    /// There is none, or only a label or "it".
    Unstated,
    /// The one whom the work is for, who goes by many words: "you", "the patient", "she".
    Person,
    Name,
    Thing,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Relation {
    Same,
    Unknown,
    Other,
}

impl Topic {
    /// The same words, where they may be a label or a lead-in rather than a subject.
    pub fn unless_stated(self, is_stated: bool) -> Self {
        Self { sort: if is_stated { self.sort } else { Sort::Unstated }, ..self }
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    fn stems(&self) -> impl Iterator<Item = u64> {
        self.words.iter().map(|(stem, _)| *stem)
    }

    pub fn is_worded_as(&self, other: &Self) -> bool {
        self.stems().eq(other.stems())
    }

    pub fn relation_to(&self, other: &Self) -> Relation {
        let shared = self.words.iter().filter(|(stem, _)| other.stems().any(|it| it == *stem));
        let (count, sizes) = (shared.clone().count(), [self.words.len(), other.words.len()]);
        // "The Basic fare" is still the fare, but "the patient's mother" and "newer models" are not
        // the patient and the model.
        let is_alike = sizes[0] == sizes[1] || shared.clone().all(|it| other.words.contains(it));
        match (self.sort, other.sort) {
            _ if count > 0 && sizes.contains(&count) && is_alike => Relation::Same,
            _ if count > 0 => Relation::Other,
            (Sort::Unstated, _) | (_, Sort::Unstated) => Relation::Unknown,
            (Sort::Person, Sort::Person | Sort::Name) | (Sort::Name, Sort::Person) => {
                Relation::Unknown
            }
            // "He" may be the driver.
            _ if self.is_empty() => Relation::Unknown,
            _ => Relation::Other,
        }
    }
}

impl Document<'_> {
    /// That of the words before a clause's verb.
    pub(super) fn topic(&self, range: Range<usize>) -> Topic {
        let telling: Vec<usize> = self.telling(range.clone()).collect();
        let is_noun = |at: &usize| telling.contains(at) || self.items[*at].is(Class::Filler);
        // A plural at the start of a sentence has a capital too, but not the verb of "James is".
        let is_plural = |at: usize| {
            self.written(at).ends_with('s')
                && !self.item(at + 1).is_some_and(|verb| verb.is_word(SINGULAR_VERBS))
        };
        let is_name = |last: usize| {
            let is_capital = |at: &usize| self.written(*at).starts_with(char::is_uppercase);
            telling.iter().all(is_capital)
                && (telling[0]..last).all(|at| is_capital(&at) || self.items[at].is_mark("."))
                && (telling.len() > 1 || !is_plural(last))
        };
        let sort = match range.into_iter().rfind(is_noun) {
            Some(last) if self.items[last].is(Class::Person) => Sort::Person,
            Some(last) if !telling.contains(&last) => Sort::Unstated,
            Some(last) if is_name(last) => Sort::Name,
            Some(_) => Sort::Thing,
            None => Sort::Unstated,
        };
        let words = telling.iter().map(|at| (self.identity(*at), self.items[*at].token.key));
        Topic { words: words.collect(), sort }
    }
}
