//! What the words before a value say that it is.
//!
//! Prose, JSON keys and attribute keys are read alike: `card number is`, `"cardNumber":` and
//! `payment.card_number` all label a card.

use std::{array, iter};

use tracebaton_model::Text;

use crate::field::Field;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Label {
    Card,
    Phone,
    /// Suggests a phone number without naming one: `call me at`.
    Contact,
    NationalId,
    Iban,
    Ip,
    Version,
    /// The word "id" with nothing to say whose.
    Id,
    /// The number of a thing rather than of a person: an order, an invoice.
    Reference,
    Figure,
    None,
}

const WORDS: usize = 7;
/// How far back to read. Keeps the cost of a label constant.
const REACH: usize = 96;
/// Stands for punctuation that parts a value from the words before it.
const BREAK: &str = ",";

/// The words before a value, in lower case, nearest first. Missing ones are empty.
pub(crate) struct Words([Text; WORDS]);

impl Words {
    pub fn before(field: Field, at: usize) -> Self {
        let text = field.before(at).map(|unit| unit.char);
        let mut chars = text.chain([' ']).chain(field.key.chars().rev()).take(REACH).peekable();
        Self(array::from_fn(|_| next_word(&mut chars)))
    }

    pub fn include(&self, words: &[&str]) -> bool {
        self.0.iter().any(|word| words.contains(&word.as_str()))
    }

    pub fn label(&self) -> Label {
        for pair in self.0.windows(2) {
            return match (pair[1].as_str(), pair[0].as_str()) {
                (
                    "national" | "tax" | "taxpayer" | "personal" | "citizen" | "government",
                    "id" | "number" | "no" | "identification" | "identity",
                )
                | ("social" | "national", "security" | "insurance")
                | ("s" | "driver" | "drivers" | "driving", "license" | "licence")
                | ("id" | "identity", "card")
                | ("identity", "number")
                | ("codice", "fiscale") => Label::NationalId,
                ("card", "id") => Label::None,
                ("my" | "your" | "his" | "her" | "their", "number") => Label::Contact,
                ("contact" | "callback", "number" | "no") => Label::Phone,
                (_, "at" | "on" | "to") if self.include(CONTACT_VERBS) => Label::Contact,
                (_, word) if is_filler(word) => continue,
                (_, word) => label_of(word),
            };
        }
        Label::None
    }
}

const CONTACT_VERBS: &[&str] = &[
    "call",
    "calls",
    "called",
    "calling",
    "ring",
    "dial",
    "phone",
    "text",
    "texts",
    "sms",
    "messages",
    "reach",
    "reached",
    "contact",
    "contacted",
    "answering",
];

fn is_filler(word: &str) -> bool {
    let is_index = word.len() == 1 && word.as_bytes()[0].is_ascii_digit();
    is_index
        || matches!(word, "is" | "was" | "number" | "numbers" | "no" | "nr" | "num" | "me" | "us")
}

fn label_of(word: &str) -> Label {
    match word {
        "card" | "cards" | "cc" | "ccn" | "creditcard" | "cardnumber" | "visa" | "mastercard"
        | "amex" | "maestro" | "tarjeta" | "carte" | "kreditkarte" => Label::Card,
        "phone" | "phones" | "phonenumber" | "telephone" | "tel" | "mobile" | "cell"
        | "cellphone" | "fax" | "whatsapp" | "msisdn" | "telefon" | "telefono" | "teléfono"
        | "telefone" | "téléphone" | "tél" => Label::Phone,
        "call" | "dial" | "sms" | "contact" | "desk" | "office" | "home" | "work" | "caller" => {
            Label::Contact
        }
        "ssn" | "itin" | "tin" | "sin" | "nino" | "ni" | "nhs" | "passport" | "aadhaar" | "dni"
        | "nie" | "nif" | "cpf" | "curp" | "bsn" | "pesel" | "personnummer" | "nric" | "tfn"
        | "ahv" | "insee" => Label::NationalId,
        "iban" => Label::Iban,
        "ip" | "ips" | "addr" | "address" | "dns" | "host" | "from" => Label::Ip,
        "version" | "versions" | "ver" | "v" | "build" | "release" | "firmware" | "section"
        | "clause" | "chapter" | "oid" => Label::Version,
        "id" | "ids" | "uid" | "uuid" => Label::Id,
        "order" | "invoice" | "ref" | "reference" | "tracking" | "ticket" | "case" | "serial"
        | "sku" | "part" | "isbn" | "transaction" | "txn" | "shipment" | "policy" | "claim"
        | "application" | "hash" | "checksum" | "seed" | "nonce" | "po" => Label::Reference,
        "amount" | "total" | "balance" | "price" | "cost" | "income" | "salary" | "revenue"
        | "sum" | "count" | "size" | "bytes" | "tokens" | "timestamp" | "time" | "duration"
        | "ms" | "ns" | "nano" | "nanos" | "usd" | "eur" | "gbp" => Label::Figure,
        _ => Label::None,
    }
}

/// The next word of text that is being read backwards.
fn next_word(chars: &mut iter::Peekable<impl Iterator<Item = char>>) -> Text {
    let mut after = '\0';
    while let Some(char) = chars.next_if(|char| !char.is_alphanumeric()) {
        let ends_sentence = char == '.' && after.is_whitespace() && !is_abbreviation(chars.peek());
        if ends_sentence || matches!(char, ',' | ';' | '|' | '}') {
            return BREAK.into();
        }
        after = char;
    }
    let mut reversed = ['\0'; 12];
    let mut len = 0;
    let (mut later, mut has_lower) = ('\0', false);
    while let Some(char) = chars.next_if(|&char| len == 0 || continues(char, later, has_lower)) {
        if let Some(slot) = reversed.get_mut(len) {
            *slot = char.to_ascii_lowercase();
        }
        (len, later, has_lower) = (len + 1, char, has_lower || char.is_lowercase());
    }
    reversed.iter().take(len).rev().collect()
}

/// Whether `char` is in the same word as the one after it. `cardNumber2` is three words.
fn continues(char: char, later: char, has_lower: bool) -> bool {
    let is_hump = later.is_uppercase() && (has_lower || char.is_lowercase());
    char.is_alphanumeric() && char.is_numeric() == later.is_numeric() && !is_hump
}

/// Whether a full stop after `last` may be that of `Tel.`, `No.` or `Nr.`.
fn is_abbreviation(last: Option<&char>) -> bool {
    last.is_some_and(|last| matches!(last.to_ascii_lowercase(), 'l' | 'o' | 'r'))
}
