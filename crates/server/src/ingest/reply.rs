//! The messages that OTLP answers with.

use prost::Message;
use serde_json::json;
use tracebaton_model::otlp::response::{ExportResponse, PartialSuccess};

/// What became of a request that was accepted, wholly or in part.
pub struct Outcome {
    pub rejected: usize,
    pub complaint: Option<String>,
}

impl Outcome {
    /// Refusing metrics outright would fill the log of every application that exports everything.
    pub fn of_metrics() -> Self {
        Self {
            rejected: 0,
            complaint: Some("metrics are not stored; only traces and logs are".into()),
        }
    }

    pub fn to_protobuf(&self) -> Vec<u8> {
        let partial =
            |error_message| PartialSuccess { rejected: self.rejected as i64, error_message };
        ExportResponse { partial_success: self.complaint.clone().map(partial) }.encode_to_vec()
    }

    /// `count` is the signal's name for the number rejected.
    pub fn to_json(&self, count: &str) -> Vec<u8> {
        let partial =
            |it| json!({"partialSuccess": {count: self.rejected.to_string(), "errorMessage": it}});
        self.complaint.as_ref().map_or(json!({}), partial).to_string().into()
    }
}
