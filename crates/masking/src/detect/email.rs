//! E-mail addresses.

use crate::Kind;
use crate::field::{Field, URL_ENCODED, Unit};
use crate::scan::Find;

/// Endings that make `logo@2x.png` a file rather than an address.
const FILE_ENDINGS: [&str; 9] =
    ["png", "jpg", "jpeg", "gif", "svg", "webp", "js", "css", "service"];

/// The address whose `@` is `sign`.
pub(crate) fn around(field: Field, sign: Unit) -> Option<Find> {
    let end = domain_end(field, sign.end)?;
    let is_quoted = field.next(end).is_some_and(|unit| unit.char == '\'');
    let is_local = |unit: &Unit| match unit.char {
        '.' | '_' | '-' => true,
        // In a form that encodes `@`, a bare plus is a space.
        '+' => sign.depth != URL_ENCODED || unit.depth == URL_ENCODED,
        '\'' => !is_quoted,
        char => is_letter_or_digit(char),
    };
    let local = field.before(sign.start).take_while(is_local);
    let start = local.filter(|unit| is_letter_or_digit(unit.char)).last()?.start;
    let is_git_remote = &field.text[start..sign.start] == "git";
    (!is_git_remote).then(|| Find::new(Kind::Email, start..end))
}

/// Scripts written without spaces are left out, or a whole sentence would be taken for a name.
fn is_letter_or_digit(char: char) -> bool {
    char.is_alphanumeric() && char < '\u{530}'
}

/// The end of the last label that could be a top-level domain.
fn domain_end(field: Field, start: usize) -> Option<usize> {
    let is_label = |unit: Unit| is_letter_or_digit(unit.char) || unit.char == '-';
    let (mut at, mut end, mut numeric_labels) = (start, None, 0);
    loop {
        let label_end = field.extend(at, is_label);
        let letters_end = field.extend(at, |unit| is_label(unit) && unit.char.is_alphabetic());
        let (label, letters) = (&field.text[at..label_end], &field.text[at..letters_end]);
        numeric_labels += usize::from(label.starts_with(|char: char| char.is_ascii_digit()));
        // `react@18.2.0-beta.rc` is a version.
        if label.is_empty() || (numeric_labels > 1 && end.is_none()) {
            return end;
        }
        if at > start && label.starts_with("xn--") {
            end = Some(label_end);
        } else if at > start && letters.len() >= 2 {
            end = (!FILE_ENDINGS.contains(&letters)).then_some(letters_end).or(end);
        }
        match field.next(label_end) {
            Some(dot) if dot.char == '.' => at = dot.end,
            _ => return end,
        }
    }
}
