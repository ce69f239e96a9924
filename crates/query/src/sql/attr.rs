//! `attr(json, key)`: one attribute of an `attributes` or `content` column, as text.

use std::sync::Arc;

use datafusion::arrow::array::{Array, StringBuilder};
use datafusion::arrow::datatypes::DataType::Utf8;
use datafusion::common::cast::as_string_array;
use datafusion::logical_expr::{ColumnarValue, ScalarUDF, Volatility, create_udf};
use jiter::{Jiter, Peek};

pub fn function() -> ScalarUDF {
    let apply = |arguments: &[ColumnarValue]| {
        let rows = arguments.iter().find_map(|argument| match argument {
            ColumnarValue::Array(array) => Some(array.len()),
            ColumnarValue::Scalar(_) => None,
        });
        // The key is nearly always one constant, which is not worth copying for each row.
        let (jsons, keys) = (arguments[0].to_array(rows.unwrap_or(1))?, arguments[1].to_array(1)?);
        let (jsons, keys) = (as_string_array(&jsons)?, as_string_array(&keys)?);
        let mut values = StringBuilder::with_capacity(jsons.len(), 0);
        for (json, key) in jsons.iter().zip(keys.iter().cycle()) {
            if json.zip(key).and_then(|(json, key)| append_member(json, key, &mut values)).is_none()
            {
                values.append_null();
            }
        }
        Ok(ColumnarValue::Array(Arc::new(values.finish())))
    };
    create_udf("attr", vec![Utf8, Utf8], Utf8, Volatility::Immutable, Arc::new(apply))
}

/// A string as it is, anything else as JSON. `None` if nothing was appended.
fn append_member(json: &str, key: &str, values: &mut StringBuilder) -> Option<()> {
    let mut parser = Jiter::new(json.as_bytes());
    let mut found = parser.next_object().ok()?? == key;
    while !found {
        parser.next_skip().ok()?;
        found = parser.next_key().ok()?? == key;
    }
    let (kind, start) = (parser.peek().ok()?, parser.current_index());
    values.append_value(match kind {
        Peek::Null => return None,
        Peek::String => parser.known_str().ok()?,
        _ => parser.known_skip(kind).ok().map(|()| &json[start..parser.current_index()])?,
    });
    Some(())
}
