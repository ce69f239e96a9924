mod properties;
mod records;
mod text;

use tracebaton_masking::{Masker, PseudonymKey, Settings};
use tracebaton_model::masked;

fn masker(settings: &str) -> Masker {
    let settings: Settings = toml::from_str(settings).unwrap();
    Masker::new(&settings, PseudonymKey::new(&[7; PseudonymKey::LEN]))
}

/// `text` with each pseudonym reduced to its kind, as in `[email]`.
fn kinds(text: &str) -> String {
    let (mut out, mut at) = (String::new(), 0);
    for range in masked::find_all(text) {
        let name = text[range.clone()].trim_end_matches(']').split(':').next().unwrap();
        out.extend([&text[at..range.start], name, "]"]);
        at = range.end;
    }
    out + &text[at..]
}
