//! Groups of digits as people write them: `+44 (0)20 7946 0958`, `4111-1111-1111-1111`.

use std::ops::Range;

use crate::field::{Field, Unit};

const MOST_GROUPS: usize = 8;
const MOST_DIGITS: usize = 19;

/// Digits in groups, from one starting place. [`Digits::shorten`] steps through its readings.
#[derive(Default)]
pub(super) struct Digits {
    /// Includes a leading plus or parenthesis.
    pub start: usize,
    pub has_plus: bool,
    digits: [u8; MOST_DIGITS],
    lengths: [u8; MOST_GROUPS],
    /// What comes before each group: a space, `-`, `.`, `/`, `(`, `)` or nothing.
    separators: [u8; MOST_GROUPS],
    ends: [usize; MOST_GROUPS],
    /// Whether the number could end with each group.
    may_end: [bool; MOST_GROUPS],
    groups: usize,
    count: usize,
}

impl Digits {
    /// Reads as many groups as could belong together, from the digit at `first`.
    pub fn read(field: Field, first: usize) -> Self {
        let mut number = Self { start: first, ..Self::default() };
        let (mut at, mut separator) = (first, 0);
        while number.groups < MOST_GROUPS {
            let group = field.bytes()[at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
            let Some(room) = number.digits.get_mut(number.count..number.count + group) else {
                break;
            };
            room.copy_from_slice(&field.bytes()[at..at + group]);
            let (index, end) = (number.groups, at + group);
            (number.lengths[index], number.separators[index]) = (group as u8, separator);
            (number.ends[index], number.groups, number.count) =
                (end, index + 1, number.count + group);

            let next = next_group(field, end);
            let is_spaced = next.is_some_and(|(separator, _)| separator == b' ');
            number.may_end[index] = is_spaced || (next.is_none() && ends_cleanly(field, end));
            // A space after a number that had no need of one starts another.
            let is_complete = group >= 9 || (number.count >= 7 && matches!(separator, b'-' | b'.'));
            match next {
                Some(next) if !(is_spaced && is_complete) => (separator, at) = next,
                _ => break,
            }
        }
        number
    }

    /// Takes in the `+` and `(` before the first digit.
    pub fn include_opening(&mut self, field: Field) {
        let is_closed = self.groups > 1 && self.separators[1] == b')';
        for unit in field.before(self.start).take(2) {
            let is_attached = || field.previous(unit.start).is_some_and(Unit::is_word);
            match unit.char {
                '(' if is_closed => self.start = unit.start,
                '+' if !self.has_plus && !is_attached() => {
                    (self.start, self.has_plus) = (unit.start, true);
                }
                _ => break,
            }
        }
    }

    /// Drops the last group.
    pub fn shorten(&mut self) {
        self.groups -= 1;
        self.count -= usize::from(self.lengths[self.groups]);
    }

    pub fn digits(&self) -> &[u8] {
        &self.digits[..self.count]
    }

    pub fn lengths(&self) -> &[u8] {
        &self.lengths[..self.groups]
    }

    /// What stands between the groups.
    pub fn separators(&self) -> &[u8] {
        &self.separators[1..self.groups]
    }

    pub fn range(&self) -> Range<usize> {
        self.start..self.ends[self.groups - 1]
    }

    pub fn may_end(&self) -> bool {
        self.may_end[self.groups - 1]
    }

    pub fn groups(&self) -> impl Iterator<Item = &[u8]> {
        let mut rest = self.digits();
        self.lengths().iter().filter_map(move |&len| rest.split_off(..usize::from(len)))
    }

    pub fn is_decimal(&self) -> bool {
        self.separators() == b"." || (self.separators().ends_with(b" .") && self.is_thousands(1))
    }

    /// Whether the groups, but for the last `spare`, are those of `12 500 000`.
    pub fn is_thousands(&self, spare: usize) -> bool {
        let lengths = &self.lengths()[..self.groups - spare];
        lengths[0] <= 3 && lengths[1..].iter().all(|&len| len == 3) && self.digits[0] != b'0'
    }

    /// Whether the first groups are a date, year first or last.
    pub fn starts_with_date(&self) -> bool {
        let mut groups = self.groups();
        let (Some(a), Some(b), Some(c)) = (groups.next(), groups.next(), groups.next()) else {
            return false;
        };
        let is_year = |group: &[u8]| matches!(group, [b'1', b'9', _, _] | [b'2', b'0', _, _]);
        let is_day =
            |group: &[u8]| group.len() == 1 || (group.len() == 2 && group <= b"31".as_slice());
        let is_uniform = self.separators[1] == self.separators[2];
        is_uniform && is_day(b) && ((is_year(a) && is_day(c)) || (is_day(a) && is_year(c)))
    }
}

/// The separator at `at` and the start of the group after it, if one follows.
#[inline]
pub(super) fn next_group(field: Field, at: usize) -> Option<(u8, usize)> {
    let first = field.next(at)?;
    let separator = match first.char {
        '.' | '/' | '(' | ')' => first.char as u8,
        // A plus is a space in a URL's query.
        _ if first.is_space() || first.char == '+' => b' ',
        _ if first.is_hyphen() => b'-',
        _ => return None,
    };
    let mut next = field.next(first.end)?;
    let opens = separator != b')' && next.char == '(';
    if opens || (separator == b')' && (next.is_space() || next.is_hyphen() || next.char == '+')) {
        next = field.next(next.end)?;
    }
    let is_bare_digit = next.is_digit() && next.end == next.start + 1;
    is_bare_digit.then_some((if opens { b' ' } else { separator }, next.start))
}

/// Whether digits that end at `end` are not the start of an id, a time or a percentage.
fn ends_cleanly(field: Field, end: usize) -> bool {
    let Some(next) = field.next(end) else { return true };
    let after = || field.after(next.end).take(12).take_while(|unit| unit.is_word());
    match next.char {
        // An extension.
        'x' => after().next().is_some() && after().all(Unit::is_digit),
        '-' | '_' => {
            after().next().is_none()
                || (!after().any(Unit::is_digit) && !after().all(|it| it.char.is_ascii_hexdigit()))
        }
        ':' => !after().next().is_some_and(Unit::is_digit),
        _ => !next.is_word(),
    }
}

/// Whether a currency or a unit stands next to `range`, which makes it a figure.
pub(super) fn has_unit(field: Field, range: &Range<usize>) -> bool {
    const UNITS: [&str; 20] = [
        "usd", "eur", "gbp", "chf", "jpy", "inr", "sek", "dollars", "euros", "euro", "kr", "rp",
        "ms", "ns", "bytes", "tokens", "units", "shares", "km", "kg",
    ];
    let is_currency = |unit: Unit| matches!(unit.char, '$' | '€' | '£' | '¥' | '₹');
    let before = field.before(range.start).take(2).find(|unit| !unit.is_space());
    let Some(after) = field.after(range.end).take(2).find(|unit| !unit.is_space()) else {
        return before.is_some_and(is_currency);
    };
    let rest = &field.bytes()[after.start..];
    let word = &rest[..rest.iter().take(8).take_while(|byte| byte.is_ascii_alphabetic()).count()];
    // In `4111111111111111 $20` the sign and in `4111111111111111 EUR 20` the code are the next figure's.
    let unit_end = if word.is_empty() { after.end } else { after.start + word.len() };
    let leads = field.after(unit_end).take(2).find(|it| !it.is_space()).is_some_and(Unit::is_digit);
    let is_unit =
        is_currency(after) || UNITS.iter().any(|it| word.eq_ignore_ascii_case(it.as_bytes()));
    before.is_some_and(is_currency) || (is_unit && !leads)
}
