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
    // JSON need not escape DEL and the C1 controls, but terminals obey them.
    let escaped = memchr::memchr2(0x7f, 0xc2, json.as_bytes()).map(|_| {
        json.chars().fold(String::with_capacity(json.len()), |mut safe, c| {
            match c {
                '\u{7f}'..='\u{9f}' => safe.push_str(&format!("\\u{:04x}", u32::from(c))),
                _ => safe.push(c),
            }
            safe
        })
    });
    print(escaped.as_deref().unwrap_or(json).trim_end().as_bytes()).and_then(|()| print(b"\n"))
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
