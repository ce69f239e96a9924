//! Protobuf requests, and the length prefixes that the Collector's file exporter puts around them.

use std::io::{self, BufReader, Read};

use super::{LARGEST_PIECE, Sink, TOO_LARGE};
use crate::otlp::protobuf;
use crate::{DecodeError, Receipt};

const CUT_SHORT: &str = "the file ends in the middle of a message";

/// Calls `read` on each message that follows a 32-bit big-endian length.
pub fn read_frames(
    source: &mut dyn Read,
    sink: &mut Sink,
    read: impl Fn(&mut dyn Read, &mut Sink) -> io::Result<()>,
) -> io::Result<()> {
    let mut source = BufReader::new(source);
    for number in 1.. {
        let mut prefix = Vec::new();
        if (&mut source).take(4).read_to_end(&mut prefix)? == 0 {
            break;
        }
        let length = prefix.try_into().map_or(u32::MAX, u32::from_be_bytes);
        let mut frame = (&mut source).take(length.into());
        sink.frame = Some(number);
        read(&mut frame, sink)?;
        sink.frame = None;
        io::copy(&mut frame, &mut io::sink())?;
        if frame.limit() > 0 {
            sink.doubt(DecodeError { place: format!("message {number}"), cause: CUT_SHORT.into() });
        }
    }
    Ok(())
}

/// Reads one request, or several joined end to end, a resource's records at a time.
pub fn read_protobuf(source: &mut dyn Read, sink: &mut Sink) -> io::Result<()> {
    let (mut source, mut piece, mut offset) = (BufReader::new(source), Vec::new(), 0);
    for index in 0.. {
        offset += piece.len();
        let fault =
            |cause: &str| DecodeError { place: format!("byte {offset}"), cause: cause.into() };
        if let Err(cause) = next_group(&mut source, &mut piece)? {
            return sink.reject(fault(cause));
        }
        if piece.is_empty() {
            break;
        }
        let Some(signal) = protobuf::signal_of(&piece) else {
            sink.ignored += 1;
            continue;
        };
        // The decoder saw this group as a request's first.
        let renumber = |error: &mut DecodeError| {
            error.place = error.place.replacen("[0]", &format!("[{index}]"), 1);
        };
        match protobuf::decode(signal, &piece, &Receipt::default()) {
            Ok(mut batch) => {
                batch.rejections.iter_mut().for_each(renumber);
                sink.deliver(batch)?;
            }
            Err(mut error) => {
                renumber(&mut error);
                sink.reject(error)?;
            }
        }
    }
    Ok(())
}

/// Replaces `piece` with the request's next field, key and length included; empty at the end.
fn next_group(source: &mut impl Read, piece: &mut Vec<u8>) -> io::Result<Result<(), &'static str>> {
    piece.clear();
    let mut take = |count: usize, piece: &mut Vec<u8>| source.take(count as u64).read_to_end(piece);
    if take(1, piece)? == 0 {
        return Ok(Ok(()));
    }
    while take(1, piece)? == 1 && piece.len() < 10 && piece[piece.len() - 1] >= 0x80 {}
    Ok(match (piece[0], prost::decode_length_delimiter(&piece[1..])) {
        (0x0a, Ok(length)) if length > LARGEST_PIECE => Err(TOO_LARGE),
        (0x0a, Ok(length)) if take(length, piece)? == length => Ok(()),
        (0x0a, _) => Err(CUT_SHORT),
        _ => Err("not valid OTLP protobuf from here on"),
    })
}
