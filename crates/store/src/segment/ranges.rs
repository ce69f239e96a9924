//! Reads parts of objects.
//!
//! Local ones are read on the caller's thread. `object_store` would hand each read to another, which
//! takes several times as long as the read, and the caller has to decode the bytes anyway.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use object_store::path::Path;
use object_store::{Error, ObjectStore, ObjectStoreExt, Result};

pub enum Ranges {
    Folder(PathBuf),
    Bucket(Arc<dyn ObjectStore>),
}

impl Ranges {
    pub async fn size_of(&self, path: &Path) -> Result<u64> {
        match self {
            Self::Folder(folder) => with_file(folder, path, |file| Ok(file.metadata()?.len())),
            Self::Bucket(bucket) => Ok(bucket.head(path).await?.size),
        }
    }

    pub async fn read(&self, path: &Path, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let read = |mut file: &File, range: &Range<u64>| {
            let mut bytes = vec![0; range.clone().count()];
            file.seek(SeekFrom::Start(range.start))?;
            file.read_exact(&mut bytes).map(|()| bytes.into())
        };
        match self {
            Self::Folder(folder) => {
                with_file(folder, path, |file| ranges.iter().map(|it| read(file, it)).collect())
            }
            Self::Bucket(bucket) => bucket.get_ranges(path, ranges).await,
        }
    }
}

fn with_file<T>(
    folder: &std::path::Path,
    path: &Path,
    read: impl FnOnce(&File) -> io::Result<T>,
) -> Result<T> {
    let path = folder.join(path.as_ref());
    File::open(&path).and_then(|file| read(&file)).map_err(|cause| match cause.kind() {
        io::ErrorKind::NotFound => {
            Error::NotFound { path: path.display().to_string(), source: cause.into() }
        }
        _ => {
            Error::Generic { store: "disk", source: format!("{}: {cause}", path.display()).into() }
        }
    })
}
