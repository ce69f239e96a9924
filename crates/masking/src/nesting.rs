//! Where a position lies in JSON that may be held in the strings of other JSON.

use crate::field::{Field, Unit};

/// Quotes escaped more deeply than this (255 backslashes) are read as plain characters.
const DEEPEST: usize = 8;

/// Follows quotes and brackets from the start of a text. It only moves forward, and only when
/// asked, so text with nothing to mask never pays for it.
#[derive(Default)]
pub(crate) struct Nesting {
    at: usize,
    /// How many strings are open.
    depth: usize,
    layers: [Layer; DEEPEST + 1],
}

/// The text itself, or the inside of one string.
#[derive(Default, Clone, Copy)]
struct Layer {
    brackets: usize,
    is_prose: bool,
}

impl Layer {
    fn is_within_json(self) -> bool {
        self.brackets > 0 && !self.is_prose
    }

    fn read(&mut self, char: char) {
        match char {
            '{' | '[' if self.is_within_json() => self.brackets += 1,
            '{' | '[' => *self = Self { brackets: 1, is_prose: false },
            '}' | ']' => self.brackets = self.brackets.saturating_sub(1),
            _ if char.is_whitespace() => {}
            '0'..='9' | ',' | ':' | '.' | '-' | '+' if self.brackets > 0 => {}
            // The letters of true, false, null, exponents, and Python's NaN and Infinity.
            _ => self.is_prose |= self.brackets == 0 || !"truefalsnENIiy".contains(char),
        }
    }
}

impl Nesting {
    pub fn advance(&mut self, field: Field, to: usize) {
        for unit in field.after(self.at).take_while(|unit| unit.end <= to) {
            self.read(unit);
            self.at = unit.end;
        }
    }

    fn read(&mut self, unit: Unit) {
        let depth = usize::from(unit.depth);
        if unit.char != '"' || depth > self.depth || depth == DEEPEST {
            return self.layers[self.depth].read(unit.char);
        }
        if depth < self.depth {
            // A stray quote in prose, as in `5" disk: {"a": 1}`, opened no string after all.
            let inner = self.layers[self.depth];
            if !(self.layers[depth].is_prose && inner.is_within_json()) {
                self.depth = depth;
                return;
            }
            self.layers[depth] = inner;
        }
        self.depth = depth + 1;
        self.layers[self.depth] = Layer::default();
    }

    /// Whether this position is between the strings of a JSON array or object.
    pub fn is_between_strings(&self) -> bool {
        self.layers[self.depth].is_within_json()
    }

    /// Whether `unit` would end a JSON string that is open at this position.
    pub fn is_closed_by(&self, unit: Unit) -> bool {
        let depth = usize::from(unit.depth);
        unit.char == '"' && depth < self.depth && !self.layers[depth].is_prose
    }

    /// A double quote, escaped as this position needs.
    pub fn quote(&self) -> String {
        "\\".repeat((1 << self.depth) - 1) + "\""
    }
}
