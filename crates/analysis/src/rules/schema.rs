//! The JSON Schema of a contract.

use jsonschema::Validator;

/// A compiled schema. It can refer only to its own parts, never to a file or a URL.
#[derive(Debug)]
pub struct Schema {
    /// As the rules file writes it.
    pub path: String,
    pub validator: Validator,
}

impl Schema {
    pub(super) fn compile(path: &str, text: &str) -> Result<Self, String> {
        let json = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| format!("`{path}` is not JSON: {error}"))?;
        let validator =
            jsonschema::options().offline().build(&json).map_err(|error| match error.kind() {
                jsonschema::error::ValidationErrorKind::Referencing(error) => format!(
                    "`{path}` has a reference that does not lead within the file; \
                     put what it needs under its own `$defs` ({error})"
                ),
                _ => format!(
                    "`{path}` is not a JSON Schema: at `{}`, {error}",
                    error.instance_path()
                ),
            })?;
        Ok(Self { path: path.to_owned(), validator })
    }
}
