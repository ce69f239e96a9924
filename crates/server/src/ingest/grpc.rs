//! OTLP over gRPC. tonic does the framing, and hands over each message as bytes.

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use bytes::{Buf, BufMut, Bytes};
use futures::future::BoxFuture;
use tonic::codec::{Codec, CompressionEncoding, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::server::{Grpc, UnaryService};
use tonic::{Code, Status};
use tracebaton_model::Signal;
use tracebaton_model::otlp::protobuf;

use super::reply::Outcome;
use crate::caller::Caller;
use crate::problem::{Problem, Result};
use crate::{App, AppState};

pub fn router() -> Router<Arc<App>> {
    let services = [
        ("trace.v1.TraceService", Some(Signal::Traces)),
        ("logs.v1.LogsService", Some(Signal::Logs)),
        ("metrics.v1.MetricsService", None),
    ];
    let router = services.into_iter().fold(Router::new(), |router, (service, signal)| {
        let handler = move |State(app): AppState, caller: Caller, request: Request| async move {
            let answer = export(&app, caller, signal, request).await;
            answer.unwrap_or_else(|problem| status(&app, problem).into_http())
        };
        router.route(&format!("/opentelemetry.proto.collector.{service}/Export"), post(handler))
    });
    router.fallback(async |request: Request| {
        if request.version() == axum::http::Version::HTTP_2 {
            return Status::unimplemented("this port takes OTLP exports only").into_http();
        }
        Problem::not_found("this is the gRPC port; OTLP over HTTP goes to the --listen address")
            .into_response()
    })
}

async fn export(
    app: &App,
    caller: Caller,
    signal: Option<Signal>,
    request: Request,
) -> Result<Response> {
    let (head, body) = request.into_parts();
    // Reading it first applies the limits, and OTLP's code for a message that is too large.
    let mut body = app.ingest.read(body).await?;
    // A message's first byte says whether it is compressed.
    let _turn = app.take_turn(body.bytes.len(), body.bytes.starts_with(&[1])).await?;
    let request = Request::from_parts(head, Body::from(std::mem::take(&mut body.bytes)));
    let mut grpc = Grpc::new(Raw)
        .accept_compressed(CompressionEncoding::Gzip)
        .accept_compressed(CompressionEncoding::Zstd)
        .max_decoding_message_size(app.ingest.max_request_size);
    Ok(grpc.unary(Export { app, caller: &caller, signal }, request).await.map(Body::new))
}

#[derive(Clone, Copy)]
struct Export<'a> {
    app: &'a App,
    caller: &'a Caller,
    signal: Option<Signal>,
}

impl<'a> UnaryService<Bytes> for Export<'a> {
    type Response = Vec<u8>;
    type Future = BoxFuture<'a, Result<tonic::Response<Vec<u8>>, Status>>;

    fn call(&mut self, request: tonic::Request<Bytes>) -> Self::Future {
        let (Self { app, caller, signal }, message) = (*self, request.into_inner());
        Box::pin(async move {
            let Some(signal) = signal else {
                return Ok(Outcome::of_metrics().to_protobuf().into());
            };
            let outcome = app.accept(caller, protobuf::decode(signal, &message, &caller.receipt()));
            Ok(outcome.await.map_err(|problem| status(app, problem))?.to_protobuf().into())
        })
    }
}

pub fn status(app: &App, problem: Problem) -> Status {
    app.metrics.count_refusal(&problem);
    Status::new(code(problem.status), problem.detail)
}

/// Exporters retry `Unavailable` and `DeadlineExceeded`, and none of the others.
pub fn code(status: StatusCode) -> Code {
    match status {
        StatusCode::UNAUTHORIZED => Code::Unauthenticated,
        StatusCode::FORBIDDEN => Code::PermissionDenied,
        StatusCode::REQUEST_TIMEOUT => Code::DeadlineExceeded,
        StatusCode::PAYLOAD_TOO_LARGE => Code::ResourceExhausted,
        _ if status.is_client_error() => Code::InvalidArgument,
        _ => Code::Unavailable,
    }
}

#[derive(Clone, Copy)]
struct Raw;

impl Codec for Raw {
    type Encode = Vec<u8>;
    type Decode = Bytes;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for Raw {
    type Item = Vec<u8>;
    type Error = Status;

    fn encode(&mut self, message: Vec<u8>, out: &mut EncodeBuf<'_>) -> Result<(), Status> {
        out.put_slice(&message);
        Ok(())
    }
}

impl Decoder for Raw {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, message: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(message.copy_to_bytes(message.remaining())))
    }
}
