//! Everything that commands print.
//!
//! Telemetry is written by others, so text reaches the terminal only through a [`Line`], which
//! escapes control characters, or as JSON. Colour is dropped unless the output is a terminal.

pub mod format;
mod line;
mod page;

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result};

pub use line::Line;
pub use page::Page;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const AGENT: Style = AnsiColor::Cyan.on_default().bold();
pub const HANDOFF: Style = AnsiColor::Magenta.on_default();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const INFO: Style = AnsiColor::Blue.on_default().bold();
pub const WARNING: Style = AnsiColor::Yellow.on_default().bold();
pub const ERROR: Style = AnsiColor::Red.on_default().bold();

static CLOSED: AtomicBool = AtomicBool::new(false);

/// Whether the reader of standard output has gone, as `head` does. Printing is then skipped, so a
/// command still ends with its own status; one that never ends should ask.
pub fn is_closed() -> bool {
    CLOSED.load(Ordering::Relaxed)
}

/// Writes bytes as they are, so they must be safe for a terminal or bound for a file.
pub fn print(bytes: &[u8]) -> Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(bytes).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
            CLOSED.store(true, Ordering::Relaxed);
            Ok(())
        }
        written => written.context("cannot write to standard output"),
    }
}

/// Prints a value as one line of JSON.
pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    print_json_text(&serde_json::to_string(value)?)
}

/// Prints JSON, or JSON Lines, with a final newline.
pub fn print_json_text(json: &str) -> Result<()> {
    // JSON need not escape these, but terminals obey them.
    let is_control = |c: char| matches!(c, '\u{7f}'..='\u{9f}');
    let mut safe = String::with_capacity(json.len() + 1);
    let mut copied = 0;
    for (at, control) in json.char_indices().filter(|(_, c)| is_control(*c)) {
        safe.extend([&json[copied..at], &format!("\\u{:04x}", u32::from(control))]);
        copied = at + control.len_utf8();
    }
    safe.extend([json[copied..].trim_end(), "\n"]);
    print(safe.as_bytes())
}

pub fn note(text: impl Display) {
    tell(Line::of(INFO, "note: ").text(text));
}

pub fn error(text: impl Display) {
    // The first line says what is wrong, and any others what to do about it.
    for (index, line) in text.to_string().lines().enumerate() {
        tell(Line::of(ERROR, if index == 0 { "error: " } else { "       " }).text(line));
    }
}

fn tell(line: Line) {
    // With standard error closed there is nowhere left to say so.
    let _ = writeln!(anstream::stderr(), "{}", line.render(true));
}
