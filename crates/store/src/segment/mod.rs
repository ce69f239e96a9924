//! Immutable objects that hold sealed workflows. `docs/storage.md` describes the format.
//!
//! A segment is a set of objects with one id, `PROJECT/PART/ID.EXTENSION`. Within it, the records
//! that one workflow had when it was sealed lie together as an [`Extent`], so reading a workflow
//! touches a page or two of each column and one frame of the content pack.

mod bucket;
mod checksums;
mod conversation;
pub mod derived;
mod filter;
mod json;
mod pack;
mod phrase;
mod ranges;
mod reader;
mod remainder;
pub mod rows;
mod sieve;
mod table;
pub mod words;
mod writer;

use std::collections::HashMap;
use std::ops::{Range, RangeInclusive};
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, future, stream};
use itertools::Itertools;
use object_store::local::LocalFileSystem;
use object_store::path::Path as ObjectPath;
use object_store::{ObjectStore, ObjectStoreExt};
use tracebaton_ledger::Hash;
use tracebaton_model::{Signal, Text, Timestamp};

pub use derived::{Reading, ReadingRows, Version, reading_weight};
pub use filter::{Blocks, Candidates};
pub use phrase::Phrase;
pub use remainder::{KeptReading, Remainder};
pub use sieve::Patterns;
pub use writer::{Draft, Entry};

use crate::catalog::Catalog;
use crate::privacy::Screen;
use crate::{Error, Project, Result, Storage, folder};
use ranges::Ranges;

/// The number that stands for a workflow inside the store. Unlike its id, it is small.
pub type Number = i64;
pub type SegmentId = i64;

/// What the catalog knows of a segment.
#[derive(Debug, Clone)]
pub struct Segment {
    pub id: SegmentId,
    pub project: Project,
    /// The memory that its records and readings would hold.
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

impl Extent {
    pub fn rows(&self, signal: Signal) -> Range<u64> {
        if signal == Signal::Traces { self.spans.clone() } else { self.logs.clone() }
    }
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

    /// The table of these records.
    pub fn of(signal: Signal) -> Self {
        if signal == Signal::Traces { Self::Spans } else { Self::Logs }
    }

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
    ranges: Arc<Ranges>,
    footers: table::Footers,
    pub screen: Arc<Screen>,
}

impl Segments {
    pub async fn open(storage: &Storage, data: &Path, catalog: &Catalog) -> Result<Self> {
        let (folder, is_new) = (data.join("segments"), catalog.segment_ids().await?.is_empty());
        if storage.objects.is_none() {
            if !folder.exists() && !is_new {
                return Err(Error::Storage(format!(
                    "{} is missing; restore a backup, or set `storage.objects` if they are in a bucket",
                    folder.display()
                )));
            }
            folder::create(&folder)?;
            remove_unfinished_uploads(&folder)?;
        }
        let segments = Self::inspect(storage, data)?;
        if storage.objects.is_some() {
            segments.own(catalog, is_new).await?;
        }
        Ok(segments)
    }

    /// Changes nothing, so a server may be using them.
    pub fn inspect(storage: &Storage, data: &Path) -> Result<Self> {
        let folder = data.join("segments");
        let objects: Arc<dyn ObjectStore> = match &storage.objects {
            Some(url) => Arc::new(bucket::connect(url)?),
            None => Arc::new(LocalFileSystem::new_with_prefix(&folder)?.with_fsync(true)),
        };
        let ranges = match storage.objects {
            Some(_) => Ranges::Bucket(objects.clone()),
            None => Ranges::Folder(folder),
        };
        let (footers, screen) = (table::footers(), Arc::default());
        Ok(Self { objects, ranges: ranges.into(), footers, screen })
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
    pub async fn object(&self, path: &ObjectPath) -> Result<Option<Bytes>> {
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

    /// The objects of every segment, whether or not the catalog lists it.
    pub async fn list(&self) -> Result<HashMap<SegmentId, Vec<ObjectPath>>> {
        let objects: Vec<_> =
            self.objects.list(None).map_ok(|it| it.location).try_collect().await?;
        // A deeper path is not this store's.
        let own = objects.into_iter().filter(|path| path.parts().count() == 3);
        let id = |path: &ObjectPath| path.filename()?.split('.').next()?.parse().ok();
        Ok(own.filter_map(|path| Some((id(&path)?, path))).into_group_map())
    }

    pub async fn remove(&self, paths: Vec<ObjectPath>) -> Result<()> {
        let paths = stream::iter(paths).map(Ok).boxed();
        Ok(self.objects.delete_stream(paths).try_for_each(|_| future::ok(())).await?)
    }

    pub async fn copy_from(&self, source: &Self) -> Result<()> {
        let copy = |path: ObjectPath| async move {
            let bytes = source.objects.get(&path).await?.bytes().await?;
            self.objects.put(&path, bytes.into()).await.map(drop)
        };
        let paths = stream::iter(source.list().await?.into_values().concat());
        Ok(paths.map(Ok).try_for_each_concurrent(8, copy).await?)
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
