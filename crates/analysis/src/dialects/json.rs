//! JSON text read one level at a time, so that no tree is built and every digit is kept.

use std::borrow::Cow;

use jiter::Jiter;

/// The text of one JSON value. Text that is not JSON is a value of no type.
#[derive(Debug, Clone, Copy)]
pub struct Json<'a>(&'a str);

/// The members of an object, without those that are null.
#[derive(Debug, Default)]
pub struct Object<'a>(Vec<(&'a str, Json<'a>)>);

impl<'a> Json<'a> {
    pub fn new(text: &'a str) -> Self {
        Self(text.trim_ascii())
    }

    pub fn text(self) -> &'a str {
        self.0
    }

    pub fn string(self) -> Option<Cow<'a, str>> {
        let inner = self.0.strip_prefix('"')?.strip_suffix('"')?;
        if memchr::memchr2(b'\\', b'"', inner.as_bytes()).is_none() {
            return Some(inner.into());
        }
        let mut parser = Jiter::new(self.0.as_bytes());
        let string = parser.next_str().ok()?.to_owned();
        parser.finish().is_ok().then_some(string.into())
    }

    /// A string's contents, or any other value as it was written.
    pub fn plain(self) -> Cow<'a, str> {
        self.string().unwrap_or(self.0.into())
    }

    pub fn count(self) -> Option<u64> {
        self.0.parse().ok()
    }

    pub fn items(self) -> Option<Vec<Self>> {
        Self::items_in(self.0.strip_prefix('[')?)
    }

    /// The items in what remains of an array after its opening bracket or after an item.
    pub fn items_in(mut rest: &'a str) -> Option<Vec<Self>> {
        let mut items = Vec::new();
        while let Some(next) = until(rest, "]") {
            let (item, after) = split_value(next)?;
            items.push(item);
            rest = after;
        }
        Some(items)
    }

    pub fn object(self) -> Option<Object<'a>> {
        let mut rest = self.0.strip_prefix('{')?;
        let mut members = Vec::new();
        while let Some(next) = until(rest, "}") {
            let (key, after) = split_value(next)?;
            let (value, after) = split_value(after.trim_ascii_start().strip_prefix(':')?)?;
            if value.0 != "null" {
                members.push((key.0.strip_prefix('"')?.strip_suffix('"')?, value));
            }
            rest = after;
        }
        Some(Object(members))
    }

    pub fn get(self, key: &str) -> Option<Self> {
        self.object()?.get(key)
    }
}

impl<'a> Object<'a> {
    pub fn get(&self, key: &str) -> Option<Json<'a>> {
        self.0.iter().find(|(name, _)| *name == key).map(|(_, value)| *value)
    }

    /// The first of these members that it has.
    pub fn any(&self, keys: &[&str]) -> Option<Json<'a>> {
        keys.iter().find_map(|key| self.get(key))
    }

    pub fn string(&self, keys: &[&str]) -> Option<Cow<'a, str>> {
        keys.iter().find_map(|key| self.get(key)?.string())
    }

    pub fn members(&self) -> &[(&'a str, Json<'a>)] {
        &self.0
    }
}

/// What follows the next comma, or `None` if only `close` is left.
fn until<'a>(rest: &'a str, close: &str) -> Option<&'a str> {
    let rest = rest.trim_ascii_start();
    (rest != close).then(|| rest.strip_prefix(',').unwrap_or(rest))
}

fn split_value(text: &str) -> Option<(Json<'_>, &str)> {
    let text = text.trim_ascii_start();
    let mut parser = Jiter::new(text.as_bytes()).with_allow_inf_nan();
    parser.next_skip().ok()?;
    let (value, rest) = text.split_at_checked(parser.current_index())?;
    Some((Json(value), rest))
}
