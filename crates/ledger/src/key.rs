//! Ed25519 keys, and the notes that they sign (c2sp.org/signed-note).

use std::{fmt, str::FromStr};

use aws_lc_rs::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::Hash;

/// The byte that names Ed25519 in an encoded key.
const ALGORITHM: u8 = 1;
const PRIVATE_PREFIX: &str = "PRIVATE+KEY+";
const MOST_SIGNATURES: usize = 100;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum InvalidKey {
    #[error("a ledger key has the form NAME+ID+BASE64, as `tracebaton ledger key` prints it")]
    Form,
    #[error("the ledger key does not match its own id, so part of it was changed or lost")]
    Id,
    #[error("that is the private signing key; verifying takes the public one")]
    Private,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PublicKey {
    name: String,
    bytes: [u8; 32],
}

impl PublicKey {
    /// Also the origin line of the checkpoints that it signs.
    pub fn name(&self) -> &str {
        &self.name
    }

    fn id(&self) -> [u8; 4] {
        let hash = Hash::sha256(&[self.name.as_bytes(), &[b'\n', ALGORITHM], &self.bytes]);
        *hash.as_bytes().first_chunk().expect("a hash is longer than an id")
    }

    /// The text of a note, if this key signed it. Other keys' signatures are ignored.
    pub fn open<'a>(&self, note: &'a str) -> Result<&'a str, String> {
        let is_clean = note.ends_with('\n') && !note.contains(|c| c < ' ' && c != '\n');
        let end = note.rfind("\n\n").filter(|_| is_clean).ok_or("it is not a signed note")?;
        let (text, lines) = (&note[..=end], note[end + 2..].lines().take(MOST_SIGNATURES));
        let mut signatures = lines.filter_map(|line| {
            let (name, signature) = line.strip_prefix("— ")?.split_once(' ')?;
            let signature = BASE64_STANDARD.decode(signature).ok().filter(|_| name == self.name)?;
            signature.strip_prefix(&self.id()).map(<[u8]>::to_vec)
        });
        let signature = signatures.next().ok_or("it was not signed with this key")?;
        let verified =
            UnparsedPublicKey::new(&ED25519, self.bytes).verify(text.as_bytes(), &signature);
        verified.map(|()| text).map_err(|_| "its signature does not match its text".into())
    }

    /// `NAME+ID+BASE64`, with the public key or the seed as `bytes`.
    fn encode(&self, bytes: &[u8; 32]) -> String {
        let encoded = BASE64_STANDARD.encode([&[ALGORITHM], &bytes[..]].concat());
        format!("{}+{}+{encoded}", self.name, const_hex::encode(self.id()))
    }
}

/// The name, id and bytes of an encoded key.
fn decode(text: &str) -> Option<(&str, [u8; 4], [u8; 32])> {
    let (name, rest) = text.trim().split_once('+')?;
    let (id, encoded) = rest.split_once('+')?;
    let bytes = BASE64_STANDARD.decode(encoded).ok()?;
    let bytes = bytes.strip_prefix(&[ALGORITHM])?.try_into().ok()?;
    let is_name = !name.is_empty() && !name.contains(char::is_whitespace);
    is_name.then_some((name, const_hex::decode_to_array(id).ok()?, bytes))
}

impl FromStr for PublicKey {
    type Err = InvalidKey;

    fn from_str(text: &str) -> Result<Self, InvalidKey> {
        if text.trim().starts_with(PRIVATE_PREFIX) {
            return Err(InvalidKey::Private);
        }
        let (name, id, bytes) = decode(text).ok_or(InvalidKey::Form)?;
        Some(Self { name: name.into(), bytes }).filter(|key| key.id() == id).ok_or(InvalidKey::Id)
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.encode(&self.bytes))
    }
}

pub struct SigningKey {
    seed: [u8; 32],
    pair: Ed25519KeyPair,
    public: PublicKey,
}

impl SigningKey {
    /// A new key, under a name that no other ledger has.
    pub fn generate() -> Self {
        Self::new(format!("tracebaton/{}", const_hex::encode(random::<8>())), random())
    }

    fn new(name: String, seed: [u8; 32]) -> Self {
        let pair = Ed25519KeyPair::from_seed_unchecked(&seed).expect("any 32 bytes are a seed");
        let bytes = pair.public_key().as_ref().try_into().expect("a public key is 32 bytes");
        Self { seed, pair, public: PublicKey { name, bytes } }
    }

    pub fn public(&self) -> &PublicKey {
        &self.public
    }

    /// The secret, in the form that [`FromStr`] reads.
    pub fn reveal(&self) -> String {
        format!("{PRIVATE_PREFIX}{}", self.public.encode(&self.seed))
    }

    /// A signed note. The text ends in a newline.
    pub fn sign(&self, text: &str) -> String {
        let signature = [&self.public.id(), self.pair.sign(text.as_bytes()).as_ref()].concat();
        format!("{text}\n— {} {}\n", self.public.name, BASE64_STANDARD.encode(signature))
    }

    /// A hash that only this key's holder can compute, so short text cannot be guessed from it.
    pub fn keyed_hash(&self, text: &str) -> Hash {
        Hash::blake3(&[&self.derive("tracebaton keyed hash v1"), text.as_bytes()].concat())
    }

    /// A secret for one purpose, which says nothing of this key or of any other purpose's.
    pub fn derive(&self, purpose: &'static str) -> [u8; 32] {
        blake3::derive_key(purpose, &self.seed)
    }
}

impl FromStr for SigningKey {
    type Err = InvalidKey;

    fn from_str(text: &str) -> Result<Self, InvalidKey> {
        let parts = text.trim().strip_prefix(PRIVATE_PREFIX).and_then(decode);
        let (name, id, seed) = parts.ok_or(InvalidKey::Form)?;
        Some(Self::new(name.into(), seed)).filter(|key| key.public.id() == id).ok_or(InvalidKey::Id)
    }
}

pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system supplies random bytes");
    bytes
}
