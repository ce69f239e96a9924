//! The operator's own patterns, matched against text as it reads and as it is spelled.

use std::ops::Range;

use tracebaton_model::masked;

use crate::field::{Field, Unit};
use crate::nesting::Nesting;
use crate::scan::Find;
use crate::{Kind, Pattern};

pub(crate) fn find_all(field: Field, patterns: &[Pattern], finds: &mut Vec<Find>) {
    let decoded = field.text.contains(['\\', '%']).then(|| Decoded::new(field));
    for (index, pattern) in patterns.iter().enumerate() {
        let kind = if pattern.secret { Kind::Secret } else { Kind::Pattern(index) };
        let mut add = |ranges: &mut dyn Iterator<Item = Range<usize>>| {
            let mut nesting = Nesting::default();
            let mut masked = masked::find_all(field.text).peekable();
            for range in ranges {
                let mut start = range.start;
                while masked.next_if(|it| it.end <= start).is_some() {}
                // What was masked before is left as it is, with the rest of its match.
                if masked.peek().is_some_and(|it| it.start < range.end) {
                    continue;
                }
                nesting.advance(field, start);
                let end =
                    field.extend(start, |it| it.start < range.end && !nesting.is_closed_by(it));
                while start < end {
                    let piece = next_piece(field, start..end, &mut nesting);
                    start = piece.end;
                    finds.push(Find::new(kind, piece));
                }
            }
        };
        if let Some(decoded) = &decoded {
            add(&mut matches(pattern, &decoded.text).map(|it| decoded.original(it)));
        }
        add(&mut matches(pattern, field.text).filter_map(|range| whole_units(field, range)));
    }
}

fn matches<'a>(pattern: &'a Pattern, text: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    let captures = pattern.regex.is_match(text).then(|| pattern.regex.captures_iter(text));
    let found = captures.into_iter().flatten().filter_map(|it| it.get(1).or(it.get(0)));
    found.map(|it| it.range()).filter(|range| !range.is_empty())
}

/// `range` without any escape that it holds only part of.
fn whole_units(field: Field, range: Range<usize>) -> Option<Range<usize>> {
    let (first, last) = (field.containing(range.start), field.containing(range.end - 1));
    let start = if first.start == range.start { first.start } else { first.end };
    let end = if last.end == range.end { last.end } else { last.start };
    (start < end).then_some(start..end)
}

/// The first stretch of `range` that can go without breaking JSON around it. May be empty.
fn next_piece(field: Field, range: Range<usize>, nesting: &mut Nesting) -> Range<usize> {
    let mut is_structure = |unit: Unit| {
        nesting.advance(field, unit.start);
        let is_punctuation = unit.char.is_whitespace() || "{}[],:\"".contains(unit.char);
        nesting.is_closed_by(unit) || (is_punctuation && nesting.is_between_strings())
    };
    let start = field.extend(range.start, |unit| unit.start < range.end && is_structure(unit));
    start..field.extend(start, |unit| unit.start < range.end && !is_structure(unit))
}

/// Text free of escapes, and the way back.
struct Decoded {
    text: String,
    /// The end of each escape, here and in the original.
    shifts: Vec<(usize, usize)>,
}

impl Decoded {
    fn new(field: Field) -> Self {
        let (mut text, mut shifts, mut at) =
            (String::with_capacity(field.text.len()), vec![(0, 0)], 0);
        while let Some(offset) = memchr::memchr2(b'\\', b'%', &field.bytes()[at..]) {
            let unit = field.next(at + offset).expect("a mark was found there");
            text.push_str(&field.text[at..unit.start]);
            text.push(unit.char);
            shifts.push((text.len(), unit.end));
            at = unit.end;
        }
        Self { text: text + &field.text[at..], shifts }
    }

    fn original(&self, range: Range<usize>) -> Range<usize> {
        let place = |at: usize| {
            let (decoded, original) = self.shifts[self.shifts.partition_point(|it| it.0 <= at) - 1];
            original + (at - decoded)
        };
        place(range.start)..place(range.end)
    }
}
