//! Finds the JSON documents in text: one, one a line, several in a row, or an array of them.

use std::io::{self, Read};

use jiter::{Jiter, JiterErrorType, JsonErrorType, Peek};

use super::document::{Documents, List};
use super::{LARGEST_PIECE, Sink, TOO_LARGE};
use crate::DecodeError;
use crate::json::{Syntax, repair};

/// How much is read at a time. A longer document is read by its items if it is a list.
const CHUNK: usize = 4 << 20;

/// Keys that show a broken document to have been telemetry.
const TELLTALES: [&str; 6] =
    ["\"resourceSpans", "\"resourceLogs", "\"batches", "\"traceID", "\"traceId", "\"trace_id"];

pub fn read(source: &mut dyn Read, sink: &mut Sink) -> io::Result<()> {
    let mut source = encoding_rs_io::DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(source);
    let mut window = Window::new(&mut source);
    window.extend()?;
    if window.rest().iter().take(8).any(|byte| *byte == 0) {
        sink.doubt(window.fault("neither text nor OTLP protobuf"));
        return Ok(());
    }
    Splitter { window, sink, documents: Documents::default(), arrays: 0, inside: None }.run()
}

struct Splitter<'a, 'b> {
    window: Window<'a>,
    sink: &'a mut Sink<'b>,
    documents: Documents,
    /// How many arrays of documents are open.
    arrays: usize,
    /// The list of the long document being read by its items, and that document's column.
    inside: Option<(List, usize)>,
}

impl Splitter<'_, '_> {
    fn run(mut self) -> io::Result<()> {
        while let Some(byte) = self.window.skip_space()? {
            match (byte, self.window.rest()[1..].trim_ascii_start().first()) {
                (b'{', _) => self.document()?,
                (b',', _) => self.window.advance(1),
                (b'[', None | Some(b'{' | b']')) => {
                    self.arrays += 1;
                    self.window.advance(1);
                }
                (b']', _) if self.inside.take().is_some() => self.leave_list()?,
                (b']', _) => {
                    self.arrays = self.arrays.saturating_sub(1);
                    self.window.advance(1);
                }
                // A comment, or the fence of a pasted code block.
                (b'#', _) | (b'/', Some(b'/')) | (b'`', Some(b'`')) => self.window.skip_line()?,
                _ => {
                    self.sink.doubt(self.window.fault("not a JSON object"));
                    self.window.skip_line()?;
                }
            }
        }
        if self.sink.is_telemetry && (self.arrays > 0 || self.inside.is_some()) {
            self.sink.reject(self.window.fault("the file ends inside an array"))?;
        }
        self.documents.flush(self.sink)
    }

    fn document(&mut self) -> io::Result<()> {
        if self.window.rest().len() < CHUNK && !self.window.ended {
            self.window.extend()?;
        }
        loop {
            let (rest, list) = (self.window.rest(), self.inside.map(|(list, _)| list));
            let error = match self.documents.read(rest, list, self.window.line, self.sink) {
                Ok(length) => {
                    self.window.advance(length);
                    return self.documents.flush_if_full(self.sink);
                }
                Err(error) => error,
            };
            // An escape sequence is at most twelve bytes, so an error there may be the window's.
            let may_continue = is_unicode(&error) || error.index + 12 >= rest.len();
            let held = rest.len();
            if is_unicode(&error)
                && let Some(count) = self.window.repair()
            {
                self.documents.batch.repaired += count;
            } else if !may_continue || self.window.ended {
                return self.skip_broken(&error);
            } else if self.enter_list() {
                return Ok(());
            } else if held >= LARGEST_PIECE {
                return Err(io::Error::other(self.window.fault(TOO_LARGE)));
            } else {
                self.window.extend()?;
            }
        }
    }

    /// Steps into a document that starts with a list of telemetry.
    fn enter_list(&mut self) -> bool {
        let mut parser = Jiter::new(self.window.rest());
        let list = parser.next_object().ok().flatten().and_then(List::named);
        let list = list.filter(|_| self.inside.is_none() && parser.peek() == Ok(Peek::Array));
        let Some(list) = list else { return false };
        self.inside = Some((list, self.window.column));
        self.window.advance(parser.current_index() + 1);
        true
    }

    fn leave_list(&mut self) -> io::Result<()> {
        self.window.advance(1);
        match self.window.skip_space()? {
            Some(b'}') => self.window.advance(1),
            // The document's other fields are read as a document of their own.
            Some(b',') => {
                self.window.bytes[self.window.at] = b'{';
                let ignored = self.sink.ignored;
                self.document()?;
                self.sink.ignored = ignored;
            }
            _ => self.sink.doubt(self.window.fault("not valid JSON: expected `,` or `}`")),
        }
        Ok(())
    }

    /// Reports a broken document, and moves to where the next one probably starts.
    fn skip_broken(&mut self, error: &Syntax) -> io::Result<()> {
        let read = &self.window.rest()[..error.index.min(self.window.rest().len())];
        let first_line = read.split(|byte| *byte == b'\n').next().unwrap_or(read);
        let is_indented = read.get(first_line.len() + 1).is_some_and(|next| {
            first_line.trim_ascii_end() == b"{" || matches!(next, b' ' | b'\t')
        });
        // A line that is cut short runs on into the next, but the fault is its own.
        let broken = if is_indented { read } else { first_line };
        let ends_its_line = matches!(self.window.rest().get(first_line.len()), None | Some(b'\n'));
        let (line, column) = self.window.place_after(broken);
        let fault = DecodeError {
            place: format!("line {line}, column {}", column + 1),
            cause: match broken.len() < read.len() || ends_its_line {
                true if !is_indented => "not valid JSON: the line is cut short".into(),
                _ => format!("not valid JSON: {}", error.error_type),
            },
        };
        let holds = |key: &&str| memchr::memmem::find(broken, key.as_bytes()).is_some();
        let is_expected = self.inside.is_some() || (is_indented && self.sink.is_telemetry);
        if is_expected || TELLTALES.iter().any(holds) {
            self.sink.reject(fault)?;
        } else {
            self.sink.doubt(fault);
        }

        let start = self.inside.take().map_or(self.window.column, |(_, column)| column);
        self.window.skip_line()?;
        while let Some(byte) = self.window.skip_space()? {
            if !is_indented || (matches!(byte, b'{' | b',') && self.window.column <= start) {
                return Ok(());
            }
            self.window.skip_line()?;
        }
        self.arrays = 0;
        Ok(())
    }
}

fn is_unicode(error: &Syntax) -> bool {
    matches!(
        error.error_type,
        JiterErrorType::JsonError(
            JsonErrorType::InvalidUnicodeCodePoint
                | JsonErrorType::LoneLeadingSurrogateInHexEscape
                | JsonErrorType::UnexpectedEndOfHexEscape
        )
    )
}

/// The part of the text that is in memory, and a place in it.
struct Window<'a> {
    source: &'a mut dyn Read,
    ended: bool,
    bytes: Vec<u8>,
    at: usize,
    /// From 1.
    line: usize,
    /// From 0.
    column: usize,
}

impl<'a> Window<'a> {
    fn new(source: &'a mut dyn Read) -> Self {
        Self { source, ended: false, bytes: Vec::new(), at: 0, line: 1, column: 0 }
    }

    fn rest(&self) -> &[u8] {
        &self.bytes[self.at..]
    }

    fn fault(&self, cause: &str) -> DecodeError {
        DecodeError { place: format!("line {}", self.line), cause: cause.into() }
    }

    /// Reads more. It grows by a factor, so that parsing a long document again stays linear.
    fn extend(&mut self) -> io::Result<()> {
        self.bytes.drain(..std::mem::take(&mut self.at));
        let wanted = self.bytes.len().max(CHUNK);
        self.ended = self.source.take(wanted as u64).read_to_end(&mut self.bytes)? < wanted;
        Ok(())
    }

    fn place_after(&self, passed: &[u8]) -> (usize, usize) {
        let line = self.line + memchr::memchr_iter(b'\n', passed).count();
        let column = memchr::memrchr(b'\n', passed).map(|at| passed.len() - at - 1);
        (line, column.unwrap_or(self.column + passed.len()))
    }

    fn advance(&mut self, length: usize) {
        (self.line, self.column) = self.place_after(&self.rest()[..length]);
        self.at += length;
    }

    /// Moves to the next byte that matters, and returns it. Joined files have inner BOMs.
    fn skip_space(&mut self) -> io::Result<Option<u8>> {
        loop {
            let next = self.rest().trim_ascii_start();
            let next = next.strip_prefix("\u{feff}".as_bytes()).unwrap_or(next);
            match self.rest().len() - next.len() {
                0 if next.len() < 3 && !self.ended => self.extend()?,
                0 => return Ok(next.first().copied()),
                length => self.advance(length),
            }
        }
    }

    fn skip_line(&mut self) -> io::Result<()> {
        loop {
            let end = memchr::memchr2(b'\n', b'\r', self.rest());
            self.advance(end.unwrap_or(self.rest().len()));
            if end.is_some() || self.ended {
                return Ok(());
            }
            self.extend()?;
        }
    }

    /// Mends the Unicode of the whole strings ahead, and says how many changed.
    fn repair(&mut self) -> Option<usize> {
        let whole = self.at..=self.at + memchr::memrchr(b'"', self.rest())?;
        let (mended, count) = repair(&self.bytes[whole.clone()])?;
        self.bytes.splice(whole, mended);
        Some(count)
    }
}
