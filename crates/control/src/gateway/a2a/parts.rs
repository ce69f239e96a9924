//! The parts of a message or an artifact, in either version's spelling.

use itertools::Itertools;
use tracebaton_analysis::{Json, Object};

use super::one_of;
use crate::gateway::{Refusal, hash};

/// The second is what version 0.3 calls them in its REST binding.
pub const PARTS: [&str; 2] = ["parts", "content"];
const CONTENTS: [&str; 5] = ["text", "data", "url", "raw", "file"];

#[derive(Default)]
pub struct Parts(Vec<Part>);

struct Part {
    kind: Kind,
    /// As JSON.
    content: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Text,
    Data,
    Url,
    Bytes,
}

impl Parts {
    /// Those of a message or an artifact, if each is of one kind. In version 0.3's REST binding,
    /// data `is_wrapped` once more.
    pub fn of(holder: &Object, is_wrapped: bool) -> Result<Self, Refusal> {
        let parts = one_of(holder, &PARTS)?.and_then(Json::items);
        let parts = parts.ok_or_else(|| Refusal::invalid("the message has no `parts`"))?;
        parts.into_iter().map(|it| Part::new(it, is_wrapped)).collect::<Result<_, _>>().map(Self)
    }

    pub fn append(&mut self, mut more: Self) {
        self.0.append(&mut more.0);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Roughly the memory that they hold.
    pub fn size(&self) -> usize {
        self.0.iter().map(|it| size_of::<Part>() + it.content.len()).sum()
    }

    /// The text parts, a line each.
    pub fn text(&self) -> String {
        self.of_kind(Kind::Text).map(|it| Json::new(it).plain()).join("\n")
    }

    /// The one data part. Several are a list, which no policy can take for the first of them.
    pub fn data(&self) -> Option<String> {
        match self.of_kind(Kind::Data).at_most_one() {
            Ok(only) => only.map(String::from),
            Err(mut all) => Some(format!("[{}]", all.join(","))),
        }
    }

    fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |it| it.kind == kind).map(|it| it.content.as_str())
    }

    /// All that they say, for people to read, with `between` parting one text from the next.
    pub fn words(&self, between: &str) -> String {
        let (mut words, mut last) = (String::new(), None);
        for part in &self.0 {
            words += match last.replace(part.kind) {
                None => "",
                Some(Kind::Text) if part.kind == Kind::Text => between,
                Some(_) => "\n",
            };
            match part.kind {
                Kind::Bytes => words += "[file]",
                _ => words += &Json::new(&part.content).plain(),
            }
        }
        words
    }

    /// As the SDKs hash them: one part's content, or the list of their contents.
    pub fn sha256(&self) -> Option<String> {
        let canonical = match &self.0[..] {
            [only] => hash::canonical(&only.content),
            all => hash::canonical(&format!("[{}]", all.iter().map(|it| &it.content).join(","))),
        };
        canonical.map(|it| hash::sha256(it.as_bytes()))
    }
}

impl Part {
    /// One of an unknown kind counts as data.
    fn new(part: Json, is_wrapped: bool) -> Result<Self, Refusal> {
        let fields = part.object().ok_or_else(|| Refusal::invalid("a part must be an object"))?;
        one_of(&fields, &CONTENTS)?;
        let data = match fields.get("data") {
            Some(wrapper) if is_wrapped => {
                one_of(&wrapper.object().unwrap_or_default(), &["data"])?
            }
            data => data,
        };
        let file = fields.get("file").and_then(Json::object).unwrap_or_default();
        let found = [
            (Kind::Text, fields.get("text")),
            (Kind::Data, data),
            (Kind::Url, fields.get("url").or(file.any(&["uri", "fileWithUri"]))),
            (Kind::Bytes, fields.get("raw").or(file.any(&["bytes", "fileWithBytes"]))),
        ];
        let found = found.into_iter().find_map(|(kind, content)| Some((kind, content?)));
        let whole = if fields.members().is_empty() { Json::new("null") } else { part };
        let (kind, content) = found.unwrap_or((Kind::Data, whole));
        Ok(Self { kind, content: content.text().into() })
    }
}
