//! Refuses what two parsers could read differently.

use http::{Method, StatusCode};
use jiter::{Jiter, JiterError, Peek};
use tracebaton_analysis::{Json, Object};
use tracebaton_model::Text;

use super::headers::media_type;
use super::{Cause, Refusal, Request};

pub const DEEPEST: usize = 128;

/// Bytes in the name of a model or a tool.
const LONGEST_NAME: usize = 256;

/// Checks all but the body's JSON.
pub fn envelope(request: Request) -> Result<(), Refusal> {
    if !is_plain_path(request.path) {
        return Err(Refusal::invalid("the path has a segment that is empty, relative or escaped"));
    } else if request.body.is_empty() {
        return Ok(());
    } else if request.method != Method::POST {
        return Err(Refusal::invalid(format!("a {} request takes no body", request.method)));
    }
    let content_type = request.header("content-type")?.unwrap_or_default().to_ascii_lowercase();
    let mut parameters = content_type.split(';').skip(1).map(|it| it.replace([' ', '"'], ""));
    let is_json = matches!(media_type(&content_type), "application/json" | "application/a2a+json")
        && parameters.all(|it| !it.starts_with("charset") || it == "charset=utf-8");
    let encoding = request.header("content-encoding")?;
    if is_json && encoding.is_none_or(|it| it.eq_ignore_ascii_case("identity")) {
        return Ok(());
    }
    let message = "send the body uncompressed, as application/json in UTF-8";
    Err(Refusal::new(Cause::Status(StatusCode::UNSUPPORTED_MEDIA_TYPE), message))
}

/// Whether it names the same place however often a server decodes and tidies it.
pub fn is_plain_path(path: &str) -> bool {
    let is_plain = |segment: &str| {
        let escapes = ["2e", "2f", "5c", "25", "3b", "00"];
        let hides = |it: &str| {
            it.get(..2).is_none_or(|it| escapes.iter().any(|hex| it.eq_ignore_ascii_case(hex)))
        };
        !matches!(segment, "" | "." | "..")
            && segment.bytes().all(|it| it.is_ascii_alphanumeric() || b"-._~:@%+=,".contains(&it))
            && !segment.split('%').skip(1).any(hides)
    };
    path.strip_suffix('/').unwrap_or(path).split('/').skip(1).all(is_plain)
}

/// Some servers take from the query what is missing in the body, such as the model.
pub fn query(query: &str) -> Result<(), Refusal> {
    const HARMLESS: [&str; 3] = ["beta", "api-version", "A2A-Version"];
    let mut keys = query.split(['&', ';']).filter_map(|pair| pair.split('=').next());
    match keys.find(|key| !key.is_empty() && !HARMLESS.contains(key)) {
        Some(key) => Err(Refusal::invalid(format!("put `{key}` in the body, not in the query"))),
        None => Ok(()),
    }
}

/// The body, if it is one object in which no key is repeated. Go's decoder ignores the case of
/// keys, so in the outer `levels` those that differ only in case are repeats too.
pub fn body(body: &[u8], levels: usize) -> Result<Object<'_>, Refusal> {
    let text = str::from_utf8(body)
        .map_err(|_| Refusal::new(Cause::Unparsable, "the body is not UTF-8"))?;
    let mut parser = Jiter::new(body);
    let first = parser.peek()?;
    check_keys(&mut parser, first, 0, levels)?;
    parser.finish()?;
    let object = Json::new(text).object();
    object.ok_or_else(|| Refusal::invalid("the body must be one JSON object, and not a batch"))
}

fn check_keys(parser: &mut Jiter, value: Peek, depth: usize, levels: usize) -> Result<(), Refusal> {
    match value {
        _ if depth > DEEPEST => {
            return Err(Refusal::invalid(format!("the body is nested more than {DEEPEST} deep")));
        }
        Peek::Array => {
            let mut next = parser.known_array()?;
            while let Some(item) = next {
                check_keys(parser, item, depth + 1, levels)?;
                next = parser.array_step()?;
            }
        }
        Peek::Object => {
            let spelling = |key: &str| if depth < levels { caseless(key) } else { key.into() };
            let (mut keys, mut next) = (Vec::new(), parser.known_object()?.map(spelling));
            while let Some(key) = next {
                keys.push(key);
                let member = parser.peek()?;
                check_keys(parser, member, depth + 1, levels)?;
                next = parser.next_key()?.map(spelling);
            }
            keys.sort_unstable();
            if let Some([key, _]) = keys.array_windows().find(|[a, b]| a == b) {
                return Err(Refusal::invalid(format!("the key `{key}` is given twice")));
            }
        }
        _ => parser.known_skip(value)?,
    }
    Ok(())
}

fn caseless(key: &str) -> Text {
    key.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase).collect()
}

/// Refuses another spelling of a key that the gateway reads, which only some servers would heed.
pub fn spelled(object: &Object, known: &[&str]) -> Result<(), Refusal> {
    for (key, _) in object.members().iter().filter(|(key, _)| !known.contains(key)) {
        let plain = match key.contains('\\') {
            true => caseless(&Json::new(&format!("\"{key}\"")).plain()),
            false => caseless(key),
        };
        if let Some(meant) = known.iter().find(|it| it.eq_ignore_ascii_case(&plain)) {
            return Err(Refusal::invalid(format!("spell `{key}` as `{meant}`")));
        }
    }
    Ok(())
}

/// The name of a model or a tool. A server might trim what a policy would compare.
pub fn name(value: Option<Json>, what: &str) -> Result<Text, Refusal> {
    let name = value.and_then(Json::string).filter(|name| {
        (1..=LONGEST_NAME).contains(&name.len())
            && name.trim() == name
            && !name.contains(char::is_control)
    });
    name.map(Text::from).ok_or_else(|| {
        Refusal::invalid(format!(
            "`{what}` must be a name of at most {LONGEST_NAME} bytes, with no space around it"
        ))
    })
}

impl From<JiterError> for Refusal {
    fn from(error: JiterError) -> Self {
        Self::new(Cause::Unparsable, format!("the body is not JSON: {error}"))
    }
}
