//! Protobuf fields, without a schema.

use prost::encoding::{WireType, decode_varint, encode_key, encode_varint};

/// Why bytes are not a protobuf message.
pub type Malformed = &'static str;

const CUT_SHORT: Malformed = "a field runs past the end of its message";

pub enum Field<'a> {
    Varint(u64),
    Fixed64(u64),
    Fixed32(u32),
    Bytes(&'a [u8]),
}

/// The fields of one message, each with its number.
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    #[inline(always)]
    pub fn next(&mut self) -> Result<Option<(u64, Field<'a>)>, Malformed> {
        if self.0.is_empty() {
            return Ok(None);
        }
        let key = self.varint()?;
        let field = match key & 7 {
            _ if key >> 3 == 0 => return Err("a field has the number 0"),
            0 => Field::Varint(self.varint()?),
            1 => Field::Fixed64(u64::from_le_bytes(self.fixed()?)),
            2 => {
                let length = usize::try_from(self.varint()?).map_err(|_| CUT_SHORT)?;
                Field::Bytes(self.0.split_off(..length).ok_or(CUT_SHORT)?)
            }
            5 => Field::Fixed32(u32::from_le_bytes(self.fixed()?)),
            _ => return Err("a field has an unknown wire type"),
        };
        Ok(Some((key >> 3, field)))
    }

    /// How many fields have this number, so that a list is allocated once.
    pub fn count(self, number: u64) -> usize {
        self.readable().filter(|(found, _)| *found == number).count()
    }

    /// The fields before the first malformed one.
    pub fn readable(mut self) -> impl Iterator<Item = (u64, Field<'a>)> {
        std::iter::from_fn(move || self.next().ok().flatten())
    }

    #[inline(always)]
    fn varint(&mut self) -> Result<u64, Malformed> {
        match self.0 {
            [byte @ ..0x80, rest @ ..] => {
                self.0 = rest;
                Ok((*byte).into())
            }
            _ => decode_varint(&mut self.0).map_err(|_| "a number is malformed or cut short"),
        }
    }

    fn fixed<const N: usize>(&mut self) -> Result<[u8; N], Malformed> {
        let (bytes, rest) = self.0.split_first_chunk().ok_or(CUT_SHORT)?;
        self.0 = rest;
        Ok(*bytes)
    }
}

/// Appends fields to a buffer. The `optional_` methods leave out default values.
pub struct Writer<'a>(pub &'a mut Vec<u8>);

impl Writer<'_> {
    pub fn varint(&mut self, number: u32, value: u64) {
        encode_key(number, WireType::Varint, self.0);
        encode_varint(value, self.0);
    }

    pub fn fixed64(&mut self, number: u32, value: u64) {
        encode_key(number, WireType::SixtyFourBit, self.0);
        self.0.extend_from_slice(&value.to_le_bytes());
    }

    #[inline]
    pub fn bytes(&mut self, number: u32, value: &[u8]) {
        self.header(number, value.len());
        self.0.extend_from_slice(value);
    }

    /// Starts a field of `length` bytes, which the caller then writes.
    #[inline]
    pub fn header(&mut self, number: u32, length: usize) {
        if number < 16 && length < 0x80 {
            self.0.extend_from_slice(&[(number << 3 | 2) as u8, length as u8]);
        } else {
            encode_key(number, WireType::LengthDelimited, self.0);
            encode_varint(length as u64, self.0);
        }
    }

    pub fn optional_varint(&mut self, number: u32, value: impl Into<u64>) {
        match value.into() {
            0 => {}
            value => self.varint(number, value),
        }
    }

    pub fn optional_fixed32(&mut self, number: u32, value: u32) {
        if value != 0 {
            encode_key(number, WireType::ThirtyTwoBit, self.0);
            self.0.extend_from_slice(&value.to_le_bytes());
        }
    }

    pub fn optional_bytes(&mut self, number: u32, value: impl AsRef<[u8]>) {
        if !value.as_ref().is_empty() {
            self.bytes(number, value.as_ref());
        }
    }

    /// Writes a nested message in one pass: its length is filled in afterwards, as a varint
    /// padded to five bytes, which every protobuf reader accepts.
    pub fn message(&mut self, number: u32, write: impl FnOnce(&mut Self)) {
        encode_key(number, WireType::LengthDelimited, self.0);
        self.0.extend_from_slice(&[0; 5]);
        let start = self.0.len();
        write(self);
        let length = self.0.len() - start;
        for (index, byte) in self.0[start - 5..start].iter_mut().enumerate() {
            let more = if index < 4 { 0x80 } else { 0 };
            *byte = (length >> (7 * index)) as u8 & 0x7f | more;
        }
    }
}
