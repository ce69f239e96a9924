//! Undoes the wrappings that hide a text's layout, so that one reader serves prose, JSON, Python
//! reprs and tables, whole or cut short.

use std::borrow::Cow;

/// How many strings deep a payload is followed.
const DEEPEST_STRING: usize = 6;

/// `text` with its strings unescaped, and its CSV written as a Markdown table.
pub fn plain(text: &str) -> Cow<'_, str> {
    let text =
        if text.contains('\\') { unescaped(text, DEEPEST_STRING).into() } else { Cow::from(text) };
    with_tables(&text).map_or(text, Cow::Owned)
}

/// A string of several lines is set on lines of its own, so that a table in it stays one.
fn unescaped(text: &str, depth: usize) -> String {
    let mut out = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(open) = rest.find(['"', '\'']) {
        decode(&rest[..open], &mut out);
        let quote = char::from(rest.as_bytes()[open]);
        let starts_value =
            out.trim_end_matches(' ').chars().next_back().is_none_or(|it| "{[(,:=\n".contains(it));
        out.push(quote);
        rest = &rest[open + 1..];
        if !starts_value {
            continue;
        }
        let mut escaped = false;
        let length = rest.find(|it| {
            let ends = it == quote && !escaped;
            escaped = it == '\\' && !escaped;
            ends
        });
        let (literal, after) = rest.split_at(length.unwrap_or(rest.len()));
        let mut inner = String::new();
        decode(literal, &mut inner);
        if depth > 0 && inner.contains('\\') {
            inner = unescaped(&inner, depth - 1);
        }
        let edge = if inner.contains('\n') { "\n" } else { "" };
        out.extend([edge, &inner, edge]);
        out.extend(length.map(|_| quote));
        rest = after.get(1..).unwrap_or_default();
    }
    decode(rest, &mut out);
    out
}

/// Appends `text` with one level of JSON's and Python's escapes undone.
fn decode(mut text: &str, out: &mut String) {
    while let Some((before, after)) = text.split_once('\\') {
        out.push_str(before);
        let code = |digits: usize| {
            let code = u32::from_str_radix(after.get(1..=digits)?, 16).ok()?;
            Some((char::from_u32(code).unwrap_or(' '), digits + 1))
        };
        let escape = match after.bytes().next() {
            Some(b'n') => Some(('\n', 1)),
            Some(b't') => Some(('\t', 1)),
            Some(b'r') => Some((' ', 1)),
            Some(b'u') => code(4),
            Some(b'x') => code(2),
            Some(byte) if byte.is_ascii_punctuation() => Some((char::from(byte), 1)),
            _ => None,
        };
        let (character, length) = escape.unwrap_or((' ', 0));
        out.push(character);
        text = &after[length..];
    }
    out.push_str(text);
}

/// `None` if `text` holds no CSV.
fn with_tables(text: &str) -> Option<String> {
    let lines: Vec<&str> = text.contains('\n').then(|| text.lines().collect())?;
    let (mut out, mut at, mut found) = (String::new(), 0, false);
    while at < lines.len() {
        let rows = ['\t', ';', ','].into_iter().find_map(|it| table(&lines[at..], it));
        match rows {
            Some(rows) => {
                rows.iter().for_each(|cells| out.extend(["| ", &cells.join(" | "), " |\n"]));
                (at, found) = (at + rows.len(), true);
            }
            None => {
                out.extend([lines[at], "\n"]);
                at += 1;
            }
        }
    }
    found.then_some(out)
}

/// The rows that `lines` start with, if the first is a header and the second has a figure.
fn table<'t>(lines: &[&'t str], delimiter: char) -> Option<Vec<Vec<&'t str>>> {
    let is_figure = |cell: &str| cell.chars().take(3).any(|it| it.is_ascii_digit());
    let is_heading = |cell: &&str| cell.split(' ').count() <= 5 && !cell.contains([':', '{', '|']);
    let header = cells(lines[0], delimiter);
    let is_header = header.len() > 1 && header.iter().all(is_heading) && !is_figure(header[0]);
    if !is_header || header.last()?.is_empty() || header.last()?.ends_with('.') {
        return None;
    }
    let groups_digits = |it: &[u8]| {
        it[1] == b','
            && [it[0], it[2], it[3], it[4]].iter().all(u8::is_ascii_digit)
            && !it[5..].iter().any(u8::is_ascii_digit)
    };
    if delimiter == ',' && [lines[0], " "].concat().as_bytes().windows(6).any(groups_digits) {
        return None;
    }
    // Prose has a space after its commas, but none inside its numbers.
    if lines[0].contains(", ") != lines.get(1)?.contains(", ")
        && delimiter == ','
        && !lines[1].contains('"')
    {
        return None;
    }
    let mut rows = lines.iter().map(|line| cells(line, delimiter));
    rows.clone()
        .nth(1)
        .filter(|row| row.len() == header.len() && row.iter().any(|it| is_figure(it)))?;
    Some(rows.by_ref().take_while(|row| row.len() == header.len()).collect())
}

fn cells(line: &str, delimiter: char) -> Vec<&str> {
    let mut quoted = false;
    let parts = line.split(|it| {
        quoted ^= it == '"';
        it == delimiter && !quoted
    });
    parts.map(|cell| cell.trim_matches([' ', '"', '\u{feff}'])).collect()
}
