//! The files that people have, told apart by their content and read a piece at a time.
//!
//! A file is any number of wrappers (gzip, zstd, the Collector's length prefixes) around either
//! protobuf or a sequence of JSON documents. A bad piece costs only itself.

mod binary;
mod document;
mod jaeger;
mod log_line;
mod python;
mod spelling;
mod text;

use std::cell::Cell;
use std::io::{self, Read};

use crate::{Batch, DecodeError};

/// The largest piece that is held in memory whole: a JSON document or a resource's records.
const LARGEST_PIECE: usize = 1 << 30;
const TOO_LARGE: &str = "one piece of the file is larger than 1 GiB; write it in smaller batches";

/// A length-prefixed file of compressed messages, itself compressed, has this many.
const MOST_WRAPPERS: usize = 3;

/// Long conversations compress a thousandfold. A file that unpacks to far more is a bomb.
const MOST_UNPACKED_PER_BYTE: u64 = 10_000;
const ALWAYS_UNPACKED: u64 = 64 << 20;
const BOMB: &str = "it unpacks to more than 10,000 times its size";

/// What a file turned out to be.
#[derive(Debug, PartialEq, Eq)]
pub enum Contents {
    Telemetry {
        /// Entries that are well formed but are not spans, or logs with an id to join on.
        ignored: usize,
    },
    /// With the reason, as in "it holds no data".
    Other(String),
}

/// Calls `each` with every batch in `source`, and stops if that fails.
///
/// If `source` itself fails, as a truncated archive does, whatever came before is still delivered.
pub fn read(
    mut source: impl Read,
    mut each: impl FnMut(Batch) -> io::Result<()>,
) -> io::Result<Contents> {
    let mut sink = Sink {
        each: &mut each,
        is_telemetry: false,
        is_console: false,
        ignored: 0,
        doubtful: Batch::default(),
        frame: None,
    };
    unwrap(&mut source, &mut sink, 0, &Cell::new(ALWAYS_UNPACKED))?;
    sink.finish()
}

/// `credit` is how many more bytes may be unpacked, given how many of the file have been read.
fn unwrap(
    source: &mut dyn Read,
    sink: &mut Sink,
    wrappers: usize,
    credit: &Cell<u64>,
) -> io::Result<()> {
    let mut source = UntilError { source, error: None, is_file: wrappers == 0, credit };
    let mut head = Vec::new();
    (&mut source).take(16 << 10).read_to_end(&mut head)?;
    let mut whole = head.as_slice().chain(&mut source);
    let inner = |source: &mut dyn Read, sink: &mut Sink| unwrap(source, sink, wrappers + 1, credit);
    let result = match head[..] {
        _ if wrappers > MOST_WRAPPERS => Err(io::Error::other("it is compressed too many times")),
        [0x1f, 0x8b, ..] => inner(&mut flate2::read::MultiGzDecoder::new(whole), sink),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => inner(&mut zstd::Decoder::new(whole)?, sink),
        [0..=8, _, _, _, b'\n' | b'{' | 0x28, ..] => binary::read_frames(&mut whole, sink, inner),
        // A request starts with the same byte as a blank line, but text never holds the other one.
        [0x0a, ..] if head.contains(&0x12) => binary::read_protobuf(&mut whole, sink),
        _ => text::read(&mut whole, sink),
    };
    source.error.map_or(result, Err)
}

/// Ends quietly at the first error, and keeps it.
struct UntilError<'a> {
    source: &'a mut dyn Read,
    error: Option<io::Error>,
    is_file: bool,
    credit: &'a Cell<u64>,
}

impl Read for UntilError<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.error.is_none() {
            match self.source.read(buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => self.error = Some(error),
                Ok(count) if self.is_file => {
                    self.credit
                        .update(|it| it.saturating_add(count as u64 * MOST_UNPACKED_PER_BYTE));
                    return Ok(count);
                }
                Ok(count) if count as u64 > self.credit.get() => {
                    self.error = Some(io::Error::other(BOMB));
                }
                Ok(count) => {
                    self.credit.update(|it| it - count as u64);
                    return Ok(count);
                }
            }
        }
        Ok(0)
    }
}

/// Where batches go, and what is known of the file so far.
struct Sink<'a> {
    each: &'a mut dyn FnMut(Batch) -> io::Result<()>,
    is_telemetry: bool,
    /// Console output has the program's own printing between its spans.
    is_console: bool,
    ignored: usize,
    /// Unreadable pieces, which are faults only if the rest of the file is telemetry.
    doubtful: Batch,
    /// The number of the length-prefixed message being read.
    frame: Option<usize>,
}

impl Sink<'_> {
    fn deliver(&mut self, mut batch: Batch) -> io::Result<()> {
        self.is_telemetry = true;
        batch.rejections.iter_mut().for_each(|error| place_in(self.frame, error));
        (self.each)(batch)
    }

    /// Reports a piece that was plainly meant as telemetry.
    fn reject(&mut self, error: DecodeError) -> io::Result<()> {
        self.deliver(Batch { rejected: 1, rejections: vec![error], ..Batch::default() })
    }

    fn doubt(&mut self, mut error: DecodeError) {
        place_in(self.frame, &mut error);
        self.doubtful.reject(error);
    }

    fn finish(self) -> io::Result<Contents> {
        if !self.is_telemetry {
            return Ok(Contents::Other(match self.doubtful.rejections.first() {
                _ if self.ignored > 0 => "it holds no spans, and no logs with an id".into(),
                Some(error) => error.to_string(),
                None => "it holds no data".into(),
            }));
        }
        if self.doubtful.rejected > 0 && !self.is_console {
            (self.each)(self.doubtful)?;
        }
        Ok(Contents::Telemetry { ignored: self.ignored })
    }
}

fn place_in(frame: Option<usize>, error: &mut DecodeError) {
    if let Some(frame) = frame {
        error.place = format!("message {frame}, {}", error.place);
    }
}
