//! Reads a request's body within the limits on size, time and memory.

use std::borrow::Cow;
use std::io::Read;
use std::time::Duration;

use axum::body::Body;
use axum::http::{HeaderMap, StatusCode, header};
use bytesize::ByteSize;
use futures::StreamExt;
use tokio::sync::SemaphorePermit;
use tokio::time::{Instant, timeout_at};

use super::Limits;
use crate::problem::{Problem, Result};

/// The longest that a client may take to send a body.
const TIMEOUT: Duration = Duration::from_secs(60);

/// A body, which counts against the server's buffer while it is held.
pub struct Buffered<'a> {
    pub bytes: Vec<u8>,
    _permits: Option<SemaphorePermit<'a>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Compression {
    None,
    Gzip,
    Zstd,
}

impl Compression {
    pub fn of(headers: &HeaderMap) -> Result<Self> {
        let named =
            headers.get(header::CONTENT_ENCODING).map(|it| it.as_bytes().to_ascii_lowercase());
        match named.as_deref() {
            None | Some(b"" | b"identity") => Ok(Self::None),
            Some(b"gzip" | b"x-gzip") => Ok(Self::Gzip),
            Some(b"zstd") => Ok(Self::Zstd),
            Some(_) => Err(Problem::new(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "Content-Encoding must be gzip, zstd or identity",
            )),
        }
    }
}

impl Limits {
    fn too_large(&self) -> Problem {
        let limit = ByteSize(self.max_request_size as u64);
        let detail = format!(
            "the request is larger than {limit}; send smaller batches, or raise `max_request_size`"
        );
        Problem::new(StatusCode::PAYLOAD_TOO_LARGE, detail)
    }

    /// A refused body is still read to its end, up to a point: a client that is cut off while it
    /// writes never sees the answer, and tries again.
    pub async fn read(&self, body: Body) -> Result<Buffered<'_>> {
        let (mut chunks, deadline) = (body.into_data_stream(), Instant::now() + TIMEOUT);
        let (mut held, mut permits, mut size) = (Ok(Vec::new()), None::<SemaphorePermit>, 0);
        let slow =
            |_| Problem::new(StatusCode::REQUEST_TIMEOUT, "the body took too long to arrive");
        while size <= 4 * self.max_request_size
            && let Some(chunk) = timeout_at(deadline, chunks.next()).await.map_err(slow)?
        {
            let chunk = chunk.map_err(|_| Problem::bad_request("the body was cut short"))?;
            let wanted = (size + chunk.len()).div_ceil(1024) - size.div_ceil(1024);
            size += chunk.len();
            match (&mut held, self.buffered.try_acquire_many(wanted as u32)) {
                _ if size > self.max_request_size => {
                    (held, permits) = (Err(self.too_large()), None)
                }
                (Err(_), _) => {}
                (Ok(_), Err(_)) => {
                    (held, permits) =
                        (Err(Problem::unavailable("too many requests are under way")), None);
                }
                (Ok(held), Ok(mut more)) => {
                    held.push(chunk);
                    permits.take().into_iter().for_each(|earlier| more.merge(earlier));
                    permits = Some(more);
                }
            }
        }
        Ok(Buffered { bytes: held?.concat(), _permits: permits })
    }

    pub fn decompress<'a>(
        &self,
        compression: Compression,
        body: &'a [u8],
    ) -> Result<Cow<'a, [u8]>> {
        let invalid =
            |cause| Problem::bad_request(format!("the body cannot be decompressed: {cause}"));
        let reader: Box<dyn Read> = match compression {
            Compression::None => return Ok(body.into()),
            Compression::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(body)),
            Compression::Zstd => Box::new(zstd::Decoder::with_buffer(body).map_err(invalid)?),
        };
        let mut plain = Vec::with_capacity((4 * body.len()).min(self.max_request_size));
        reader.take(self.max_request_size as u64 + 1).read_to_end(&mut plain).map_err(invalid)?;
        if plain.len() > self.max_request_size { Err(self.too_large()) } else { Ok(plain.into()) }
    }
}
