//! What a search looks for.

use std::ops::Range;

use super::words;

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
        words::each(text, |word, _| words.push(word.to_vec()));
        Self { hashes: words.iter().filter_map(|word| words::hash(word)).collect(), words }
    }

    /// For text whose short numbers are attached as they are here, which rules out far more.
    pub(crate) fn verbatim(text: &str) -> Self {
        let mut hashes = Vec::new();
        words::each_hash(text, |hash| hashes.push(hash));
        Self { hashes, ..Self::new(text) }
    }

    /// For a scan that is to find it in attributes' keys instead.
    pub(crate) fn in_keys(self) -> Self {
        Self { hashes: self.hashes.into_iter().map(words::in_key).collect(), ..self }
    }

    /// Whether it is more than one short number's worth of digits.
    pub(crate) fn is_distinctive(&self) -> bool {
        !words::is_short_number(&self.words.concat())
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

    /// The word that one of its hashes is of, unless that is of a key or of two words together.
    pub(crate) fn word(&self, hash: u64) -> Option<&str> {
        str::from_utf8(self.words().find(|word| words::hash(word) == Some(hash))?).ok()
    }

    /// Where its words first occur in `text`, in order and with no other word between them.
    pub fn find(&self, text: &str) -> Option<Range<usize>> {
        // Each attempt under way: where it began, and how many words have matched.
        let (mut attempts, mut found) = (Vec::new(), None);
        words::each(text, |word, place| {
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

    #[test]
    fn a_phrase_needs_its_words_together() {
        let phrase = Phrase::new("a a b");
        assert_eq!(phrase.find("a a, A b"), Some(2..8));
        assert_eq!(phrase.find("a a c b"), None);
        assert_eq!(Phrase::new("年収").find(r"の\u5e74\u53ceは"), Some(3..15));
    }
}
