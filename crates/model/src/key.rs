//! The keys of attributes.
//!
//! Millions of records share a few dozen keys, so each is validated, classified and allocated once.

use std::hash::BuildHasher;
use std::sync::OnceLock;
use std::{cmp, fmt, ops};

use foldhash::fast::FixedState;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::Text;
use crate::content::names_content;

/// The first keys to be seen. It never grows, so no sender can make it a leak.
static COMMON: [OnceLock<Spelling>; 2048] = [const { OnceLock::new() }; 2048];
/// The slots that a key may take.
const CHOICES: usize = 4;
const LONGEST_COMMON: usize = 96;

#[derive(Clone)]
pub struct AttributeKey(Place);

#[derive(Clone)]
enum Place {
    Common(&'static Spelling),
    Own(Box<Spelling>),
}

#[derive(Clone)]
struct Spelling {
    text: Box<str>,
    names_content: bool,
}

impl Spelling {
    fn new(text: &str) -> Self {
        Self { text: text.into(), names_content: names_content(text) }
    }
}

fn slots(key: &[u8]) -> &'static [OnceLock<Spelling>] {
    let first = FixedState::default().hash_one(key) as usize % (COMMON.len() - CHOICES);
    &COMMON[first..first + CHOICES]
}

impl AttributeKey {
    /// The key with these bytes, if it is a common one.
    #[inline]
    pub(crate) fn common(key: &[u8]) -> Option<Self> {
        let mut taken = slots(key).iter().map_while(OnceLock::get);
        taken.find(|it| it.text.as_bytes() == key).map(|it| Self(Place::Common(it)))
    }

    #[inline]
    fn spelling(&self) -> &Spelling {
        match &self.0 {
            Place::Common(spelling) => spelling,
            Place::Own(spelling) => spelling,
        }
    }

    #[inline]
    pub fn as_str(&self) -> &str {
        &self.spelling().text
    }

    /// Whether any value under this key is content, however small.
    #[inline]
    pub(crate) fn names_content(&self) -> bool {
        self.spelling().names_content
    }

    #[inline]
    pub(crate) fn heap_size(&self) -> usize {
        match &self.0 {
            Place::Common(_) => 0,
            Place::Own(spelling) => size_of::<Spelling>() + spelling.text.len(),
        }
    }
}

impl From<&str> for AttributeKey {
    fn from(key: &str) -> Self {
        // Flattened lists make keys without end, which would crowd out the rest.
        let may_join = || key.len() <= LONGEST_COMMON && !has_long_number(key);
        let place = |slot: &'static OnceLock<Spelling>| {
            slot.get().or_else(|| may_join().then(|| slot.get_or_init(|| Spelling::new(key))))
        };
        let common = slots(key.as_bytes()).iter().map_while(place).find(|it| *it.text == *key);
        Self(common.map_or_else(|| Place::Own(Spelling::new(key).into()), Place::Common))
    }
}

/// Two digits that start a word, as in `messages.12.role` and not in `sha256`.
fn has_long_number(key: &str) -> bool {
    let starts_number = |it: &[u8]| matches!(it, [b'.' | b'_' | b'-', b'0'..=b'9', b'0'..=b'9']);
    key.as_bytes().windows(3).any(starts_number)
}

impl From<Text> for AttributeKey {
    fn from(key: Text) -> Self {
        key.as_str().into()
    }
}

impl From<String> for AttributeKey {
    fn from(key: String) -> Self {
        key.as_str().into()
    }
}

impl ops::Deref for AttributeKey {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl AsRef<[u8]> for AttributeKey {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        self.as_bytes()
    }
}

impl<T: AsRef<[u8]> + ?Sized> PartialEq<T> for AttributeKey {
    #[inline]
    fn eq(&self, other: &T) -> bool {
        self.as_bytes() == other.as_ref()
    }
}

impl Eq for AttributeKey {}

impl PartialOrd for AttributeKey {
    fn partial_cmp(&self, other: &Self) -> Option<cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for AttributeKey {
    fn cmp(&self, other: &Self) -> cmp::Ordering {
        self.as_str().cmp(other)
    }
}

impl fmt::Debug for AttributeKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

impl fmt::Display for AttributeKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}

impl Serialize for AttributeKey {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}

impl<'de> Deserialize<'de> for AttributeKey {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl de::Visitor<'_> for Visitor {
            type Value = AttributeKey;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("an attribute's key")
            }

            fn visit_str<E>(self, key: &str) -> Result<AttributeKey, E> {
                Ok(key.into())
            }
        }
        deserializer.deserialize_str(Visitor)
    }
}
