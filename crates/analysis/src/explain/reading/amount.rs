//! Numbers with the qualifiers that their text gives them.

use std::ops::Range;

use super::declaration::Declarations;
use super::document::Document;
use super::label::{Label, Subject};
use super::layout::{Layout, Shape};
use super::number::Number;
use super::token::{self, Kind};
use super::vocabulary::{Class, Qualifiers, Words};

/// The most items after a number that can belong to it.
const LONGEST_SUFFIX: usize = 12;

#[derive(Debug, Clone)]
pub struct Amount {
    /// As written, without its scale.
    pub number: Number,
    /// With its scale: 96,000 for `96k`.
    pub scaled: Number,
    /// In the document's text.
    pub at: Range<usize>,
    /// What the text says of this very number.
    pub stated: Qualifiers,
    /// What goes without saying: `$4,200` is not in thousands, and `18 °C` is above zero.
    pub implied: Qualifiers,
    /// What the text says of it besides, as "billed annually" after "per month".
    pub also: Qualifiers,
    /// What its sentence or record says that may be meant for it.
    pub near: Qualifiers,
    pub subject: Subject,
    /// It is asked about, supposed or denied.
    pub hedged: bool,
}

#[derive(Debug, Default)]
pub struct Amounts {
    pub amounts: Vec<Amount>,
    /// The qualifiers that are part of no number's own phrase.
    pub loose: Qualifiers,
}

/// A number and the items that belong to it.
#[derive(Default)]
struct Phrase {
    at: usize,
    /// From its sign or currency to its last qualifier.
    span: Range<usize>,
    /// The words after it that name it, as in "44 kg child".
    nouns: Vec<usize>,
    /// Its own label first.
    labels: Vec<Label>,
    stated: Qualifiers,
    also: Qualifiers,
    /// Spelled by a word of two kinds, such as "m" and "pounds".
    either: Qualifiers,
}

impl Phrase {
    /// The first qualifier of each dimension holds. A later one can only narrow it: `$5 CAD`.
    fn take(&mut self, says: Qualifiers, words: &Words) {
        if says.meets(words.scale | words.currency) && says.meets(words.measures() - words.currency)
        {
            self.either |= says;
        }
        for dimension in words.dimensions_of(says) {
            let (new, old) = (says & dimension.all, self.stated & dimension.all);
            if old.is_empty() || old.meets(new) {
                self.stated = (self.stated - old) | if old.is_empty() { new } else { old & new };
            } else {
                self.also |= new - words.sign;
            }
        }
    }

    fn head(&self) -> impl Iterator<Item = usize> + Clone {
        self.labels.iter().flat_map(|label| label.head.clone()).chain(self.nouns.iter().copied())
    }
}

impl Document<'_> {
    /// The amounts whose [`Number::digits`] are `wanted`.
    pub fn amounts(&self, wanted: impl Fn(u64) -> bool) -> Amounts {
        let layout = Layout::of(self);
        let mut claimed = vec![false; self.items.len()];
        let mut phrases: Vec<Phrase> = Vec::new();
        for at in (0..self.items.len()).filter(|at| self.items[*at].is_number()) {
            let floor = phrases.last().map_or(0, |last| last.span.end);
            phrases.push(self.phrase(at, floor, &layout, &mut claimed));
        }
        self.share_within_ranges(&mut phrases);
        let declarations = Declarations::of(self, &layout, &claimed);
        let unclaimed = |range: Range<usize>| {
            range
                .filter(|at| !claimed[*at])
                .fold(Qualifiers::default(), |all, at| all | self.items[at].says)
        };
        let loose = unclaimed(0..self.items.len());

        let (mut amounts, mut phrases) = (Vec::new(), phrases.into_iter().peekable());
        for sentence in self.sentences() {
            let near = unclaimed(sentence.clone());
            while let Some(mut phrase) = phrases.next_if(|phrase| phrase.at < sentence.end) {
                let Kind::Number(number) = self.items[phrase.at].token.kind else { continue };
                if !wanted(number.digits) || self.is_reference(&phrase) {
                    continue;
                }
                let around = phrase.labels.iter().flat_map(|label| label.all.clone());
                let outer =
                    layout.around(phrase.at).flat_map(|at| layout.scopes[at].label.head.clone());
                let after = (phrase.span.end..sentence.end)
                    .take(5)
                    .take_while(|at| !self.ends_clause(*at) && !self.items[*at].is_number());
                let subject = self.subject(phrase.head(), around.chain(outer).chain(after));
                let beside = self.take_declared(&mut phrase, &subject, &layout, &declarations);
                // The "units" of "640k units" does not take the thousands away.
                phrase.also = phrase.also - self.words.unscaled;
                let near = (near | beside | phrase.also) - self.words.unscaled;
                let subject =
                    subject.measured_in(phrase.stated & self.words.measures(), self.words);
                let (stated, token) = (phrase.stated, self.items[phrase.at].token);
                let scale = self.words.measure(1.0, stated & self.words.scale);
                amounts.push(Amount {
                    number,
                    scaled: number.shifted(scale.map_or(0, |size| size.log10().round() as i32)),
                    at: token.start..token.end,
                    implied: self.implied(&phrase, near, loose),
                    hedged: self.is_question(&sentence) || self.is_hedged(&phrase),
                    also: phrase.also,
                    stated,
                    near,
                    subject,
                });
            }
        }
        Amounts { amounts, loose }
    }

    /// The amount that the whole text is, such as "$96k a year".
    pub fn sole_amount(&self) -> Option<Amount> {
        let mut others = self.items.iter().filter(|it| !it.qualifies() && !it.is_mark("+-()"));
        others.next().filter(|it| it.is_number() && others.next().is_none())?;
        self.amounts(|digits| digits > 0).amounts.pop()
    }

    /// Where the number is written, whether or not it is an amount there.
    pub fn find_number(&self, sought: Number) -> Option<Range<usize>> {
        let mut tokens = self.items.iter().map(|item| item.token);
        tokens
            .find(|it| matches!(it.kind, Kind::Number(number) if number.may_equal(sought)))
            .map(|it| it.start..it.end)
    }

    fn phrase(&self, at: usize, floor: usize, layout: &Layout, claimed: &mut [bool]) -> Phrase {
        let mut phrase = Phrase { at, span: at..at + 1, ..Phrase::default() };
        self.read_prefix(&mut phrase, floor, layout);
        self.read_suffix(&mut phrase);
        claimed[phrase.span.clone()].fill(true);

        let own = self.label_before(phrase.span.start, floor);
        let mut is_generic = self.is_generic(&own);
        // In "change: down 7", the words after the key say no more than the key's own.
        let follows_key =
            !own.all.is_empty() && self.before(own.all.start).is_some_and(|it| it.is_mark(":"));
        let key = (is_generic && follows_key).then(|| self.label_before(own.all.start, floor));
        is_generic &= key.iter().all(|key| self.is_generic(key));
        phrase.labels.extend([own].into_iter().chain(key));
        for scope in layout.around(at).take(3).map(|at| &layout.scopes[at]) {
            if scope.shape != Shape::Object || is_generic {
                let labels =
                    scope.name.iter().chain([&scope.label]).filter(|it| !it.all.is_empty());
                phrase.labels.extend(labels.cloned());
                is_generic &= phrase.labels.iter().all(|label| self.is_generic(label));
            }
        }
        let takes = self.taken_by(phrase.head());
        let places: Vec<_> =
            phrase.labels.iter().flat_map(|label| self.qualifying(label)).collect();
        for place in places {
            // `income_last_month` is no length of time.
            let is_span = !self.words.period_of(self.items[place].token.key).is_empty();
            if !is_span || takes.is_none_or(|takes| takes.meets(self.items[place].says)) {
                phrase.take(self.items[place].says, self.words);
                claimed[place] = true;
            }
        }
        self.choose_either(&mut phrase, takes);
        phrase
    }

    fn read_prefix(&self, phrase: &mut Phrase, floor: usize, layout: &Layout) {
        while phrase.span.start > floor.max(phrase.at.saturating_sub(3)) {
            let at = phrase.span.start - 1;
            let item = &self.items[at];
            let stands_alone = !self.is_attached(at)
                || self.before(at).is_some_and(|it| {
                    it.is_mark(":=(\"[,|\n") || it.says.meets(self.words.currency)
                });
            let is_sign = item.is_mark("+-") && self.is_attached(at + 1) && stands_alone;
            // Accountants bracket a negative figure, where it fills a cell or a field.
            let is_bracketed = item.is_mark("(")
                && self.item(phrase.at + 1).is_some_and(|it| it.is_mark(")"))
                && (layout.scopes[layout.scope_of[at]].shape == Shape::Cell
                    || self.before(at).is_some_and(|it| it.is_mark(":")));
            let says = match () {
                () if item.says.meets(self.words.currency) => item.says & self.words.currency,
                () if is_sign && item.is_mark("+") => self.words.positive,
                () if is_sign || is_bracketed => self.words.negative,
                () => return,
            };
            phrase.take(says, self.words);
            phrase.span.start = at;
        }
    }

    fn read_suffix(&self, phrase: &mut Phrase) {
        let words = self.words;
        let (mut in_brackets, mut after_verb) = (false, false);
        for at in (phrase.at + 1..self.items.len()).take(LONGEST_SUFFIX) {
            let (item, next) = (&self.items[at], self.item(at + 1));
            let rest_qualifies = |ends: &dyn Fn(usize) -> bool| {
                let end = (at + 1..self.items.len())
                    .take(6)
                    .find(|it| ends(*it))
                    .unwrap_or(self.items.len());
                end <= at + 6
                    && self.only_qualifiers(at + 1..end).is_some()
                    && !self.items[at + 1..end].iter().any(|it| it.is_mark("\":="))
            };
            if item.qualifies() {
                let opens_next = item.says.meets(words.currency)
                    && next.is_some_and(|it| it.is_number())
                    && (self.is_attached(at + 1) || phrase.stated.meets(words.currency));
                let is_late_unit =
                    item.says.meets(words.units) && !phrase.nouns.is_empty() && !in_brackets;
                let is_second_measure = item.says.meets(words.measures())
                    && !item.says.meets(words.scale)
                    && !words.widened(phrase.stated).meets(item.says)
                    && (phrase.stated - phrase.either).meets(words.measures());
                if opens_next
                    || is_late_unit
                    || is_second_measure
                    || (after_verb && !item.says.meets(words.period | words.units))
                {
                    return;
                }
                let is_million = matches!(self.written(at), "M" | "MM");
                phrase.take(if is_million { item.says & words.scale } else { item.says }, words);
                phrase.span.end = at + 1;
            } else if item.is_mark("(") && rest_qualifies(&|it| self.items[it].is_mark(")")) {
                in_brackets = true;
            } else if item.is_mark(")") && (in_brackets || phrase.span.start < phrase.at) {
                (in_brackets, phrase.span.end) = (false, at + 1);
            } else if item.is(Class::Copula) && !after_verb {
                after_verb = true;
            } else if item.is_content() && phrase.nouns.len() < 2 && !after_verb && !in_brackets {
                phrase.nouns.push(at);
            } else {
                let goes_on = in_brackets
                    || item.is(Class::Adverb)
                    || item.is_mark("*°")
                    || item.is_word(&["of"])
                    || (item.is_word(&["in"]) && next.is_some_and(|it| it.qualifies()))
                    || (after_verb && item.is(Class::Filler))
                    || (item.is_mark(",") && rest_qualifies(&|it| self.ends_clause(it)));
                if !goes_on {
                    return;
                }
            }
        }
    }

    /// Decides between a million and a metre, and between two kinds of pound.
    fn choose_either(&self, phrase: &mut Phrase, takes: Option<Qualifiers>) {
        let words = self.words;
        let physical = phrase.either & (words.measures() - words.currency);
        let takes = takes.unwrap_or_default();
        let is_money = (phrase.stated - phrase.either).meets(words.currency)
            || phrase.also.meets(words.unscaled)
            || (takes.meets(words.currency) && !takes.meets(physical));
        if is_money {
            phrase.stated = phrase.stated - physical;
        } else if takes.meets(physical) || phrase.either.meets(words.scale) {
            phrase.stated = phrase.stated - (phrase.either - physical);
        }
    }

    /// In "5 to 10 mg" and "40 x 30 cm", the unit at the end is also the first number's.
    fn share_within_ranges(&self, phrases: &mut [Phrase]) {
        for at in (1..phrases.len()).rev() {
            let (between, says) = (
                phrases[at - 1].span.end..phrases[at].span.start,
                phrases[at].stated - self.words.sign,
            );
            match &self.items[between] {
                [item] if item.is_mark("-×") || item.is_word(&["to", "x"]) => {
                    let own = self.words.widened(phrases[at - 1].stated);
                    let is_product = item.is_mark("×") || item.is_word(&["x"]);
                    if is_product {
                        phrases[at - 1].also |= says
                    } else {
                        phrases[at - 1].take(says - own, self.words)
                    }
                }
                [item] if item.is_word(&["and", "or"]) => {
                    phrases[at - 1].also |= says - self.words.widened(phrases[at - 1].stated)
                }
                _ => {}
            }
        }
    }

    /// Gives the phrase what is declared of it, and returns what is only declared near it.
    fn take_declared(
        &self,
        phrase: &mut Phrase,
        subject: &Subject,
        layout: &Layout,
        declarations: &Declarations,
    ) -> Qualifiers {
        let words = self.words;
        let outer = || layout.around(phrase.at).map(|at| &layout.scopes[at].label);
        let stems: Vec<u64> = outer()
            .flat_map(|it| it.head.clone())
            .map(|at| self.stem(at))
            .chain(subject.head.iter().copied())
            .collect();
        let mut declared = declarations.for_number(layout, phrase.at, &stems);
        declared.at_large.extend(outer().filter_map(|label| self.declared_by(label)));
        let takes = self.taken_by(phrase.head());
        // "12 invoices" under "all figures in thousands" is still twelve.
        let counts = takes.is_none() && !phrase.nouns.is_empty();
        let by_name = declared.by_name.into_iter().map(|says| (says, says));
        let at_large = declared
            .at_large
            .into_iter()
            .map(|says| (says, takes.map_or(says, |takes| says & takes)));
        for (says, fitting) in by_name.chain(at_large) {
            declared.beside |= says;
            let measure = phrase.stated & words.measures();
            let is_other_measure = !measure.is_empty()
                && !measure.meets(words.currency)
                && !words.widened(measure).meets(says);
            if !is_other_measure && !counts {
                let closed = if measure.is_empty() { measure } else { words.measures() };
                phrase.take(fitting - words.widened(phrase.stated) - closed, words);
            }
        }
        self.choose_either(phrase, takes);
        declared.beside
    }

    fn implied(&self, phrase: &Phrase, near: Qualifiers, loose: Qualifiers) -> Qualifiers {
        let (words, stated) = (self.words, phrase.stated);
        let mut implied = Qualifiers::default();
        if stated.meets(words.measures())
            && !(stated | near | (loose - words.unscaled)).meets(words.scale)
        {
            implied |= words.unscaled;
        }
        let is_balance = phrase.head().any(|at| self.stem(at) == token::stem("balance"));
        let is_signed =
            stated.meets(words.temperature) || (is_balance && stated.meets(words.currency));
        let owes = || {
            (phrase.at.saturating_sub(12)..phrase.at + 6)
                .filter_map(|at| self.item(at))
                .any(|it| it.is(Class::Owing))
        };
        if is_signed
            && !stated.meets(words.sign)
            && !(near | loose).meets(words.negative)
            && !owes()
        {
            implied |= words.positive;
        }
        implied
    }

    fn is_reference(&self, phrase: &Phrase) -> bool {
        let last = phrase
            .labels
            .iter()
            .find(|it| !it.all.is_empty())
            .map(|it| &self.items[it.all.end - 1]);
        // The "7." or "7)" of a list.
        let opens_line = self.before(phrase.at).is_none_or(|it| it.is_mark("\n#*,:"));
        let is_followed = |marks, at| self.item(at).is_some_and(|it| it.is_mark(marks));
        let is_numbering = opens_line
            && self.written(phrase.at).len() <= 2
            && (is_followed(")", phrase.at + 1)
                || (is_followed(".", phrase.at + 1)
                    && !self.before(phrase.at).is_some_and(|it| it.is_mark(",:"))));
        phrase.span.len() == 1
            && (is_numbering || last.is_some_and(|it| it.is(Class::Reference) || it.is_mark("#")))
    }

    fn is_hedged(&self, phrase: &Phrase) -> bool {
        let start = phrase.span.start;
        let mut clause =
            (start.saturating_sub(24)..start).rev().take_while(|at| !self.ends_clause(*at));
        clause.any(|at| {
            let item = &self.items[at];
            item.is_any(&[Class::Supposing, Class::Negator])
                || (start - at <= 3 && item.is_word(&["instead", "rather"]))
        })
    }
}
