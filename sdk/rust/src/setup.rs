//! The settings that hold for the whole process.

use std::sync::Arc;

use opentelemetry::{global, logs::LoggerProvider};

use crate::{
    Error,
    telemetry::{Mask, SCOPE_NAME, SETTINGS, Settings},
};

/// Connects this crate to a server, or to the application's own providers. Use it once.
#[derive(Default)]
#[must_use = "nothing happens until `start` or `attach`"]
pub struct Setup {
    capture_payloads: bool,
    mask: Option<Mask>,
    #[cfg(feature = "export")]
    pub(crate) destination: crate::export::Destination,
}

impl Setup {
    /// The defaults: hashes but no payloads, and nothing masked.
    pub fn new() -> Self {
        Self::default()
    }

    /// Records payloads, arguments and error messages as well as hashes.
    pub fn capture_payloads(mut self, capture: bool) -> Self {
        self.capture_payloads = capture;
        self
    }

    /// Rewrites each text before it is exported.
    pub fn mask(mut self, mask: impl Fn(&str) -> String + Send + Sync + 'static) -> Self {
        self.mask = Some(Arc::new(mask));
        self
    }

    /// Uses the global tracer provider, which the application has already set, and `logs` for events.
    pub fn attach(
        self,
        logs: &impl LoggerProvider<Logger: Send + Sync + 'static>,
    ) -> Result<(), Error> {
        let settings = Settings {
            capture_payloads: self.capture_payloads,
            mask: self.mask,
            tracer: global::tracer(SCOPE_NAME),
            logger: Box::new(logs.logger(SCOPE_NAME)),
        };
        SETTINGS.set(settings).map_err(|_| already_set_up())
    }
}

pub(crate) fn already_set_up() -> Error {
    Error::Setup("it is already set up".into())
}
