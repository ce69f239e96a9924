//! Keyed pseudonyms: equal for equal values, and useless for guessing without the key.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use tracebaton_model::{const_hex, masked::PSEUDONYM_DIGITS};

use crate::{Kind, Settings};

/// One version of one project's pseudonym key.
#[derive(Clone)]
pub struct PseudonymKey(Hmac<Sha256>);

impl PseudonymKey {
    pub const LEN: usize = 32;

    pub fn new(secret: &[u8; Self::LEN]) -> Self {
        Self(Hmac::new_from_slice(secret).expect("HMAC takes a key of any length"))
    }

    /// A keyed hash of `text`. Hashes made for different purposes cannot be compared.
    pub fn hash(&self, purpose: &str, text: &str) -> [u8; 32] {
        let mac = self.0.clone().chain_update(purpose).chain_update([0]).chain_update(text);
        mac.finalize().into_bytes().into()
    }

    /// The pseudonym of a value, which must be free of escapes.
    pub(crate) fn pseudonym(&self, kind: Kind, value: &str, settings: &Settings) -> String {
        let (name, canonical) = match kind {
            Kind::Email => ("email", value.to_lowercase()),
            Kind::Phone => ("phone", phone_digits(value)),
            Kind::Card => ("card", alphanumerics(value)),
            Kind::Iban => ("iban", alphanumerics(value)),
            Kind::NationalId => ("national_id", alphanumerics(value)),
            Kind::Ip => ("ip", address(value)),
            Kind::Personal => ("personal", value.trim().to_lowercase()),
            Kind::Pattern(index) => (settings.patterns[index].name.as_str(), value.to_owned()),
            Kind::Secret => return tracebaton_model::masked::SECRET.to_owned(),
        };
        let hash = self.hash(name, &canonical);
        format!("[{name}:{}]", const_hex::encode(&hash[..PSEUDONYM_DIGITS / 2]))
    }
}

fn alphanumerics(value: &str) -> String {
    value.chars().filter(char::is_ascii_alphanumeric).map(|it| it.to_ascii_uppercase()).collect()
}

/// Drops only what cannot tell two subscribers apart: a country's code is kept, since guessing it
/// could join strangers. North America's is the exception, as its numbers are known by length.
fn phone_digits(value: &str) -> String {
    let digits = alphanumerics(&value.replace("(0)", ""));
    let digits = digits.strip_prefix("00").unwrap_or(&digits);
    digits.strip_prefix('1').filter(|rest| rest.len() == 10).unwrap_or(digits).to_owned()
}

fn address(value: &str) -> String {
    value.parse::<std::net::IpAddr>().map_or_else(|_| value.to_owned(), |ip| ip.to_string())
}
