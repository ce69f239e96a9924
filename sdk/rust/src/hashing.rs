//! The bytes that a payload's hash is taken over.

use serde::Serialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{Error, canonical};

/// How a payload is spelled for hashing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HashForm {
    /// RFC 8785. Integers beyond 2^53, which it leaves out, keep every digit.
    Jcs,
    /// The bytes as they are.
    Bytes,
    /// Python's `json.dumps(sort_keys=True, separators=(",", ":"))`, which hand-written senders use.
    PythonSorted,
}

impl HashForm {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Jcs => "jcs",
            Self::Bytes => "bytes",
            Self::PythonSorted => "python-sorted",
        }
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        [Self::Jcs, Self::Bytes, Self::PythonSorted]
            .into_iter()
            .find(|form| form.name().eq_ignore_ascii_case(name))
    }
}

/// Anything that `serde_json` can write, or [`Bytes`].
pub trait Payload {
    /// The form that a sender uses.
    const FORM: HashForm;

    /// The bytes that are hashed under `form`.
    fn canonical(&self, form: HashForm) -> Result<Vec<u8>, Error>;
}

impl<T: Serialize + ?Sized> Payload for T {
    const FORM: HashForm = HashForm::Jcs;

    fn canonical(&self, form: HashForm) -> Result<Vec<u8>, Error> {
        let json = canonical::json(self, form).map_err(Error::Payload)?;
        let is_text = form == HashForm::Bytes && json.starts_with('"');
        Ok(if is_text { serde_json::from_str(&json).map_err(Error::Payload)? } else { json }
            .into_bytes())
    }
}

/// A raw body. As the answer to a JSON handoff, it counts as the JSON that it holds.
#[derive(Debug, Clone, Copy)]
pub struct Bytes<'a>(pub &'a [u8]);

impl Payload for Bytes<'_> {
    const FORM: HashForm = HashForm::Bytes;

    fn canonical(&self, form: HashForm) -> Result<Vec<u8>, Error> {
        match (form != HashForm::Bytes).then(|| parse(self.0)) {
            Some(Ok(value)) => value.canonical(form),
            _ => Ok(self.0.to_vec()),
        }
    }
}

/// The SHA-256, in hex, of [`Bytes`] as they are, and of anything else as RFC 8785 JSON.
pub fn payload_sha256<T: Payload + ?Sized>(payload: &T) -> Result<String, Error> {
    payload.canonical(T::FORM).map(|body| sha256(&body))
}

/// Telemetry must not fail the application, so a payload with no hash goes unverified.
pub(crate) fn try_sha256<T: Payload + ?Sized>(payload: &T, form: HashForm) -> Option<String> {
    payload.canonical(form).ok().map(|body| sha256(&body))
}

pub(crate) fn sha256(body: &[u8]) -> String {
    const_hex::encode(Sha256::digest(body))
}

pub(crate) fn parse(json: &[u8]) -> serde_json::Result<Value> {
    serde_json::from_slice(without_bom(json))
}

pub(crate) fn without_bom(json: &[u8]) -> &[u8] {
    json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json)
}
