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

/// How many digits and lower-case ASCII letters `bytes` starts with. Tests sixteen at once.
#[inline(always)]
fn plain_length(bytes: &[u8]) -> usize {
    const EACH: u128 = u128::MAX / 0xff;
    let mut length = 0;
    loop {
        let block = sixteen(&bytes[length..]);
        // Sets the top bit of each byte that is at least `least`.
        let from = |least: u8| (block & (EACH * 0x7f)) + EACH * u128::from(0x80 - least);
        let plain = (from(b'0') ^ from(b'9' + 1)) | (from(b'a') ^ from(b'z' + 1));
        let others = (!plain | block) & (EACH * 0x80);
        length += others.trailing_zeros() as usize / 8;
        if others != 0 {
            return length;
        }
    }
}

#[inline(always)]
fn split(text: &str, mut visit: impl FnMut(Word, Range<usize>)) {
    let (bytes, mut at, mut folded) = (text.as_bytes(), 0, String::new());
    while at < bytes.len() {
        let start = at;
        // Most words are lower-case ASCII, and are passed on as they stand.
        at += plain_length(&bytes[at..]);
        if !matches!(bytes.get(at), Some(b'A'..=b'Z' | b'\\' | 0x80..)) {
            if at > start {
                visit(Word { onwards: &bytes[start..], length: at - start }, start..at);
            }
            at += 1;
            continue;
        }
        folded.clear();
        folded.push_str(&text[start..at]);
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
        if !folded.is_empty() {
            visit(Word::new(folded.as_bytes()), start..end);
        }
    }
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

fn is_short_number(word: &[u8]) -> bool {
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

/// A word or a sequence of words to look for.
#[derive(Debug, Clone, Default)]
pub struct Phrase {
    words: Vec<Vec<u8>>,
    /// What a filter must hold.
    hashes: Vec<u64>,
}

impl Phrase {
    pub fn new(text: &str) -> Self {
        let mut words = Vec::new();
        each(text, |word, _| words.push(word.to_vec()));
        Self { hashes: words.iter().filter_map(|word| Word::new(word).hash()).collect(), words }
    }

    /// For text whose short numbers are attached as they are here, which rules out far more.
    pub(crate) fn verbatim(text: &str) -> Self {
        let mut hashes = Vec::new();
        each_hash(text, |hash| hashes.push(hash));
        Self { hashes, ..Self::new(text) }
    }

    /// For a scan that is to find it in attributes' keys instead.
    pub(crate) fn in_keys(self) -> Self {
        Self { hashes: self.hashes.into_iter().map(in_key).collect(), ..self }
    }

    /// Whether it is more than one short number's worth of digits.
    pub(crate) fn is_distinctive(&self) -> bool {
        !is_short_number(&self.words.concat())
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    pub fn words(&self) -> impl Iterator<Item = &[u8]> {
        self.words.iter().map(Vec::as_slice)
    }

    pub(crate) fn hashes(&self) -> impl Iterator<Item = u64> {
        self.hashes.iter().copied()
    }

    /// Where its words first occur in `text`, in order and with no other word between them.
    pub fn find(&self, text: &str) -> Option<Range<usize>> {
        // Each attempt under way: where it began, and how many words have matched.
        let (mut attempts, mut found) = (Vec::new(), None);
        each(text, |word, place| {
            if found.is_some()
                || (attempts.is_empty() && self.words.first().is_none_or(|it| it != word))
            {
                return;
            }
            attempts.push((place.start, 0));
            attempts.retain_mut(|(_, matched)| {
                *matched += 1;
                self.words[*matched - 1] == word
            });
            let whole = attempts.iter().find(|(_, matched)| *matched == self.words.len());
            found = whole.map(|(start, _)| *start..place.end);
        });
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(text: &str) -> Vec<String> {
        Phrase::new(text).words.into_iter().map(|word| String::from_utf8(word).unwrap()).collect()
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
                    assert_eq!(hashes[..1], Phrase::new(word).hashes, "{text}{separator}");
                }
            }
        }
    }

    #[test]
    fn a_phrase_needs_its_words_together() {
        let phrase = Phrase::new("a a b");
        assert_eq!(phrase.find("a a, A b"), Some(2..8));
        assert_eq!(phrase.find("a a c b"), None);
        assert_eq!(Phrase::new("年収").find(r"の\u5e74\u53ceは"), Some(3..15));
    }
}
