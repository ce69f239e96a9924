//! The values of sensitive keys in running text: `"password": "…"`, `API_KEY=…`, `<pin>…</pin>`.

use std::ops::Range;

use tracebaton_model::masked;

use super::sensitivity::{Sensitivity, scheme_len, strip_word};
use crate::Settings;
use crate::field::{Field, URL_ENCODED, Unit};
use crate::nesting::Nesting;
use crate::scan::Find;

/// How far back the name of a key is read, in characters.
const LONGEST_KEY: usize = 64;
/// The most quotes and spaces between a key and its sign, or between two fields.
const WIDEST_GAP: usize = 24;

/// A sensitive key in running text.
pub(crate) struct Key {
    sensitivity: Sensitivity,
    is_quoted: bool,
}

/// The sensitive key before the `:` or `=` at `sign`.
#[inline]
pub(crate) fn key_before(field: Field, sign: usize, settings: &Settings) -> Option<Key> {
    let (mut end, mut is_quoted) = (sign, false);
    for _ in 0..WIDEST_GAP {
        // The usual case, spared the cost of reading escapes backwards.
        match field.bytes()[..end] {
            [.., b'a'..=b'z'] => break,
            [.., b'"'] if !is_quoted => {
                (end, is_quoted) = (field.text[..end - 1].trim_end_matches('\\').len(), true);
                continue;
            }
            _ => {}
        }
        let unit = field.previous(end)?;
        match unit.char {
            '"' | '\'' if !is_quoted => is_quoted = true,
            // As in `env["TOKEN"] =` and `**Password**:`.
            ' ' | ']' | '*' if !is_quoted => {}
            _ => break,
        }
        end = unit.start;
    }
    let name = &field.bytes()[..end];
    let is_masked = name.ends_with(b"[secret") && field.bytes()[end] == b']';
    let sensitivity = Sensitivity::of(name, settings)
        .or_else(|| named_beside(field, strip_word(name, "value")?.len(), settings));
    Some(Key { sensitivity: sensitivity.filter(|_| !is_masked)?, is_quoted })
}

/// The sensitivity of the name in a pair such as `"name": "DB_PASSWORD", "value":`, whose second
/// key starts at `value`.
fn named_beside(field: Field, value: usize, settings: &Settings) -> Option<Sensitivity> {
    let before_gap = |end: usize| {
        let is_gap = |unit: &Unit| unit.char.is_whitespace() || "\"',:=".contains(unit.char);
        field.before(end).take(WIDEST_GAP).take_while(is_gap).last().map(|unit| unit.start)
    };
    let end = before_gap(value)?;
    let sensitivity = Sensitivity::of(&field.bytes()[..end], settings)?;
    let first_key = &field.bytes()[..before_gap(before_key(field, end)?.end)?];
    ["name", "key"].iter().any(|it| strip_word(first_key, it).is_some()).then_some(sensitivity)
}

/// What stands before the key that ends at `end`.
fn before_key(field: Field, end: usize) -> Option<Unit> {
    field.before(end).take(LONGEST_KEY).find(|it| !it.is_word() && !"_-.:".contains(it.char))
}

/// The text of the XML element whose opening tag ends with `bracket`, if its name is sensitive.
#[inline]
pub(crate) fn in_element(field: Field, bracket: Unit, settings: &Settings) -> Option<Find> {
    /// In bytes. Less than the margin that `repeats` leaves for reading ahead.
    const LONGEST_TEXT: usize = 200;
    let sensitivity = Sensitivity::of(&field.bytes()[..bracket.start], settings)?;
    before_key(field, bracket.start).filter(|unit| unit.char == '<')?;
    let start = bracket.end;
    let end = field.extend(start, |unit| {
        unit.end - start <= LONGEST_TEXT && !matches!(unit.char, '<' | '"' | '\n')
    });
    let is_closed = field.after(end).take(2).map(|unit| unit.char).eq(['<', '/']);
    (is_closed && sensitivity.covers(field.chars(start..end)))
        .then(|| Find::new(sensitivity.kind(), start..end))
}

impl Key {
    /// Adds the value or values after the sign that ends at `at`, and says how far they reach.
    pub fn find_values(
        &self,
        field: Field,
        at: usize,
        nesting: &Nesting,
        finds: &mut Vec<Find>,
    ) -> usize {
        // `=>`, `:=`, `==` and `**Password:**` lead to a value too.
        let at =
            field.after(at).take(3).find(|it| !"=>*".contains(it.char)).map_or(at, |it| it.start);
        let is_gap = |unit: Unit| unit.is_space() || (self.is_quoted && unit.char.is_whitespace());
        let Some(first) = field.next(field.extend(at, is_gap)) else { return at };
        let mut add = |range: Range<usize>| {
            let covered = self.sensitivity.covers(field.chars(range.clone()));
            finds.extend(covered.then(|| Find::new(self.sensitivity.kind(), range.clone())));
            covered
        };
        let is_masked = masked::prefix_len(&field.bytes()[first.start..]).is_some();
        let range = match first.char {
            _ if is_masked || nesting.is_closed_by(first) => return at,
            '[' | '{' => {
                let end = self.members(field, first.start, nesting, add);
                return if self.sensitivity.covers_objects() { end } else { at };
            }
            '"' | '\'' => first.end..string_end(field, first, nesting),
            _ if self.sensitivity == Sensitivity::IfCookie => {
                if !self.sensitivity.covers(field.after(first.start).map(|unit| unit.char)) {
                    return at;
                }
                first.start
                    ..field.extend(first.start, |unit| !matches!(unit.char, '\n' | '"' | '\''))
            }
            _ => match self.bare_value(field, first.start) {
                Some((range, true)) => {
                    finds.push(Find::new(self.sensitivity.kind(), range.clone()));
                    return range.end;
                }
                Some((range, false)) => range,
                None => return at,
            },
        };
        if add(range.clone()) { range.end } else { at }
    }

    /// A value without quotes, and whether a scheme such as `Basic` announced it.
    fn bare_value(&self, field: Field, start: usize) -> Option<(Range<usize>, bool)> {
        let scheme = scheme_len(field.after(start).map(|unit| unit.char));
        let start = field.after(start).nth(scheme.unwrap_or(0))?.start;
        let end = match self.sensitivity {
            Sensitivity::IfCode => field.extend(start, |unit| unit.is_word()),
            _ => bare_value_end(field, start, self.is_quoted),
        };
        let is_masked = masked::prefix_len(&field.bytes()[start..]).is_some();
        (!is_masked && !is_literal(&field.text[start..end]))
            .then_some((start..end, scheme.is_some()))
    }

    /// Passes `add` each string and number in the array or object at `start`.
    fn members(
        &self,
        field: Field,
        start: usize,
        nesting: &Nesting,
        mut add: impl FnMut(Range<usize>) -> bool,
    ) -> usize {
        let (mut at, mut open) = (start, 0);
        while let Some(unit) = field.next(at).filter(|&unit| !nesting.is_closed_by(unit)) {
            at = unit.end;
            match unit.char {
                '{' if !self.sensitivity.covers_objects() => break,
                '[' | '{' => open += 1,
                ']' | '}' if open == 1 => break,
                ']' | '}' => open -= 1,
                '"' | '\'' => {
                    let end = string_end(field, unit, nesting);
                    let Some(close) = field.next(end).filter(|&it| !nesting.is_closed_by(it))
                    else {
                        add(unit.end..end);
                        return end;
                    };
                    at = close.end;
                    let after = field.next(field.extend(at, |unit| unit.char.is_whitespace()));
                    if after.is_none_or(|unit| unit.char != ':') {
                        add(unit.end..end);
                    }
                }
                char if char.is_whitespace() || matches!(char, ',' | ':') => {}
                _ => {
                    at = field.extend(unit.end, |it| it.is_word() || ".+-".contains(it.char));
                    match &field.text[unit.start..at] {
                        value if is_literal(value) => {}
                        value if value.parse::<f64>().is_ok() => drop(add(unit.start..at)),
                        _ => return unit.start,
                    }
                }
            }
        }
        at
    }
}

fn is_literal(value: &str) -> bool {
    matches!(value, "" | "true" | "false" | "null" | "True" | "False" | "None" | "undefined")
}

/// Where the string that `open` starts ends: at its own closing quote, or with what encloses it.
pub(super) fn string_end(field: Field, open: Unit, nesting: &Nesting) -> usize {
    field.extend(open.end, |unit| {
        let closes = match open.char {
            '"' => unit.char == '"' && unit.depth <= open.depth,
            _ => unit.char == '\'' || unit.char == '\n' || nesting.is_closed_by(unit),
        };
        !closes && field.bytes()[unit.start] != b'\n'
    })
}

/// Where a value without quotes ends. Punctuation is part of it when more of it follows.
pub(super) fn bare_value_end(field: Field, start: usize, is_in_json: bool) -> usize {
    const LONGEST_NAME: usize = 32;
    field.extend(start, |unit| match unit.char {
        ',' | '}' | ']' if is_in_json => false,
        _ if unit.depth == URL_ENCODED => !matches!(unit.char, '"' | '&' | ' ' | '\n'),
        '"' | '\'' | '`' | '<' => false,
        ',' | ';' | '&' | ')' | '}' | ']' => {
            let rest = field.after(unit.end).take(LONGEST_NAME);
            let mut name = rest.skip_while(|it| it.is_word() || matches!(it.char, '_' | '-'));
            field.next(unit.end).is_some_and(Unit::is_word)
                && name.next().is_none_or(|it| it.char != '=')
        }
        char => !char.is_whitespace(),
    })
}
