//! What a decoder makes of one request or one piece of a file.

use crate::Record;

/// The good records of a request, and an account of the rest.
#[derive(Debug, Default)]
pub struct Batch {
    pub records: Vec<Record>,
    /// How many records were set aside.
    pub rejected: usize,
    /// Why, for the first few.
    pub rejections: Vec<DecodeError>,
    /// How many strings had invalid Unicode replaced by U+FFFD.
    pub repaired: usize,
}

/// Input that cannot be read. Never quotes the input, which has not been masked.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct DecodeError {
    /// Such as `resourceSpans[0].scopeSpans[0].spans[3]` or `line 4, column 17`.
    pub place: String,
    pub cause: String,
}

impl Batch {
    const REJECTIONS_KEPT: usize = 10;

    pub fn reject(&mut self, error: DecodeError) {
        self.rejected += 1;
        if self.rejections.len() < Self::REJECTIONS_KEPT {
            self.rejections.push(error);
        }
    }

    pub fn append(&mut self, mut other: Self) {
        self.records.append(&mut other.records);
        self.rejected += other.rejected;
        self.rejections.append(&mut other.rejections);
        self.rejections.truncate(Self::REJECTIONS_KEPT);
        self.repaired += other.repaired;
    }

    /// What the sender should be told, if anything was rejected or repaired.
    pub fn complaint(&self) -> Option<String> {
        let mut parts: Vec<_> = self.rejections.iter().map(DecodeError::to_string).collect();
        if self.rejected > parts.len() {
            parts.push(format!("{} more records were rejected", self.rejected - parts.len()));
        }
        if self.repaired > 0 {
            let count = self.repaired;
            parts.push(format!("invalid Unicode was replaced by U+FFFD in {count} string(s)"));
        }
        (!parts.is_empty()).then(|| parts.join("; "))
    }
}
