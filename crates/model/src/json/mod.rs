//! JSON read straight into records, for OTLP and the file formats.
//!
//! Only broken syntax stops the reader. A value of the wrong type is skipped and noted as a
//! [`Problem`], so that the record holding it can be rejected without its neighbours.

mod repair;
mod writer;

use std::fmt;

use jiter::{Jiter, Peek};
pub use jiter::{JiterError as Syntax, JiterResult as Read};
pub use repair::repair;
pub use writer::Writer;

use crate::allowance::Allowance;
use crate::{Attributes, MAX_NESTING, Text, Value};

pub struct Json<'a> {
    parser: Jiter<'a>,
    /// The first one since this was last taken.
    pub problem: Option<Problem>,
    /// Once it is overspent, items are skipped and whatever was read must be thrown away.
    pub allowance: Allowance,
}

/// A value that is valid JSON but not what the format allows there.
pub struct Problem {
    /// A name from the format, never one that the sender chose.
    pub field: Option<Text>,
    pub rule: &'static str,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.field.as_deref().unwrap_or("it"), self.rule)
    }
}

impl<'a> Json<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        // Python writes NaN and Infinity bare.
        Self {
            parser: Jiter::new(bytes).with_allow_inf_nan(),
            problem: None,
            allowance: Allowance::of(Allowance::usual(bytes)),
        }
    }

    pub fn peek(&mut self) -> Read<Peek> {
        self.parser.peek()
    }

    pub fn skip(&mut self) -> Read<()> {
        self.parser.next_skip()
    }

    pub fn finish(&mut self) -> Read<()> {
        self.parser.finish()
    }

    /// How many bytes have been read.
    pub fn offset(&self) -> usize {
        self.parser.current_index()
    }

    /// Whether the value ahead is an object that starts with `key`.
    pub fn starts_with_key(&self, key: &str) -> bool {
        self.parser.clone().next_object() == Ok(Some(key))
    }

    pub fn starts_list_of_objects(&self) -> bool {
        self.parser.clone().next_array() == Ok(Some(Peek::Object))
    }

    pub fn note(&mut self, rule: &'static str) {
        self.problem.get_or_insert(Problem { field: None, rule });
    }

    /// Names the field that a problem was found in, unless an inner one has been named.
    #[inline]
    pub fn blame(&mut self, field: Text) {
        if let Some(problem) = &mut self.problem {
            problem.field.get_or_insert(field);
        }
    }

    /// Skips a value that breaks `rule`. A null breaks none: it stands for the default.
    pub fn refuse<T: Default>(&mut self, rule: &'static str) -> Read<T> {
        if self.peek()? != Peek::Null {
            self.note(rule);
        }
        self.skip().map(|()| T::default())
    }

    /// Calls `read` with each key. It must consume the value.
    #[inline]
    pub fn object(&mut self, mut read: impl FnMut(&mut Self, Text) -> Read<()>) -> Read<()> {
        if self.peek()? != Peek::Object {
            return self.refuse("must be an object");
        }
        let mut next = self.parser.known_object()?.map(Text::new);
        while let Some(key) = next {
            read(self, key)?;
            next = self.parser.next_key()?.map(Text::new);
        }
        Ok(())
    }

    /// Calls `read` at each item, which it must consume.
    #[inline]
    pub fn array(&mut self, mut read: impl FnMut(&mut Self) -> Read<()>) -> Read<()> {
        if self.peek()? != Peek::Array {
            return self.refuse("must be an array");
        }
        let mut next = self.parser.known_array()?;
        while next.is_some() {
            if self.allowance.take_item() {
                read(self)?
            } else {
                self.skip()?
            }
            next = self.parser.array_step()?;
        }
        Ok(())
    }

    pub fn list<T>(&mut self, mut read: impl FnMut(&mut Self) -> Read<T>) -> Read<Vec<T>> {
        let mut items = Vec::new();
        self.array(|json| read(json).map(|item| items.push(item)))?;
        // Records are kept for a while, and counted against a memory budget.
        items.shrink_to_fit();
        Ok(items)
    }

    #[inline]
    pub fn str(&mut self) -> Read<&str> {
        match self.peek()? {
            Peek::String => self.parser.known_str(),
            _ => self.refuse("must be a string"),
        }
    }

    #[inline]
    pub fn text(&mut self) -> Read<Text> {
        self.str().map(Text::new)
    }

    /// A number as it was written, quoted or bare, so that no digit passes through a float.
    #[inline]
    pub fn digits(&mut self) -> Read<&str> {
        match self.peek()? {
            Peek::String => self.parser.known_str(),
            peek if peek.is_num() => {
                Ok(str::from_utf8(self.parser.known_number_bytes(peek)?).unwrap_or_default())
            }
            _ => self.refuse("must be a number"),
        }
    }

    pub fn bool(&mut self) -> Read<bool> {
        match self.peek()? {
            peek @ (Peek::True | Peek::False) => self.parser.known_bool(peek),
            _ => self.refuse("must be true or false"),
        }
    }

    /// Any JSON, as the value it plainly is. `depth` counts the arrays and maps around it.
    pub fn plain(&mut self, depth: usize) -> Read<Value> {
        Ok(match self.peek()? {
            Peek::String => Value::from_text(self.text()?),
            Peek::True | Peek::False => Value::Bool(self.bool()?),
            Peek::Array | Peek::Object if depth >= MAX_NESTING => self.too_deep()?,
            Peek::Array => Value::Array(self.list(|json| json.plain(depth + 1))?),
            Peek::Object => Value::Map(self.plain_entries(depth + 1)?),
            peek if peek.is_num() => number(self.digits()?).unwrap_or_default(),
            _ => self.skip().map(|()| Value::Empty)?,
        })
    }

    pub fn plain_entries(&mut self, depth: usize) -> Read<Attributes> {
        let mut entries = Attributes::default();
        self.object(|json, key| match json.allowance.take_item() {
            true => json.plain(depth).map(|value| entries.push(key, value)),
            false => json.skip(),
        })?;
        Ok(entries)
    }

    pub fn too_deep(&mut self) -> Read<Value> {
        self.refuse("is nested more than 64 levels deep")
    }
}

/// An integer that 64 bits cannot hold becomes text, which keeps every digit.
pub fn number(digits: &str) -> Option<Value> {
    let unsigned = digits.strip_prefix('-').unwrap_or(digits);
    if !unsigned.is_empty() && unsigned.bytes().all(|byte| byte.is_ascii_digit()) {
        return Some(digits.parse().map_or_else(|_| digits.into(), Value::Int));
    }
    digits.parse().ok().map(Value::Double)
}
