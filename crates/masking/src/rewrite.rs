//! Putting replacements in place of what was found.

use std::cmp::Reverse;
use std::ops::Range;

use tracebaton_model::masked;

use crate::Kind;
use crate::field::Field;
use crate::nesting::Nesting;
use crate::scan::Find;

/// The text with each find replaced, or `None` if that changes nothing. Of overlapping finds the
/// first and longest wins. `replace` is given the value free of escapes.
pub(crate) fn rewrite(
    field: Field,
    mut finds: Vec<Find>,
    replace: impl Fn(Kind, &str) -> String,
) -> Option<String> {
    let text = field.text;
    finds.retain(|find| {
        masked::prefix_len(&field.bytes()[find.range.clone()]) != Some(find.range.len())
    });
    finds
        .sort_by_key(|find| (find.range.start, Reverse(find.range.end), find.kind != Kind::Secret));
    let (mut out, mut copied, mut nesting) = (String::new(), 0, Nesting::default());
    for Find { range, kind } in finds {
        if range.start < copied || range.is_empty() {
            continue;
        }
        let replacement = replace(kind, &field.chars(range.clone()).collect::<String>());
        // A pseudonym in place of a JSON number has to be a string.
        let scalar = scalar_around(text, range.clone(), copied).filter(|scalar| {
            nesting.advance(field, scalar.start);
            nesting.is_between_strings()
        });
        let quote = scalar.as_ref().map(|_| nesting.quote()).unwrap_or_default();
        let range = scalar.unwrap_or(range);
        out.reserve(if copied == 0 { text.len() + replacement.len() } else { 0 });
        out.extend([&text[copied..range.start], &quote, &replacement, &quote]);
        copied = range.end;
    }
    (copied > 0).then(|| out + &text[copied..])
}

/// The whole JSON number or literal that `range` is part of, if it could be part of one.
fn scalar_around(text: &str, range: Range<usize>, floor: usize) -> Option<Range<usize>> {
    if matches!(&text[range.clone()], "true" | "false" | "null") {
        return Some(range);
    }
    const LONGEST_NUMBER: usize = 64;
    let is_numeric = |byte: &&u8| matches!(byte, b'0'..=b'9' | b'.' | b'-' | b'+' | b'e' | b'E');
    let bytes = text.as_bytes();
    let before = bytes[floor..range.start].iter().rev().take(LONGEST_NUMBER).take_while(is_numeric);
    let after = bytes[range.end..].iter().take(LONGEST_NUMBER).take_while(is_numeric);
    let whole = range.start - before.count()..range.end + after.count();
    text[whole.clone()].parse::<f64>().is_ok().then_some(whole)
}
