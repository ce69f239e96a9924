//! IP addresses.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::ops::Range;

use super::digits::has_unit;
use crate::Kind;
use crate::field::{Field, Unit};
use crate::label::{Label, Words};
use crate::scan::Find;

/// The IPv4 address whose first number is `first`.
#[inline]
pub(crate) fn v4_at(field: Field, first: Range<usize>) -> Option<Find> {
    let is_dotted = match field.bytes()[first.end..] {
        [b'.', _, b'.', ..] | [b'.', _, _, b'.', ..] | [b'.', _, _, _, b'.', ..] => {
            first.len() <= 3
        }
        _ => false,
    };
    is_dotted.then(|| v4_from(field, first.start)).flatten()
}

fn v4_from(field: Field, start: usize) -> Option<Find> {
    const LONGEST: usize = "255.255.255.255".len();
    let bytes = field.bytes();
    let dotted = bytes[start..].iter().take(LONGEST + 2);
    let len = dotted.take_while(|byte| matches!(byte, b'0'..=b'9' | b'.')).count();
    let text = field.text[start..start + len].trim_end_matches('.');
    let address: Ipv4Addr = text.parse().ok()?;
    let range = start..start + text.len();
    let is_nobodys = address.is_loopback() || matches!(address.octets()[0], 0 | 255);
    if is_nobodys || field.next(range.end).is_some_and(Unit::is_word) || has_unit(field, &range) {
        return None;
    }
    let is_address = match Words::before(field, start).label() {
        Label::Ip => true,
        Label::Version | Label::Figure => false,
        _ => {
            let octets = address.octets();
            let is_versionlike = octets[0] < 10 && octets.iter().all(|&octet| octet < 32);
            !is_versionlike && !follows_a_product(field, start)
        }
    };
    let continues = start >= 2 && bytes[start - 1] == b'.' && bytes[start - 2].is_ascii_digit();
    (is_address && !continues).then(|| Find::new(Kind::Ip, range))
}

/// `Chrome/120.0.0.0`, `torch==2.10.0.1` and `lib-1.10.0.2` are versions.
fn follows_a_product(field: Field, start: usize) -> bool {
    let before = &field.text[..start];
    let Some(name) = before.strip_suffix(['/', '-', '@']) else {
        return ["==", ">=", "<=", "~="].iter().any(|sign| before.ends_with(sign));
    };
    let first = name.bytes().rev().take(32).take_while(u8::is_ascii_alphabetic).last();
    first.is_some_and(|first| first.is_ascii_uppercase() || before.ends_with('-'))
}

/// The IPv6 address whose first colon is `colon`.
#[inline]
pub(crate) fn v6_around(field: Field, colon: Unit) -> Option<Find> {
    // The first group of every address in use has four digits.
    let start = colon.start.checked_sub(4).filter(|_| colon.char == ':')?;
    let is_group = field.bytes()[start..colon.start].iter().rev().all(u8::is_ascii_hexdigit);
    is_group.then(|| v6_at(field, start)).flatten()
}

fn v6_at(field: Field, start: usize) -> Option<Find> {
    const LONGEST: usize = 45;
    let is_escape = field.containing(start).start < start;
    if is_escape || field.previous(start).is_some_and(Unit::is_word) {
        return None;
    }
    let (mut text, mut len, mut end, mut kept) = ([0; LONGEST], 0, start, 0);
    for unit in field.after(start).take(LONGEST) {
        match unit.char {
            char if char.is_ascii_hexdigit() => (end, kept) = (unit.end, len + 1),
            ':' | '.' => {}
            _ if unit.is_word() => return None,
            _ => break,
        }
        text[len] = unit.char as u8;
        len += 1;
    }
    let text = &text[..kept];
    str::from_utf8(text).ok()?.parse::<Ipv6Addr>().ok()?;
    let is_slice = !text.iter().any(u8::is_ascii_alphabetic) && kept < 10;
    (text.iter().any(u8::is_ascii_digit) && !is_slice).then(|| Find::new(Kind::Ip, start..end))
}
