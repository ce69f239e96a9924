//! Lines and tables, fitted to the terminal and printed together.

use std::io;

use anstream::{AutoStream, ColorChoice};
use anyhow::Result;

use super::{DIM, Line};

/// Prose is hard to read when it is wider than this, or narrower than that.
const WIDEST_PROSE: usize = 120;
const NARROWEST_PROSE: usize = 30;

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

    /// Aligned columns under a header, which may be empty. The last column wraps.
    pub fn table(&mut self, indent: usize, header: &[&str], mut rows: Vec<Vec<Line>>) {
        if !header.is_empty() {
            rows.insert(0, header.iter().map(|title| Line::of(DIM, title)).collect());
        }
        let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
        for (cell, column) in rows.iter().flat_map(|row| row.iter().zip(0..)) {
            widths[column] = cell.width().max(widths[column]);
        }
        for mut row in rows {
            let last = row.pop().unwrap_or_default();
            let cells = row.into_iter().zip(&widths).filter(|(_, width)| **width > 0);
            let start = cells.fold(Line::plain(" ".repeat(indent)), |line, (cell, width)| {
                let padding = " ".repeat(width - cell.width() + 2);
                line.then(cell).text(padding)
            });
            let rest = Line::plain(" ".repeat(start.width()));
            self.hanging(start, &rest, last);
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
