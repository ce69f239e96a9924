//! IBANs, and the national ids that mix letters and digits.

use std::ops::Range;

use iban::Iban;

use crate::Kind;
use crate::field::{Field, Unit};
use crate::label::{Label, Words};
use crate::scan::Find;

const LONGEST_IBAN: usize = 34;
const LONGEST_ID: usize = 20;

/// The identifier that starts with `word`, a run of letters and digits.
pub(crate) fn at(field: Field, word: Range<usize>) -> Option<Find> {
    if let Some(end) = iban_end(field, word.clone()) {
        return Some(Find::new(Kind::Iban, word.start..end));
    }
    let bytes = field.bytes();
    let is_suffix = word.start > 0 && matches!(bytes[word.start - 1], b'_' | b'-');
    if is_suffix || word.len() > LONGEST_IBAN {
        return None;
    }
    let hyphenated = bytes[word.start..].iter().take(LONGEST_IBAN + 1);
    let len = hyphenated.take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'-').count();
    let id = field.text[word.start..word.start + len].trim_end_matches('-').as_bytes();
    if len > LONGEST_IBAN || id.iter().filter(|byte| byte.is_ascii_digit()).count() < 5 {
        return None;
    }
    let kind = match Words::before(field, word.start).label() {
        Label::Iban if id.len() >= 15 && starts_like_iban(id) => Kind::Iban,
        Label::NationalId if id.len() <= LONGEST_ID => Kind::NationalId,
        Label::Reference | Label::Version => return None,
        Label::Phone => return phone_with_extension(field, word),
        _ if is_national_id(id) => Kind::NationalId,
        _ => return None,
    };
    Some(Find::new(kind, word.start..word.start + id.len()))
}

fn phone_with_extension(field: Field, word: Range<usize>) -> Option<Find> {
    let (number, extension) = field.text[word.clone()].split_once('x')?;
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    (number.len() >= 7 && is_digits(number) && is_digits(extension))
        .then(|| Find::new(Kind::Phone, word))
}

/// The end of the valid IBAN, in one piece or in groups, that starts with `word`.
fn iban_end(field: Field, word: Range<usize>) -> Option<usize> {
    if word.len() > LONGEST_IBAN || !starts_like_iban(&field.bytes()[word.clone()]) {
        return None;
    }
    let (mut compact, mut len, mut gap) = ([0; LONGEST_IBAN], 0, false);
    for unit in field.after(word.start) {
        if !unit.is_word() {
            if gap || !(unit.is_space() || unit.is_hyphen() || unit.char == '+') {
                return None;
            }
            gap = true;
            continue;
        }
        *compact.get_mut(len)? = unit.char.to_ascii_uppercase() as u8;
        (len, gap) = (len + 1, false);
        let ends_group = len >= 15 && !field.next(unit.end).is_some_and(Unit::is_word);
        if ends_group && str::from_utf8(&compact[..len]).ok()?.parse::<Iban>().is_ok() {
            return Some(unit.end);
        }
    }
    None
}

fn starts_like_iban(text: &[u8]) -> bool {
    text.first_chunk::<4>()
        .is_some_and(|it| has_shape(&it.map(|it| it.to_ascii_uppercase()), "AA99"))
}

/// Formats distinctive enough to need no label.
fn is_national_id(id: &[u8]) -> bool {
    let is_british = has_shape(id, "AA999999A") && matches!(id[8], b'A'..=b'D');
    let is_italian = has_shape(id, "AAAAAA99A99A999A");
    is_british || is_italian || is_spanish_id(id) || is_chinese_resident_id(id)
}

/// `AB 12 34 56 C`, whose first digit is at `first`.
pub(super) fn spaced_insurance_number(field: Field, first: usize) -> Option<Find> {
    const SHAPE: &str = "AA 99 99 99 A";
    let range = first.checked_sub(3).map(|start| start..start + SHAPE.len())?;
    let id = field.bytes().get(range.clone()).filter(|id| has_shape(id, SHAPE))?;
    let is_alone = [field.previous(range.start), field.next(range.end)]
        .iter()
        .flatten()
        .all(|it| !it.is_word());
    let is_whole = field.containing(range.start).start == range.start;
    (is_alone && is_whole && matches!(id[12], b'A'..=b'D'))
        .then(|| Find::new(Kind::NationalId, range))
}

/// A DNI or an NIE: the letter is the number modulo 23.
fn is_spanish_id(id: &[u8]) -> bool {
    let first = match id.first() {
        Some(&letter @ b'X'..=b'Z') => letter - b'X',
        Some(&digit @ b'0'..=b'9') => digit - b'0',
        _ => return false,
    };
    let number =
        || id[1..8].iter().fold(usize::from(first), |sum, it| sum * 10 + usize::from(it - b'0'));
    has_shape(&id[1..], "9999999A") && id[8] == b"TRWAGMYFPDXBNJZSQVHLCKE"[number() % 23]
}

/// Eighteen characters, with a date of birth in the middle and an ISO 7064 check at the end.
pub(super) fn is_chinese_resident_id(id: &[u8]) -> bool {
    let [body @ .., check] = id else { return false };
    if !has_shape(body, "99999999999999999") {
        return false;
    }
    let sum = body.iter().fold(0, |sum, digit| (sum + usize::from(digit - b'0')) * 2 % 11);
    let is_born = matches!(&body[6..8], b"19" | b"20")
        && &body[10..12] <= b"12".as_slice()
        && &body[12..14] <= b"31".as_slice();
    is_born && check.to_ascii_uppercase() == b"10X98765432"[sum]
}

/// In `shape`, `A` is any capital letter and `9` any digit.
fn has_shape(text: &[u8], shape: &str) -> bool {
    text.len() == shape.len()
        && text.iter().zip(shape.bytes()).all(|(byte, wanted)| match wanted {
            b'A' => byte.is_ascii_uppercase(),
            b'9' => byte.is_ascii_digit(),
            _ => *byte == wanted,
        })
}
