//! The hash that the SDKs take of a payload.

use jiter::{Jiter, Peek};
use sha2::{Digest, Sha256};
use tracebaton_model::const_hex;

use super::{quoted, strict};

pub fn sha256(bytes: &[u8]) -> String {
    const_hex::encode(Sha256::digest(bytes))
}

/// The RFC 8785 form of JSON text, except that integers beyond 2^53 keep every digit.
pub fn canonical(json: &str) -> Option<String> {
    let mut parser = Jiter::new(json.as_bytes());
    let first = parser.peek().ok()?;
    write(&mut parser, first, 0).filter(|_| parser.finish().is_ok())
}

fn write(parser: &mut Jiter, value: Peek, depth: usize) -> Option<String> {
    Some(match value {
        _ if depth > strict::DEEPEST => return None,
        Peek::String => quoted(parser.known_str().ok()?),
        Peek::Array => {
            let (mut items, mut next) = (String::from("["), parser.known_array().ok()?);
            while let Some(item) = next {
                items += &write(parser, item, depth + 1)?;
                next = parser.array_step().ok()?;
                items.extend(next.map(|_| ','));
            }
            items + "]"
        }
        Peek::Object => {
            let (mut members, mut next) =
                (Vec::new(), parser.known_object().ok()?.map(String::from));
            while let Some(key) = next {
                let member = parser.peek().ok()?;
                members.push((key, write(parser, member, depth + 1)?));
                next = parser.next_key().ok()?.map(String::from);
            }
            members.sort_by(|a, b| a.0.encode_utf16().cmp(b.0.encode_utf16()));
            let members = members.into_iter().map(|(key, value)| quoted(&key) + ":" + &value);
            format!("{{{}}}", members.collect::<Vec<_>>().join(","))
        }
        _ => {
            let start = parser.current_index();
            parser.known_skip(value).ok()?;
            let text = str::from_utf8(parser.slice_to_current(start)).ok()?;
            match value.is_num() && (text.contains(['.', 'e', 'E']) || text == "-0") {
                true => serde_json_canonicalizer::to_string(&text.parse::<f64>().ok()?).ok()?,
                false => text.into(),
            }
        }
    })
}
