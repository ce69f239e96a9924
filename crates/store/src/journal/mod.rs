//! The append-only log that makes records durable before they are acknowledged.
//!
//! One thread writes. It takes every delivery that is waiting, writes them all and syncs once
//! (group commit), then hands them to the inbox in order.

mod format;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};

use tokio::sync::oneshot;

use crate::intake::{Delivery, Intake};
use crate::{Error, Result, folder};
use writer::{Command, Writer};

/// A byte offset into all the journal's files, laid end to end.
pub type Position = u64;

/// One file of the journal, named after the position at which it starts.
#[derive(Clone)]
pub struct JournalFile {
    path: PathBuf,
    start: Position,
    end: Position,
}

impl JournalFile {
    /// The deliveries that it holds whole.
    pub fn read(&self) -> Result<Vec<Delivery>> {
        let bytes = std::fs::read(&self.path).map_err(Error::io(&self.path))?;
        format::read(&bytes, self.start, &self.path)
    }

    pub fn end(&self) -> Position {
        self.end
    }
}

pub struct Journal {
    commands: mpsc::Sender<Command>,
}

impl Journal {
    /// Also returns the files that an earlier run left, oldest first. Those are never appended to.
    pub fn open(
        folder: &Path,
        min_free_disk: Option<u64>,
        intake: Arc<Intake>,
    ) -> Result<(Self, Vec<JournalFile>)> {
        folder::create(folder)?;
        let files = list(folder).map_err(Error::io(folder))?;
        let disk = fs4::total_space(folder).map_err(Error::io(folder))?;
        let reserve = min_free_disk.unwrap_or((disk / 10).min(256 << 20));
        let writer = Writer::new(folder.into(), files.clone(), reserve, intake);
        let (commands, received) = mpsc::channel();
        let thread = std::thread::Builder::new().name("journal".into());
        thread.spawn(move || writer.run(&received)).map_err(Error::io(folder))?;
        Ok((Self { commands }, files))
    }

    pub async fn append(&self, delivery: Delivery) -> Result<()> {
        let frame = format::Frame::of(&delivery);
        self.ask(|done| Command::Append { frame, delivery, done }).await
    }

    /// Deletes the files that hold nothing from `position` on.
    pub async fn trim(&self, position: Position) -> Result<()> {
        self.ask(|done| Command::Trim { position, done }).await
    }

    /// Ends the file being written, so that it can be deleted while deliveries go on.
    pub async fn close_file(&self) -> Result<()> {
        self.ask(|done| Command::CloseFile { done }).await
    }

    async fn ask(
        &self,
        command: impl FnOnce(oneshot::Sender<Result<()>>) -> Command,
    ) -> Result<()> {
        let (done, outcome) = oneshot::channel();
        self.commands.send(command(done)).map_err(|_| Error::Closed)?;
        outcome.await.map_err(|_| Error::Closed)?
    }
}

fn list(folder: &Path) -> std::io::Result<Vec<JournalFile>> {
    let mut files = Vec::new();
    for entry in std::fs::read_dir(folder)? {
        let path = entry?.path();
        let name = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".log"));
        if let Some(start) = name.and_then(|name| name.parse().ok()) {
            files.push(JournalFile { start, end: start + path.metadata()?.len(), path });
        }
    }
    files.sort_by_key(|file| file.start);
    Ok(files)
}
