//! The data folder, which belongs to one process at a time.

use std::fs::{DirBuilder, File, TryLockError};
use std::path::Path;

use crate::{Error, Result};

/// Held while the folder is in use. The system releases it however the process ends.
pub struct Lock {
    _file: File,
}

pub fn lock(folder: &Path) -> Result<Lock> {
    create(folder)?;
    let path = folder.join("lock");
    let file = File::create(&path).map_err(Error::io(&path))?;
    match file.try_lock() {
        Ok(()) => Ok(Lock { _file: file }),
        Err(TryLockError::WouldBlock) => Err(Error::InUse(folder.into())),
        Err(TryLockError::Error(cause)) => Err(Error::io(&path)(cause)),
    }
}

/// Creates a folder that only its owner can enter, and makes its existence durable.
pub fn create(folder: &Path) -> Result<()> {
    if folder.is_dir() {
        return Ok(());
    }
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder).map_err(Error::io(folder))?;
    sync(&folder.join("..")).map_err(Error::io(folder))
}

/// Makes the creation and removal of a folder's files durable.
pub fn sync(folder: &Path) -> std::io::Result<()> {
    // Windows cannot open a folder, and journals its entries itself.
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}
