//! The detectors. Each looks at one place that the scan points to, and reads a bounded stretch of
//! text around it or else claims what it read, so that masking stays linear on any input.

pub(crate) mod assignment;
pub(crate) mod email;
pub(crate) mod identifier;
pub(crate) mod ip;
pub(crate) mod number;
pub(crate) mod pair;
pub(crate) mod pattern;
pub(crate) mod sensitivity;
pub(crate) mod token;

mod card;
mod digits;
mod phone;
