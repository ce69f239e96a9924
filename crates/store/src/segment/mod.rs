//! Immutable objects that hold sealed workflows. `docs/storage.md` describes the format.
//!
//! A segment is a set of objects with one id, `PROJECT/PART/ID.EXTENSION`. Within it, the records
//! that one workflow had when it was sealed lie together as an [`Extent`], so reading a workflow
//! touches a page or two of each column and one frame of the content pack.

mod checksums;
mod conversation;
pub mod derived;
mod filter;
mod json;
mod pack;
mod reader;
mod remainder;
pub mod rows;
mod table;
pub mod words;
mod writer;

use std::collections::HashSet;
use std::ops::{Range, RangeInclusive};
use std::path::Path;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, future, stream};
use object_store::local::LocalFileSystem;
use object_store::path::Path as ObjectPath;
use object_store::{ObjectStore, ObjectStoreExt};
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use tracebaton_ledger::Hash;
use tracebaton_model::{Text, Timestamp};

pub use derived::{Reading, ReadingRows, Version};
pub use filter::Blocks;
pub use remainder::{KeptReading, Remainder};
pub use writer::{Draft, Entry};

use crate::privacy::Screen;
use crate::{Error, Project, Result, folder};

/// The number that stands for a workflow inside the store. Unlike its id, it is small.
pub type Number = i64;
pub type SegmentId = i64;

/// What the catalog knows of a segment.
#[derive(Debug, Clone)]
pub struct Segment {
    pub id: SegmentId,
    pub project: Project,
    /// The memory that its records would hold.
    pub weight: usize,
    /// The earliest and latest [`tracebaton_model::Record::time`] in it.
    pub times: (Timestamp, Timestamp),
    /// The earliest and latest receipt in it.
    pub received: (Timestamp, Timestamp),
    pub label_blocks: Blocks,
    pub content_blocks: Blocks,
}

impl Segment {
    /// Whether it may hold a record that started then.
    pub fn overlaps(&self, times: &RangeInclusive<Timestamp>) -> bool {
        self.times.0 <= *times.end() && *times.start() <= self.times.1
    }
}

/// Where the records of one workflow lie in one segment.
#[derive(Debug, Clone)]
pub struct Extent {
    pub segment: SegmentId,
    /// Its place among the segment's extents.
    pub ordinal: u32,
    pub workflow: Number,
    pub spans: Range<u64>,
    pub logs: Range<u64>,
    /// Bytes of the content pack. Empty if there was no content, or none is left.
    pub content: Range<u64>,
}

/// A service and the name of one of its spans.
pub type Operation = (Text, Text);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Part {
    Spans,
    Logs,
    Workflows,
    Handoffs,
    Findings,
    Content,
    LabelWords,
    ContentWords,
}

impl Part {
    pub const ALL: [Self; 8] = [
        Self::Spans,
        Self::Logs,
        Self::Workflows,
        Self::Handoffs,
        Self::Findings,
        Self::Content,
        Self::LabelWords,
        Self::ContentWords,
    ];

    pub fn path(self, project: &Project, id: SegmentId) -> ObjectPath {
        let (folder, extension) = match self {
            Self::Spans => ("spans", "parquet"),
            Self::Logs => ("logs", "parquet"),
            Self::Workflows => ("workflows", "parquet"),
            Self::Handoffs => ("handoffs", "parquet"),
            Self::Findings => ("findings", "parquet"),
            Self::Content => ("content", "pack"),
            Self::LabelWords => ("label-words", "filter"),
            Self::ContentWords => ("content-words", "filter"),
        };
        format!("{project}/{folder}/{id:012}.{extension}").into()
    }
}

pub struct Segments {
    objects: Arc<dyn ObjectStore>,
    footers:
        quick_cache::sync::Cache<(SegmentId, Part), (checksums::CheckedFile, ArrowReaderMetadata)>,
    pub screen: Arc<Screen>,
}

impl Segments {
    pub fn open(folder: &Path) -> Result<Self> {
        folder::create(folder)?;
        remove_unfinished_uploads(folder)?;
        Self::inspect(folder)
    }

    /// Changes nothing, so a server may be using the folder.
    pub fn inspect(folder: &Path) -> Result<Self> {
        let objects = Arc::new(LocalFileSystem::new_with_prefix(folder)?.with_fsync(true));
        Ok(Self { objects, footers: quick_cache::sync::Cache::new(1024), screen: Arc::default() })
    }

    /// Writes a segment's objects. It exists only once the catalog lists it.
    pub async fn put(&self, draft: &mut Draft) -> Result<()> {
        let Segment { project, id, .. } = &draft.segment;
        let puts = draft.parts.drain(..).map(async |(part, bytes)| {
            self.objects.put(&part.path(project, *id), bytes.into()).await
        });
        // Let every write end before cleaning up after one that failed.
        let outcomes = future::join_all(puts).await;
        let failure = outcomes.into_iter().find_map(Result::err);
        let Some(failure) = failure else { return Ok(()) };
        self.delete(&draft.segment, &Part::ALL).await?;
        Err(failure.into())
    }

    /// `None` if there is no such object.
    pub async fn hash(&self, path: &ObjectPath) -> Result<Option<Hash>> {
        Ok(self.object(path).await?.map(|bytes| Hash::blake3(&bytes)))
    }

    /// `None` if there is no such object.
    pub async fn object(&self, path: &ObjectPath) -> Result<Option<bytes::Bytes>> {
        match self.objects.get(path).await {
            Ok(object) => Ok(Some(object.bytes().await?)),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    pub async fn delete(&self, segment: &Segment, parts: &[Part]) -> Result<()> {
        for part in parts {
            self.footers.remove(&(segment.id, *part));
            match self.objects.delete(&part.path(&segment.project, segment.id)).await {
                Ok(()) | Err(object_store::Error::NotFound { .. }) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    /// Removes what a crash left: segments never listed, and those replaced but not yet deleted.
    pub async fn remove_unlisted(&self, listed: &[SegmentId]) -> Result<()> {
        let ids: HashSet<SegmentId> = listed.iter().copied().collect();
        let objects: Vec<_> = self.objects.list(None).try_collect().await?;
        let unlisted = objects.into_iter().map(|object| object.location).filter(|path| {
            let id = path.filename().and_then(|name| name.split('.').next()?.parse().ok());
            id.is_some_and(|id: SegmentId| !ids.contains(&id))
        });
        let unlisted = stream::iter(unlisted.collect::<Vec<_>>()).map(Ok).boxed();
        Ok(self.objects.delete_stream(unlisted).try_for_each(|_| future::ok(())).await?)
    }
}

/// `object_store` stages a local write as `NAME#N`, and hides such files from its listings.
fn remove_unfinished_uploads(folder: &Path) -> Result<()> {
    for entry in walkdir::WalkDir::new(folder).into_iter().flatten() {
        if entry.file_type().is_file() && entry.file_name().as_encoded_bytes().contains(&b'#') {
            std::fs::remove_file(entry.path()).map_err(Error::io(entry.path()))?;
        }
    }
    Ok(())
}
