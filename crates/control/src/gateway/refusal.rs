//! Why a request goes no further, said in the form that its client reads.

use http::{Response, StatusCode, header};

use super::{Kind, Request, a2a, anthropic, headers, jsonrpc, mcp, openai};
use crate::DecisionId;

#[derive(Debug, Clone)]
pub struct Refusal {
    pub cause: Cause,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    Unparsable,
    /// MCP's headers say one thing and its body another.
    HeaderMismatch,
    /// Of JSON-RPC.
    UnknownMethod,
    Denied,
    /// Until a person grants this approval.
    Held(DecisionId),
    /// HTTP has a word for it.
    Status(StatusCode),
}

impl Refusal {
    pub fn new(cause: Cause, message: impl ToString) -> Self {
        Self { cause, message: message.to_string() }
    }

    pub fn invalid(message: impl ToString) -> Self {
        Self::new(Cause::Status(StatusCode::BAD_REQUEST), message)
    }

    /// The upstream failed, and the client is not to blame.
    pub fn upstream(message: impl ToString) -> Self {
        Self::new(Cause::Status(StatusCode::BAD_GATEWAY), message)
    }

    pub fn response(&self, kind: Kind, request: Request) -> Response<String> {
        let mut status = self.status();
        let is_rpc = kind == Kind::Mcp || kind == Kind::A2a && !a2a::is_rest(request);
        let error = match kind {
            Kind::Model if anthropic::is_client(request) => anthropic::error(self),
            Kind::Model => openai::error(self),
            _ if !is_rpc => a2a::rest_error(self),
            _ => {
                let id = jsonrpc::id_in(request.body);
                // Many clients read no body under another status, and MCP's take 403 as a call to sign in.
                let is_answer = matches!(self.cause, Cause::Denied | Cause::Held(_))
                    || self.cause == Cause::UnknownMethod && !mcp::is_stateless(request);
                if is_answer && id.is_some() {
                    status = StatusCode::OK;
                }
                jsonrpc::error(self, id)
            }
        };
        // A2A's earlier client reads nothing but events from a streaming method.
        let is_event = status.is_success()
            && accepts(request, "text/event-stream")
            && !accepts(request, "application/json");
        let (content_type, body) = match is_event {
            true => ("text/event-stream", format!("data: {error}\n\n")),
            false => ("application/json", error),
        };
        let mut response =
            Response::builder().status(status).header(header::CONTENT_TYPE, content_type);
        if let Some(approval) = self.approval() {
            response = response.header("x-tracebaton-approval", approval.to_string());
        } else if status == StatusCode::SERVICE_UNAVAILABLE {
            response = response.header(header::RETRY_AFTER, "1");
        }
        response.body(body).expect("the headers are ASCII")
    }

    pub(super) fn status(&self) -> StatusCode {
        match self.cause {
            Cause::Unparsable | Cause::HeaderMismatch => StatusCode::BAD_REQUEST,
            Cause::UnknownMethod => StatusCode::NOT_FOUND,
            Cause::Denied | Cause::Held(_) => StatusCode::FORBIDDEN,
            Cause::Status(status) => status,
        }
    }

    /// What a program can tell a policy's refusal by, in every protocol.
    pub(super) fn reason(&self) -> Option<&'static str> {
        match self.cause {
            Cause::Denied => Some("policy_denied"),
            Cause::Held(_) => Some("approval_required"),
            _ => None,
        }
    }

    pub(super) fn approval(&self) -> Option<DecisionId> {
        if let Cause::Held(approval) = self.cause { Some(approval) } else { None }
    }
}

/// Whether the client asks for this type by name.
fn accepts(request: Request, media_type: &str) -> bool {
    let lists = request.headers.get_all(header::ACCEPT).iter().filter_map(|it| it.to_str().ok());
    lists.flat_map(|it| it.split(',')).any(|it| headers::media_type(it) == media_type)
}
