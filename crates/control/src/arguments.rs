//! A call's arguments, read so that a policy and the tool cannot take them for different things.
//!
//! Numbers keep every digit, and a name that could mean two members is refused.

use itertools::Itertools;
use jiter::{Jiter, JiterError, Peek};
use sha2::{Digest, Sha256};
use tracebaton_model::{MAX_NESTING, Text};

const MOST_VALUES: usize = 1_000_000;

#[derive(Debug, Clone)]
pub struct Arguments(Json);

/// It quotes no value, since none has been masked.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum InvalidArguments {
    #[error("a call's arguments must be a JSON object")]
    NotAnObject,
    #[error("the arguments are not valid JSON: {0}")]
    Syntax(String),
    #[error("an object in the arguments has the same key twice, which tools read differently")]
    RepeatedKey,
    #[error("arguments can nest {MAX_NESTING} deep, and hold {MOST_VALUES} values")]
    TooLarge,
}

#[derive(Debug, Clone)]
pub(crate) enum Json {
    Null,
    Bool(bool),
    Number(Number),
    Text(Text),
    List(Vec<Json>),
    /// In order of key.
    Object(Vec<(Text, Json)>),
}

/// As it was written.
#[derive(Debug, Clone)]
pub(crate) struct Number(pub Text);

/// Why a policy cannot have the argument that it reads.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unfit {
    Missing,
    OtherType,
    /// Go, among others, matches keys whatever their case.
    OtherCase,
}

impl Default for Arguments {
    fn default() -> Self {
        Self(Json::Object(Vec::new()))
    }
}

impl Arguments {
    /// `null` is no arguments.
    pub fn parse(json: &str) -> Result<Self, InvalidArguments> {
        let mut reader = Reader { json: Jiter::new(json.as_bytes()), values: 0 };
        let first = reader.json.peek()?;
        let value = reader.value(first, 0)?;
        reader.json.finish()?;
        match value {
            Json::Null => Ok(Self::default()),
            Json::Object(_) => Ok(Self(value)),
            _ => Err(InvalidArguments::NotAnObject),
        }
    }

    /// A `null` counts as missing.
    pub(crate) fn get(&self, path: &[Text]) -> Result<&Json, Unfit> {
        path.iter().try_fold(&self.0, |value, name| {
            let Json::Object(members) = value else { return Err(Unfit::OtherType) };
            let mut alike = members.iter().filter(|(key, _)| is_alike(key, name));
            match (alike.next(), alike.next()) {
                (None, _) | (Some((_, Json::Null)), None) => Err(Unfit::Missing),
                (Some((key, value)), None) if key == name => Ok(value),
                _ => Err(Unfit::OtherCase),
            }
        })
    }

    pub(crate) fn hash_into(&self, hash: &mut Sha256) {
        self.0.hash_into(hash);
    }
}

fn is_alike(key: &str, name: &str) -> bool {
    fn folded(text: &str) -> impl Iterator<Item = char> {
        text.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase)
    }
    if key.is_ascii() && name.is_ascii() {
        key.eq_ignore_ascii_case(name)
    } else {
        folded(key).eq(folded(name))
    }
}

impl Json {
    fn hash_into(&self, hash: &mut Sha256) {
        let mut add = |tag: u8, length: usize, bytes: &[u8]| {
            [&[tag][..], &(length as u64).to_le_bytes(), bytes]
                .iter()
                .for_each(|it| hash.update(it));
        };
        match self {
            Self::Null => add(b'0', 0, &[]),
            Self::Bool(flag) => add(b'b', (*flag).into(), &[]),
            Self::Number(Number(text)) => add(b'n', text.len(), text.as_bytes()),
            Self::Text(text) => add(b's', text.len(), text.as_bytes()),
            Self::List(items) => {
                add(b'[', items.len(), &[]);
                items.iter().for_each(|item| item.hash_into(hash));
            }
            Self::Object(members) => {
                add(b'{', members.len(), &[]);
                members.iter().for_each(|(key, _)| add(b'k', key.len(), key.as_bytes()));
                members.iter().for_each(|(_, value)| value.hash_into(hash));
            }
        }
    }
}

impl Number {
    /// The whole numbers next below and above it, once its point is moved `places` to the right.
    /// They are equal if it is whole, and stop at about 10^30 if it is greater.
    pub fn bounds(&self, places: i64) -> (i128, i128) {
        const GREATEST: i128 = 10_i128.pow(30);
        let unsigned = self.0.trim_start_matches('-');
        let (digits, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let far = if exponent.starts_with('-') { i32::MIN } else { i32::MAX };
        let exponent = i64::from(exponent.parse().unwrap_or(far));
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let point = (whole.len() as i64 + exponent + places).max(0) as usize;
        let mut digits = whole.bytes().chain(fraction.bytes()).map(|it| i128::from(it - b'0'));
        let zeros = point.saturating_sub(whole.len() + fraction.len()).min(30);
        let before = digits.by_ref().take(point).chain(std::iter::repeat_n(0, zeros));
        let low = before.fold(0, |sum, digit| GREATEST.min(sum * 10 + digit));
        let high = low + i128::from(digits.any(|digit| digit != 0));
        if self.0.starts_with('-') { (-high, -low) } else { (low, high) }
    }

    /// `5.0` is whole too: A2A turns every number into a double.
    pub fn whole(&self, places: i64) -> Option<i64> {
        let (low, high) = self.bounds(places);
        low.try_into().ok().filter(|_| low == high)
    }
}

struct Reader<'a> {
    json: Jiter<'a>,
    values: usize,
}

impl Reader<'_> {
    fn value(&mut self, peek: Peek, depth: usize) -> Result<Json, InvalidArguments> {
        self.values += 1;
        if depth > MAX_NESTING || self.values > MOST_VALUES {
            return Err(InvalidArguments::TooLarge);
        }
        Ok(match peek {
            Peek::Null => self.json.known_null().map(|()| Json::Null)?,
            Peek::True | Peek::False => Json::Bool(self.json.known_bool(peek)?),
            Peek::String => Json::Text(self.json.known_str()?.into()),
            Peek::Array => {
                let (mut items, mut next) = (Vec::new(), self.json.known_array()?);
                while let Some(peek) = next {
                    items.push(self.value(peek, depth + 1)?);
                    next = self.json.array_step()?;
                }
                Json::List(items)
            }
            Peek::Object => {
                let (mut members, mut next) =
                    (Vec::new(), self.json.known_object()?.map(Text::from));
                while let Some(key) = next {
                    let peek = self.json.peek()?;
                    members.push((key, self.value(peek, depth + 1)?));
                    next = self.json.next_key()?.map(Text::from);
                }
                members.sort_unstable_by(|a, b| a.0.cmp(&b.0));
                if members.iter().tuple_windows().any(|(a, b)| a.0 == b.0) {
                    return Err(InvalidArguments::RepeatedKey);
                }
                Json::Object(members)
            }
            _ => Json::Number(Number(Text::from_utf8_lossy(self.json.known_number_bytes(peek)?))),
        })
    }
}

impl From<JiterError> for InvalidArguments {
    fn from(error: JiterError) -> Self {
        Self::Syntax(error.to_string())
    }
}
