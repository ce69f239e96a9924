//! Files into a zip, and back.

use std::collections::BTreeMap;
use std::error::Error;
use std::io::{Read, Write};

use flate2::Compression;
use flate2::bufread::DeflateDecoder;
use flate2::write::DeflateEncoder;
use rawzip::time::UtcDateTime;
use rawzip::{CompressionMethod, ZipArchive, ZipArchiveWriter, ZipSliceEntry};
use tracebaton_model::Timestamp;

use crate::{Fault, Problem};

/// What a bundle may unpack to.
const LARGEST: u64 = 4 << 30;

pub type Files = BTreeMap<String, Vec<u8>>;

pub fn pack(files: &Files, at: Timestamp) -> Vec<u8> {
    let modified = UtcDateTime::from_unix(at.since(Timestamp(0)).as_secs() as i64);
    let write = || -> Result<_, Box<dyn Error>> {
        let mut zip = ZipArchiveWriter::new(Vec::new());
        for (name, bytes) in files {
            let file = zip.new_file(name.as_str()).compression_method(CompressionMethod::DEFLATE);
            let (mut entry, checksum) = file.last_modified(modified).start()?;
            let mut writer = checksum.wrap(DeflateEncoder::new(&mut entry, Compression::default()));
            writer.write_all(bytes)?;
            let (deflater, descriptor) = writer.finish()?;
            deflater.finish()?;
            entry.finish(descriptor)?;
        }
        Ok(zip.finish()?)
    };
    write().expect("memory can always be written to")
}

/// Refuses a zip in which another tool might find other files.
pub fn unpack(zip: &[u8]) -> Result<Files, Problem> {
    let damaged = |cause: rawzip::Error| Problem::new(Fault::Unreadable, "the zip", cause);
    let archive = ZipArchive::from_slice(zip).map_err(damaged)?;
    let (mut entries, mut files, mut room) = (archive.entries(), Files::new(), LARGEST);
    while let Some(listed) = entries.next_entry().map_err(damaged)? {
        let name = String::from_utf8_lossy(listed.file_path().as_bytes()).into_owned();
        let unreadable = |cause: &str| Problem::new(Fault::Unreadable, &name, cause);
        let (entry, size) =
            (archive.get_entry(listed.wayfinder()), listed.uncompressed_size_hint());
        let entry = entry.map_err(damaged)?;
        if files.contains_key(&name)
            || entry.local_header().file_path().as_bytes() != name.as_bytes()
        {
            return Err(unreadable("the zip has more than one file under this name"));
        }
        room = room.checked_sub(size).ok_or_else(|| unreadable("the zip unpacks to over 4 GiB"))?;
        let bytes = read(&entry, listed.compression_method(), size);
        let bytes = bytes.map_err(|cause| unreadable(&cause.to_string()))?;
        if !(listed.is_dir() && bytes.is_empty()) {
            files.insert(name, bytes);
        }
    }
    Ok(files)
}

fn read(entry: &ZipSliceEntry, method: CompressionMethod, size: u64) -> std::io::Result<Vec<u8>> {
    let unpacked: Box<dyn Read> = match method {
        CompressionMethod::STORE => Box::new(entry.data()),
        _ => Box::new(DeflateDecoder::new(entry.data())),
    };
    let mut bytes = Vec::new();
    entry.verifying_reader(unpacked.take(size + 1)).read_to_end(&mut bytes).map(|_| bytes)
}
