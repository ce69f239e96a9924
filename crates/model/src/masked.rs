//! What masking leaves in place of a value: a pseudonym such as `[email:3f9a1c2b7d4e]`, which is
//! equal wherever the value was, or `[secret]`, which says nothing about it.

use std::ops::Range;

/// Stands in for any secret.
pub const SECRET: &str = "[secret]";

/// The hexadecimal digits of a pseudonym.
pub const PSEUDONYM_DIGITS: usize = 12;

/// The longest name of a pseudonym's kind.
pub const LONGEST_KIND: usize = 32;

/// The length of the masked value that `text` starts with, if it starts with one.
pub fn prefix_len(text: &[u8]) -> Option<usize> {
    if text.starts_with(SECRET.as_bytes()) {
        return Some(SECRET.len());
    }
    let rest = text.strip_prefix(b"[")?;
    let kind = rest.iter().take(LONGEST_KIND).take_while(|&&byte| is_kind_byte(byte)).count();
    let (digits, after) = rest[kind..].strip_prefix(b":")?.split_at_checked(PSEUDONYM_DIGITS)?;
    let is_hex = digits.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    (kind > 0 && is_hex && after.starts_with(b"]")).then_some(kind + PSEUDONYM_DIGITS + 3)
}

/// Where the masked values of `text` are.
pub fn find_all(text: &str) -> impl Iterator<Item = Range<usize>> {
    let bytes = text.as_bytes();
    memchr::memchr_iter(b'[', bytes).filter_map(|at| Some(at..at + prefix_len(&bytes[at..])?))
}

/// Whether `byte` may be part of the name of a pseudonym's kind.
pub fn is_kind_byte(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_')
}
