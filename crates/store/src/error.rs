//! What can go wrong in the store. No message quotes a record.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the server is holding all the unsealed records that its memory budget allows")]
    Busy,
    #[error("the data folder's disk is nearly full: {free} bytes are free and {reserve} are kept")]
    DiskFull { free: u64, reserve: u64 },
    #[error(
        "the workflow is larger than `max_workflow_size`; its records are kept, and SQL and search reach them"
    )]
    TooLarge,
    #[error("a segment was replaced while it was being read")]
    Replaced,
    #[error("the store is closed")]
    Closed,
    #[error("{} is in use by another tracebaton process; stop it or choose another --data folder", .0.display())]
    InUse(PathBuf),
    #[error(
        "{what} has format version {found}, which this release cannot read; upgrade tracebaton"
    )]
    Format { what: String, found: u32 },
    #[error("{what} is damaged: {cause}")]
    Damaged { what: String, cause: String },
    #[error("the key {} {cause}; restore the keys folder from its backup, or name it with `keys`", path.display())]
    Key { path: PathBuf, cause: &'static str },
    #[error("{0}")]
    BadRequest(String),
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: Arc<io::Error> },
    #[error("the catalog failed: {0}")]
    Catalog(#[from] sqlx::Error),
    #[error("the catalog failed: {0}")]
    CatalogFile(#[from] rusqlite::Error),
    #[error("a long read of the catalog keeps its write-ahead log from being emptied")]
    CatalogInUse,
    #[error("replaced segments are kept until a backup ends")]
    BackupRunning,
    #[error("segment storage failed: {0}")]
    Objects(#[from] object_store::Error),
    #[error("the journal failed: {0}")]
    Journal(String),
    #[error("this node's lease on the catalog lapsed while it was stalled or cut off")]
    Evicted,
    /// The configuration does not fit the storage that it names.
    #[error("{0}")]
    Storage(String),
    #[error("a segment could not be written: {0}")]
    Encoding(String),
}

impl Error {
    /// Whether one of a cluster's engines is away, so that the same may succeed later.
    pub fn is_outage(&self) -> bool {
        use sqlx::Error as Sql;
        match self {
            Self::Journal(_) | Self::Evicted => true,
            Self::Catalog(Sql::Io(_) | Sql::PoolTimedOut) => true,
            // PostgreSQL's codes for a broken connection, a lack of resources and a shutdown.
            Self::Catalog(Sql::Database(error)) => error.code().is_some_and(|code| {
                code.len() == 5 && ["08", "53", "57"].iter().any(|it| code.starts_with(it))
            }),
            Self::Objects(object_store::Error::Generic { store, .. }) => *store == "S3",
            _ => false,
        }
    }

    pub(crate) fn is_replaced(&self) -> bool {
        matches!(self, Self::Replaced | Self::Objects(object_store::Error::NotFound { .. }))
    }

    pub(crate) fn io(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Io { path: path.into(), cause: cause.into() }
    }

    pub(crate) fn damaged<E: ToString>(what: impl ToString) -> impl Fn(E) -> Self {
        move |cause| Self::Damaged { what: what.to_string(), cause: cause.to_string() }
    }

    pub(crate) fn encoding(cause: impl ToString) -> Self {
        Self::Encoding(cause.to_string())
    }
}
