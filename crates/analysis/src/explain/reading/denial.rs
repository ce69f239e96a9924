//! Statements that something is not so, and statements that it is.

use std::ops::Range;

use super::cue;
use super::document::{Document, Item};
use super::token::{self, Kind};
use super::topic::{Relation, Topic};
use super::vocabulary::{Class, Words};

/// The most words of a predicate that are compared.
const LONGEST_PREDICATE: usize = 3;

/// "The supplier is not approved", "no known allergies", `"refundable": false`.
#[derive(Debug, Clone)]
pub struct Denial {
    subject: Topic,
    /// What is denied starts with its verb, as in "does not contain nuts".
    is_deed: bool,
    /// The stems of what is denied.
    predicate: Vec<u64>,
    /// When, where or for whom it is denied: the "on Mondays" of "not open on Mondays".
    circumstances: Vec<u64>,
    /// It is a rule, such as "must not be frozen".
    modal: bool,
    /// It tells its reader what to do.
    pub is_order: bool,
    /// An agent can make it true by deciding or doing it.
    pub is_outcome: bool,
    /// The words that are denied, and the whole clause.
    pub denied: String,
    pub quote: String,
}

/// A clause that asserts what a [`Denial`] denies.
#[derive(Debug, Clone)]
pub struct Affirmation {
    /// It names the denial's subject, and nothing else.
    pub same_subject: bool,
    /// It is worded firmly enough to contradict the denial.
    pub firm: bool,
    /// It is a sentence, not a topic such as "penicillin allergy".
    pub has_verb: bool,
    /// It is a key with a value such as `true`.
    pub is_field: bool,
    pub quote: String,
}

impl Denial {
    /// Reads only the sentences that have a negator, since this runs on all sources.
    pub fn all_in(text: &str, words: &Words) -> Vec<Self> {
        let sentences = cue::negated_sentences(text, words);
        sentences.flat_map(|sentence| Document::read(sentence, words).denials()).collect()
    }

    pub fn says_the_same(&self, other: &Self) -> bool {
        self.subject.is_worded_as(&other.subject)
            && self.predicate == other.predicate
            && self.holds_in(&other.circumstances)
    }

    /// Whether it speaks of the same case. One that is put in more detail is still the same.
    fn holds_in(&self, circumstances: &[u64]) -> bool {
        let includes = |all: &[u64], some: &[u64]| some.iter().all(|it| all.contains(it));
        includes(&self.circumstances, circumstances) || includes(circumstances, &self.circumstances)
    }

    /// The letters that every restatement has, for [`Cues`](super::Cues).
    pub fn cue(&self) -> Vec<u8> {
        token::stem_letters(self.predicate.iter().copied().max().unwrap_or_default())
    }

    /// Whether any word of `name` is one of those denied, as in `approve_supplier`.
    pub fn is_named_by(&self, name: &str) -> bool {
        token::split(name)
            .iter()
            .any(|it| self.predicate.contains(&token::stem(&name[it.start..it.end])))
    }
}

impl Document<'_> {
    fn clauses(&self) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
        self.sentences().filter(|it| !self.is_question(it)).flat_map(|sentence| {
            let ends: fn(&Self, usize) -> bool =
                |it, at| it.ends_clause(at) && !it.items[at].is_mark("|");
            self.stretches(sentence.clone(), ends).map(move |clause| (sentence.clone(), clause))
        })
    }

    fn has(&self, range: Range<usize>, classes: &[Class]) -> bool {
        self.items[range].iter().any(|item| item.is_any(classes))
    }

    pub(super) fn telling(
        &self,
        range: Range<usize>,
    ) -> impl DoubleEndedIterator<Item = usize> + Clone {
        range.filter(|at| {
            let item = &self.items[*at];
            let is_name = matches!(item.token.kind, Kind::Identifier | Kind::Number(_))
                || (self.written(*at) == "A" && self.before(*at).is_some_and(|it| it.is_content()));
            is_name || item.is_content() || item.is(Class::Outcome)
        })
    }

    pub(super) fn identity(&self, at: usize) -> u64 {
        if self.items[at].token.kind == Kind::Word {
            self.stem(at)
        } else {
            self.items[at].token.key
        }
    }

    /// The identities of the words that prepositions bring in.
    fn circumstances(&self, range: Range<usize>) -> Vec<u64> {
        let mut is_within = false;
        let words = range.filter(|&at| {
            let item = &self.items[at];
            let is_verb = item.is_any(&[Class::Copula, Class::Auxiliary, Class::Modal]);
            is_within &= !is_verb && !self.ends_clause(at);
            is_within |=
                item.is_any(&[Class::Preposition, Class::Contrasting]) && !item.is_word(&["of"]);
            let tells = item.is(Class::Contrasting)
                || item.token.kind == Kind::Date
                || self.telling(at..at + 1).next().is_some();
            is_within && tells
        });
        words.map(|at| self.identity(at)).collect()
    }

    fn quoted(&self, range: Range<usize>) -> String {
        let text =
            &self.text[self.items[range.start].token.start..self.items[range.end - 1].token.end];
        text.replace(['"', '*', '|'], "").trim_matches([' ', '\'', '-', '[', ']', '.']).to_owned()
    }

    /// Where the clause's own words start, after a key or a heading.
    fn after_key(&self, range: Range<usize>) -> Range<usize> {
        range.clone().rfind(|at| self.items[*at].is_mark(":=\"|")).map_or(range.start, |at| at + 1)
            ..range.end
    }

    /// Whether the negator at `at` is one that a verb follows.
    fn is_before_verb(&self, at: usize) -> bool {
        let helps = |it: &Item| {
            it.is_word(&["do", "does", "did"]) || it.is_any(&[Class::Modal, Class::Auxiliary])
        };
        self.items[at].is_word(&["don't", "doesn't", "didn't", "won't", "can't", "cannot", "never"])
            || self.before(at).is_some_and(helps)
    }

    fn denials(&self) -> Vec<Denial> {
        let denial = |(sentence, clause): (Range<usize>, Range<usize>)| {
            let at = clause
                .clone()
                .find(|at| self.items[*at].is_any(&[Class::Negator, Class::Negated]))?;
            let item = &self.items[at];
            let hedged = self.has(sentence.start..at, &[Class::Supposing])
                || self.items[clause.clone()].iter().any(|it| it.is_word(&["yet"]));
            let end = (at + 1..clause.end)
                .find(|it| self.items[*it].is_mark("\":()|"))
                .unwrap_or(clause.end);
            let mut subject = self.after_key(clause.start..at);
            let mut predicate: Vec<usize> =
                self.telling(at + 1..end).take(LONGEST_PREDICATE).collect();
            if item.is(Class::Negated) {
                predicate.insert(0, at);
            } else if predicate.is_empty() && subject.is_empty() {
                // A field: what is denied is its key.
                let colon = (clause.start..at).rfind(|it| self.items[*it].is_mark(":=|"))?;
                predicate = self.telling(self.label_before(colon, clause.start).all).collect();
            } else if item.is_word(&["false", "none", "denied"]) {
                return None;
            }
            // What follows "for" or "because of" is circumstance: "not eligible for the discount".
            let circumstance = (at + 2..end).find(|it| {
                self.items[*it].is_word(&["by", "under", "on", "in", "at", "as", "due", "until"])
            });
            predicate.retain(|it| {
                circumstance.is_none_or(|limit| *it < limit)
                    && self.items[*it].token.kind == Kind::Word
            });
            let (first, last) = (*predicate.first().filter(|_| !hedged)?, *predicate.last()?);
            let is_label = subject.is_empty();
            if is_label && first >= at {
                subject = clause.start..at;
            }
            // "Not a summary" sets one thing against another, and denies nothing of a subject.
            let is_contrast =
                subject.is_empty() && self.item(at + 1).is_some_and(|it| it.is(Class::Filler));
            let is_double = self.has(at + 1..end, &[Class::Negator]) && item.is_word(&["non"]);
            if is_contrast || is_double || (first == at + 1 && self.items[first].is(Class::Sought))
            {
                return None;
            }
            let bids = self.items[clause.start..=at]
                .iter()
                .any(|it| it.is(Class::Modal) || it.is_word(&["do", "don't", "never"]));
            let is_order = bids && self.telling(subject.clone()).next().is_none();
            let positive = |it: usize| {
                &self.text[self.items[it].token.start + if it == at { 2 } else { 0 }
                    ..self.items[it].token.end]
            };
            let stems: Vec<u64> = predicate.iter().map(|it| token::stem(positive(*it))).collect();
            let outcome = self
                .words
                .entry(token::key(positive(first)))
                .is_some_and(|it| it.is(Class::Outcome));
            let denied = self.quoted(first..last + 1);
            stems.iter().any(|stem| *stem > 0xffff).then(|| Denial {
                subject: self.topic(subject).unless_stated(!is_label),
                is_deed: first == at + 1 && self.is_before_verb(at),
                predicate: stems,
                circumstances: self.circumstances(sentence.start..clause.end),
                modal: self.has(clause.start..at + 1, &[Class::Modal]),
                is_order,
                is_outcome: outcome,
                denied: denied[if first == at { 2 } else { 0 }..].replace('_', " "),
                quote: self.quoted(clause),
            })
        };
        self.clauses().filter_map(denial).collect()
    }

    /// Whether a clause has what `denial` denies, and denies it too.
    pub fn upholds(&self, denial: &Denial) -> bool {
        self.denials()
            .iter()
            .any(|own| denial.predicate.iter().all(|stem| own.predicate.contains(stem)))
    }

    /// The first clause that has all that `denial` denies, and neither denies nor supposes it.
    pub fn affirms(&self, denial: &Denial) -> Option<Affirmation> {
        use Class::{
            Affirming, Asking, Auxiliary, Copula, Lacking, Modal, Negated, Negator, Supposing,
        };
        self.clauses().find_map(|(sentence, clause)| {
            let place =
                |stem: &u64| self.telling(clause.clone()).find(|at| self.stem(*at) == *stem);
            let places: Vec<usize> = denial.predicate.iter().map(place).collect::<Option<_>>()?;
            let (first, last) = (*places.iter().min()?, *places.iter().max()?);
            let own = self.after_key(clause.start..first);
            let verb = own.clone().rfind(|at| self.items[*at].is_any(&[Copula, Auxiliary, Modal]));
            // A clause with no verb of its own may be part of a list: "no fever, cough or rash".
            let has_subject = verb.is_some() && own.clone().any(|at| Some(at) <= verb);
            let reach = if has_subject
                && !self.before(clause.start).is_some_and(|it| it.is_word(&["that", "or"]))
            {
                clause.start
            } else {
                sentence.start
            };
            let others = |range: Range<usize>, classes: &[Class]| {
                range.filter(|at| !places.contains(at)).any(|at| self.items[at].is_any(classes))
            };
            let is_zero = self.items[clause.clone()].iter().any(|it| {
                matches!(it.token.kind, Kind::Number(n) if n.digits == 0) || it.is_mark("❌✗")
            });
            if is_zero
                || others(reach..clause.end, &[Negator, Negated, Lacking, Asking])
                || others(sentence.start..clause.end, &[Supposing])
                || (!denial.modal && others(clause.start..first, &[Modal]))
            {
                return None;
            }
            let value = (last + 1..clause.end).find(|at| self.items[*at].is_mark(":=|"));
            let is_ticked = value.is_some_and(|at| self.has(at..clause.end, &[Affirming]));
            let subject = self.topic(own.start..verb.unwrap_or(first));
            let subject = subject.unless_stated(verb.is_some() || denial.is_deed);
            let relation = subject.relation_to(&denial.subject);
            let same_subject = relation == Relation::Same;
            let is_other = relation == Relation::Other
                || !denial.holds_in(&self.circumstances(sentence.start..clause.end));
            let is_predicate =
                verb.is_some_and(|verb| self.telling(verb + 1..first).next().is_none());
            let closes = self.item(last + 1).is_none_or(|next| !next.is_content());
            let is_plain = match places.len() {
                1 => {
                    closes
                        && (same_subject
                            || (is_predicate && (subject.is_empty() || denial.subject.is_empty())))
                }
                _ => last - first <= 2 * places.len() + 1,
            };
            let firm = !is_other && if value.is_some() { is_ticked } else { is_plain };
            Some(Affirmation {
                same_subject,
                firm,
                has_verb: verb.is_some() || is_ticked,
                is_field: is_ticked,
                quote: self.quoted(clause.clone()),
            })
        })
    }
}
