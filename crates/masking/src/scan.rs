//! The one pass over a string that finds the places worth a closer look.

use std::ops::Range;

use tracebaton_model::masked;

use crate::detect::{assignment, email, identifier, ip, number, pair, pattern, token};
use crate::field::{Field, Unit};
use crate::nesting::Nesting;
use crate::repeats::{Repeats, Short};
use crate::{Kind, Settings};

/// A value to mask. It starts and ends on whole units.
#[derive(Debug, Clone)]
pub(crate) struct Find {
    pub range: Range<usize>,
    pub kind: Kind,
}

impl Find {
    pub fn new(kind: Kind, range: Range<usize>) -> Self {
        Self { range, kind }
    }
}

/// Everything to mask in `field`, in no order and possibly overlapping.
#[inline]
pub(crate) fn scan(field: Field, settings: &Settings, repeats: &Repeats) -> Vec<Find> {
    let Some(short) = Short::of(field) else { return scan_unknown(field, settings, repeats) };
    if repeats.is_clean(short) {
        return Vec::new();
    }
    let finds = scan_unknown(field, settings, repeats);
    if finds.is_empty() {
        repeats.note_clean(short);
    }
    finds
}

fn scan_unknown(field: Field, settings: &Settings, repeats: &Repeats) -> Vec<Find> {
    let (mut finds, known) = (Vec::new(), repeats.known(field));
    let from = known.map_or(0, |known| known.resume_at(field));
    let first_hit = next_trigger(field.bytes(), from).and_then(|first| {
        Scan { field, settings, finds: &mut finds, nesting: None, assigned_until: 0 }
            .run(from, first)
    });
    if let Some(known) = known {
        repeats.remember(field, known, first_hit.unwrap_or(field.text.len()));
    }
    if !settings.patterns.is_empty() {
        pattern::find_all(field, &settings.patterns, &mut finds);
    }
    finds
}

/// Whatever is built in has one of these bytes: a digit, `:`, `=`, `>`, `@`, `(` or `[`, or else
/// the `-`, `_`, `A` or `B` of a token's prefix. Prose has few of them.
#[inline]
fn is_trigger(byte: u8) -> bool {
    let opens = (byte == b'(') | (byte == b'[');
    (byte.wrapping_sub(b'0') <= b'B' - b'0') | (byte == b'-') | (byte == b'_') | opens
}

#[inline]
fn next_trigger(bytes: &[u8], from: usize) -> Option<usize> {
    position(bytes, from, is_trigger)
}

/// The first byte from `from` on that passes `test`, which the compiler applies to sixteen at once.
#[inline(always)]
pub(crate) fn position(bytes: &[u8], from: usize, test: impl Fn(u8) -> bool) -> Option<usize> {
    let hits = |block: &[u8; 16]| u128::from_le_bytes(block.map(|it| 0xff * u8::from(test(it))));
    let (blocks, tail) = bytes[from..].as_chunks::<16>();
    for (index, block) in blocks.iter().enumerate() {
        if block.iter().fold(false, |any, &byte| any | test(byte)) {
            return Some(from + index * 16 + hits(block).trailing_zeros() as usize / 8);
        }
    }
    let found = match bytes.last_chunk() {
        Some(last) if !tail.is_empty() => {
            let hits = hits(last) >> (8 * (16 - tail.len()));
            (hits != 0).then(|| hits.trailing_zeros() as usize / 8)
        }
        _ => tail.iter().position(|&byte| test(byte)),
    };
    found.map(|at| bytes.len() - tail.len() + at)
}

#[inline(always)]
fn is_word_byte(byte: u8) -> bool {
    (byte.wrapping_sub(b'0') < 10) | ((byte | 0x20).wrapping_sub(b'a') < 26)
}

fn word_end(bytes: &[u8], from: usize) -> usize {
    position(bytes, from, |byte| !is_word_byte(byte)).unwrap_or(bytes.len())
}

struct Scan<'a> {
    field: Field<'a>,
    settings: &'a Settings,
    finds: &'a mut Vec<Find>,
    /// Made at the first sensitive key.
    nesting: Option<Box<Nesting>>,
    /// The end of the last value of a sensitive key, so that keys within it are not read again.
    assigned_until: usize,
}

impl Scan<'_> {
    /// Returns the first trigger that led to a find or a sensitive key.
    fn run(&mut self, mut from: usize, first: usize) -> Option<usize> {
        let (mut trigger, mut first_hit) = (Some(first), None);
        while let Some(at) = trigger {
            from = self.examine(from, at).max(at + 1);
            if self.nesting.is_some() || !self.finds.is_empty() {
                first_hit.get_or_insert(at);
            }
            trigger = next_trigger(self.field.bytes(), from);
        }
        first_hit
    }

    /// Looks at the trigger at `at`, and says where to go on. Text before `from` has been seen.
    fn examine(&mut self, from: usize, at: usize) -> usize {
        let field = self.field;
        let unit = match field.bytes()[at] {
            b'-' | b'_' => return self.joint(from, at),
            // No escape holds these.
            byte @ (b':' | b'=' | b'>' | b'@' | b'(' | b'[') => {
                Unit { char: byte.into(), start: at, end: at + 1, depth: 0 }
            }
            _ => field.containing(at),
        };
        let find = match unit.char {
            '@' => token::url_password(field, unit).or_else(|| email::around(field, unit)),
            '>' => assignment::in_element(field, unit, self.settings),
            '(' | '[' => pair::after(field, unit, &mut self.nesting, self.settings),
            ':' | '=' => {
                if let Some(end) = pseudonym_around(field.bytes(), at) {
                    return end;
                }
                self.assignment(unit.start, unit.end);
                let secret = (unit.char == ':').then(|| token::after_colon(field, unit));
                secret.flatten().or_else(|| ip::v6_around(field, unit))
            }
            _ if unit.end == unit.start + 1 && unit.is_word() => {
                return self.word(from, at);
            }
            _ => None,
        };
        self.keep(find).unwrap_or(0).max(unit.end)
    }

    /// Looks at the word before the `-` or `_` at `at`, which may be a token's prefix.
    fn joint(&mut self, from: usize, at: usize) -> usize {
        let has_room = self.field.text.len() - at > token::SHORTEST_BODY;
        let start = Some(at).filter(|_| has_room).map(|at| self.word_start(from, at));
        self.keep(start.and_then(|start| token::with_known_prefix(self.field, start))).unwrap_or(at)
    }

    fn word_start(&self, from: usize, at: usize) -> usize {
        let bytes = self.field.bytes();
        let start = at - bytes[from..at].iter().rev().take_while(|&&it| is_word_byte(it)).count();
        if start == 0 || start == at || !matches!(bytes[start - 1], b'\\' | b'%') {
            return start;
        }
        let first = self.field.containing(start);
        if first.start < start { first.end.min(at) } else { start }
    }

    /// Looks at the run of letters and digits that holds `at`.
    fn word(&mut self, from: usize, at: usize) -> usize {
        let (field, bytes) = (self.field, self.field.bytes());
        let (start, end) = (self.word_start(from, at), word_end(bytes, at));
        if let Some(end) = blob_end(bytes, start..end) {
            return end;
        }
        let find = if !bytes[at..end].iter().any(u8::is_ascii_digit) {
            token::with_known_prefix(field, start)
        } else if bytes[start..end].iter().all(u8::is_ascii_digit) {
            token::announced(field, start..end)
                .or_else(|| ip::v4_at(field, start..end))
                .or_else(|| number::at(field, start..end, self.finds.last()))
        } else {
            token::with_known_prefix(field, start)
                .or_else(|| token::announced(field, start..end))
                .or_else(|| identifier::at(field, start..end))
        };
        self.keep(find).unwrap_or(end)
    }

    fn assignment(&mut self, sign_start: usize, sign_end: usize) {
        if sign_start < self.assigned_until {
            return;
        }
        if let Some(key) = assignment::key_before(self.field, sign_start, self.settings) {
            let nesting = self.nesting.get_or_insert_default();
            nesting.advance(self.field, sign_end);
            self.assigned_until = key.find_values(self.field, sign_end, nesting, self.finds);
        }
    }

    fn keep(&mut self, find: Option<Find>) -> Option<usize> {
        let find = find?;
        let end = find.range.end;
        self.finds.push(find);
        Some(end)
    }
}

/// The end of the pseudonym whose colon is at `colon`, if it is one's.
fn pseudonym_around(bytes: &[u8], colon: usize) -> Option<usize> {
    let end = colon + masked::PSEUDONYM_DIGITS + 2;
    if bytes.get(end - 1) != Some(&b']') {
        return None;
    }
    let kind = bytes[..colon].iter().rev().take_while(|&&byte| masked::is_kind_byte(byte)).count();
    masked::prefix_len(&bytes[colon.checked_sub(kind + 1)?..]).map(|_| end)
}

/// The end of the base64 data that `word` starts. Megabytes of it hold every pattern by chance.
fn blob_end(bytes: &[u8], word: Range<usize>) -> Option<usize> {
    const SHORTEST_WORD: usize = 32;
    const SHORTEST_BLOB: usize = 256;
    let is_mixed_case = |word: &[u8]| {
        word.iter().any(u8::is_ascii_uppercase) && word.iter().any(u8::is_ascii_lowercase)
    };
    let is_jwt = bytes[word.start..].starts_with(b"eyJ");
    if word.len() < SHORTEST_WORD || is_jwt || !is_mixed_case(&bytes[word.clone()]) {
        return None;
    }
    let mut end = word.end;
    while matches!(bytes.get(end), Some(b'+' | b'/' | b'-' | b'_')) {
        end = word_end(bytes, end + 1);
    }
    (end - word.start >= SHORTEST_BLOB).then_some(end)
}
