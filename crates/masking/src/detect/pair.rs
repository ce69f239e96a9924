//! A secret that is the other half of a pair, as headers often are: `(b'x-api-key', b'…')`.

use tracebaton_model::masked;

use super::sensitivity::{Sensitivity, scheme_len};
use crate::Settings;
use crate::field::{Field, Unit};
use crate::scan::Find;

/// The bytes that a pair is judged by. Less than the margin that `repeats` leaves for reading ahead.
const READ_AHEAD: usize = 200;

/// The second string after `bracket`, if the first is a sensitive key.
#[inline]
pub(crate) fn after(field: Field, bracket: Unit, settings: &Settings) -> Option<Find> {
    let limit = bracket.start + READ_AHEAD;
    let is_in_key = |unit: Unit| unit.end < limit && (unit.is_word() || "_-.".contains(unit.char));
    let key_end = field.extend(opening_quote(field, bracket.end, limit)?.end, is_in_key);
    let quote = field.next(key_end).filter(is_quote)?;
    let comma = field.next(quote.end).filter(|unit| unit.char == ',')?;
    let sensitivity = Sensitivity::of(&field.bytes()[..key_end], settings)?;

    let start = opening_quote(field, comma.end, limit)?.end;
    let end = field.extend(start, |unit| !is_quote(&unit) && unit.char != '\n');
    let value: String = field.chars(start..end.min(limit)).collect();
    is_secret(sensitivity, &value).then(|| Find::new(sensitivity.kind(), start..end))
}

fn is_quote(unit: &Unit) -> bool {
    matches!(unit.char, '"' | '\'')
}

/// Python writes a `b` before the quote of bytes.
fn opening_quote(field: Field, from: usize, limit: usize) -> Option<Unit> {
    let units = field.after(from).take_while(|unit| unit.end < limit);
    let mut units = units.skip_while(|unit| unit.char.is_whitespace()).peekable();
    units.next_if(|unit| unit.char == 'b');
    units.next().filter(is_quote)
}

/// A list of names starts alike, as in `["api_key", "s3_bucket"]`, so the value must look the part.
pub(crate) fn is_secret(sensitivity: Sensitivity, value: &str) -> bool {
    let digits = value.bytes().filter(u8::is_ascii_digit).count();
    let is_name = (digits <= 2 && value.contains('_') && !value.contains(char::is_uppercase))
        || Sensitivity::built_in(value.as_bytes()).is_some();
    let is_random = |shortest| {
        digits > 0 && value.len() >= shortest && Sensitivity::IfRandom.covers(value.chars())
    };
    masked::prefix_len(value.as_bytes()).is_none()
        && match sensitivity {
            Sensitivity::IfCode | Sensitivity::IfCookie => sensitivity.covers(value.chars()),
            _ if scheme_len(value.chars()).is_some() => true,
            Sensitivity::IfRandom => is_random(16) && !is_name,
            Sensitivity::Always | Sensitivity::Configured(_) => is_random(8) && !is_name,
        }
}
