//! The data folder, which belongs to one process at a time.

use std::fs::{DirBuilder, File, TryLockError};
use std::io::Write;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytes;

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

/// Creates a file that only its owner can read, whole or not at all.
pub fn write_secret(path: &Path, text: &str) -> Result<()> {
    let (folder, staged) = (path.parent().unwrap_or(path), path.with_extension("new"));
    create(folder)?;
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut write = || {
        let mut file = options.write(true).create(true).truncate(true).open(&staged)?;
        file.write_all(text.as_bytes())?;
        file.sync_all()?;
        std::fs::rename(&staged, path)?;
        sync(folder)
    };
    write().map_err(Error::io(path))
}

/// A key that has been through a password manager and an editor may have gained a byte order mark.
pub fn read_secret(path: &Path) -> Result<String> {
    let text = File::open(path).map(DecodeReaderBytes::new).and_then(std::io::read_to_string);
    Ok(text.map_err(Error::io(path))?.trim().into())
}

/// Removes a file or a folder, if it is there.
pub fn remove(path: &Path) -> Result<()> {
    match if path.is_dir() { std::fs::remove_dir_all(path) } else { std::fs::remove_file(path) } {
        Err(cause) if cause.kind() != std::io::ErrorKind::NotFound => Err(Error::io(path)(cause)),
        _ => Ok(()),
    }
}
