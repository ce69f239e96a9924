//! A frame as messages, since NATS limits their size. Integers are little-endian.
//!
//! ```text
//! message  frame id: u64  last erasure screened for: i64  index: u32  count: u32  bytes
//! ```
//!
//! Padding is all zeroes. Pieces of different frames may be interleaved, and a node may die
//! between two pieces, in which case the frame was never acknowledged.

use std::time::{Duration, SystemTime};

use bytes::{Buf, BufMut, Bytes};
use foldhash::HashMap;

const HEADER_SIZE: usize = 24;
/// Far longer than an acknowledged frame can take to publish.
pub const GIVE_UP_AFTER: Duration = super::TIMEOUT.saturating_mul(2);

pub fn cut(frame: &[u8], screened: i64, message_size: usize) -> Vec<Bytes> {
    let pieces = frame.chunks(message_size - HEADER_SIZE);
    let count = pieces.len() as u32;
    let id = if count > 1 { u64::from_le_bytes(tracebaton_ledger::random()) } else { 0 };
    let message = |(piece, index): (&[u8], u32)| {
        let mut message = Vec::with_capacity(HEADER_SIZE + piece.len());
        message.put_u64_le(id);
        message.put_i64_le(screened);
        message.put_u32_le(index);
        message.put_u32_le(count);
        message.put_slice(piece);
        message.into()
    };
    pieces.zip(0..).map(message).collect()
}

/// Puts frames together again.
#[derive(Default)]
pub struct Assembly(HashMap<u64, Unfinished>);

struct Unfinished {
    sequence: u64,
    at: SystemTime,
    pieces: Vec<Bytes>,
}

impl Assembly {
    /// The frame that this message completes, and the last erasure that it was screened for. `at`
    /// is by the stream's clock, so a reader's own delays give nothing up.
    pub fn add(
        &mut self,
        mut message: Bytes,
        sequence: u64,
        at: SystemTime,
    ) -> Option<(Bytes, i64)> {
        self.0.retain(|_, frame| at < frame.at + GIVE_UP_AFTER);
        let (id, screened) = (message.try_get_u64_le().ok()?, message.try_get_i64_le().ok()?);
        let (index, count) = (message.try_get_u32_le().ok()?, message.try_get_u32_le().ok()?);
        if count <= 1 {
            return (count == 1).then_some((message, screened));
        }
        if index == 0 {
            self.0.insert(id, Unfinished { sequence, at, pieces: Vec::new() });
        }
        // Without its start, the frame was sealed and trimmed, or given up.
        let frame = self.0.get_mut(&id).filter(|it| it.pieces.len() == index as usize)?;
        frame.pieces.push(message);
        let whole = if index + 1 == count { self.0.remove(&id) } else { None };
        whole.map(|frame| (frame.pieces.concat().into(), screened))
    }

    /// The first message of an unfinished frame, which must stay in the stream.
    pub fn first_needed(&self) -> Option<u64> {
        self.0.values().map(|frame| frame.sequence).min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interleaved_frames_come_whole_and_an_unfinished_one_is_given_up() {
        let frames = [vec![1; 100], vec![2; 50], vec![3; 5]];
        let [a, b, c] = [0, 1, 2].map(|index| cut(&frames[index], index as i64, HEADER_SIZE + 40));
        let (mut assembly, now) = (Assembly::default(), SystemTime::UNIX_EPOCH);
        let messages = [&a[0], &b[0], &c[0], &a[1], &b[1], &Bytes::from(vec![0; 64])];
        let added = messages.into_iter().zip(1..);
        let whole: Vec<_> =
            added.filter_map(|(it, at)| assembly.add(it.clone(), at, now)).collect();
        assert_eq!(whole, [(frames[2].clone().into(), 2), (frames[1].clone().into(), 1)]);
        assert_eq!(assembly.first_needed(), Some(1));
        assert_eq!(assembly.add(a[2].clone(), 7, now + GIVE_UP_AFTER), None);
        assert_eq!(assembly.first_needed(), None);
    }
}
