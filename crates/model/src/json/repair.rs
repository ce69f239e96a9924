//! Broken Unicode, which exporters write whenever they cut a string in the middle of a character.

use std::mem;

/// The JSON with U+FFFD for each lone surrogate and invalid byte sequence, and the number of
/// strings that changed. `None` if none did.
pub fn repair(json: &[u8]) -> Option<(Vec<u8>, usize)> {
    let (mut out, mut strings, mut changed) = (Vec::with_capacity(json.len()), 0, false);
    for chunk in json.utf8_chunks() {
        let mut rest = chunk.valid().as_bytes();
        while let Some(at) = memchr::memchr2(b'\\', b'"', rest) {
            let kept = match (code_unit(rest, at), code_unit(rest, at + 6)) {
                (Some(0xD800..0xDC00), Some(0xDC00..0xE000)) => at + 12,
                (Some(0xD800..0xE000), _) => {
                    out.extend_from_slice(&rest[..at]);
                    out.extend_from_slice(br"\ufffd");
                    (rest, changed) = (&rest[at + 6..], true);
                    continue;
                }
                _ if rest[at] == b'"' => {
                    strings += usize::from(mem::take(&mut changed));
                    at + 1
                }
                _ => rest.len().min(at + 2),
            };
            out.extend_from_slice(&rest[..kept]);
            rest = &rest[kept..];
        }
        out.extend_from_slice(rest);
        if !chunk.invalid().is_empty() {
            out.extend_from_slice("\u{fffd}".as_bytes());
            changed = true;
        }
    }
    strings += usize::from(changed);
    (strings > 0).then_some((out, strings))
}

/// The value of the `\uXXXX` escape at `at`.
fn code_unit(json: &[u8], at: usize) -> Option<u16> {
    let digits = json.get(at..at + 6)?.strip_prefix(br"\u")?;
    const_hex::decode_to_array(digits).ok().map(u16::from_be_bytes)
}
