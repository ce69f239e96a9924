//! Attributes as JSON that SQL engines can query and that reads back exactly.
//!
//! Text, booleans, integers, finite doubles and arrays are themselves. JSON has no form for the
//! rest, so each is an object with one key: `{"bytes": base64}`, `{"double": "NaN"}`,
//! `{"map": {...}}`. Content is replaced by its label, and lives in the pack.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use tracebaton_model::{AttributeKey, Attributes, Value, Withheld};

/// Attributes with every value in place.
pub struct Whole<T>(pub T);

/// Attributes with their content left out.
pub struct Labels<'a>(pub &'a Attributes);

impl Serialize for Labels<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        const IN_PACK: &Value = &Value::Withheld(Withheld::Hidden);
        let label = |key: &AttributeKey, value| {
            Whole(if key.holds_content(value) { IN_PACK } else { value })
        };
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, label(key, value))))
    }
}

impl Serialize for Whole<&Attributes> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, Whole(value))))
    }
}

impl Serialize for Whole<&Value> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Double(double) if !double.is_finite() => {
                serializer.collect_map([("double", self.0)])
            }
            Value::Bytes(_) => serializer.collect_map([("bytes", self.0)]),
            Value::Map(entries) => serializer.collect_map([("map", Whole(entries))]),
            Value::Array(items) => serializer.collect_seq(items.iter().map(Whole)),
            plain => plain.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Whole<Attributes> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(AttributesVisitor).map(Whole)
    }
}

impl<'de> Deserialize<'de> for Whole<Value> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ValueVisitor).map(Whole)
    }
}

/// Parses what the store wrote. Its nesting was limited on the way in.
pub fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> serde_json::Result<T> {
    let mut deserializer = serde_json::Deserializer::from_str(json);
    deserializer.disable_recursion_limit();
    T::deserialize(&mut deserializer)
}

struct AttributesVisitor;

impl<'de> Visitor<'de> for AttributesVisitor {
    type Value = Attributes;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("attributes")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Attributes, A::Error> {
        let mut entries = Vec::with_capacity(12);
        while let Some((key, Whole(value))) = map.next_entry::<AttributeKey, Whole<Value>>()? {
            entries.push((key, value));
        }
        Ok(Attributes(entries))
    }
}

struct ValueVisitor;

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an attribute's value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Empty)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(flag.into())
    }

    fn visit_i64<E>(self, int: i64) -> Result<Value, E> {
        Ok(int.into())
    }

    fn visit_u64<E: de::Error>(self, int: u64) -> Result<Value, E> {
        i64::try_from(int).map(Value::Int).map_err(E::custom)
    }

    fn visit_f64<E>(self, double: f64) -> Result<Value, E> {
        Ok(double.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(Value::from_text(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(Whole(item)) = seq.next_element::<Whole<Value>>()? {
            items.push(item);
        }
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        use de::Error;
        Ok(match map.next_key()? {
            Some("double") => {
                Value::Double(map.next_value::<&str>()?.parse().map_err(Error::custom)?)
            }
            Some("bytes") => {
                let bytes = BASE64_STANDARD.decode(map.next_value::<&str>()?);
                Value::Bytes(bytes.map_err(Error::custom)?.into())
            }
            Some("map") => Value::Map(map.next_value::<Whole<Attributes>>()?.0),
            _ => return Err(Error::custom("a value of an unknown type")),
        })
    }
}
