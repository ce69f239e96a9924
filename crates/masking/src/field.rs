//! Reading text through its escapes, forwards and backwards, without copying it.
//!
//! `@`, `%40`, `\u0040` and `\\u0040` are each one [`Unit`] that stands for `@`. Only whole units
//! are ever replaced, which is what keeps every layer of escaping intact.

use std::{iter, ops::Range};

/// One string of a record, with the key that it is the value of.
#[derive(Clone, Copy)]
pub(crate) struct Field<'a> {
    pub key: &'a str,
    pub text: &'a str,
}

/// One character, however it is spelled.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Unit {
    pub char: char,
    pub start: usize,
    pub end: usize,
    /// For a double quote, how many JSON strings it lies within, or [`URL_ENCODED`].
    pub depth: u8,
}

/// The depth of `%22`, which no layer of JSON sees as a quote.
pub(crate) const URL_ENCODED: u8 = u8::MAX;

impl Unit {
    pub fn is_word(self) -> bool {
        self.char.is_ascii_alphanumeric()
    }

    pub fn is_digit(self) -> bool {
        self.char.is_ascii_digit()
    }

    /// Whether this is a space of any width. Models write numbers with no-break ones.
    pub fn is_space(self) -> bool {
        matches!(self.char, ' ' | '\u{a0}' | '\u{2009}' | '\u{202f}')
    }

    pub fn is_hyphen(self) -> bool {
        matches!(self.char, '-' | '\u{2010}'..='\u{2013}')
    }
}

impl<'a> Field<'a> {
    pub fn bytes(self) -> &'a [u8] {
        self.text.as_bytes()
    }

    /// The unit that starts at `start`.
    #[inline]
    pub fn next(self, start: usize) -> Option<Unit> {
        Some(match *self.bytes().get(start)? {
            b'\\' | b'%' | 0x80.. => self.decode(start),
            byte => Unit { char: byte.into(), start, end: start + 1, depth: 0 },
        })
    }

    /// The unit that ends at `end`.
    #[inline]
    pub fn previous(self, end: usize) -> Option<Unit> {
        end.checked_sub(1).map(|last| self.containing(last))
    }

    pub fn after(self, start: usize) -> impl Iterator<Item = Unit> + Clone + 'a {
        iter::successors(self.next(start), move |unit| self.next(unit.end))
    }

    /// The units before `end`, nearest first.
    pub fn before(self, end: usize) -> impl Iterator<Item = Unit> + Clone + 'a {
        iter::successors(self.previous(end), move |unit| self.previous(unit.start))
    }

    /// Where the units from `start` stop satisfying `keep`.
    pub fn extend(self, start: usize, mut keep: impl FnMut(Unit) -> bool) -> usize {
        self.after(start).find(|&unit| !keep(unit)).map_or(self.text.len(), |unit| unit.start)
    }

    /// The characters that `range` stands for.
    pub fn chars(self, range: Range<usize>) -> impl Iterator<Item = char> + Clone + 'a {
        self.after(range.start).take_while(move |unit| unit.start < range.end).map(|unit| unit.char)
    }

    /// The unit that the byte at `at` is part of.
    #[inline]
    pub fn containing(self, at: usize) -> Unit {
        let bytes = self.bytes();
        let byte = bytes[at];
        let before = &bytes[at.saturating_sub(LONGEST_ESCAPE)..at];
        // Only letters and digits lie further into an escape than its second byte.
        let escaped = match byte {
            b'\\' | b'%' | 0x80.. => true,
            _ if byte.is_ascii_alphanumeric() => {
                before.iter().fold(false, |any, it| any | (*it == b'\\') | (*it == b'%'))
            }
            _ => before.last() == Some(&b'\\'),
        };
        match escaped {
            true => self.escape_containing(at),
            false => Unit { char: byte.into(), start: at, end: at + 1, depth: 0 },
        }
    }

    fn escape_containing(self, at: usize) -> Unit {
        let bytes = self.bytes();
        let covering = |start| Some(self.decode(start)).filter(|unit| unit.end > at);
        let nearby = at.saturating_sub(LONGEST_ESCAPE)..=at;
        let escape = nearby.rev().find(|&it| matches!(bytes[it], b'\\' | b'%')).and_then(|mark| {
            if bytes[mark] == b'\\' {
                let run = bytes[..mark].iter().rev().take_while(|&&it| it == b'\\').count();
                return covering(mark - run);
            }
            // A character outside ASCII is up to four percent escapes.
            let leads = (0..4).rev().filter_map(|escapes| mark.checked_sub(3 * escapes));
            leads.filter(|&lead| bytes[lead] == b'%').find_map(covering)
        });
        escape.unwrap_or_else(|| self.decode(self.text.floor_char_boundary(at)))
    }

    fn decode(self, start: usize) -> Unit {
        let rest = &self.bytes()[start..];
        let literal = || {
            let char = self.text[start..].chars().next().expect("`start` is within the text");
            (char, char.len_utf8(), 0)
        };
        let (char, len, depth) = match rest[0] {
            b'\\' => backslash_escape(rest),
            b'%' => percent_escape(rest).unwrap_or_else(literal),
            _ => literal(),
        };
        Unit { char, start, end: start + len, depth }
    }
}

/// The most bytes between an escape's last mark and its end: `\u0040`, or `%252540`.
const LONGEST_ESCAPE: usize = 6;

/// Any number of backslashes is read as one, since each layer of JSON doubles them.
fn backslash_escape(bytes: &[u8]) -> (char, usize, u8) {
    let run = bytes.iter().take_while(|&&byte| byte == b'\\').count();
    let coded = |digits: usize| {
        let code = hex(bytes.get(run + 1..run + 1 + digits)?)?;
        let char = char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER);
        let doublings = run.trailing_zeros();
        Some((char, run + 1 + digits, (doublings + (run >> doublings).trailing_ones()) as u8))
    };
    let simple = |char| Some((char, run + 1, run.trailing_ones() as u8));
    let escape = match bytes.get(run) {
        Some(&byte @ (b'"' | b'\'' | b'/')) => simple(byte.into()),
        Some(b'n' | b'r' | b'f' | b'b') => simple('\n'),
        Some(b't') => simple('\t'),
        Some(b'u') => coded(4),
        Some(b'x') => coded(2),
        _ => None,
    };
    escape.unwrap_or(('\\', run, 0))
}

/// No encoder escapes a letter or a digit, so the `%41` of `LIKE '%4111%'` is not an escape.
fn percent_escape(bytes: &[u8]) -> Option<(char, usize, u8)> {
    let byte_at = |at: usize| hex(bytes.get(at..at + 2)?).map(|code| code as u8);
    let first = byte_at(1)?;
    if first.is_ascii() {
        // Each further round of encoding turns `%` into `%25`.
        let rounds = (0..2).take_while(|round| byte_at(1 + 2 * round) == Some(b'%')).count();
        let mut readings = (0..=rounds).rev().filter_map(|it| Some((byte_at(1 + 2 * it)?, it)));
        let (byte, rounds) =
            readings.find(|(it, _)| it.is_ascii() && !it.is_ascii_alphanumeric())?;
        return Some((byte.into(), 3 + 2 * rounds, URL_ENCODED));
    }
    let mut utf8 = [0; 4];
    let utf8 = utf8.get_mut(..first.leading_ones() as usize)?;
    for (index, byte) in utf8.iter_mut().enumerate() {
        *byte = byte_at(3 * index + 1).filter(|_| bytes[3 * index] == b'%')?;
    }
    Some((str::from_utf8(utf8).ok()?.chars().next()?, 3 * utf8.len(), 0))
}

fn hex(digits: &[u8]) -> Option<u32> {
    digits.iter().try_fold(0, |code, &digit| Some(code * 16 + char::from(digit).to_digit(16)?))
}
