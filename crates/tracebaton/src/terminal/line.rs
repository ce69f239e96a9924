//! One line of styled text that is safe to print.

use std::fmt::{Display, Write};

use anstyle::Style;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::{DIM, PLAIN};

#[derive(Clone, Default, PartialEq)]
pub struct Line(Vec<(Style, String)>);

impl Line {
    pub fn of(style: Style, text: impl Display) -> Self {
        Self::default().styled(style, text)
    }

    pub fn plain(text: impl Display) -> Self {
        Self::of(PLAIN, text)
    }

    pub fn styled(mut self, style: Style, text: impl Display) -> Self {
        let text = escape(text.to_string());
        if !text.is_empty() {
            self.0.push((style, text));
        }
        self
    }

    pub fn text(self, text: impl Display) -> Self {
        self.styled(PLAIN, text)
    }

    pub fn then(mut self, more: Self) -> Self {
        self.0.extend(more.0);
        self
    }

    /// Adds `more` after a gap, unless it is empty.
    pub fn beside(self, more: Self) -> Self {
        if more.is_empty() { self } else { self.text("  ").then(more) }
    }

    /// The parts that are not empty, with dots between them.
    pub fn dotted(parts: impl IntoIterator<Item = Self>) -> Self {
        let parts = parts.into_iter().filter(|part| !part.is_empty());
        parts.reduce(|line, part| line.styled(DIM, " · ").then(part)).unwrap_or_default()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn width(&self) -> usize {
        self.0.iter().map(|(_, text)| text.width()).sum()
    }

    /// Breaks the line at spaces. A word wider than `width` is left whole, so ids can be copied.
    pub(super) fn wrap(self, width: usize) -> Vec<Self> {
        let (mut lines, mut line, mut used, mut at_space) = (Vec::new(), Self::default(), 0, false);
        for (style, text) in &self.0 {
            for word in text.split_inclusive(' ') {
                if at_space && word != " " && used + word.trim_end().width() > width {
                    lines.push(std::mem::take(&mut line));
                    used = 0;
                }
                match line.0.last_mut() {
                    Some((last, text)) if last == style => text.push_str(word),
                    _ => line.0.push((*style, word.into())),
                }
                (used, at_space) = (used + word.width(), word.ends_with(' '));
            }
        }
        lines.push(line);
        lines
    }

    /// Ends the line with an ellipsis if it is wider than `width`.
    pub fn cut(mut self, width: usize) -> Self {
        if self.width() <= width {
            return self;
        }
        let mut used = 0;
        for (_, text) in &mut self.0 {
            text.retain(|c| {
                used += c.width().unwrap_or(0);
                used < width
            });
        }
        self.styled(DIM, "…")
    }

    pub(super) fn render(&self, coloured: bool) -> String {
        let mut out = String::new();
        let last = self.0.iter().rposition(|(_, text)| !text.trim_end().is_empty());
        for (index, (style, text)) in self.0.iter().enumerate().take(last.map_or(0, |it| it + 1)) {
            let style = if coloured { *style } else { PLAIN };
            let text = if Some(index) == last { text.trim_end() } else { text };
            write!(out, "{style}{text}{style:#}").expect("a string takes any text");
        }
        out
    }
}

/// Spells out whatever could move the cursor, start a line or reorder the text around it.
fn escape(text: String) -> String {
    let is_unsafe =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_unsafe) {
        return text;
    }
    text.chars().fold(String::new(), |mut safe, c| {
        if is_unsafe(c) {
            safe.extend(c.escape_default())
        } else {
            safe.push(c)
        }
        safe
    })
}
