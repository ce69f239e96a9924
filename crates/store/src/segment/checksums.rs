//! Checksums in a Parquet file, without which a flipped bit can read as a different record.
//!
//! The Parquet library writes none, so ours lie just before the footer, where no other reader looks:
//!
//! ```text
//! body  (crc32 of each block of the body)...  crc32 of the footer  body's length: u64  "TBCS"  footer
//! ```

use std::ops::Range;
use std::slice;
use std::sync::Arc;

use bytes::{Buf, BufMut, Bytes};
use futures::FutureExt;
use futures::future::BoxFuture;
use object_store::path::Path;
use parquet::arrow::arrow_reader::ArrowReaderOptions;
use parquet::arrow::async_reader::AsyncFileReader;
use parquet::errors::{ParquetError, Result};
use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaData, ParquetMetaDataReader};

use super::Ranges;

const BLOCK: u64 = 8 << 10;
const MAGIC: &[u8; 4] = b"TBCS";
const TRAILER_SIZE: usize = 16;
/// Nearly always holds the footer and the checksums.
const TAIL_SIZE: u64 = 32 << 10;

/// The length of a footer, given bytes that end with it.
fn footer_size(mut tail: &[u8]) -> Option<usize> {
    tail.advance(tail.len().checked_sub(FOOTER_SIZE)?);
    Some(tail.get_u32_le() as usize + FOOTER_SIZE)
}

pub fn add_checksums(mut file: Vec<u8>) -> Vec<u8> {
    let footer = file.split_off(file.len() - footer_size(&file).expect("it was just written"));
    let sums: Vec<_> = file.chunks(BLOCK as usize).chain([&*footer]).map(crc32fast::hash).collect();
    let body = file.len() as u64;
    sums.into_iter().for_each(|sum| file.put_u32_le(sum));
    file.put_u64_le(body);
    file.extend([&MAGIC[..], &footer].concat());
    file
}

/// Reads a file, and fails where it is not as it was written.
#[derive(Clone)]
pub struct CheckedFile {
    objects: Arc<Ranges>,
    path: Path,
    footer: Bytes,
    body: u64,
    /// Empty in a file that another program wrote, so that `verify` can say what that changed.
    sums: Bytes,
}

fn external(error: object_store::Error) -> ParquetError {
    ParquetError::External(error.into())
}

fn damaged(cause: &str) -> ParquetError {
    ParquetError::General(cause.into())
}

impl CheckedFile {
    pub async fn open(objects: Arc<Ranges>, path: Path) -> Result<Self> {
        let size = objects.size_of(&path).await.map_err(external)?;
        let last = async |count: u64| match size.checked_sub(count) {
            Some(start) if count > 0 => {
                let read = objects.read(&path, slice::from_ref(&(start..size))).await;
                Ok(read.map_err(external)?.remove(0))
            }
            _ => Err(damaged("it is cut short")),
        };
        let mut tail = last(TAIL_SIZE.min(size)).await?;
        let footer_size = footer_size(&tail).ok_or_else(|| damaged("it is cut short"))?;
        let needed = footer_size + TRAILER_SIZE + 4 * size.div_ceil(BLOCK) as usize;
        if tail.len() < needed {
            tail = last(needed as u64).await?;
        }
        let (sums, rest) =
            tail[tail.len() - needed..].split_at(needed - footer_size - TRAILER_SIZE);
        let (mut trailer, footer) = rest.split_at(TRAILER_SIZE);
        let (footer_sum, body) = (trailer.get_u32_le(), trailer.get_u64_le());
        let listed = 4 * body.div_ceil(BLOCK);
        let (body, sums) = if trailer != MAGIC {
            (size, &[][..])
        } else if footer_sum == crc32fast::hash(footer)
            && body.checked_add(listed + rest.len() as u64) == Some(size)
        {
            (body, &sums[sums.len() - listed as usize..])
        } else {
            return Err(damaged("its footer fails its checksum"));
        };
        let (footer, sums) = (tail.slice_ref(footer), Bytes::copy_from_slice(sums));
        Ok(Self { objects, path, footer, body, sums })
    }

    async fn read(&self, ranges: Vec<Range<u64>>) -> Result<Vec<Bytes>> {
        if ranges.iter().any(|range| range.start > range.end || range.end > self.body) {
            return Err(damaged("a page lies beyond its end"));
        }
        let widened = |it: &Range<u64>| {
            it.start / BLOCK * BLOCK..it.end.next_multiple_of(BLOCK).min(self.body)
        };
        let wide: Vec<_> = ranges.iter().map(widened).collect();
        let fetched = self.objects.read(&self.path, &wide).await.map_err(external)?;
        let check = |((range, wide), bytes): ((Range<u64>, Range<u64>), Bytes)| {
            let sums = self.sums.as_chunks().0.iter().skip((wide.start / BLOCK) as usize);
            let mut blocks = bytes.chunks(BLOCK as usize).zip(sums);
            if bytes.len() as u64 != wide.end - wide.start
                || blocks.any(|(block, sum)| crc32fast::hash(block) != u32::from_le_bytes(*sum))
            {
                return Err(damaged("a page fails its checksum"));
            }
            Ok(bytes.slice((range.start - wide.start) as usize..(range.end - wide.start) as usize))
        };
        ranges.into_iter().zip(wide).zip(fetched).map(check).collect()
    }
}

impl AsyncFileReader for CheckedFile {
    fn get_bytes(&mut self, range: Range<u64>) -> BoxFuture<'_, Result<Bytes>> {
        self.read(vec![range]).map(|read| Ok(read?.remove(0))).boxed()
    }

    fn get_byte_ranges(&mut self, ranges: Vec<Range<u64>>) -> BoxFuture<'_, Result<Vec<Bytes>>> {
        self.read(ranges).boxed()
    }

    /// Can be asked only once, since what it gives is kept in place of the footer's bytes.
    fn get_metadata<'a>(
        &'a mut self,
        _: Option<&'a ArrowReaderOptions>,
    ) -> BoxFuture<'a, Result<Arc<ParquetMetaData>>> {
        async move {
            let footer =
                ParquetMetaDataReader::new().parse_and_finish(&std::mem::take(&mut self.footer))?;
            let mut reader = ParquetMetaDataReader::new_with_metadata(footer)
                .with_offset_index_policy(PageIndexPolicy::Optional);
            reader.load_page_index(self).await?;
            reader.finish().map(Arc::new)
        }
        .boxed()
    }
}
