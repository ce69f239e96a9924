//! The protobuf messages that an OTLP server answers with.

use prost::Message;

/// `ExportTraceServiceResponse`, and its twins for logs and metrics.
#[derive(Message)]
pub struct ExportResponse {
    #[prost(message, optional, tag = 1)]
    pub partial_success: Option<PartialSuccess>,
}

#[derive(Message)]
pub struct PartialSuccess {
    #[prost(int64, tag = 1)]
    pub rejected: i64,
    #[prost(string, tag = 2)]
    pub error_message: String,
}

/// `google.rpc.Status`, the body of an error over HTTP.
#[derive(Message, serde::Serialize)]
pub struct Status {
    #[prost(int32, tag = 1)]
    pub code: i32,
    #[prost(string, tag = 2)]
    pub message: String,
}
