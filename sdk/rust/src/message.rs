//! What travels with a payload: headers, or an envelope that holds both.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use crate::{
    Bytes, Error, HashForm,
    authority::{Authority, names},
    canonical::ascii,
    hashing::{parse, try_sha256, without_bom},
};

pub(crate) const SHA256: &str = "x-payload-sha256";
pub(crate) const HASH_FORM: &str = "x-payload-hash-form";
pub(crate) const HANDOFF_ID: &str = "x-handoff-id";
pub(crate) const CONTEXT: &str = "x-handoff-context";

/// The `x-handoff-context` header: a JSON object in ASCII.
#[derive(Debug, Clone, Serialize)]
pub(crate) struct Terms {
    #[serde(flatten)]
    pub authority: Authority,
    pub shape: Option<String>,
    pub task_id: Option<String>,
    #[serde(rename = "ref", skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
}

impl Terms {
    pub fn write(&self) -> String {
        ascii(serde_json::to_string(self).expect("terms are plain data"))
    }

    /// Keeps whatever is well formed: a damaged header must not stop the work.
    pub fn read(header: Option<&str>) -> Self {
        let members: Value =
            header.and_then(|header| serde_json::from_str(header).ok()).unwrap_or_default();
        let text = |key: &str| members[key].as_str().map(str::to_owned);
        let texts = |key: &str| names(members[key].as_array()?.iter().filter_map(Value::as_str));
        let authority = Authority {
            workflow: text("workflow"),
            principal: text("principal"),
            scope: texts("scope"),
            actors: texts("actors").unwrap_or_default(),
            depth: members["depth"].as_u64().filter(|depth| *depth < 1 << 31).unwrap_or(0) as u32,
        };
        Self { authority, shape: text("shape"), task_id: text("task_id"), reference: text("ref") }
    }
}

pub(crate) fn seal(headers: &HashMap<String, String>, body: Option<(&[u8], HashForm)>) -> String {
    let headers = serde_json::to_string(headers).expect("headers are plain data");
    match body {
        None => format!(r#"{{"headers":{headers}}}"#),
        Some((body, HashForm::Bytes)) => {
            format!(r#"{{"headers":{headers},"payload":"{}"}}"#, BASE64_STANDARD.encode(body))
        }
        Some((body, _)) => {
            format!(r#"{{"headers":{headers},"payload":{}}}"#, String::from_utf8_lossy(body))
        }
    }
}

#[derive(Debug, Clone)]
enum Content {
    Json(Value),
    Bytes(Vec<u8>),
}

/// A handoff as it arrives: its headers and its payload.
#[derive(Debug, Clone)]
pub struct Message {
    pub(crate) headers: HashMap<String, String>,
    content: Option<Content>,
}

impl Message {
    /// A message with these headers, such as an `http::HeaderMap`'s, and no payload yet.
    pub fn from_headers(
        headers: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<[u8]>)>,
    ) -> Self {
        let headers = headers.into_iter().map(|(name, value)| {
            (name.as_ref().to_ascii_lowercase(), String::from_utf8_lossy(value.as_ref()).into())
        });
        Self { headers: headers.collect(), content: None }
    }

    /// Reads what [`Handoff::envelope`](crate::Handoff::envelope) wrote.
    pub fn from_envelope(json: &[u8]) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Envelope {
            headers: Map<String, Value>,
            #[serde(default, deserialize_with = "even_null")]
            payload: Option<Value>,
        }
        fn even_null<'de, D: Deserializer<'de>>(
            deserializer: D,
        ) -> Result<Option<Value>, D::Error> {
            Value::deserialize(deserializer).map(Some)
        }

        let Envelope { headers, payload } =
            serde_json::from_slice(without_bom(json)).map_err(Error::Envelope)?;
        let message = Self::from_headers(
            headers.iter().filter_map(|(name, value)| Some((name, value.as_str()?))),
        );
        let encoded = payload
            .as_ref()
            .and_then(Value::as_str)
            .filter(|_| message.form() == Some(HashForm::Bytes));
        let bytes = encoded.and_then(|text| BASE64_STANDARD.decode(text).ok());
        Ok(Self { content: bytes.map(Content::Bytes).or(payload.map(Content::Json)), ..message })
    }

    /// Sets the payload from a raw body, or from the artifact that [`payload_ref`](Self::payload_ref) names.
    pub fn with_body(self, body: &[u8]) -> Self {
        let json = (self.form() != Some(HashForm::Bytes)).then(|| parse(body).ok()).flatten();
        Self {
            content: Some(json.map_or_else(|| Content::Bytes(body.to_vec()), Content::Json)),
            ..self
        }
    }

    /// Sets the payload from JSON that is already parsed.
    pub fn with_value(self, value: Value) -> Self {
        Self { content: Some(Content::Json(value)), ..self }
    }

    /// Where the sender says the artifact is, if it was handed over by reference.
    pub fn payload_ref(&self) -> Option<String> {
        Terms::read(self.header(CONTEXT)).reference
    }

    /// The payload as a `T`.
    pub fn payload<'a, T: Deserialize<'a>>(&'a self) -> Result<T, Error> {
        match &self.content {
            Some(Content::Json(value)) => T::deserialize(value),
            Some(Content::Bytes(bytes)) => serde_json::from_slice(bytes),
            None => T::deserialize(&Value::Null),
        }
        .map_err(Error::Payload)
    }

    /// The payload, if it was sent as bytes.
    pub fn bytes(&self) -> Option<&[u8]> {
        if let Some(Content::Bytes(bytes)) = &self.content { Some(bytes) } else { None }
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    /// `None` for a form that this version does not know.
    pub(crate) fn form(&self) -> Option<HashForm> {
        let unstated =
            if self.header(SHA256).is_some() { HashForm::PythonSorted } else { HashForm::Jcs };
        self.header(HASH_FORM).map_or(Some(unstated), HashForm::named)
    }

    pub(crate) fn sha256(&self) -> Option<String> {
        match self.content.as_ref()? {
            Content::Json(value) => try_sha256(value, self.form()?),
            Content::Bytes(bytes) => try_sha256(&Bytes(bytes), self.form()?),
        }
    }
}
