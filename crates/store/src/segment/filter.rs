//! Bloom filters of a segment's words, which tell a search the few extents worth reading.
//!
//! There are two: one of labels, and one of content that is deleted with the content. Each is a
//! series of fixed-size blocks, and a block covers consecutive extents until it is full. The file
//! is a header and then, for each bucket, that bucket of every block, so one short read answers for
//! one word in the whole segment.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use tracebaton_model::{Attributes, Record, Value, is_content};
use xxhash_rust::xxh3::xxh3_64;

use super::{Part, Segment, Segments, words};
use crate::{FORMAT_VERSION, Result};

const HEADER_SIZE: usize = 8;

/// 256 bits, of which a word sets one in each 32.
type Bucket = [u32; 8];

/// For each block, the first and last extent that it covers.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Blocks(Vec<(u32, u32)>);

#[derive(Clone, Copy)]
struct Shape {
    buckets: usize,
    words: usize,
}

/// About 0.04% of blocks falsely claim a label, and 0.5% a word of content.
const LABELS: Shape = Shape { buckets: 80, words: 1024 };
const CONTENT: Shape = Shape { buckets: 384, words: 8192 };

impl Shape {
    fn place(self, hash: u64) -> (usize, Bucket) {
        let bits = hash.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 24;
        let bucket = ((hash >> 32) as usize * self.buckets) >> 32;
        (bucket, std::array::from_fn(|lane| 1 << (bits >> (5 * lane) & 31)))
    }
}

struct Filter {
    shape: Shape,
    buckets: Vec<Bucket>,
    blocks: Vec<(u32, u32)>,
    /// How many words the last block holds, and which whole texts were put in it.
    words: usize,
    texts: HashSet<u64>,
}

impl Filter {
    fn new(shape: Shape) -> Self {
        let (buckets, blocks) = Default::default();
        Self { shape, buckets, blocks, words: shape.words, texts: HashSet::default() }
    }

    /// Readies the last block for more of `extent`.
    fn cover(&mut self, extent: u32) {
        if self.words >= self.shape.words {
            self.buckets.resize(self.buckets.len() + self.shape.buckets, Bucket::default());
            self.blocks.push((extent, extent));
            self.words = 0;
            self.texts.clear();
        }
        self.blocks.last_mut().expect("a block was added").1 = extent;
    }

    fn add_text(&mut self, text: &str) {
        if !self.texts.insert(xxh3_64(text.as_bytes())) {
            return;
        }
        let (shape, first) = (self.shape, self.buckets.len() - self.shape.buckets);
        let (block, mut added) = (&mut self.buckets[first..], 0);
        words::each_hash(text, |hash| {
            let (bucket, bits) = shape.place(hash);
            let before = block[bucket];
            block[bucket] = std::array::from_fn(|lane| before[lane] | bits[lane]);
            added += usize::from(block[bucket] != before);
        });
        self.words += added;
    }

    fn add(&mut self, value: &Value) {
        match value {
            Value::Int(-9999..=9999) => {}
            _ => value.for_each_text(&mut |text| self.add_text(text)),
        }
    }

    fn finish(self) -> (Blocks, Option<Vec<u8>>) {
        let mut file = [*b"TBWF", FORMAT_VERSION.to_le_bytes()].concat();
        for bucket in 0..self.shape.buckets {
            let of_each_block = self.buckets.iter().skip(bucket).step_by(self.shape.buckets);
            file.extend(of_each_block.flatten().flat_map(|lane| lane.to_le_bytes()));
        }
        let file = (!self.blocks.is_empty()).then_some(file);
        (Blocks(self.blocks), file)
    }
}

pub struct FilterWriter {
    labels: Filter,
    content: Filter,
}

impl FilterWriter {
    pub fn new() -> Self {
        Self { labels: Filter::new(LABELS), content: Filter::new(CONTENT) }
    }

    pub fn add(&mut self, extent: u32, records: &[&Record]) {
        let mut emitters = HashSet::default();
        let mut last_under_key = HashMap::default();
        for record in records {
            self.labels.cover(extent);
            let emitter = record.emitter();
            if emitters.insert(std::sync::Arc::as_ptr(emitter)) {
                self.labels.add_text(emitter.service());
                self.labels.add_text(&emitter.scope_name);
                let entries = emitter.resource.iter().chain(emitter.scope_attributes.iter());
                entries.for_each(|(_, value)| self.labels.add(value));
            }
            self.add_attributes(extent, record.attributes(), &mut last_under_key);
            match record {
                Record::Span(span) => {
                    self.labels.add_text(&span.name);
                    span.events.iter().for_each(|event| self.labels.add_text(&event.name));
                    let events = span.events.iter().map(|event| &event.attributes);
                    for attributes in events.chain(span.links.iter().map(|link| &link.attributes)) {
                        self.add_attributes(extent, attributes, &mut last_under_key);
                    }
                    self.add_content(extent, &span.status.message);
                }
                Record::Log(log) => {
                    self.labels.add_text(&log.event_name);
                    self.add_content(extent, &log.body);
                }
            }
        }
    }

    fn add_attributes<'a>(
        &mut self,
        extent: u32,
        attributes: &'a Attributes,
        last_under_key: &mut HashMap<&'a str, &'a str>,
    ) {
        for (key, value) in attributes.iter() {
            match value {
                _ if !is_content(key, value) => self.labels.add(value),
                Value::Text(text) => {
                    let previous = last_under_key.insert(key, text).unwrap_or_default();
                    self.content.cover(extent);
                    self.content.add_text(unseen_part(text, previous));
                }
                _ => self.add_content(extent, value),
            }
        }
    }

    fn add_content(&mut self, extent: u32, value: &Value) {
        if !matches!(value, Value::Empty | Value::Withheld(_)) {
            self.content.cover(extent);
            self.content.add(value);
        }
    }

    /// The filter of labels, and that of content.
    pub fn finish(self) -> [(Blocks, Option<Vec<u8>>); 2] {
        [self.labels.finish(), self.content.finish()]
    }
}

/// A prompt starts as the one before it did. This is the rest, from a space in what they share.
fn unseen_part<'a>(text: &'a str, previous: &str) -> &'a str {
    const STEP: usize = 32;
    let (ours, theirs) =
        (text.as_bytes().as_chunks::<STEP>(), previous.as_bytes().as_chunks::<STEP>());
    let shared = ours.0.iter().zip(theirs.0).take_while(|(a, b)| a == b).count() * STEP;
    &text[memchr::memrchr(b' ', &text.as_bytes()[..shared]).unwrap_or(0)..]
}

impl Segments {
    /// The extents that may hold every one of the words, in order. `None` stands for all of them.
    pub async fn candidates(
        &self,
        segment: &Segment,
        words: &[u64],
        in_content: bool,
    ) -> Result<Option<Vec<u32>>> {
        let mut holders = vec![Vec::new(); words.len()];
        self.probe(segment, Part::LabelWords, words, &mut holders).await?;
        if in_content {
            self.probe(segment, Part::ContentWords, words, &mut holders).await?;
        }
        holders.iter_mut().for_each(|extents| extents.sort_unstable());
        Ok(holders
            .into_iter()
            .reduce(|mut common, extents| {
                common.retain(|extent| extents.binary_search(extent).is_ok());
                common
            })
            .map(|mut common| {
                common.dedup();
                common
            }))
    }

    /// Adds to each word's list the extents that one filter says may hold it.
    async fn probe(
        &self,
        segment: &Segment,
        part: Part,
        words: &[u64],
        holders: &mut [Vec<u32>],
    ) -> Result<()> {
        let (shape, Blocks(blocks)) = match part {
            Part::LabelWords => (LABELS, &segment.label_blocks),
            _ => (CONTENT, &segment.content_blocks),
        };
        if blocks.is_empty() || words.is_empty() {
            return Ok(());
        }
        let row = blocks.len() * size_of::<Bucket>();
        let range = |word: &u64| -> Range<u64> {
            let start = HEADER_SIZE + shape.place(*word).0 * row;
            start as u64..(start + row) as u64
        };
        let ranges: Vec<_> = words.iter().map(range).collect();
        let rows =
            self.objects.get_ranges(&part.path(&segment.project, segment.id), &ranges).await?;
        for ((word, row), holders) in words.iter().zip(rows).zip(holders) {
            let bits = shape.place(*word).1;
            for (bucket, (first, last)) in row.chunks(size_of::<Bucket>()).zip(blocks) {
                let lanes = bucket.as_chunks().0.iter().map(|lane| u32::from_le_bytes(*lane));
                if lanes.zip(bits).all(|(lane, bit)| lane & bit != 0) {
                    holders.extend(*first..=*last);
                }
            }
        }
        Ok(())
    }
}
