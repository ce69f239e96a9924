//! An answer that is written while its client reads it, since a trace's can be a hundred megabytes.

use std::convert::Infallible;

use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};

/// Small enough to stay in the processor's cache until it is sent.
const CHUNK: usize = 128 << 10;

type Part = Box<dyn FnOnce(&mut Vec<u8>) + Send>;

pub struct Streamed {
    media_type: &'static str,
    parts: Vec<Part>,
}

impl Streamed {
    pub fn new(media_type: &'static str) -> Self {
        Self { media_type, parts: Vec::new() }
    }

    pub fn part(&mut self, write: impl FnOnce(&mut Vec<u8>) + Send + 'static) -> &mut Self {
        self.parts.push(Box::new(write));
        self
    }

    pub fn text(&mut self, text: impl AsRef<[u8]> + Send + 'static) -> &mut Self {
        self.part(move |out| out.extend_from_slice(text.as_ref()))
    }

    /// A JSON array, whose elements `add` adds.
    pub fn array<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut add: impl FnMut(&mut Self, T) -> &mut Self,
    ) -> &mut Self {
        self.text("[");
        for (index, item) in items.into_iter().enumerate() {
            add(if index > 0 { self.text(",") } else { self }, item);
        }
        self.text("]")
    }
}

impl IntoResponse for Streamed {
    fn into_response(self) -> Response {
        let (mut parts, mut capacity) = (self.parts.into_iter(), 0);
        let mut chunks = std::iter::from_fn(move || {
            let mut chunk = Vec::with_capacity(capacity);
            while chunk.len() < CHUNK
                && let Some(write) = parts.next()
            {
                write(&mut chunk);
            }
            capacity = chunk.capacity().min(4 * CHUNK);
            (!chunk.is_empty()).then_some(chunk)
        });
        let body = match chunks.next().unwrap_or_default() {
            whole if whole.len() < CHUNK => Body::from(whole),
            first => {
                let chunks = [first].into_iter().chain(chunks).map(Ok::<_, Infallible>);
                Body::from_stream(futures::stream::iter(chunks))
            }
        };
        ([(header::CONTENT_TYPE, self.media_type)], body).into_response()
    }
}
