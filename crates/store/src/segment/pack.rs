//! The content pack: a header, then one zstd frame for each extent.
//!
//! A frame holds the content values of the extent's spans and then of its logs, each record's in
//! the order of `Record::for_each_content`, as protobuf `AnyValue`s. Each model call repeats the
//! conversation so far, so a workflow's content compresses far better together than span by span.

use std::io;
use std::ops::Range;

use tracebaton_model::otlp::protobuf;
use tracebaton_model::{Record, Value, Withheld};
use zstd::bulk::Compressor;
use zstd::zstd_safe::CParameter;

use super::rows::Failure;
use crate::FORMAT_VERSION;

pub struct PackWriter {
    pack: Vec<u8>,
    values: Vec<u8>,
    compressor: Compressor<'static>,
}

impl PackWriter {
    const HEADER_SIZE: usize = 8;

    pub fn new() -> io::Result<Self> {
        let mut compressor = Compressor::new(3)?;
        compressor.set_parameter(CParameter::ChecksumFlag(true))?;
        let pack = [*b"TBCP", FORMAT_VERSION.to_le_bytes()].concat();
        Ok(Self { pack, values: Vec::new(), compressor })
    }

    /// Adds the content of one extent, and says where it lies.
    pub fn add(&mut self, records: &[&Record]) -> io::Result<Range<u64>> {
        let (start, mut any_left) = (self.pack.len() as u64, false);
        self.values.clear();
        for record in records {
            record.for_each_content(|value| {
                any_left |= !matches!(value, Value::Withheld(Withheld::Expired));
                protobuf::encode_value(value, &mut self.values);
            });
        }
        if any_left {
            self.pack.extend(self.compressor.compress(&self.values)?);
        }
        Ok(start..self.pack.len() as u64)
    }

    pub fn finish(self) -> Option<Vec<u8>> {
        (self.pack.len() > Self::HEADER_SIZE).then_some(self.pack)
    }
}

/// Puts an extent's content back into its records. With no frame, the content has expired.
pub fn fill(records: &mut [Record], frame: Option<&[u8]>) -> Result<(), Failure> {
    let mut values = match frame {
        Some(frame) => Some(protobuf::decode_values(&decompress(frame)?)?.into_iter()),
        None => None,
    };
    let mut short = false;
    for record in records {
        record.for_each_content_mut(|slot| {
            if matches!(slot, Value::Withheld(_)) {
                let value = values.as_mut().map(Iterator::next);
                short |= matches!(value, Some(None));
                *slot = value.flatten().unwrap_or(Value::Withheld(Withheld::Expired));
            }
        });
    }
    if short || values.is_some_and(|values| values.len() > 0) {
        return Err("its content does not fit its records".into());
    }
    Ok(())
}

fn decompress(frame: &[u8]) -> io::Result<Vec<u8>> {
    // Sizes are written in the frame, and no extent comes near this one.
    let size = zstd::zstd_safe::get_frame_content_size(frame).ok().flatten().unwrap_or(0);
    zstd::bulk::decompress(frame, size.min(u32::MAX.into()) as usize)
}
