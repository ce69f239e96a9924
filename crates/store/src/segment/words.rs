//! Text as the words that it is searched by.
//!
//! A word is a run of letters and digits, in lower case. Content is mostly JSON, often inside other
//! JSON, so escapes are read at any depth: `caf\\u00e9\\nbar` is `café` and `bar`. In scripts that
//! are written without spaces, each character is a word, and a phrase finds their sequence.

use std::ops::Range;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// Calls `visit` with each word of `text`, and the bytes of `text` that it was read from.
pub fn each(text: &str, mut visit: impl FnMut(&[u8], Range<usize>)) {
    split(text, |word, place| visit(word.letters(), place));
}

/// The first `length` bytes of `onwards`, whose excess lets a short word be read in one go.
#[derive(Clone, Copy)]
struct Word<'a> {
    onwards: &'a [u8],
    length: usize,
}

impl<'a> Word<'a> {
    fn new(letters: &'a [u8]) -> Self {
        Self { onwards: letters, length: letters.len() }
    }

    fn letters(self) -> &'a [u8] {
        &self.onwards[..self.length]
    }

    /// What a filter holds for it. `None` for short numbers, which are in every workflow.
    #[inline(always)]
    fn hash(self) -> Option<u64> {
        if self.onwards[0].is_ascii_digit() && is_short_number(self.letters()) {
            return None;
        }
        Some(match self.length {
            // Padded with zeroes, so that no branch depends on its length.
            ..16 => xxh3_64(&(sixteen(self.onwards) & !(!0 << (8 * self.length))).to_le_bytes()),
            _ => xxh3_64(self.letters()),
        })
    }
}

/// The first sixteen bytes, with zeroes for any that are missing.
#[inline(always)]
fn sixteen(bytes: &[u8]) -> u128 {
    u128::from_le_bytes(bytes.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; 16];
        padded[..bytes.len()].copy_from_slice(bytes);
        padded
    }))
}

const WINDOW: usize = 64;

/// The next bytes of a text, with a bit for each of them in two masks.
struct Window {
    /// In lower case, and then zeroes.
    bytes: [u8; WINDOW + 16],
    /// ASCII letters and digits.
    plain: u64,
    /// What must be read a character at a time: other scripts, and any escape but that of a quote.
    hard: u64,
}

impl Window {
    /// Every loop here is of a fixed length and has no branch, so it takes a few vector instructions.
    #[inline(always)]
    fn at(text: &[u8]) -> Self {
        let mut bytes = [0; WINDOW + 16];
        match text.first_chunk::<WINDOW>() {
            Some(whole) => bytes[..WINDOW].copy_from_slice(whole),
            None => bytes[..text.len()].copy_from_slice(text),
        }
        let (mut plain, mut hard) = ([0; WINDOW], [0; WINDOW]);
        for index in 0..WINDOW {
            let (byte, next) = (bytes[index], bytes[index + 1]);
            plain[index] =
                u8::from((byte.wrapping_sub(b'0') < 10) | ((byte | 0x20).wrapping_sub(b'a') < 26));
            hard[index] = u8::from((byte >= 0x80) | ((byte == b'\\') & (next != b'"')));
        }
        bytes[..WINDOW].make_ascii_lowercase();
        Self { bytes, plain: mask(&plain), hard: mask(&hard) }
    }
}

/// Zeroes and ones as the bits of a number.
#[inline(always)]
fn mask(flags: &[u8; WINDOW]) -> u64 {
    let gather =
        |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().rev().fold(0, |mask, eight| mask << 8 | gather(eight))
}

#[inline(always)]
fn split(text: &str, mut visit: impl FnMut(Word, Range<usize>)) {
    let (mut at, mut folded) = (0, String::new());
    while at < text.len() {
        let Window { bytes, plain, hard } = Window::at(&text.as_bytes()[at..]);
        let before_hard = hard.wrapping_sub(1) & !hard;
        let (mut starts, mut ends) = (plain & !(plain << 1), !plain & plain << 1 & before_hard);
        while ends != 0 {
            let (start, end) = (starts.trailing_zeros() as usize, ends.trailing_zeros() as usize);
            visit(Word { onwards: &bytes[start..], length: end - start }, at + start..at + end);
            (starts, ends) = (starts & (starts - 1), ends & (ends - 1));
        }
        let done = (starts | hard).trailing_zeros() as usize;
        at += done;
        if hard == 0 && done > 0 {
            continue;
        }
        // Other scripts come in runs, which are not worth a window for each word.
        loop {
            let (end, next) = read_word(text, at, &mut folded);
            if !folded.is_empty() {
                visit(Word::new(folded.as_bytes()), at..end);
            }
            at = next;
            if text.as_bytes().get(at).is_none_or(u8::is_ascii) {
                break;
            }
        }
    }
}

/// Puts the word at `at`, if there is one, in `folded`. Returns its end, and where to read on.
fn read_word(text: &str, mut at: usize, folded: &mut String) -> (usize, usize) {
    folded.clear();
    let mut end = at;
    while let Some((letter, size)) = next_char(&text[at..]) {
        if stands_alone(letter) && !folded.is_empty() {
            break;
        }
        at += size;
        if !letter.is_alphanumeric() {
            break;
        }
        end = at;
        match letter {
            'ς' => folded.push('σ'),
            _ if letter.is_ascii() => folded.push(letter.to_ascii_lowercase()),
            _ => folded.extend(letter.to_lowercase()),
        }
        if stands_alone(letter) {
            break;
        }
    }
    (end, at)
}

/// Calls `visit` with all that a filter holds for `text`: its words, and each short number that is
/// attached to one, as in `user:12`, together with that word.
#[inline]
pub fn each_hash(text: &str, mut visit: impl FnMut(u64)) {
    let mut previous = None;
    split(
        text,
        #[inline(always)]
        |word, place| {
            let own = word.hash();
            let attached = || previous.filter(|_| is_attached_number(text, place));
            if let Some(hash) = own.or_else(|| Some(xxh3_64_with_seed(word.letters(), attached()?)))
            {
                visit(hash);
            }
            previous = own;
        },
    );
}

/// What a filter holds for one word, if anything.
pub fn hash(word: &[u8]) -> Option<u64> {
    Word::new(word).hash()
}

/// What a filter holds for a word of an attribute's key. A search does not look there, and would
/// read every record if it met such words.
pub fn in_key(hash: u64) -> u64 {
    !hash
}

/// Whether the word at `place` is a short number with only one mark between it and another word.
pub fn is_attached_number(text: &str, place: Range<usize>) -> bool {
    let (before, word) = (&text.as_bytes()[..place.start], &text.as_bytes()[place]);
    matches!(before, [.., last, b':' | b'-' | b'_' | b'#' | b'/' | b'.'] if last.is_ascii_alphanumeric())
        && is_short_number(word)
}

pub fn is_short_number(word: &[u8]) -> bool {
    word.len() <= 4 && word.iter().all(u8::is_ascii_digit)
}

/// The next character and its size in bytes, reading an escape as what it stands for.
fn next_char(text: &str) -> Option<(char, usize)> {
    let first = text.chars().next()?;
    if first != '\\' {
        return Some((first, first.len_utf8()));
    }
    let escaped = text.trim_start_matches('\\');
    let slashes = text.len() - escaped.len();
    let code = escaped.strip_prefix('u').and_then(|it| u32::from_str_radix(it.get(..4)?, 16).ok());
    Some(match code {
        Some(code) => (char::from_u32(code).unwrap_or(' '), slashes + 5),
        None => (' ', slashes + usize::from(escaped.starts_with(['n', 'r', 't']))),
    })
}

/// Thai, Lao, Burmese, Khmer, Japanese, Chinese, and Korean with its attached particles.
fn stands_alone(letter: char) -> bool {
    matches!(letter,
        '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}'
        | '\u{3040}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{f900}'..='\u{faff}'
        | '\u{20000}'..='\u{3ffff}')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(text: &str) -> Vec<String> {
        let mut words = Vec::new();
        each(text, |word, _| words.push(str::from_utf8(word).unwrap().into()));
        words
    }

    #[test]
    fn escapes_and_case_do_not_hide_a_word() {
        assert_eq!(
            words(r#"{"a":"Caf\\u00e9\\nBAR task_9f"}"#),
            ["a", "café", "bar", "task", "9f"]
        );
        assert_eq!(words("ΟΔΟΣ οδος"), ["οδοσ", "οδοσ"]);
        assert_eq!(words("id年収x \\"), ["id", "年", "収", "x"]);
    }

    #[test]
    fn a_word_hashes_alike_whatever_its_length_case_and_neighbours() {
        for length in 1..40 {
            let word = &"az09".repeat(10)[..length];
            for separator in (0..0x80u8).map(char::from).filter(|it| !it.is_alphanumeric()) {
                for text in [word.to_owned(), word.to_uppercase()] {
                    let mut hashes = Vec::new();
                    each_hash(&format!("{text}{separator} and more than sixteen"), |it| {
                        hashes.push(it)
                    });
                    assert_eq!(Some(hashes[0]), hash(word.as_bytes()), "{text}{separator}");
                }
            }
        }
    }

    #[test]
    fn windows_find_what_reading_each_character_does() {
        let pieces = [
            "a",
            "Z",
            "7",
            " ",
            "\"",
            "\\",
            "\\n",
            "\\u00e9",
            "é",
            "年",
            "@[`{/:",
            &"x".repeat(40),
        ];
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let text: String =
                (0..rng.usize(..60)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
            let (mut expected, mut at, mut word) = (Vec::new(), 0, String::new());
            while at < text.len() {
                let (end, next) = read_word(&text, at, &mut word);
                expected.extend((!word.is_empty()).then(|| (word.clone().into_bytes(), at..end)));
                at = next;
            }
            let mut found = Vec::new();
            each(&text, |word, place| found.push((word.to_vec(), place)));
            assert_eq!(found, expected, "{text}");
        }
    }
}
