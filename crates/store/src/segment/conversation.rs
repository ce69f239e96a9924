//! An extent's content without its repeats. Each model call repeats the conversation so far, so most
//! text only has to be stored, and its words indexed, from where it parts from an earlier one.

use foldhash::HashMap;
use tracebaton_model::{AttributeKey, Record, Value, shared_prefix};

/// Less than this is not worth a reference.
const SHORTEST_SHARED: usize = 64;

/// What one content value adds to those before it.
pub enum Addition<'a> {
    Whole(&'a Value),
    /// The first `shared` bytes of the text that came `back` values earlier, and then `rest`. No word
    /// is cut in two.
    Continued {
        back: usize,
        shared: usize,
        rest: &'a str,
    },
}

/// One for each content value of the records, in order.
pub fn additions<'a>(records: &[&'a Record]) -> Vec<Addition<'a>> {
    let (mut additions, mut last_under_key) = (Vec::new(), HashMap::default());
    for record in records {
        record.for_each_keyed_content(|key, value| {
            let index = additions.len();
            let continued =
                value.as_str().filter(|it| it.len() > SHORTEST_SHARED).and_then(|text| {
                    let key = key.map_or("", AttributeKey::as_str);
                    let (earlier, previous) = last_under_key.insert(key, (index, text))?;
                    let same =
                        &text.as_bytes()[..shared_prefix(text.as_bytes(), previous.as_bytes())];
                    let shared = memchr::memrchr2(b' ', b'"', same)?;
                    let (back, rest) = (index - earlier, &text[shared..]);
                    (shared >= SHORTEST_SHARED).then_some(Addition::Continued {
                        back,
                        shared,
                        rest,
                    })
                });
            additions.push(continued.unwrap_or(Addition::Whole(value)));
        });
    }
    additions
}
