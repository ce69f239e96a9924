//! Backups of the whole store, and the erasure log that a restore needs beside one.

use std::io::{self, BufWriter, Write};
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use futures::{StreamExt, future, stream};
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::problem::{Problem, Result};
use crate::{App, AppState};

/// Erasures wait for a backup, so one whose reader has stalled is given up.
const PATIENCE: Duration = Duration::from_secs(60);
const CHUNK_SIZE: usize = 256 << 10;

pub fn routes() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new().routes(routes!(take_backup)).routes(routes!(get_erasure_log))
}

/// Take a consistent copy of every project, without the keys. A failure breaks the connection.
#[utoipa::path(post, path = "/api/v1/backup", tag = "system",
    responses((status = 200, content(("application/x-tar")))))]
async fn take_backup(State(app): AppState) -> Result<impl IntoResponse> {
    let (chunks, mut received) = mpsc::channel(8);
    let out = BufWriter::with_capacity(CHUNK_SIZE, Chunks(chunks));
    let backup = tokio::spawn(async move { app.store.backup(out).await });
    let outcome = async { backup.await.map_err(Problem::unavailable)?.map_err(Problem::from) };
    let Some(first) = received.recv().await else {
        return Err(outcome
            .await
            .err()
            .unwrap_or_else(|| Problem::unavailable("the backup is empty")));
    };
    let chunks = stream::iter([first]).chain(stream::poll_fn(move |it| received.poll_recv(it)));
    let failure = stream::once(outcome).filter_map(|it| future::ready(it.err()));
    let body = chunks.map(Ok).chain(failure.map(|problem| Err(io::Error::other(problem.detail))));
    Ok(([(CONTENT_TYPE, "application/x-tar")], Body::from_stream(body)))
}

/// Get the erasure log of every project. It holds ids and keyed hashes, and names nobody.
#[utoipa::path(get, path = "/api/v1/backup/erasure-log", tag = "system", responses((status = 200, body = Object)))]
async fn get_erasure_log(State(app): AppState) -> Result<impl IntoResponse> {
    Ok(([(CONTENT_TYPE, "application/json")], app.store.erasure_log().await?))
}

struct Chunks(mpsc::Sender<Bytes>);

impl Write for Chunks {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let sent = self.0.send_timeout(Bytes::copy_from_slice(bytes), PATIENCE);
        // Dropping the archive after a failure writes too, from outside a blocking section.
        let sent = tokio::task::block_in_place(|| Handle::current().block_on(sent));
        sent.map(|()| bytes.len()).map_err(|_| io::Error::other("its reader has gone or stalled"))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
