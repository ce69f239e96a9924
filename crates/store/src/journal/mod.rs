//! The append-only log that makes records durable before they are acknowledged.
//!
//! In a cluster it is a [`stream`] for each partition. On one machine it is files, which one
//! thread writes. It takes every delivery that is waiting, writes them all and syncs once (group
//! commit), then hands them to the inbox in order.

mod format;
mod stream;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};

use tokio::sync::oneshot;
use tracebaton_model::Record;

pub use stream::Streams;

use crate::intake::{Delivery, Intake};
use crate::{Error, Project, Result, folder};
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

pub enum Journal {
    Files(mpsc::Sender<Command>),
    Stream(Box<Streams>),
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
        Ok((Self::Files(commands), files))
    }

    /// `screened` is the last erasure that the records were screened for.
    pub async fn append(
        &self,
        project: &Project,
        records: Vec<Record>,
        screened: i64,
    ) -> Result<()> {
        match self {
            Self::Files(writer) => {
                let delivery = Delivery::new(project.clone(), records);
                let frame = format::Frame::of(&delivery);
                ask(writer, |done| Command::Append { frame, delivery, done }).await
            }
            Self::Stream(streams) => streams.append(project, records, screened).await,
        }
    }

    /// Deletes what it can of all before `position`.
    pub async fn trim(&self, position: Position) -> Result<()> {
        match self {
            Self::Files(writer) => ask(writer, |done| Command::Trim { position, done }).await,
            Self::Stream(streams) => streams.trim(position).await,
        }
    }

    /// Ends the file being written, so that it can be deleted while deliveries go on.
    pub async fn close_file(&self) -> Result<()> {
        match self {
            Self::Files(writer) => ask(writer, |done| Command::CloseFile { done }).await,
            Self::Stream(_) => Ok(()),
        }
    }

    /// Whether a folder holds records that were acknowledged and may not be sealed.
    pub fn has_files(folder: &Path) -> bool {
        list(folder).is_ok_and(|files| !files.is_empty())
    }
}

async fn ask(
    writer: &mpsc::Sender<Command>,
    command: impl FnOnce(oneshot::Sender<Result<()>>) -> Command,
) -> Result<()> {
    let (done, outcome) = oneshot::channel();
    writer.send(command(done)).map_err(|_| Error::Closed)?;
    outcome.await.map_err(|_| Error::Closed)?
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
