//! Finds the messages in a reply as its bytes pass: the whole body, or each server-sent event.

use http::HeaderMap;

use super::{MOST_KEPT, headers};

#[derive(Default)]
pub struct Framing {
    is_stream: bool,
    /// The bytes still to come, if the reply states its length.
    remaining: Option<u64>,
    /// The body, or the event's data so far followed by the line being read.
    held: Vec<u8>,
    line_start: usize,
    line_length: usize,
    after_return: bool,
    /// The message is too large to hold.
    overflowed: bool,
}

impl Framing {
    pub fn new(headers: &HeaderMap) -> Self {
        let media_type = headers::text(headers, "content-type").map(headers::media_type);
        Self {
            is_stream: media_type.is_some_and(|it| it.eq_ignore_ascii_case("text/event-stream")),
            remaining: headers::text(headers, "content-length").and_then(|it| it.parse().ok()),
            ..Self::default()
        }
    }

    pub fn is_stream(&self) -> bool {
        self.is_stream
    }

    /// Whether all the bytes that the reply announced have come.
    pub fn is_complete(&self) -> bool {
        self.remaining == Some(0)
    }

    /// Calls `found` with each message that the chunk completes, or with `None` for one too large.
    pub fn read(&mut self, mut chunk: &[u8], mut found: impl FnMut(Option<&[u8]>)) {
        self.remaining = self.remaining.map(|it| it.saturating_sub(chunk.len() as u64));
        while self.is_stream
            && let Some(end) = memchr::memchr2(b'\r', b'\n', chunk)
        {
            if !(self.after_return && end == 0 && chunk[0] == b'\n') {
                self.hold(&chunk[..end]);
                self.end_line(&mut found);
            }
            self.after_return = chunk[end] == b'\r';
            chunk = &chunk[end + 1..];
        }
        self.after_return &= chunk.is_empty();
        self.hold(chunk);
    }

    /// The reply has ended. An event that has not is dropped, as clients drop it.
    pub fn end(&mut self, mut found: impl FnMut(Option<&[u8]>)) {
        if !self.is_stream {
            self.end_message(&mut found);
        }
    }

    fn hold(&mut self, bytes: &[u8]) {
        self.line_length += bytes.len();
        self.overflowed |= self.held.len() + bytes.len() > MOST_KEPT;
        if !self.overflowed {
            self.held.extend_from_slice(bytes);
        }
    }

    fn end_line(&mut self, found: &mut impl FnMut(Option<&[u8]>)) {
        const DATA: &[u8] = b"data:";
        let line = &mut self.held[self.line_start..];
        if self.line_length == 0 {
            self.end_message(found);
        } else if line.starts_with(DATA) {
            // The data is JSON, to which a line break is only a space.
            line[..DATA.len()].fill(b' ');
        } else {
            self.held.truncate(self.line_start);
        }
        (self.line_start, self.line_length) = (self.held.len(), 0);
    }

    fn end_message(&mut self, found: &mut impl FnMut(Option<&[u8]>)) {
        match self.held.trim_ascii() {
            _ if self.overflowed => found(None),
            b"" => {}
            message => found(Some(message)),
        }
        self.held.clear();
        self.overflowed = false;
    }
}
