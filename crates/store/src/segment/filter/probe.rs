//! Asks a segment's filters where some words may be.

use std::ops::RangeInclusive;

use bytes::Bytes;
use futures::future::try_join;
use itertools::Itertools;

use super::{Bucket, CONTENT, LABELS, Shape, buckets_in};
use crate::segment::{Segment, Segments};
use crate::{Content, Result};

/// The extents of a segment that may hold every one of some words.
pub struct Candidates {
    /// In order.
    pub ordinals: Vec<u32>,
    /// The word that the fewest blocks claim, and whether any of each filter's do.
    pub rarest: u64,
    pub in_labels: bool,
    pub in_content: bool,
}

/// For each of some words, the blocks of one filter that may hold it.
type Holders = Vec<Vec<RangeInclusive<u32>>>;

impl Segments {
    /// With no words it is `None`, which stands for every extent.
    pub async fn candidates(
        &self,
        segment: &Segment,
        words: &[u64],
        content: Content,
    ) -> Result<Option<Candidates>> {
        let in_content = if content == Content::Shown { words } else { &[] };
        let (labels, mut content) = try_join(
            self.holders(segment, LABELS, words),
            self.holders(segment, CONTENT, in_content),
        )
        .await?;
        content.resize(words.len(), Vec::new());
        Ok(Candidates::of(words, &labels, &content))
    }

    async fn holders(&self, segment: &Segment, shape: Shape, words: &[u64]) -> Result<Holders> {
        let blocks = shape.blocks(segment);
        if words.is_empty() || blocks.0.is_empty() {
            return Ok(vec![Vec::new(); words.len()]);
        }
        let path = shape.part.path(&segment.project, segment.id);
        let rows = words.iter().map(|word| shape.row(shape.place(*word).0, blocks));
        let rows = rows.map(|row| row.start as u64..row.end as u64).collect_vec();
        let of_word = |(word, row): (&u64, Bytes)| {
            let bits = shape.place(*word).1;
            let holds =
                |bucket: &Bucket| bucket.iter().zip(bits).all(|(it, bits)| it & bits == bits);
            let blocks = buckets_in(&row, &path)?.zip(blocks.ranges());
            Ok(blocks.filter(|(bucket, _)| holds(bucket)).map(|(_, extents)| extents).collect())
        };
        words.iter().zip(self.ranges.read(&path, &rows).await?).map(of_word).collect()
    }
}

impl Candidates {
    fn of(words: &[u64], labels: &Holders, content: &Holders) -> Option<Self> {
        let blocks = |word: usize| labels[word].iter().chain(&content[word]);
        let rarest = (0..words.len()).min_by_key(|word| blocks(*word).count())?;
        let has_all =
            |extent: &u32| (0..words.len()).all(|word| blocks(word).any(|it| it.contains(extent)));
        Some(Self {
            ordinals: blocks(rarest).cloned().flatten().filter(has_all).sorted().dedup().collect(),
            rarest: words[rarest],
            in_labels: !labels[rarest].is_empty(),
            in_content: !content[rarest].is_empty(),
        })
    }
}
