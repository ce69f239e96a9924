//! A secret that is the other half of a pair, as headers often are: `(b'x-api-key', b'…')`.

use tracebaton_model::masked;

use super::assignment::string_end;
use super::sensitivity::{Sensitivity, scheme_len};
use crate::Settings;
use crate::field::{Field, Unit};
use crate::nesting::Nesting;
use crate::scan::Find;

/// The bytes that a pair is judged by. Less than the margin that `repeats` leaves for reading ahead.
const READ_AHEAD: usize = 200;

/// The second string after `bracket`, if the first is a sensitive key.
#[inline]
pub(crate) fn after(
    field: Field,
    bracket: Unit,
    nesting: &mut Option<Box<Nesting>>,
    settings: &Settings,
) -> Option<Find> {
    let limit = bracket.start + READ_AHEAD;
    let next = |from| {
        field.after(from).take_while(|unit| unit.end < limit).find(|it| !it.char.is_whitespace())
    };
    let opening_quote = |from| match next(from)? {
        // Python's prefixes of a string.
        prefix @ Unit { char: 'b' | 'u', .. } => field.next(prefix.end).filter(is_quote),
        unit => Some(unit).filter(is_quote),
    };
    let comma_after = |end| next(field.next(end).filter(is_quote)?.end).filter(|it| it.char == ',');

    let is_in_key = |unit: Unit| unit.end < limit && (unit.is_word() || "_-.".contains(unit.char));
    let key_end = field.extend(opening_quote(bracket.end)?.end, is_in_key);
    let comma = comma_after(key_end)?;
    let sensitivity = Sensitivity::of(&field.bytes()[..key_end], settings)?;

    let open = opening_quote(comma.end)?;
    let nesting = nesting.get_or_insert_default();
    nesting.advance(field, bracket.start);
    let end = string_end(field, open, nesting);
    let value: String = field.chars(open.end..end.min(limit)).collect();
    let is_listed = bracket.char == '[' && comma_after(end).is_some();
    is_secret(sensitivity, &value, is_listed).then(|| Find::new(sensitivity.kind(), open.end..end))
}

fn is_quote(unit: &Unit) -> bool {
    matches!(unit.char, '"' | '\'')
}

/// A list of names starts alike, as in `["api_key", "s3_bucket"]`, so the value must look the part,
/// and more so if it `is_listed` among further items.
pub(crate) fn is_secret(sensitivity: Sensitivity, value: &str, is_listed: bool) -> bool {
    let odd = value.bytes().filter(|it| it.is_ascii_digit() || b"!@#$%^&*+=".contains(it)).count();
    let is_name = (odd <= 2 && value.contains('_') && !value.contains(char::is_uppercase))
        || Sensitivity::built_in(value.as_bytes()).is_some();
    let is_word = value.contains(char::is_alphabetic) && !value.contains(char::is_whitespace);
    let is_random = |shortest| odd > 0 && value.len() >= shortest && is_word && !is_name;
    masked::prefix_len(value.as_bytes()).is_none()
        && match sensitivity {
            Sensitivity::IfCookie => sensitivity.covers(value.chars()),
            Sensitivity::IfCode => !is_listed && sensitivity.covers(value.chars()),
            _ if scheme_len(value.chars()).is_some() => true,
            Sensitivity::Always | Sensitivity::Configured(_) if !is_listed => is_random(8),
            _ => is_random(16),
        }
}
