//! Requests to other servers.

use std::time::Duration;

use reqwest::{Client, ClientBuilder, Url, redirect};

use crate::guard::is_loopback;

/// A client for `url` alone. It follows no redirect, so nothing goes where the operator did not say.
pub fn client_for(url: &Url) -> ClientBuilder {
    let mut client = Client::builder()
        .user_agent(concat!("tracebaton/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(10))
        .redirect(redirect::Policy::none());
    if url.scheme() == "http" {
        // Loading the system's certificates takes longer than most commands do.
        client = client.tls_certs_only([]);
    }
    if url.host_str().is_some_and(is_loopback) { client.no_proxy() } else { client }
}
