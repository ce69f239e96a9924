//! JSON-RPC 2.0, which carries MCP and A2A.

use serde_json::json;
use tracebaton_analysis::{Json, Object};
use tracebaton_model::Text;

use super::{Cause, Refusal, object_of, strict};

/// JSON-RPC keeps -32768 to -32000 for itself and for protocols.
const DENIED: i32 = -31001;
const HELD: i32 = -31002;

pub enum Message<'a> {
    Request {
        method: Text,
        params: Option<Json<'a>>,
    },
    Notification {
        method: Text,
    },
    /// To something that the server asked.
    Response,
}

impl<'a> Message<'a> {
    pub fn read(body: &'a [u8]) -> Result<Self, Refusal> {
        let message = strict::body(body, 2)?;
        strict::spelled(&message, &["jsonrpc", "id", "method", "params", "result", "error"])?;
        let (id, params) = (message.get("id"), message.get("params"));
        let is_sound = message.string(&["jsonrpc"]).as_deref() == Some("2.0")
            && id.is_none_or(is_id)
            && params.is_none_or(|it| it.text().starts_with('{'));
        let answers = message.any(&["result", "error"]).is_some();
        match message.get("method").map(|it| it.string().map(Text::from)) {
            Some(Some(method)) if is_sound && !answers => Ok(match id {
                Some(_) => Self::Request { method, params },
                None => Self::Notification { method },
            }),
            None if is_sound && answers => Ok(Self::Response),
            _ => Err(Refusal::invalid("the body is not a JSON-RPC 2.0 message")),
        }
    }
}

/// The members of parameters that may have been left out.
pub fn members(params: Option<Json<'_>>) -> Object<'_> {
    params.and_then(Json::object).unwrap_or_default()
}

fn is_id(id: Json) -> bool {
    id.text().starts_with(|first: char| matches!(first, '"' | '-' | '0'..='9'))
}

/// The id of a request that may be refused for its form.
pub fn id_in(body: &[u8]) -> Option<Json<'_>> {
    let id = Json::new(str::from_utf8(body).ok()?).get("id");
    id.filter(|it| is_id(*it) && !it.text().starts_with("-I"))
}

pub fn unknown(method: &str) -> Refusal {
    Refusal::new(Cause::UnknownMethod, format!("the gateway does not pass on `{method}`"))
}

pub fn error(refusal: &Refusal, id: Option<Json>) -> String {
    let code = match refusal.cause {
        Cause::Unparsable => -32700,
        Cause::HeaderMismatch => -32020,
        Cause::UnknownMethod => -32601,
        Cause::Denied => DENIED,
        Cause::Held(_) => HELD,
        Cause::Status(status) if status.is_server_error() => -32603,
        Cause::Status(_) => -32600,
    };
    let mut error = json!({"code": code, "message": refusal.message});
    if let Some(reason) = refusal.reason() {
        error["data"] = json!({"reason": reason, "approval": refusal.approval()});
    }
    let (id, error) = (id.map_or("null", Json::text), error.to_string());
    object_of([("jsonrpc", "\"2.0\""), ("id", id), ("error", &error)])
}
