//! Errors as RFC 9457 problem documents.

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use tracebaton_store::Error as StoreError;

pub type Result<T, E = Problem> = std::result::Result<T, E>;

#[derive(Debug, Clone)]
pub struct Problem {
    pub status: StatusCode,
    pub detail: String,
}

/// What went wrong, in the form of RFC 9457.
#[derive(Serialize, utoipa::ToSchema)]
#[schema(as = Problem)]
pub struct Document<'a> {
    r#type: &'a str,
    title: &'a str,
    status: u16,
    detail: &'a str,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl ToString) -> Self {
        Self { status, detail: detail.to_string() }
    }

    pub fn bad_request(detail: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }

    pub fn forbidden(detail: impl ToString) -> Self {
        Self::new(StatusCode::FORBIDDEN, detail)
    }

    pub fn not_found(detail: impl ToString) -> Self {
        Self::new(StatusCode::NOT_FOUND, detail)
    }

    pub fn unavailable(detail: impl ToString) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, detail)
    }

    /// A response with this status and the given body, which says when to try again if it helps.
    pub fn respond(&self, content_type: &'static str, body: Vec<u8>) -> Response {
        let retry = (self.status == StatusCode::SERVICE_UNAVAILABLE)
            .then_some([(header::RETRY_AFTER, "1")]);
        (self.status, [(header::CONTENT_TYPE, content_type)], retry, body).into_response()
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let title = self.status.canonical_reason().unwrap_or_default();
        let (status, detail) = (self.status.as_u16(), self.detail.as_str());
        let document = Document { r#type: "about:blank", title, status, detail };
        self.respond("application/problem+json", serde_json::to_vec(&document).unwrap_or_default())
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::BadRequest(_) => Self::bad_request(error),
            StoreError::TooLarge => Self::new(StatusCode::UNPROCESSABLE_ENTITY, error),
            StoreError::Busy | StoreError::DiskFull { .. } | StoreError::Closed => {
                Self::unavailable(error)
            }
            _ if error.is_outage() => Self::unavailable(error),
            _ => {
                tracing::error!("{error}");
                Self::new(StatusCode::INTERNAL_SERVER_ERROR, error)
            }
        }
    }
}

/// Gives axum's own refusals, such as a bad query string or method, the same form as ours.
pub async fn from_plain_error(response: Response) -> Response {
    let content_type = response.headers().get(header::CONTENT_TYPE);
    let plain = content_type.is_none_or(|it| it.as_bytes().starts_with(b"text/plain"));
    if !(plain && response.status().is_client_error()) {
        return response;
    }
    let (mut head, body) = response.into_parts();
    let text = axum::body::to_bytes(body, 1 << 16).await.unwrap_or_default();
    let detail = match str::from_utf8(&text) {
        Ok("") | Err(_) => head.status.canonical_reason().unwrap_or_default().into(),
        Ok(text) => tracebaton_analysis::settings::with_suggestion(text),
    };
    head.headers.remove(header::CONTENT_TYPE);
    head.headers.remove(header::CONTENT_LENGTH);
    (head.headers, Problem::new(head.status, detail)).into_response()
}
