//! Canonical JSON, made by reordering what `serde_json` writes.
//!
//! Going through `serde_json::Value` would widen an `f32` and round an `i128`, so that the hash would
//! not be that of the text which travels.

use std::{cell::RefCell, cmp::Ordering, fmt::Write as _, io, ops::Range};

use serde::Serialize;
use serde_json::{Serializer, Value, ser::Formatter};

use crate::HashForm;

pub(crate) fn json<T: Serialize + ?Sized>(value: &T, form: HashForm) -> serde_json::Result<String> {
    let text = RefCell::new(Vec::with_capacity(256));
    let python = form == HashForm::PythonSorted;
    let formatter = Canonical { text: &text, python, members: Vec::new(), objects: Vec::new() };
    value.serialize(&mut Serializer::with_formatter(Shared(&text), formatter))?;
    let text = String::from_utf8(text.into_inner()).expect("serde_json writes UTF-8");
    Ok(if python { ascii(text) } else { text })
}

/// JSON text with nothing that a header could not carry.
pub(crate) fn ascii(json: String) -> String {
    if json.bytes().fold(0, u8::max) < 0x7f {
        return json;
    }
    json.encode_utf16().fold(String::new(), |mut text, unit| {
        match unit {
            ..0x7f => text.push(char::from(unit as u8)),
            _ => write!(text, "\\u{unit:04x}").expect("a string grows"),
        }
        text
    })
}

struct Shared<'a>(&'a RefCell<Vec<u8>>);

impl io::Write for Shared<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.borrow_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Member {
    key: Range<usize>,
    end: usize,
}

struct Canonical<'a> {
    text: &'a RefCell<Vec<u8>>,
    python: bool,
    /// The members of all open objects.
    members: Vec<Member>,
    /// Where each open object's members begin.
    objects: Vec<usize>,
}

impl Canonical<'_> {
    fn position(&self) -> usize {
        self.text.borrow().len()
    }
}

impl Formatter for Canonical<'_> {
    fn begin_object<W: io::Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        self.objects.push(self.members.len());
        writer.write_all(b"{")
    }

    fn begin_object_key<W: io::Write + ?Sized>(
        &mut self,
        writer: &mut W,
        first: bool,
    ) -> io::Result<()> {
        writer.write_all(if first { b"" } else { b"," })?;
        let start = self.position();
        self.members.push(Member { key: start..start, end: start });
        Ok(())
    }

    fn end_object_key<W: io::Write + ?Sized>(&mut self, _: &mut W) -> io::Result<()> {
        self.members.last_mut().expect("a key has begun").key.end = self.position();
        Ok(())
    }

    fn end_object_value<W: io::Write + ?Sized>(&mut self, _: &mut W) -> io::Result<()> {
        self.members.last_mut().expect("a key has begun").end = self.position();
        Ok(())
    }

    fn end_object<W: io::Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        let first = self.objects.pop().expect("an object has begun");
        sort(&mut self.text.borrow_mut(), &mut self.members[first..], self.python);
        self.members.truncate(first);
        writer.write_all(b"}")
    }

    fn write_f32<W: io::Write + ?Sized>(&mut self, writer: &mut W, value: f32) -> io::Result<()> {
        self.write_number_str(writer, &format!("{value:e}"))
    }

    fn write_f64<W: io::Write + ?Sized>(&mut self, writer: &mut W, value: f64) -> io::Result<()> {
        match self.python {
            true => writer.write_all(python_float(value).as_bytes()),
            false => writer.write_all(ryu_js::Buffer::new().format_finite(value).as_bytes()),
        }
    }

    fn write_number_str<W: io::Write + ?Sized>(
        &mut self,
        writer: &mut W,
        number: &str,
    ) -> io::Result<()> {
        if !number.contains(['.', 'e', 'E']) && number != "-0" {
            return writer.write_all(number.as_bytes());
        }
        let value = number.parse::<f64>().ok().filter(|value| value.is_finite());
        self.write_f64(writer, value.ok_or_else(|| io::Error::other("a number is out of range"))?)
    }

    fn write_raw_fragment<W: io::Write + ?Sized>(
        &mut self,
        writer: &mut W,
        fragment: &str,
    ) -> io::Result<()> {
        let form = if self.python { HashForm::PythonSorted } else { HashForm::Jcs };
        writer.write_all(json(&serde_json::from_str::<Value>(fragment)?, form)?.as_bytes())
    }
}

/// Sorts the members that end `text`. Of two with one key the last stays, as it would for a parser.
fn sort(text: &mut Vec<u8>, members: &mut [Member], python: bool) {
    let order =
        |a: &Member, b: &Member| compare_keys(&text[a.key.clone()], &text[b.key.clone()], python);
    if members.is_sorted_by(|a, b| order(a, b).is_lt()) {
        return;
    }
    let start = members[0].key.start;
    members.sort_by(order);
    let mut sorted = Vec::with_capacity(text.len() - start + 1);
    for member in members.chunk_by(|a, b| order(a, b).is_eq()).filter_map(<[Member]>::last) {
        sorted.extend_from_slice(&text[member.key.start..member.end]);
        sorted.push(b',');
    }
    text.truncate(start);
    text.extend_from_slice(&sorted[..sorted.len() - 1]);
}

/// Compares keys that are still quoted and escaped: by UTF-16 unit, or for Python by code point.
fn compare_keys(a: &[u8], b: &[u8], python: bool) -> Ordering {
    if [a, b].iter().all(|key| key.is_ascii() && !key.contains(&b'\\')) {
        return a[..a.len() - 1].cmp(&b[..b.len() - 1]);
    }
    let [a, b] =
        [a, b].map(|key| serde_json::from_slice::<String>(key).expect("serde_json wrote the key"));
    if python { a.cmp(&b) } else { a.encode_utf16().cmp(b.encode_utf16()) }
}

/// Python's `repr`: the same digits as ECMAScript's, with an exponent below 1e-4 and from 1e16.
fn python_float(value: f64) -> String {
    let sign = if value.is_sign_negative() { "-" } else { "" };
    let mut buffer = ryu_js::Buffer::new();
    let text = buffer.format_finite(value.abs());
    if value == 0.0 || (1e-4..1e16).contains(&value.abs()) {
        return format!("{sign}{text}{}", if text.contains('.') { "" } else { ".0" });
    }
    let (mantissa, exponent) = text.split_once('e').unwrap_or((text, "0"));
    let digits = mantissa.replace('.', "");
    let leading_zeros = digits.len() - digits.trim_start_matches('0').len();
    let shift = mantissa.find('.').unwrap_or(mantissa.len()) as i32 - 1 - leading_zeros as i32;
    let exponent = exponent.parse::<i32>().expect("ryu wrote the exponent") + shift;
    let (first, rest) = digits.trim_matches('0').split_at(1);
    format!("{sign}{first}{}{rest}e{exponent:+03}", if rest.is_empty() { "" } else { "." })
}
