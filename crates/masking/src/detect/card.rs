//! Payment card numbers. One in ten of all numbers passes the check digit, so that is never enough.

use super::digits::Digits;
use super::number::Context;
use crate::label::Label;

const CARD_WORDS: &[&str] =
    &["card", "cards", "cc", "pan", "credit", "debit", "visa", "mastercard", "amex", "maestro"];

pub(super) fn is_card(number: &Digits, context: &Context) -> bool {
    let digits = number.digits();
    let is_grouped = match (number.lengths(), number.separators()) {
        _ if number.has_plus || digits.len() < 12 => return false,
        ([_], _) => false,
        (
            [4, 4, 4] | [4, 4, 4, 1..=4] | [4, 4, 4, 4, 3] | [4, 6, 4 | 5] | [4, 4, 5],
            [first, rest @ ..],
        ) if b" -.".contains(first) && rest.iter().all(|separator| separator == first) => true,
        _ => return false,
    };
    if context.label == Label::Card {
        // A mistyped number gives away all but one digit.
        return has_check_digit(digits) || matches!(digits.len(), 15 | 16);
    }
    let names_something_else =
        matches!(context.label, Label::Id | Label::Reference | Label::Figure);
    if !has_check_digit(digits) || (names_something_else && !(is_grouped && is_issued(digits))) {
        return false;
    }
    // Timestamps start with 1.
    if digits[0] != b'1' && context.words.include(CARD_WORDS) {
        return true;
    }
    let is_table_row = number.separators().starts_with(b" ")
        && (context.digits_before == 4 || number.groups().all(|group| group.ends_with(b"0")));
    is_issued(digits) && !is_table_row && (is_grouped || !context.is_suffix)
}

/// Whether a major network issues numbers of this length with this beginning.
fn is_issued(digits: &[u8]) -> bool {
    let prefix = digits[..4].iter().fold(0, |sum, digit| sum * 10 + u32::from(digit - b'0'));
    match digits.len() {
        // Diners Club.
        14 => matches!(prefix, 3000..=3059 | 3600..=3699 | 3800..=3999),
        // American Express.
        15 => matches!(prefix, 3400..=3499 | 3700..=3799),
        // Mir and Mastercard; JCB; Visa, Mastercard, Maestro, Discover, RuPay and UnionPay.
        16 => matches!(prefix, 2200..=2720 | 3528..=3589 | 4000..=6799),
        _ => false,
    }
}

/// Luhn's check.
fn has_check_digit(digits: &[u8]) -> bool {
    let weighted = digits.iter().rev().enumerate().map(|(place, digit)| {
        let value = usize::from(digit - b'0') << (place % 2);
        value / 10 + value % 10
    });
    weighted.sum::<usize>() % 10 == 0
}
