//! Python's `repr`, which instrumentations fall back on for objects that are not JSON.

/// The string literal that follows the last `key` in `repr`, as in `text='...'`.
pub(super) fn string_after(repr: &str, key: &str) -> Option<String> {
    let start = memchr::memmem::rfind(repr.as_bytes(), key.as_bytes())? + key.len();
    let mut chars = repr[start..].trim_start().chars();
    let quote = chars.next().filter(|quote| matches!(quote, '\'' | '"'))?;
    let mut string = String::new();
    loop {
        string.push(match chars.next()? {
            end if end == quote => return Some(string),
            '\\' => match chars.next()? {
                'n' => '\n',
                't' => '\t',
                'r' => '\r',
                other => other,
            },
            other => other,
        });
    }
}
