//! Files that are read again when they change, at no cost while they do not.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::task::block_in_place;

use crate::config::read_text;

/// An editor may empty a file before it fills it, and an empty file is valid.
const SETTLES_IN: Duration = Duration::from_millis(100);

/// How often files are compared where the system does not tell of changes.
const LOOK_EVERY: Duration = Duration::from_secs(1);

/// The same where it does, since it cannot tell of those made elsewhere on a network mount.
const LOOK_ANYWAY_EVERY: Duration = Duration::from_secs(60);

/// Reads files and folders, and remembers what they held, or that they could not be read.
#[derive(Default)]
pub struct Files {
    texts: Vec<(PathBuf, Option<String>)>,
    listings: Vec<(PathBuf, Option<Vec<PathBuf>>)>,
}

impl Files {
    pub fn read(&mut self, path: &Path) -> io::Result<String> {
        let text = read_text(path);
        self.texts.push((path.into(), text.as_ref().ok().cloned()));
        text
    }

    /// The paths in a folder, in order.
    pub fn list(&mut self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        let paths = list(folder);
        self.listings.push((folder.into(), paths.as_ref().ok().cloned()));
        paths
    }

    fn have_changed(&self) -> bool {
        block_in_place(|| {
            self.texts.iter().any(|(path, text)| read_text(path).ok() != *text)
                || self.listings.iter().any(|(folder, paths)| list(folder).ok() != *paths)
        })
    }

    /// Where a change would show. Editors replace a file, and Kubernetes swaps a link beside it.
    fn folders(&self) -> impl Iterator<Item = PathBuf> {
        let listed = self.listings.iter().map(|(folder, _)| folder);
        let paths = self.texts.iter().map(|(path, _)| path).chain(listed.clone());
        let ends = paths.flat_map(|path| [std::path::absolute(path), path.canonicalize()]);
        ends.filter_map(|path| Some(path.ok()?.parent()?.to_owned())).chain(listed.cloned())
    }

    async fn change(&self) {
        loop {
            // Begun before the comparison, so that no change falls between the two.
            let notice = notice(self.folders());
            if self.have_changed() {
                return;
            }
            match notice {
                Ok(notice) => drop(tokio::time::timeout(LOOK_ANYWAY_EVERY, notice).await),
                Err(_) => tokio::time::sleep(LOOK_EVERY).await,
            }
            // A busy neighbour, such as a log, must not keep this spinning.
            tokio::time::sleep(SETTLES_IN).await;
        }
    }
}

fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let paths = folder.read_dir()?.map(|entry| Ok(entry?.path()));
    let mut paths = paths.collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

/// Ends when anything in one of the folders is changed.
#[cfg(target_os = "linux")]
fn notice(folders: impl Iterator<Item = PathBuf>) -> io::Result<impl Future<Output = ()>> {
    use inotify::{Inotify, WatchMask as On};
    let inotify = Inotify::init()?;
    let changes = On::MODIFY | On::ATTRIB | On::CREATE | On::DELETE | On::MOVE | On::MOVE_SELF;
    for folder in folders {
        inotify.watches().add(folder, changes)?;
    }
    let mut events = inotify.into_event_stream([0; 1024])?;
    Ok(async move { drop(futures::StreamExt::next(&mut events).await) })
}

#[cfg(not(target_os = "linux"))]
fn notice(_: impl Iterator<Item = PathBuf>) -> io::Result<std::future::Ready<()>> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Something that is made from files.
#[derive(Default)]
pub struct Watched(Option<Files>);

impl Watched {
    /// What `load` makes of its files: at once the first time, and afterwards when one has changed.
    pub async fn next<T>(&mut self, mut load: impl FnMut(&mut Files) -> T) -> T {
        if let Some(files) = &self.0 {
            files.change().await;
        }
        loop {
            let mut files = Files::default();
            let loaded = block_in_place(|| load(&mut files));
            tokio::time::sleep(SETTLES_IN).await;
            if !self.0.insert(files).have_changed() {
                return loaded;
            }
        }
    }
}
