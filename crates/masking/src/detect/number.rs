//! Telling cards, national ids and phones from the figures, dates and ids that look like them.

use std::cell::LazyCell;
use std::ops::Range;

use super::digits::{Digits, has_unit, next_group};
use super::{card, identifier, phone};
use crate::Kind;
use crate::field::{Field, Unit};
use crate::label::{Label, Words};
use crate::scan::Find;

const FEWEST_DIGITS: usize = 7;

/// What a number stands next to.
pub(super) struct Context<'a> {
    pub words: &'a Words,
    pub label: Label,
    /// It hangs on a word, as in `txn_5123456789012346`, so it is probably part of an id.
    pub is_suffix: bool,
    /// How many digits stand one space before it, as in a row of a table.
    pub digits_before: usize,
}

/// The number whose first group of digits is `group`. `previous` is the find before it.
#[inline]
pub(crate) fn at(field: Field, group: Range<usize>, previous: Option<&Find>) -> Option<Find> {
    let more = next_group(field, group.end);
    let is_decimal = more.is_some_and(|(separator, start)| {
        let len = field.bytes()[start..].iter().take_while(|it| it.is_ascii_digit()).count();
        separator == b'.' && next_group(field, start + len).is_none()
    });
    if is_decimal || (more.is_none() && group.len() < FEWEST_DIGITS) {
        return None;
    }
    classify(field, group.start, previous)
}

fn classify(field: Field, first: usize, previous: Option<&Find>) -> Option<Find> {
    let mut number = Digits::read(field, first);
    if number.digits().len() < FEWEST_DIGITS {
        return identifier::spaced_insurance_number(field, first)
            .filter(|_| number.lengths() == [2; 3]);
    }
    number.include_opening(field);
    let start = number.start;
    let mut before = field.before(start);
    let (joint, earlier) = (before.next(), before.clone().next());
    let hangs = joint.is_some_and(|unit| unit.is_hyphen() || matches!(unit.char, '_' | '.'));
    if hangs && earlier.is_some_and(Unit::is_digit) && joint.is_some_and(|unit| unit.char != '_') {
        return None;
    }
    // In a list, what labelled the first value labels the rest.
    let listed = previous.filter(|find| {
        let gap = field.bytes().get(find.range.end..start);
        gap.is_some_and(|gap| gap.len() <= 8 && !gap.iter().any(u8::is_ascii_alphanumeric))
    });
    let digits_before = match joint.is_some_and(Unit::is_space) && listed.is_none() {
        true => before.take(5).take_while(|unit| unit.is_digit()).count(),
        false => 0,
    };
    let is_suffix = hangs && earlier.is_some_and(Unit::is_word);
    let words = LazyCell::new(|| Words::before(field, start));

    while number.digits().len() >= FEWEST_DIGITS {
        let range = number.range();
        if number.may_end() && !number.is_decimal() && !number.starts_with_date() {
            let label =
                match listed.filter(|find| find.range.len() == range.len()).map(|it| it.kind) {
                    Some(Kind::Phone) => Label::Phone,
                    Some(Kind::NationalId) => Label::NationalId,
                    _ => words.label(),
                };
            let is_figure = label != Label::Card && has_unit(field, &range);
            let label = if is_figure { Label::Figure } else { label };
            let context = Context { words: &words, label, is_suffix, digits_before };
            if card::is_card(&number, &context) {
                return Some(Find::new(Kind::Card, range));
            } else if is_national_id(&number, &context) {
                return Some(Find::new(Kind::NationalId, range));
            } else if phone::is_phone(field, &number, &context) {
                return Some(Find::new(
                    Kind::Phone,
                    range.start..phone::extension_end(field, range.end),
                ));
            }
        }
        number.shorten();
    }
    None
}

fn is_national_id(number: &Digits, context: &Context) -> bool {
    let digits = number.digits();
    match context.label {
        _ if number.has_plus => return false,
        Label::NationalId => return true,
        Label::Reference | Label::Figure | Label::Phone => return false,
        _ if context.is_suffix => return false,
        _ => {}
    }
    match (number.lengths(), number.separators()) {
        // A US social security or taxpayer number.
        ([3, 2, 4], b"--") => !digits.starts_with(b"000"),
        ([3, 2, 4] | [9], _) if context.label == Label::None => {
            context.words.include(&["ssn", "passport"])
        }
        // Brazil's CPF and Switzerland's AHV number.
        ([3, 3, 3, 2], b"..-") => true,
        ([3, 4, 4, 2], b"...") => digits.starts_with(b"756"),
        ([18], _) => identifier::is_chinese_resident_id(digits),
        _ => false,
    }
}
