//! Phone numbers. They have no check digit, so the less their form says, the more a label must.

use super::digits::Digits;
use super::number::Context;
use crate::field::{Field, Unit};
use crate::label::Label;

pub(super) fn is_phone(field: Field, number: &Digits, context: &Context) -> bool {
    let (digits, groups) = (number.digits(), number.lengths().len());
    let is_north_american = number.has_plus && digits[0] == b'1';
    if digits.len() > 15 || (is_north_american && digits.len() > 11) {
        return false;
    }
    let is_round = digits.ends_with(b"000") && (groups == 1 || number.is_thousands(0));
    let is_written_as_one =
        !is_round && if groups == 1 { digits.len() == 10 } else { !is_range(number) };
    match context.label {
        Label::Phone => !is_round || digits.len() >= 10,
        Label::Figure | Label::Version => false,
        _ if number.has_plus => {
            let fewest = if groups == 1 || number.is_thousands(0) { 11 } else { 8 };
            digits.len() >= fewest && digits[0] != b'0' && !(is_round && groups > 1)
        }
        Label::Id | Label::Reference => false,
        _ if context.is_suffix => false,
        Label::Contact if is_written_as_one => true,
        _ => {
            has_north_american_form(number)
                || (context.digits_before == 0 && has_national_form(field, number))
                || (is_written_as_one
                    && context.digits_before == 0
                    && is_named_after(field, number))
        }
    }
}

/// `2020-2021`, `1200-1500`: two rising numbers, both round or both years.
fn is_range(number: &Digits) -> bool {
    let mut groups = number.groups();
    let (Some(from), Some(to), b"-") = (groups.next(), groups.next(), number.separators()) else {
        return false;
    };
    let both = |test: fn(&[u8]) -> bool| test(from) && test(to);
    both(|it| it.ends_with(b"00")) || both(|it| matches!(it, [b'2', b'0', _, _]))
}

/// `(415) 555-0123`, `415-555-0123`, `1.415.555.0123`.
fn has_north_american_form(number: &Digits) -> bool {
    let (lengths, separators) = (number.lengths(), number.separators());
    let has_code = match lengths {
        [3, 3, 4] => return matches!(separators, b"--" | b".." | b" -" | b"/-" | [b')', _]),
        [1, 3, 3, 4] => number.digits().starts_with(b"1"),
        [3, 3, 3, 4] => number.digits().starts_with(b"001"),
        _ => false,
    };
    has_code && matches!(separators[2], b'-' | b'.')
}

/// `020 7946 0958` and `(02) 9374 4000`. No amount starts with a zero or a bracketed group.
fn has_national_form(field: Field, number: &Digits) -> bool {
    let (digits, lengths, separators) = (number.digits(), number.lengths(), number.separators());
    let is_fraction = field.bytes()[..number.start].ends_with(b",")
        && field.before(number.start).nth(1).is_some_and(Unit::is_digit);
    let is_binary = digits.iter().all(|digit| matches!(digit, b'0' | b'1'));
    if lengths.len() < 2 || lengths.iter().any(|&len| len < 2) || is_fraction || is_binary {
        return false;
    }
    let is_bracketed =
        separators[0] == b')' && field.next(number.start).is_some_and(|it| it.char == '(');
    let has_trunk_prefix =
        digits[0] == b'0' && (9..=11).contains(&digits.len()) && digits[1] != b'0';
    let has_exit_prefix =
        digits.starts_with(b"00") && lengths.len() > 2 && (12..=14).contains(&digits.len());
    let is_spaced = separators.contains(&b' ') && !separators.contains(&b'.') && lengths[0] <= 5;
    (is_bracketed
        && lengths[0] <= 3
        && lengths.len() > 2
        && digits.len() >= 8
        && !digits.ends_with(b"000"))
        || ((has_trunk_prefix || has_exit_prefix) && (is_spaced || is_bracketed))
        || (has_trunk_prefix && lengths == [2; 5])
}

/// `555 0123 (mobile)`, as on a business card.
fn is_named_after(field: Field, number: &Digits) -> bool {
    let is_gap = |unit: Unit| unit.is_space() || matches!(unit.char, '-' | '(');
    let start = field.after(number.range().end).take(3).find(|&unit| !is_gap(unit));
    let Some(start) = start.map(|unit| unit.start) else { return false };
    let end = field.extend(start, Unit::is_word);
    let is_noun = field.after(end).take(2).find(|unit| !unit.is_space()).is_some_and(Unit::is_word);
    let names = ["mobile", "cell", "fax", "office", "home", "work"];
    !is_noun && names.iter().any(|name| field.text[start..end].eq_ignore_ascii_case(name))
}

/// The end of the `x123` at `end`, if there is one.
pub(super) fn extension_end(field: Field, end: usize) -> usize {
    match field.bytes().get(end) {
        Some(b'x') => field.extend(end + 1, Unit::is_digit),
        _ => end,
    }
}
