//! TLS on both ports.

use std::path::PathBuf;
use std::sync::Arc;

use serde::Deserialize;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::ConfigError;
use crate::config::read_text;

/// The `[tls]` table.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tls {
    /// PEM: the server's certificate, then any intermediates.
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl Tls {
    pub(crate) fn acceptor(&self) -> Result<TlsAcceptor, ConfigError> {
        let read = |key, path: &PathBuf| {
            read_text(path).map_err(ConfigError::at(format!("tls.{key} ({})", path.display())))
        };
        let (chain, key) = (read("certificate", &self.certificate)?, read("key", &self.key)?);
        let chain = CertificateDer::pem_slice_iter(chain.as_bytes()).collect::<Result<Vec<_>, _>>();
        let chain = chain.ok().filter(|chain| !chain.is_empty());
        let chain = chain
            .ok_or("it holds no PEM certificate")
            .map_err(ConfigError::at("tls.certificate"))?;
        let key = PrivateKeyDer::from_pem_slice(key.as_bytes());
        let key =
            key.or(Err("it holds no unencrypted PEM key")).map_err(ConfigError::at("tls.key"))?;
        let builder = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
        let builder = builder.with_safe_default_protocol_versions();
        let config = builder.and_then(|it| it.with_no_client_auth().with_single_cert(chain, key));
        let mut config = config.map_err(ConfigError::at("tls"))?;
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        Ok(Arc::new(config).into())
    }
}
