//! `attr(json, key)`: one attribute of an `attributes` or `content` column, as text.

use std::borrow::Cow;
use std::sync::Arc;

use datafusion::arrow::array::StringArray;
use datafusion::arrow::datatypes::DataType::Utf8;
use datafusion::common::cast::as_string_array;
use datafusion::logical_expr::{ColumnarValue, ScalarUDF, Volatility, create_udf};
use jiter::{Jiter, Peek};

pub fn function() -> ScalarUDF {
    let apply = |arguments: &[ColumnarValue]| {
        let arguments = ColumnarValue::values_to_arrays(arguments)?;
        let pairs = as_string_array(&arguments[0])?.iter().zip(as_string_array(&arguments[1])?);
        let values: StringArray = pairs.map(|(json, key)| member(json?, key?)).collect();
        Ok(ColumnarValue::Array(Arc::new(values)))
    };
    create_udf("attr", vec![Utf8, Utf8], Utf8, Volatility::Immutable, Arc::new(apply))
}

/// A string as it is, anything else as JSON.
fn member<'a>(json: &'a str, key: &str) -> Option<Cow<'a, str>> {
    let mut parser = Jiter::new(json.as_bytes());
    let mut found = parser.next_object().ok()?? == key;
    while !found {
        parser.next_skip().ok()?;
        found = parser.next_key().ok()?? == key;
    }
    let (kind, start) = (parser.peek().ok()?, parser.current_index());
    match kind {
        Peek::Null => None,
        Peek::String => Some(parser.known_str().ok()?.to_owned().into()),
        _ => parser.known_skip(kind).ok().map(|()| json[start..parser.current_index()].into()),
    }
}
