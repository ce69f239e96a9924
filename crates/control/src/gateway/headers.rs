//! Which headers cross the gateway.

use http::{HeaderMap, HeaderName, HeaderValue, header};

use super::{Kind, Request, anthropic};

/// Any other header may hold a credential, or make the upstream do what no policy saw.
const TO_UPSTREAM: &[&str] = &[
    "accept",
    "accept-language",
    "content-type",
    "user-agent",
    "idempotency-key",
    "last-event-id",
    "x-request-id",
    "x-client-request-id",
    "traceparent",
    "tracestate",
    "baggage",
    "anthropic-version",
    "anthropic-beta",
    "openai-beta",
    "mcp-protocol-version",
    "mcp-session-id",
    "mcp-method",
    "mcp-name",
    "a2a-version",
    "a2a-extensions",
    "x-a2a-extensions",
    "x-handoff-id",
    "x-handoff-context",
    "x-payload-sha256",
    "x-payload-hash-form",
];
const PREFIXES_TO_UPSTREAM: [&str; 2] = ["mcp-param-", "x-stainless-"];

/// They belong to one connection.
const HOP_BY_HOP: &[&str] =
    &["connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade"];

/// What a client could be known to the gateway by.
const CREDENTIALS: &[&str] = &["authorization", "proxy-authorization", "x-api-key", "cookie"];

/// They would speak for the gateway's own origin, or send the client around it.
const NOT_TO_CLIENT: &[&str] = &[
    "alt-svc",
    "clear-site-data",
    "location",
    "proxy-authenticate",
    "refresh",
    "set-cookie",
    "strict-transport-security",
    "www-authenticate",
];

/// Whether an operator may have clients' values of this header passed on.
pub fn may_pass(name: &HeaderName) -> bool {
    let own = ["host", "content-length", "content-encoding", "accept-encoding"];
    ![HOP_BY_HOP, CREDENTIALS, &own].iter().any(|names| names.contains(&name.as_str()))
}

/// `also` are the headers that the route passes on besides the protocols' own.
pub fn to_upstream(sent: &HeaderMap, also: &[HeaderName]) -> HeaderMap {
    let mut headers = copy(sent, |name| {
        TO_UPSTREAM.contains(&name.as_str())
            || PREFIXES_TO_UPSTREAM.iter().any(|it| name.as_str().starts_with(it))
            || also.contains(name)
    });
    // The reply is read as it passes.
    headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    headers
}

/// The header in which the upstream takes the route's key.
pub fn key(kind: Kind, request: Request, key: &str) -> Option<(HeaderName, HeaderValue)> {
    let (name, value) = match kind == Kind::Model && anthropic::is_client(request) {
        true => (HeaderName::from_static("x-api-key"), key.to_owned()),
        false => (header::AUTHORIZATION, format!("Bearer {key}")),
    };
    let mut value = HeaderValue::try_from(value).ok()?;
    value.set_sensitive(true);
    Some((name, value))
}

pub fn to_client(received: &HeaderMap) -> HeaderMap {
    let mut headers = copy(received, |name| {
        let name = name.as_str();
        !HOP_BY_HOP.contains(&name)
            && !NOT_TO_CLIENT.contains(&name)
            && !name.starts_with("access-control-")
    });
    // An upstream's page must not run as the UI's.
    headers.insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static("sandbox"));
    headers
}

fn copy(from: &HeaderMap, wanted: impl Fn(&HeaderName) -> bool) -> HeaderMap {
    let headers = from.iter().filter(|(name, _)| wanted(name));
    headers.map(|(name, value)| (name.clone(), value.clone())).collect()
}

pub(super) fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok().filter(|it| !it.is_empty())
}

/// A content type without its parameters.
pub(super) fn media_type(content_type: &str) -> &str {
    content_type.split(';').next().unwrap_or_default().trim()
}
