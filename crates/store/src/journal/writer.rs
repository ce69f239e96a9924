//! The thread that owns the journal's files.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use tokio::sync::oneshot;
use tracebaton_model::{Origin, Record};

use super::format::{self, Frame, Marker};
use super::{JournalFile, Position};
use crate::intake::{Delivery, Intake};
use crate::{Error, Result, folder};

/// A file is closed once it is this long, so that it can be deleted.
const FILE_SIZE: u64 = 16 << 20;

/// How long a delivery that is in no hurry waits to share a sync.
const LINGER: Duration = Duration::from_millis(2);

type Done = oneshot::Sender<Result<()>>;

pub enum Command {
    Append { frame: Frame, delivery: Delivery, done: Done },
    Trim { position: Position, done: Done },
    CloseFile { done: Done },
}

impl Command {
    /// No call waits for the gateway's spans, but the next call's decision would wait for their sync.
    fn can_linger(&self) -> bool {
        let Self::Append { delivery, .. } = self else { return false };
        let span = delivery.records.first().and_then(Record::as_span);
        span.is_some_and(|span| span.receipt.origin == Origin::ControlPoint)
    }
}

pub struct Writer {
    folder: PathBuf,
    /// Oldest first. The last is the one being appended to, if any is.
    files: Vec<JournalFile>,
    current: Option<(File, Marker)>,
    head: Position,
    /// The end of the last delivery handed on. What lies beyond was never acknowledged.
    delivered: Position,
    /// The free disk space that is kept for sealing, retention and erasure.
    reserve: u64,
    intake: Arc<Intake>,
}

impl Writer {
    pub fn new(
        folder: PathBuf,
        files: Vec<JournalFile>,
        reserve: u64,
        intake: Arc<Intake>,
    ) -> Self {
        let head = files.last().map_or(0, |file| file.end.max(file.start + 1));
        let delivered = files.last().map_or(0, |file| file.end);
        Self { folder, files, current: None, head, delivered, reserve, intake }
    }

    pub fn run(mut self, commands: &mpsc::Receiver<Command>) {
        while let Ok(first) = commands.recv() {
            let (mut waiting, deadline) = (vec![first], Instant::now() + LINGER);
            while waiting.last().is_some_and(Command::can_linger)
                && let Ok(next) = commands.recv_timeout(deadline.duration_since(Instant::now()))
            {
                waiting.push(next);
            }
            let mut group = Vec::new();
            for command in waiting.into_iter().chain(commands.try_iter()) {
                match command {
                    Command::Append { frame, delivery, done } => {
                        group.push((frame, delivery, done))
                    }
                    Command::CloseFile { done } => {
                        self.current = None;
                        let _ = done.send(Ok(()));
                    }
                    Command::Trim { position, done } => {
                        let _ = done.send(self.trim(position).map_err(Error::io(&self.folder)));
                    }
                }
            }
            if !group.is_empty() {
                self.commit(group);
            }
        }
    }

    fn commit(&mut self, mut group: Vec<(Frame, Delivery, Done)>) {
        let (free, reserve) =
            (fs4::available_space(&self.folder).unwrap_or(u64::MAX), self.reserve);
        let written = (free >= reserve).then(|| self.write(&mut group).map_err(Arc::new));
        for (_, delivery, done) in group {
            let outcome = match &written {
                None => Err(Error::DiskFull { free, reserve }),
                Some(Err(cause)) => {
                    Err(Error::Io { path: self.folder.clone(), cause: cause.clone() })
                }
                Some(Ok(())) => {
                    self.delivered = delivery.place.end;
                    self.intake.deliver(delivery);
                    Ok(())
                }
            };
            // A sender that has hung up will retry, and the repeat is recognised.
            let _ = done.send(outcome);
        }
    }

    /// After a failed write or sync the file's state is unknown, so it is never used again.
    fn write(&mut self, group: &mut [(Frame, Delivery, Done)]) -> io::Result<()> {
        let (mut file, marker) = self.current.take().map_or_else(|| self.create(), Ok)?;
        for (frame, delivery, _) in group {
            delivery.place = self.put(&mut file, frame.marked(marker))?;
        }
        file.sync_data()?;
        if self.files.last().is_some_and(|last| last.end - last.start < FILE_SIZE) {
            self.current = Some((file, marker));
        }
        Ok(())
    }

    fn create(&mut self) -> io::Result<(File, Marker)> {
        let path = self.folder.join(format!("{:020}.log", self.head));
        let mut file = File::create_new(&path)?;
        self.files.push(JournalFile { path, start: self.head, end: self.head });
        let (header, marker) = format::header();
        self.put(&mut file, &header)?;
        folder::sync(&self.folder)?;
        Ok((file, marker))
    }

    fn put(&mut self, file: &mut File, bytes: &[u8]) -> io::Result<std::ops::Range<Position>> {
        let start = self.head;
        self.head += bytes.len() as u64;
        self.files.last_mut().expect("a file is open").end = self.head;
        file.write_all(bytes).map(|()| start..self.head)
    }

    fn trim(&mut self, position: Position) -> io::Result<()> {
        let position = if position >= self.delivered { self.head } else { position };
        let sealed = self.files.partition_point(|file| file.end <= position);
        if sealed == self.files.len() {
            self.current = None;
        }
        for _ in 0..sealed {
            std::fs::remove_file(&self.files[0].path)?;
            self.files.remove(0);
        }
        if sealed > 0 { folder::sync(&self.folder) } else { Ok(()) }
    }
}
