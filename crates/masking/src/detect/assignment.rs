//! Values that their key gives away: `"password": "…"`, `API_KEY=…`, `Authorization: …`.

use std::ops::Range;

use tracebaton_model::masked;

use crate::field::{Field, URL_ENCODED, Unit};
use crate::nesting::Nesting;
use crate::scan::Find;
use crate::{Kind, Settings};

/// Which values of a key are masked.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sensitivity {
    Always,
    /// The key has innocent uses too, such as `"token": "USDC"` or `"authorization": "granted"`.
    IfRandom,
    /// A PIN or a card's security code.
    IfCode,
    IfCookie,
    /// The operator named the key, so everything under it is masked.
    Configured(Kind),
}

const SCHEMES: [&str; 5] = ["bearer ", "basic ", "token ", "digest ", "apikey "];

impl Sensitivity {
    /// That of the key that `text` ends with.
    #[inline]
    pub fn of(text: &[u8], settings: &Settings) -> Option<Self> {
        let names = |keys: &[String]| keys.iter().any(|key| ends_with_key(text, key));
        if names(&settings.secret_keys) {
            Some(Self::Configured(Kind::Secret))
        } else if names(&settings.personal_keys) {
            Some(Self::Configured(Kind::Personal))
        } else {
            Self::built_in(text)
        }
    }

    #[inline]
    pub fn built_in(text: &[u8]) -> Option<Self> {
        let [.., a, b, c] = *text else { return None };
        let ending = [a | 0x20, b | 0x20, c | 0x20];
        let when = |word, sensitivity| strip_word(text, word).map(|_| sensitivity);
        let qualified = |word, by: &[&str]| {
            let rest = without_separator(strip_word(text, word)?);
            Some(by.iter().any(|qualifier| strip_word(rest, qualifier).is_some()))
        };
        match &ending {
            b"ord" => when("password", Self::Always),
            b"swd" => when("passwd", Self::Always),
            b"ase" => when("passphrase", Self::Always),
            b"ode" => when("passcode", Self::Always).or_else(|| {
                qualified("code", &["security", "pin", "otp"])?.then_some(Self::IfCode)
            }),
            b"ret" => when("secret", Self::Always),
            // In capitals it is the working directory.
            b"pwd" if !text.ends_with(b"PWD") || text.ends_with(b"_PWD") => {
                when("pwd", Self::Always)
            }
            b"key" => qualified("key", KEY_QUALIFIERS)?.then_some(Self::Always),
            b"ken" if qualified("token", CREDENTIAL_TOKENS)? => Some(Self::Always),
            b"ken" => (!qualified("token", OTHER_TOKENS)?).then_some(Self::IfRandom),
            b"ion" => when("authorization", Self::IfRandom),
            b"als" => when("credentials", Self::IfRandom),
            b"ial" => when("credential", Self::IfRandom),
            b"uth" => when("auth", Self::IfRandom),
            b"ass" => when("pass", Self::IfRandom),
            b"sig" => when("sig", Self::IfRandom),
            b"ure" => qualified("signature", &["amz", "goog"])?.then_some(Self::Always),
            b"kie" => when("cookie", Self::IfCookie),
            b"pin" | b"cvv" | b"cvc" | b"otp" => {
                starts_word(text, text.len() - 3).then_some(Self::IfCode)
            }
            _ => None,
        }
    }

    pub fn kind(self) -> Kind {
        match self {
            Self::Configured(kind) => kind,
            _ => Kind::Secret,
        }
    }

    /// Built-in keys do not: `"password": {"type": "string"}` is a tool's schema.
    pub fn covers_objects(self) -> bool {
        matches!(self, Self::Configured(_))
    }

    pub fn covers(self, value: impl Iterator<Item = char> + Clone) -> bool {
        const ENOUGH_TO_JUDGE: usize = 128;
        let value = value.take(ENOUGH_TO_JUDGE);
        let has = |test: fn(&char) -> bool| value.clone().any(|char| test(&char));
        let len = value.clone().count();
        match self {
            Self::Always | Self::Configured(_) => len > 0,
            Self::IfCode => (3..=8).contains(&len) && !has(|char| !char.is_ascii_digit()),
            Self::IfCookie => has(|&char| char == '='),
            Self::IfRandom if scheme_len(value.clone()).is_some() => true,
            Self::IfRandom => {
                let is_mixed = has(char::is_ascii_digit) && has(char::is_ascii_lowercase);
                let is_word = has(char::is_ascii_alphabetic) && !has(|char| char.is_whitespace());
                is_word && len >= if is_mixed { 8 } else { 16 }
            }
        }
    }
}

const KEY_QUALIFIERS: &[&str] = &[
    "api",
    "secret",
    "access",
    "private",
    "signing",
    "encryption",
    "subscription",
    "account",
    "master",
    "auth",
];
const CREDENTIAL_TOKENS: &[&str] = &[
    "access", "refresh", "auth", "api", "id", "session", "bearer", "security", "csrf", "oauth",
    "private", "secret", "bot",
];
const OTHER_TOKENS: &[&str] = &[
    "page",
    "next",
    "continuation",
    "pagination",
    "progress",
    "sync",
    "idempotency",
    "eos",
    "bos",
    "pad",
    "stop",
    "first",
    "per",
];

/// The length of the `Bearer ` or the like that `value` starts with.
fn scheme_len(value: impl Iterator<Item = char> + Clone) -> Option<usize> {
    let starts_with = |scheme: &&str| {
        value.clone().take(scheme.len()).map(|char| char.to_ascii_lowercase()).eq(scheme.chars())
    };
    SCHEMES.into_iter().find(starts_with).map(str::len)
}

/// What is left of `text` without `word` at its end, in any case. A short word must stand alone,
/// a long one need not: `bypass` does not end with `pass`, but `dbpassword` ends with `password`.
#[inline]
pub(super) fn strip_word<'a>(text: &'a [u8], word: &str) -> Option<&'a [u8]> {
    let start = text.len().checked_sub(word.len())?;
    let is_long = word.len() > 4 || matches!(word, "key" | "api");
    let matches = text[start..].eq_ignore_ascii_case(word.as_bytes());
    (matches && (is_long || starts_word(text, start))).then_some(&text[..start])
}

fn starts_word(text: &[u8], at: usize) -> bool {
    match text[..at] {
        [.., b'\\', _] | [.., b'%', _, _] | [] => true,
        [.., before] => {
            !before.is_ascii_alphabetic()
                || (before.is_ascii_lowercase() && text[at].is_ascii_uppercase())
        }
    }
}

fn is_separator(byte: &u8) -> bool {
    matches!(byte, b'_' | b'-' | b'.' | b' ')
}

fn without_separator(text: &[u8]) -> &[u8] {
    text.split_last().filter(|(last, _)| is_separator(last)).map_or(text, |(_, rest)| rest)
}

/// Whether `text` ends with the words of `key`, however they are joined.
fn ends_with_key(text: &[u8], key: &str) -> bool {
    let mut rest = text;
    for wanted in key.as_bytes().iter().rev().filter(|byte| !is_separator(byte)) {
        let is_last = rest.len() == text.len();
        match (if is_last { rest } else { without_separator(rest) }).split_last() {
            Some((byte, earlier)) if byte.eq_ignore_ascii_case(wanted) => rest = earlier,
            _ => return false,
        }
    }
    rest.len() < text.len() && starts_word(text, rest.len())
}

/// A sensitive key in running text.
pub(crate) struct Key {
    sensitivity: Sensitivity,
    is_quoted: bool,
}

/// The sensitive key before the `:` or `=` at `sign`.
#[inline]
pub(crate) fn key_before(field: Field, sign: usize, settings: &Settings) -> Option<Key> {
    const WIDEST_GAP: usize = 24;
    let (mut end, mut is_quoted) = (sign, false);
    for _ in 0..WIDEST_GAP {
        // The usual case, spared the cost of reading escapes backwards.
        match field.bytes()[..end] {
            [.., b'a'..=b'z'] => break,
            [.., b'"'] if !is_quoted => {
                (end, is_quoted) = (field.text[..end - 1].trim_end_matches('\\').len(), true);
                continue;
            }
            _ => {}
        }
        let unit = field.previous(end)?;
        match unit.char {
            '"' | '\'' if !is_quoted => is_quoted = true,
            // As in `env["TOKEN"] =` and `**Password**:`.
            ' ' | ']' | '*' if !is_quoted => {}
            _ => break,
        }
        end = unit.start;
    }
    let name = &field.bytes()[..end];
    let is_masked = name.ends_with(b"[secret") && field.bytes()[end] == b']';
    let sensitivity = Sensitivity::of(name, settings).filter(|_| !is_masked)?;
    Some(Key { sensitivity, is_quoted })
}

impl Key {
    /// Adds the value or values after the sign that ends at `at`, and says how far they reach.
    pub fn find_values(
        &self,
        field: Field,
        at: usize,
        nesting: &Nesting,
        finds: &mut Vec<Find>,
    ) -> usize {
        // `=>`, `:=`, `==` and `**Password:**` lead to a value too.
        let at =
            field.after(at).take(3).find(|it| !"=>*".contains(it.char)).map_or(at, |it| it.start);
        let is_gap = |unit: Unit| unit.is_space() || (self.is_quoted && unit.char.is_whitespace());
        let Some(first) = field.next(field.extend(at, is_gap)) else { return at };
        let mut add = |range: Range<usize>| {
            let covered = self.sensitivity.covers(field.chars(range.clone()));
            finds.extend(covered.then(|| Find::new(self.sensitivity.kind(), range.clone())));
            covered
        };
        let is_masked = masked::prefix_len(&field.bytes()[first.start..]).is_some();
        let range = match first.char {
            _ if is_masked || nesting.is_closed_by(first) => return at,
            '[' | '{' => {
                let end = self.members(field, first.start, nesting, add);
                return if self.sensitivity.covers_objects() { end } else { at };
            }
            '"' | '\'' => first.end..string_end(field, first, nesting),
            _ if self.sensitivity == Sensitivity::IfCookie => {
                if !self.sensitivity.covers(field.after(first.start).map(|unit| unit.char)) {
                    return at;
                }
                first.start
                    ..field.extend(first.start, |unit| !matches!(unit.char, '\n' | '"' | '\''))
            }
            _ => match self.bare_value(field, first.start) {
                Some((range, true)) => {
                    finds.push(Find::new(self.sensitivity.kind(), range.clone()));
                    return range.end;
                }
                Some((range, false)) => range,
                None => return at,
            },
        };
        if add(range.clone()) { range.end } else { at }
    }

    /// A value without quotes, and whether a scheme such as `Basic` announced it.
    fn bare_value(&self, field: Field, start: usize) -> Option<(Range<usize>, bool)> {
        let scheme = scheme_len(field.after(start).map(|unit| unit.char));
        let start = field.after(start).nth(scheme.unwrap_or(0))?.start;
        let end = match self.sensitivity {
            Sensitivity::IfCode => field.extend(start, |unit| unit.is_word()),
            _ => bare_value_end(field, start, self.is_quoted),
        };
        let is_masked = masked::prefix_len(&field.bytes()[start..]).is_some();
        (!is_masked && !is_literal(&field.text[start..end]))
            .then_some((start..end, scheme.is_some()))
    }

    /// Passes `add` each string and number in the array or object at `start`.
    fn members(
        &self,
        field: Field,
        start: usize,
        nesting: &Nesting,
        mut add: impl FnMut(Range<usize>) -> bool,
    ) -> usize {
        let (mut at, mut open) = (start, 0);
        while let Some(unit) = field.next(at).filter(|&unit| !nesting.is_closed_by(unit)) {
            at = unit.end;
            match unit.char {
                '{' if !self.sensitivity.covers_objects() => break,
                '[' | '{' => open += 1,
                ']' | '}' if open == 1 => break,
                ']' | '}' => open -= 1,
                '"' | '\'' => {
                    let end = string_end(field, unit, nesting);
                    let Some(close) = field.next(end).filter(|&it| !nesting.is_closed_by(it))
                    else {
                        add(unit.end..end);
                        return end;
                    };
                    at = close.end;
                    let after = field.next(field.extend(at, |unit| unit.char.is_whitespace()));
                    if after.is_none_or(|unit| unit.char != ':') {
                        add(unit.end..end);
                    }
                }
                char if char.is_whitespace() || matches!(char, ',' | ':') => {}
                _ => {
                    at = field.extend(unit.end, |it| it.is_word() || ".+-".contains(it.char));
                    match &field.text[unit.start..at] {
                        value if is_literal(value) => {}
                        value if value.parse::<f64>().is_ok() => drop(add(unit.start..at)),
                        _ => return unit.start,
                    }
                }
            }
        }
        at
    }
}

fn is_literal(value: &str) -> bool {
    matches!(value, "" | "true" | "false" | "null" | "True" | "False" | "None" | "undefined")
}

/// Where the string that `open` starts ends: at its own closing quote, or with what encloses it.
fn string_end(field: Field, open: Unit, nesting: &Nesting) -> usize {
    field.extend(open.end, |unit| {
        let closes = match open.char {
            '"' => unit.char == '"' && unit.depth <= open.depth,
            _ => unit.char == '\'' || unit.char == '\n' || nesting.is_closed_by(unit),
        };
        !closes && field.bytes()[unit.start] != b'\n'
    })
}

/// Where a value without quotes ends. Punctuation is part of it when more of it follows.
pub(super) fn bare_value_end(field: Field, start: usize, is_in_json: bool) -> usize {
    const LONGEST_NAME: usize = 32;
    field.extend(start, |unit| match unit.char {
        ',' | '}' | ']' if is_in_json => false,
        _ if unit.depth == URL_ENCODED => !matches!(unit.char, '"' | '&' | ' ' | '\n'),
        '"' | '\'' | '`' | '<' => false,
        ',' | ';' | '&' | ')' | '}' | ']' => {
            let rest = field.after(unit.end).take(LONGEST_NAME);
            let mut name = rest.skip_while(|it| it.is_word() || matches!(it.char, '_' | '-'));
            field.next(unit.end).is_some_and(Unit::is_word)
                && name.next().is_none_or(|it| it.char != '=')
        }
        char => !char.is_whitespace(),
    })
}
