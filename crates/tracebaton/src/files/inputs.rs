//! Paths into batches of records, with an account of whatever could not be read.

use std::fs::{self, File};
use std::io::{self, Read};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tracebaton_model::files::{self, Contents};
use tracebaton_model::{Batch, Record, Signal};
use walkdir::{DirEntry, WalkDir};

use crate::terminal::{self, format::count};

/// Prose and programs, whose examples would read as telemetry with errors in it.
const NEVER_TELEMETRY: [&str; 14] =
    ["md", "mdx", "rst", "html", "py", "js", "mjs", "ts", "rs", "go", "sh", "toml", "yaml", "yml"];

/// Smaller inputs are done before a progress bar could be read.
const WORTH_A_BAR: u64 = 16 << 20;

/// How many faults, and how many notes, are printed before the rest are only counted.
const MOST_FAULTS: usize = 20;
const MOST_NOTES: usize = 5;

/// Files, the files in folders, and `-` for standard input.
pub struct Inputs(Vec<Input>);

struct Input {
    path: PathBuf,
    /// `None` for a pipe. A file is read no further, even if an exporter is still adding to it.
    size: Option<u64>,
    in_folder: bool,
}

/// What reading the inputs came to.
#[derive(Default)]
pub struct Tally {
    pub spans: usize,
    pub logs: usize,
    /// Records, lines and files that could not be read.
    pub rejected: usize,
    faults: Vec<String>,
    notes: Vec<String>,
    /// The files in folders that are not telemetry.
    skipped: Vec<String>,
    /// Whether any file was in a form that can be read.
    recognised: bool,
}

impl Inputs {
    pub fn find(paths: &[PathBuf]) -> Result<Self> {
        let mut inputs = Vec::new();
        for path in paths {
            let unreadable = || format!("cannot read {}", path.display());
            let found = (path != "-").then(|| fs::metadata(path)).transpose();
            match found.with_context(unreadable)? {
                Some(folder) if folder.is_dir() => walk(path, &mut inputs)?,
                other => {
                    let size = other.filter(|it| it.is_file()).map(|file| file.len());
                    inputs.push(Input { path: path.clone(), size, in_folder: false });
                }
            }
        }
        Ok(Self(inputs))
    }

    pub fn can_be_read_again(&self) -> bool {
        self.0.iter().all(|input| input.size.is_some())
    }

    /// Calls `each` with the records in order, a batch at a time, until it breaks.
    pub fn read(
        &self,
        doing: &'static str,
        mut each: impl FnMut(Vec<Record>) -> ControlFlow<()>,
    ) -> Tally {
        let (bar, mut tally, mut stopped) = (self.progress_bar(doing), Tally::default(), false);
        for input in &self.0 {
            let (name, mut repaired) = (input.name(), 0);
            let contents = input.open().and_then(|source| {
                files::read(bar.wrap_read(source), |batch| {
                    repaired += batch.repaired;
                    tally.add(&name, &batch);
                    stopped = each(batch.records).is_break();
                    if stopped { Err(io::ErrorKind::BrokenPipe.into()) } else { Ok(()) }
                })
            });
            match contents {
                _ if stopped => break,
                Ok(Contents::Telemetry { ignored: 0 }) => {}
                Ok(Contents::Telemetry { ignored }) => tally.note(format!(
                    "{name}: left out {}: not a span, or a log with a trace, task or workflow id",
                    count(ignored, "item")
                )),
                Ok(Contents::Other(_)) if input.in_folder => {
                    tally.skipped.push(name.clone());
                }
                Ok(Contents::Other(why)) => tally.fault(format!("{name} is not telemetry: {why}")),
                Err(error) => tally.fault(format!("cannot read {name}: {error}")),
            }
            if repaired > 0 {
                let strings = count(repaired, "string");
                tally.note(format!("{name}: invalid Unicode in {strings} was replaced by U+FFFD"));
            }
        }
        tally
    }

    /// Drawn on standard error, if that is a terminal.
    fn progress_bar(&self, doing: &'static str) -> ProgressBar {
        let (bar, template) = match self.0.iter().map(|input| input.size).sum() {
            Some(..WORTH_A_BAR) => return ProgressBar::hidden(),
            Some(total) => (
                ProgressBar::new(total),
                "{msg} {wide_bar:.cyan} {bytes} of {total_bytes}, {eta} left",
            ),
            None => (ProgressBar::no_length(), "{msg} {bytes}, {bytes_per_sec}"),
        };
        let style = ProgressStyle::with_template(template).expect("the templates are valid");
        bar.with_style(style).with_message(doing).with_finish(ProgressFinish::AndClear)
    }
}

fn walk(folder: &Path, inputs: &mut Vec<Input>) -> Result<()> {
    let is_wanted = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(name.starts_with('.') || name == "node_modules")
    };
    let entries = WalkDir::new(folder).sort_by(|a, b| a.file_name().cmp(b.file_name()));
    for entry in entries.into_iter().filter_entry(is_wanted) {
        let path = entry?.into_path();
        let is_prose =
            path.extension().is_some_and(|it| NEVER_TELEMETRY.iter().any(|no| it == *no));
        // Follows a link to a file, but not into a folder, which could lead in a circle.
        if let Some(file) = fs::metadata(&path).ok().filter(|it| it.is_file() && !is_prose) {
            inputs.push(Input { path, size: Some(file.len()), in_folder: true });
        }
    }
    Ok(())
}

impl Input {
    fn name(&self) -> String {
        if self.path == *"-" { "standard input".into() } else { self.path.display().to_string() }
    }

    fn open(&self) -> io::Result<Box<dyn Read>> {
        if self.path == *"-" {
            return Ok(Box::new(io::stdin().lock()));
        }
        Ok(Box::new(File::open(&self.path)?.take(self.size.unwrap_or(u64::MAX))))
    }
}

impl Tally {
    fn add(&mut self, name: &str, batch: &Batch) {
        let spans = batch.records.iter().filter(|it| it.signal() == Signal::Traces).count();
        self.recognised = true;
        self.spans += spans;
        self.logs += batch.records.len() - spans;
        self.rejected += batch.rejected - batch.rejections.len();
        batch.rejections.iter().for_each(|error| self.fault(format!("{name}: {error}")));
    }

    fn fault(&mut self, fault: String) {
        self.rejected += 1;
        if self.faults.len() < MOST_FAULTS {
            self.faults.push(fault);
        }
    }

    pub fn note(&mut self, note: String) {
        self.notes.push(note);
    }

    /// Says on standard error what was skipped and rejected. Fails if nothing at all was read.
    pub fn report(&self) -> Result<()> {
        match &self.skipped[..] {
            [] => {}
            [name] => terminal::note(format_args!("skipped {name}, which is not telemetry")),
            all => terminal::note(format_args!(
                "skipped {} that are not telemetry: {}{}",
                count(all.len(), "file"),
                all[..all.len().min(MOST_NOTES)].join(", "),
                if all.len() > MOST_NOTES { ", ..." } else { "" }
            )),
        }
        self.notes.iter().take(MOST_NOTES).for_each(terminal::note);
        if let more @ 1.. = self.notes.len().saturating_sub(MOST_NOTES) {
            terminal::note(format_args!("and {}", count(more, "more such note")));
        }
        self.faults.iter().for_each(terminal::error);
        if let more @ 1.. = self.rejected - self.faults.len() {
            terminal::error(format_args!("and {}", count(more, "more such error")));
        }
        ensure!(
            self.recognised,
            "no telemetry found\n\
             tracebaton reads OTLP (protobuf, JSON or JSON Lines), Jaeger JSON, OpenTelemetry \
             Python's\nconsole output, and JSON Lines logs with a trace, task or workflow id."
        );
        ensure!(self.spans + self.logs > 0, "no telemetry found: not one record could be read");
        Ok(())
    }
}
