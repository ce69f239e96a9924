//! The two cookies. Scripts cannot read them, and other sites' requests do not carry them.

use std::time::Duration;

use axum::http::{HeaderMap, HeaderName, header};

use crate::Config;

pub const SESSION: &str = "tracebaton_session";
/// Ties the provider's answer to the browser that set out for it.
pub const SIGN_IN: &str = "tracebaton_sign_in";

pub fn read<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let lines = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
    let mut cookies = lines.flat_map(|line| line.split(';'));
    cookies.find_map(|cookie| cookie.trim().strip_prefix(name)?.strip_prefix('='))
}

/// With no lifetime, removes the cookie.
pub fn set(config: &Config, name: &str, value: &str, lifetime: Duration) -> (HeaderName, String) {
    let behind_tls = config.public_url.as_ref().is_some_and(|url| url.starts_with("https:"));
    let secure = if config.tls.is_some() || behind_tls { "; Secure" } else { "" };
    let seconds = lifetime.as_secs();
    let cookie =
        format!("{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}");
    (header::SET_COOKIE, cookie)
}
