//! A bound on the memory that one request can make a decoder take.
//!
//! Two bytes encode an empty log record, and each scope copies its resource, so a request's size
//! says little about what it decodes to.

use crate::{Emitter, Link, Span};

pub const OVERSPENT: &str = "decodes to more than 512 MiB of records; send smaller batches";

/// The bytes that are left, or `None` once too many have been asked for.
pub struct Allowance(Option<usize>);

impl Allowance {
    /// For what was stored, and so must read back.
    pub const UNLIMITED: Self = Self(Some(usize::MAX));

    pub fn of(bytes: usize) -> Self {
        Self(Some(bytes))
    }

    /// The bytes to allow an input that has no limit of its own. The multiple leaves room for a
    /// piece of a file that is larger than any request.
    pub fn usual(input: &[u8]) -> usize {
        input.len().saturating_mul(4).max(512 << 20)
    }

    /// An attribute or an array's value.
    #[inline]
    pub fn take_item(&mut self) -> bool {
        self.take(64)
    }

    /// An event or a link.
    pub fn take_part(&mut self) -> bool {
        self.take(size_of::<Link>())
    }

    pub fn take_record(&mut self) -> bool {
        self.take(size_of::<Span>())
    }

    /// A copy of the resource that scopes share.
    pub fn take_scope(&mut self, shared: &Emitter) -> bool {
        self.0.is_some() && self.take(shared.memory_size())
    }

    pub fn is_overspent(&self) -> bool {
        self.0.is_none()
    }

    #[inline]
    fn take(&mut self, bytes: usize) -> bool {
        self.0 = self.0.and_then(|left| left.checked_sub(bytes));
        self.0.is_some()
    }
}
