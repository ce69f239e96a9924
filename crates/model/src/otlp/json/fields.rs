//! How OTLP/JSON spells ids, integers, enums and attribute values.

use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD, Engine};
use jiter::Peek;

use crate::json::{Json, Read, number};
use crate::{AttributeKey, Attributes, MAX_NESTING, Text, Timestamp, Value};

/// Calls `read` with the lowerCamelCase name of each field of a message.
#[inline]
pub fn message(json: &mut Json, mut read: impl FnMut(&mut Json, &str) -> Read<()>) -> Read<()> {
    json.object(|json, key| {
        let key = if key.bytes().any(|byte| byte == b'_') { camel_case(&key) } else { key };
        read(json, &key)?;
        json.blame(key);
        Ok(())
    })
}

fn camel_case(key: &str) -> Text {
    let previous = [' '].into_iter().chain(key.chars());
    let letters = previous.zip(key.chars()).filter(|(_, letter)| *letter != '_');
    letters.map(|(before, it)| if before == '_' { it.to_ascii_uppercase() } else { it }).collect()
}

/// An id in hexadecimal or base64; their lengths differ, so neither is mistaken for the other.
pub fn id<T: std::str::FromStr>(
    json: &mut Json,
    from_bytes: fn(&[u8]) -> Option<T>,
) -> Read<Option<T>> {
    let text = json.str()?;
    let padded = text.ends_with('=');
    Ok(if padded { base64(text).and_then(|bytes| from_bytes(&bytes)) } else { text.parse().ok() })
}

fn base64(text: &str) -> Option<Vec<u8>> {
    let url_safe = text.contains(['-', '_']);
    let engine = if url_safe { BASE64_URL_SAFE_NO_PAD } else { BASE64_STANDARD_NO_PAD };
    engine.decode(text.trim_end_matches('=')).ok()
}

pub fn unsigned<T: TryFrom<u64> + Default>(json: &mut Json) -> Read<T> {
    let whole = match json.digits()? {
        "" => Some(0),
        digits => digits.parse().ok().or_else(|| {
            // Such as 1.7e18, from a tool that held the number in a float.
            let float = digits.parse::<f64>().ok()?;
            (float.fract() == 0.0 && (0.0..u64::MAX as f64).contains(&float))
                .then_some(float as u64)
        }),
    };
    Ok(whole.and_then(|whole| whole.try_into().ok()).unwrap_or_else(|| {
        json.note("must be a whole number, not negative and not too large");
        T::default()
    }))
}

pub fn time(json: &mut Json) -> Read<Timestamp> {
    unsigned(json).map(Timestamp)
}

/// An enum by number or by name. One that this version does not know reads as the default.
pub fn variant<T: Default>(
    json: &mut Json,
    from_number: fn(u64) -> T,
    from_name: fn(&str) -> Option<T>,
) -> Read<T> {
    let text = json.digits()?;
    Ok(text.parse().ok().map(from_number).or_else(|| from_name(text)).unwrap_or_default())
}

/// A list of `KeyValue`s, or the plain object that some tools write in its place.
pub fn attributes(json: &mut Json, depth: usize) -> Read<Attributes> {
    if json.peek()? == Peek::Object {
        return json.plain_entries(depth);
    }
    let entry = |json: &mut Json| {
        let (mut key, mut found) = (None, Value::Empty);
        message(json, |json, field| match field {
            "key" => json.str().map(|text| key = Some(AttributeKey::from(text))),
            "value" => value(json, depth).map(|value| found = value),
            _ => json.skip(),
        })?;
        Ok((key.unwrap_or_else(|| "".into()), found))
    };
    json.list(entry).map(Attributes)
}

/// An `AnyValue`.
pub fn value(json: &mut Json, depth: usize) -> Read<Value> {
    let mut found = Value::Empty;
    message(json, |json, field| {
        found = match field {
            _ if json.peek()? == Peek::Null => return json.skip(),
            "stringValue" => Value::from_text(json.text()?),
            "boolValue" => Value::Bool(json.bool()?),
            "intValue" => valid(number(json.digits()?), json, "must be a number"),
            "doubleValue" => {
                valid(json.digits()?.parse().ok().map(Value::Double), json, "must be a number")
            }
            "bytesValue" => {
                let bytes = base64(json.str()?).map(|bytes| Value::Bytes(bytes.into()));
                valid(bytes, json, "must be base64")
            }
            "arrayValue" | "kvlistValue" if depth >= MAX_NESTING => json.too_deep()?,
            "arrayValue" => {
                Value::Array(values(json, |json| json.list(|json| value(json, depth + 1)))?)
            }
            "kvlistValue" => Value::Map(values(json, |json| attributes(json, depth + 1))?),
            _ => return json.skip(),
        };
        Ok(())
    })?;
    Ok(found)
}

fn valid(value: Option<Value>, json: &mut Json, rule: &'static str) -> Value {
    value.unwrap_or_else(|| {
        json.note(rule);
        Value::Empty
    })
}

/// The one field of an `ArrayValue` or a `KeyValueList`.
fn values<T: Default>(json: &mut Json, read: impl Fn(&mut Json) -> Read<T>) -> Read<T> {
    let mut found = T::default();
    message(json, |json, field| match field {
        "values" => read(json).map(|values| found = values),
        _ => json.skip(),
    })?;
    Ok(found)
}
