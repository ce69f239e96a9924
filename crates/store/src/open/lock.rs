//! The lock on the open workflows, and the numbers that are given out under it.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};

use tokio::sync::{Mutex, MutexGuard};

use super::Open;
use crate::catalog::ClaimKind;
use crate::cluster::Claim;
use crate::segment::Number;
use crate::{Error, Result, Store};

/// In a cluster the open workflows are their worker's alone. Anyone else is handed none, and waits
/// for nobody.
pub struct OpenLock {
    open: Option<Mutex<Open>>,
    pub numbers: Numbers,
}

pub enum Locked<'a> {
    Here(MutexGuard<'a, Open>),
    Elsewhere { none: Box<Open>, _claim: Option<Claim> },
}

/// The next number for a workflow or a segment.
#[derive(Clone, Default)]
pub struct Numbers(Arc<AtomicI64>);

impl Numbers {
    pub fn take(&self) -> Number {
        self.0.fetch_add(1, SeqCst)
    }

    pub fn next(&self) -> Number {
        self.0.load(SeqCst)
    }

    pub fn skip_to(&self, next: Number) {
        self.0.fetch_max(next, SeqCst);
    }
}

impl OpenLock {
    pub fn new(numbers: Numbers, is_cluster: bool) -> Self {
        Self { open: (!is_cluster).then(|| Open::new(numbers.clone()).into()), numbers }
    }

    pub fn is_free(&self) -> bool {
        self.open.as_ref().is_none_or(|open| open.try_lock().is_ok())
    }

    pub async fn lock(&self) -> Locked<'_> {
        match &self.open {
            Some(open) => Locked::Here(open.lock().await),
            None => {
                let none = Open { numbers: self.numbers.clone(), ..Open::default() }.into();
                Locked::Elsewhere { none, _claim: None }
            }
        }
    }
}

impl Store {
    /// Keeps everyone else, on any node, from changing what is sealed. For work that must not
    /// outlast [`Store::close`].
    pub(crate) async fn lock_while_running(&self) -> Result<Locked<'_>> {
        let mut open = self.open.lock().await;
        if self.stop.is_cancelled() {
            return Err(Error::Closed);
        }
        if let Locked::Elsewhere { _claim: claim, .. } = &mut open {
            *claim = self.claim(ClaimKind::Everything).await?;
        }
        Ok(open)
    }
}

impl Deref for Locked<'_> {
    type Target = Open;

    fn deref(&self) -> &Open {
        match self {
            Self::Here(open) => open,
            Self::Elsewhere { none, .. } => none,
        }
    }
}

impl DerefMut for Locked<'_> {
    fn deref_mut(&mut self) -> &mut Open {
        match self {
            Self::Here(open) => open,
            Self::Elsewhere { none, .. } => none,
        }
    }
}
