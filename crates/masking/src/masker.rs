//! Masking every field of a record.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use compact_str::ToCompactString;
use tracebaton_model::{Attributes, Emitter, Log, Record, Span, Text, Value, Withheld, masked};

use crate::detect::pair;
use crate::detect::sensitivity::Sensitivity;
use crate::field::Field;
use crate::repeats::Repeats;
use crate::rewrite::rewrite;
use crate::scan::{Find, position, scan};
use crate::{Kind, PseudonymKey, Settings};

/// A replacement changes what its neighbours are next to, so masked text is read again until it
/// stays the same. It nearly always does the first time.
const MOST_PASSES: usize = 8;

/// Numbers below this are too short to be personal.
const SMALLEST_PERSONAL_NUMBER: i64 = 1_000_000;

/// Masks the records of one project.
pub struct Masker {
    settings: Settings,
    key: PseudonymKey,
    repeats: Repeats,
}

/// Where a string stands, which decides whether an IP address in it is a person's.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Data,
    Infrastructure,
}

impl Masker {
    pub fn new(settings: &Settings, key: PseudonymKey) -> Self {
        Self { settings: settings.clone(), key, repeats: Repeats::new() }
    }

    pub fn key(&self) -> &PseudonymKey {
        &self.key
    }

    /// Masks every field of every record, and drops content if none is to be stored.
    pub fn mask(&self, records: &mut [Record]) {
        let mut emitters = Emitters::default();
        for record in records {
            if self.settings.enabled {
                match record {
                    Record::Span(span) => self.span(Arc::make_mut(span), &mut emitters),
                    Record::Log(log) => self.log(Arc::make_mut(log), &mut emitters),
                }
            }
            if !self.settings.store_content {
                record.withhold_content(Withheld::NotStored);
            }
        }
    }

    /// Free text as it would be stored.
    pub fn mask_text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.mask_attribute("", text)
    }

    /// The value of the attribute `key` as it would be stored.
    pub fn mask_attribute<'a>(&self, key: &str, text: &'a str) -> Cow<'a, str> {
        let mut value = Value::from(text);
        if self.settings.enabled {
            self.value(key, self.sensitivity(key), &mut value, Place::Data);
        }
        match value {
            Value::Text(masked) if masked != text => Cow::Owned(masked.into()),
            _ => Cow::Borrowed(text),
        }
    }

    /// Every form that `text` may have in a record: as it is, as masking leaves it, and as the
    /// pseudonym it gets where a key or the words before it say what it is.
    pub fn spellings(&self, text: &str) -> Vec<String> {
        let mut spellings = vec![text.to_owned(), self.mask_text(text).into_owned()];
        let labelled = ["phone", "card", "passport", "iban", "ip"];
        let keys =
            labelled.into_iter().chain(self.settings.personal_keys.iter().map(String::as_str));
        spellings.extend(keys.map(|key| self.mask_attribute(key, text).into_owned()));
        // What is left of a secret is the same for everyone.
        spellings.retain(|spelling| !spelling.contains(masked::SECRET) || spelling == text);
        spellings.sort();
        spellings.dedup();
        spellings
    }

    fn span(&self, span: &mut Span, emitters: &mut Emitters) {
        self.text("", &mut span.name, Place::Infrastructure);
        self.text("", &mut span.trace_state, Place::Data);
        self.value("", None, &mut span.status.message, Place::Data);
        self.attributes(&mut span.attributes, Place::Data);
        for event in &mut span.events {
            self.text("", &mut event.name, Place::Data);
            self.attributes(&mut event.attributes, Place::Data);
        }
        for link in &mut span.links {
            self.text("", &mut link.trace_state, Place::Data);
            self.attributes(&mut link.attributes, Place::Data);
        }
        emitters.mask(&mut span.emitter, self);
    }

    fn log(&self, log: &mut Log, emitters: &mut Emitters) {
        self.text("", &mut log.severity_text, Place::Data);
        self.text("", &mut log.event_name, Place::Data);
        self.value("", None, &mut log.body, Place::Data);
        self.attributes(&mut log.attributes, Place::Data);
        emitters.mask(&mut log.emitter, self);
    }

    fn emitter(&self, mut emitter: Emitter) -> Emitter {
        self.attributes(&mut emitter.resource, Place::Infrastructure);
        self.attributes(&mut emitter.scope_attributes, Place::Infrastructure);
        let Emitter { resource_schema_url, scope_name, scope_version, scope_schema_url, .. } =
            &mut emitter;
        for text in [resource_schema_url, scope_name, scope_version, scope_schema_url] {
            self.text("", text, Place::Infrastructure);
        }
        emitter
    }

    fn attributes(&self, attributes: &mut Attributes, place: Place) {
        self.entries(attributes, None, place);
    }

    fn entries(&self, entries: &mut Attributes, inherited: Option<Sensitivity>, place: Place) {
        for (key, value) in &mut entries.0 {
            self.value(key, inherited.or_else(|| self.sensitivity(key)), value, place);
            // Nearly every key is dotted words, which this rules out faster than a scan.
            let is_words =
                position(key.as_bytes(), 0, |it| it.wrapping_sub(b'0') <= b'Z' - b'0').is_none();
            if !is_words || !self.settings.patterns.is_empty() {
                let mut masked = Text::new(key.as_str());
                self.text("", &mut masked, place);
                if *key != masked {
                    *key = masked.into();
                }
            }
        }
    }

    fn sensitivity(&self, key: &str) -> Option<Sensitivity> {
        Sensitivity::of(key.as_bytes(), &self.settings)
            .filter(|sensitivity| !self.settings.skip.contains(&sensitivity.kind()))
    }

    fn value(&self, key: &str, sensitivity: Option<Sensitivity>, value: &mut Value, place: Place) {
        match value {
            Value::Text(text) => match sensitivity.filter(|it| it.covers(text.chars())) {
                Some(_) if masked::prefix_len(text.as_bytes()) == Some(text.len()) => {}
                Some(sensitivity) => *text = self.replacement(sensitivity.kind(), text).into(),
                None => self.text(key, text, place),
            },
            Value::Int(..SMALLEST_PERSONAL_NUMBER) | Value::Double(_)
                if sensitivity.is_none() && self.settings.patterns.is_empty() => {}
            Value::Int(_) | Value::Double(_) => {
                let number = match *value {
                    Value::Int(int) => int.to_compact_string(),
                    _ => value.to_compact_string(),
                };
                let mut spelled = Value::Text(number.clone());
                self.value(key, sensitivity, &mut spelled, place);
                if spelled.as_str() != Some(&number) {
                    *value = spelled;
                }
            }
            Value::Bytes(bytes) => {
                let mut masked = Vec::with_capacity(bytes.len());
                for chunk in bytes.utf8_chunks() {
                    let mut text = Value::from(chunk.valid());
                    self.value(key, sensitivity, &mut text, place);
                    masked.extend(text.as_str().unwrap_or_default().as_bytes());
                    if sensitivity.is_none() {
                        masked.extend(chunk.invalid());
                    }
                }
                *bytes = masked.into();
            }
            Value::Array(items) => {
                self.pairs(items);
                items.iter_mut().for_each(|item| self.value(key, sensitivity, item, place));
            }
            Value::Map(entries) => {
                self.entries(entries, sensitivity.filter(|it| it.covers_objects()), place);
            }
            Value::Empty | Value::Bool(_) | Value::Withheld(_) => {}
        }
    }

    /// Names and values in turn, as in Node's `rawHeaders`.
    fn pairs(&self, items: &mut [Value]) {
        let is_listed = items.len() > 2;
        for pair in items.chunks_exact_mut(2) {
            if let [Value::Text(name), Value::Text(text)] = pair
                && let Some(sensitivity) = self.sensitivity(name).filter(|_| !name.contains(' '))
                && pair::is_secret(sensitivity, text, is_listed)
            {
                *text = self.replacement(sensitivity.kind(), text).into();
            }
        }
    }

    #[inline]
    fn text(&self, key: &str, text: &mut Text, place: Place) {
        if !text.is_empty() {
            self.settle(key, text, place);
        }
    }

    fn settle(&self, key: &str, text: &mut Text, place: Place) {
        for _ in 0..MOST_PASSES {
            let field = Field { key, text };
            let finds = scan(field, &self.settings, &self.repeats);
            match (!finds.is_empty()).then(|| self.apply(field, finds, place)).flatten() {
                Some(masked) => *text = masked.into(),
                None => break,
            }
        }
    }

    fn apply(&self, field: Field, mut finds: Vec<Find>, place: Place) -> Option<String> {
        let keeps_addresses = place == Place::Infrastructure || names_a_machine(field.key);
        finds.retain(|find| {
            !(self.settings.skip.contains(&find.kind) || (find.kind == Kind::Ip && keeps_addresses))
        });
        rewrite(field, finds, |kind, value| self.replacement(kind, value))
    }

    fn replacement(&self, kind: Kind, value: &str) -> String {
        self.key.pseudonym(kind, value, &self.settings)
    }
}

/// Whether the attribute is OpenTelemetry's way to say which machine served or was called.
fn names_a_machine(key: &str) -> bool {
    let namespace = key.split_once('.').map(|(namespace, _)| namespace);
    matches!(namespace, Some("server" | "host" | "k8s" | "peer" | "net" | "network"))
        || matches!(key, "url.full" | "http.url" | "http.host")
}

/// The emitters already masked, by address. Each original is kept so that its address stays its own.
#[derive(Default)]
struct Emitters {
    last: Option<(Arc<Emitter>, Arc<Emitter>)>,
    earlier: HashMap<*const Emitter, (Arc<Emitter>, Arc<Emitter>)>,
}

impl Emitters {
    fn mask(&mut self, emitter: &mut Arc<Emitter>, masker: &Masker) {
        let (original, masked) = match &mut self.last {
            Some(last) if Arc::ptr_eq(&last.0, emitter) => last,
            last => last.insert(
                self.earlier
                    .entry(Arc::as_ptr(emitter))
                    .or_insert_with(|| {
                        let masked = masker.emitter(Emitter::clone(emitter));
                        let is_same = masked == **emitter;
                        (emitter.clone(), if is_same { emitter.clone() } else { Arc::new(masked) })
                    })
                    .clone(),
            ),
        };
        if !Arc::ptr_eq(original, masked) {
            *emitter = masked.clone();
        }
    }
}
