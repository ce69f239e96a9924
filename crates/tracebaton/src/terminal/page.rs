//! Lines and tables, fitted to the terminal and printed together.

use std::io;

use anstream::{AutoStream, ColorChoice};
use anyhow::Result;

use super::{DIM, Line};

/// Prose is hard to read when it is wider than this, or narrower than that.
const WIDEST_PROSE: usize = 120;
const NARROWEST_PROSE: usize = 30;

/// A table's last column gets at least the room for an id, which cannot be wrapped.
const ID_WIDTH: usize = 32;

#[derive(Clone)]
pub struct Page {
    text: String,
    coloured: bool,
    /// `None` for a file or a pipe, which gets whole lines to search.
    width: Option<usize>,
}

impl Default for Page {
    fn default() -> Self {
        Self {
            text: String::new(),
            coloured: AutoStream::auto(io::stdout()).current_choice() != ColorChoice::Never,
            width: terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0.into()),
        }
    }
}

impl Page {
    /// A line of prose, wrapped.
    pub fn line(&mut self, line: Line) {
        self.hanging(Line::default(), &Line::default(), line);
    }

    /// Text that will be copied, such as a key, and so is never wrapped.
    pub fn unbroken(&mut self, line: Line) {
        self.push(&line);
    }

    pub fn indented(&mut self, columns: usize, line: Line) {
        let indent = Line::plain(" ".repeat(columns));
        self.hanging(indent.clone(), &indent, line);
    }

    /// Wraps `body`, with `first` before its first line and `rest` before the others.
    pub fn hanging(&mut self, mut first: Line, rest: &Line, body: Line) {
        let Some(width) = self.width else { return self.push(&first.then(body)) };
        let room = width.min(WIDEST_PROSE).saturating_sub(rest.width()).max(NARROWEST_PROSE);
        for part in body.wrap(room) {
            self.push(&std::mem::replace(&mut first, rest.clone()).then(part));
        }
    }

    /// An empty line, except at the top of the page or after another.
    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    /// Another page's lines, after a gap.
    pub fn section(&mut self, other: &Self) {
        self.gap();
        self.text.push_str(&other.text);
    }

    /// Aligned columns under a header, which may be empty. The last column wraps, and those that
    /// do not fit go on to another line.
    pub fn table(&mut self, indent: usize, header: &[&str], mut rows: Vec<Vec<Line>>) {
        if !header.is_empty() {
            rows.insert(0, header.iter().map(|title| Line::of(DIM, title)).collect());
        }
        let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
        for (cell, column) in rows.iter().flat_map(|row| row.iter().zip(0..)) {
            widths[column] = cell.width().max(widths[column]);
        }
        for row in rows {
            let (mut line, last) = (Line::plain(" ".repeat(indent)), row.len().saturating_sub(1));
            for (column, cell) in row.into_iter().enumerate() {
                let width = widths[column];
                let needed = if column == last { width.min(ID_WIDTH) } else { width };
                if column > 0 && self.width.is_some_and(|room| line.width() + needed > room) {
                    self.push(&std::mem::replace(&mut line, Line::plain(" ".repeat(indent + 2))));
                }
                if column == last {
                    let rest = Line::plain(" ".repeat(line.width()));
                    if !(cell.is_empty() && line == rest) {
                        self.hanging(line, &rest, cell);
                    }
                    break;
                }
                let padding = if width == 0 { 0 } else { width - cell.width() + 2 };
                line = line.then(cell).text(" ".repeat(padding));
            }
        }
    }

    /// Prints what has been added since the last time.
    pub fn print(&mut self) -> Result<()> {
        super::print(std::mem::take(&mut self.text).as_bytes())
    }

    fn push(&mut self, line: &Line) {
        self.text.extend([&line.render(self.coloured), "\n"]);
    }
}
