//! Cuts an answer down to what a context window can spare, saying what was left out.

use serde_json::Value;

/// About 6,000 tokens.
const BUDGET: usize = 24_000;

pub fn fit(answer: &Value) -> String {
    // Each attempt allows half the items in a list, and half the characters in a text.
    let attempts = (0..12)
        .map(|halvings| cut(answer, (2048 >> halvings).max(1), (32_768 >> halvings).max(400)));
    let mut text = String::new();
    for attempt in attempts {
        text = attempt.to_string();
        if text.len() <= BUDGET {
            break;
        }
    }
    text
}

fn cut(value: &Value, items: usize, characters: usize) -> Value {
    match value {
        Value::String(text) => match text.char_indices().nth(characters) {
            Some((end, _)) => format!("{}… ({} more bytes)", &text[..end], text.len() - end).into(),
            None => value.clone(),
        },
        Value::Array(list) => {
            // A short list of plain values is a row or a set of names, and means little in part.
            let is_row =
                list.len() <= 64 && list.iter().all(|item| !item.is_object() && !item.is_array());
            let kept = if is_row { list.len() } else { items };
            let more = (list.len() > kept).then(|| format!("… {} more", list.len() - kept).into());
            list.iter().take(kept).map(|item| cut(item, items, characters)).chain(more).collect()
        }
        Value::Object(members) => {
            let said = members.iter().filter(|(_, value)| !value.is_null());
            said.map(|(name, value)| (name.clone(), cut(value, items, characters))).collect()
        }
        _ => value.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_small_answer_loses_only_its_empty_fields() {
        assert_eq!(fit(&json!({"rows": [[1, null]], "next": null})), r#"{"rows":[[1,null]]}"#);
    }

    #[test]
    fn a_large_answer_fits_and_says_what_is_missing() {
        let text = fit(&json!({"rows": vec![json!([1, "é".repeat(5000)]); 10_000]}));
        assert!(text.len() <= BUDGET && text.contains("more bytes)") && text.ends_with("more\"]}"));
    }
}
