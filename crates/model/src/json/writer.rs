//! JSON written straight from records.

use serde::Serialize;

/// Appends JSON to a buffer. The `optional` methods leave out default values.
pub struct Writer<'a>(pub &'a mut Vec<u8>);

impl Writer<'_> {
    /// `name` comes from the code, and is not escaped.
    #[inline]
    pub fn key(&mut self, name: &str) -> &mut Self {
        let start: &[u8] = if self.0.ends_with(b"{") { b"\"" } else { b",\"" };
        for part in [start, name.as_bytes(), b"\":"] {
            self.0.extend_from_slice(part);
        }
        self
    }

    pub fn json(&mut self, value: &(impl Serialize + ?Sized)) {
        serde_json::to_writer(&mut *self.0, value).expect("every key is text");
    }

    /// Several times faster than [`Writer::json`] on long text.
    pub fn text(&mut self, text: &str) {
        json_escape_simd::escape_into(text, self.0);
    }

    /// A 64-bit integer, as a string so that no reader rounds it.
    pub fn quoted(&mut self, int: impl itoa::Integer) {
        self.text(itoa::Buffer::new().format(int));
    }

    pub fn optional<T: Serialize + Default + PartialEq>(&mut self, name: &'static str, value: &T) {
        if *value != T::default() {
            self.key(name).json(value);
        }
    }

    pub fn object(&mut self, write: impl FnOnce(&mut Self)) {
        self.0.push(b'{');
        write(self);
        self.0.push(b'}');
    }

    pub fn objects<T>(&mut self, items: impl IntoIterator<Item = T>, write: impl Fn(&mut Self, T)) {
        self.0.push(b'[');
        for (index, item) in items.into_iter().enumerate() {
            if index > 0 {
                self.0.push(b',');
            }
            self.object(|out| write(out, item));
        }
        self.0.push(b']');
    }

    pub fn optional_objects<T>(
        &mut self,
        name: &'static str,
        items: &[T],
        write: fn(&mut Writer, &T),
    ) {
        if !items.is_empty() {
            self.key(name).objects(items, |out, item| write(out, item));
        }
    }
}
