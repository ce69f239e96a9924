//! The bytes of a journal file. Integers are little-endian.
//!
//! ```text
//! file     "TBJL"  version: u32  marker: [u8; 8]  frame...
//! frame    marker  length: u32  crc32: u32  payload
//! payload  received_at: u64  origin: u8  project  credential  traces  logs
//! ```
//!
//! The last four are a `u32` length and that many bytes; `traces` and `logs` are OTLP protobuf
//! requests. The marker lets a reader find the next frame after a damaged one. It is random for
//! each file, so that no record can pose as a frame.

use std::hash::{BuildHasher, RandomState};
use std::path::Path;

use bytes::{Buf, BufMut};
use tracebaton_model::otlp::protobuf;
use tracebaton_model::{Origin, Receipt, Signal, Timestamp};

use super::Position;
use crate::intake::Delivery;
use crate::{Error, FORMAT_VERSION, Result};

const MAGIC: &[u8; 4] = b"TBJL";
const HEADER_SIZE: usize = 16;
const SIGNALS: [Signal; 2] = [Signal::Traces, Signal::Logs];

pub type Marker = [u8; 8];

/// The start of a new file, and its marker.
pub fn header() -> (Vec<u8>, Marker) {
    let marker = RandomState::new().hash_one(()).to_le_bytes();
    ([MAGIC, &FORMAT_VERSION.to_le_bytes()[..], &marker].concat(), marker)
}

pub struct Frame(Vec<u8>);

impl Frame {
    pub fn of(delivery: &Delivery) -> Self {
        let receipt = delivery.records[0].receipt();
        let mut out = Vec::with_capacity(delivery.weight);
        out.put_bytes(0, HEADER_SIZE);
        out.put_u64_le(receipt.at.0);
        out.put_u8(receipt.origin as u8);
        put_part(&mut out, |out| out.put_slice(delivery.project.as_str().as_bytes()));
        put_part(&mut out, |out| out.put_slice(receipt.credential.as_bytes()));
        for signal in SIGNALS {
            put_part(&mut out, |out| protobuf::encode(signal, &delivery.records, out));
        }
        let (header, payload) = out.split_at_mut(HEADER_SIZE);
        let mut fields = &mut header[size_of::<Marker>()..];
        fields.put_u32_le(payload.len() as u32);
        fields.put_u32_le(crc32fast::hash(payload));
        Self(out)
    }

    pub fn marked(&mut self, marker: Marker) -> &[u8] {
        self.0[..marker.len()].copy_from_slice(&marker);
        &self.0
    }
}

fn put_part(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    out.put_u32_le(0);
    let start = out.len();
    write(out);
    let length = (out.len() - start) as u32;
    out[start - 4..start].copy_from_slice(&length.to_le_bytes());
}

/// Every whole frame of a file. A frame cut short at the end was never acknowledged.
pub fn read(file: &[u8], start: Position, path: &Path) -> Result<Vec<Delivery>> {
    let Some((header, _)) = file.split_first_chunk::<HEADER_SIZE>() else { return Ok(Vec::new()) };
    let (found, marker) = ((&header[4..]).get_u32_le(), &header[8..]);
    // A file whose first sync never finished can come back as zeroes.
    if file.iter().all(|byte| *byte == 0) {
        return Ok(Vec::new());
    }
    if !header.starts_with(MAGIC) {
        if frame(&file[HEADER_SIZE..]).is_none() {
            let cause = "it does not start as a journal file; move it away to start without it";
            return Err(Error::damaged(path.display())(cause));
        }
        tracing::error!("{}: its header is damaged, but its requests are read", path.display());
    } else if found != FORMAT_VERSION {
        return Err(Error::Format { what: path.display().to_string(), found });
    }
    let (mut deliveries, mut offset) = (Vec::new(), HEADER_SIZE);
    while offset < file.len() {
        if let Some((mut delivery, size)) = frame(&file[offset..]) {
            delivery.place = start + offset as u64..start + (offset + size) as u64;
            delivery.replayed = true;
            deliveries.push(delivery);
            offset += size;
        } else if let Some(skipped) = memchr::memmem::find(&file[offset + 1..], marker) {
            tracing::error!("{}: skipped a damaged request at byte {offset}", path.display());
            offset += 1 + skipped;
        } else {
            tracing::warn!("{}: ignored an unfinished request at byte {offset}", path.display());
            break;
        }
    }
    Ok(deliveries)
}

pub fn frame(bytes: &[u8]) -> Option<(Delivery, usize)> {
    let mut rest = bytes.get(size_of::<Marker>()..)?;
    let (length, checksum) = (rest.try_get_u32_le().ok()? as usize, rest.try_get_u32_le().ok()?);
    let mut payload = rest.get(..length).filter(|it| crc32fast::hash(it) == checksum)?;

    let at = Timestamp(payload.try_get_u64_le().ok()?);
    let origin =
        *[Origin::Telemetry, Origin::ControlPoint].get(payload.try_get_u8().ok()? as usize)?;
    let mut part = || {
        let length = payload.try_get_u32_le().ok()? as usize;
        payload.split_off(..length)
    };
    let project = str::from_utf8(part()?).ok()?.parse().ok()?;
    let receipt = Receipt { at, origin, credential: str::from_utf8(part()?).ok()?.into(), seal: 0 };
    let mut records = Vec::new();
    for signal in SIGNALS {
        // What was acknowledged must read back, whatever it takes.
        let batch = protobuf::decode_within(signal, part()?, &receipt, usize::MAX);
        records.append(&mut batch.ok()??.records);
    }
    Some((Delivery::new(project, records), HEADER_SIZE + length))
}
