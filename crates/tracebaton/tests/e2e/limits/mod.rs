//! The limits of `docs/limits.md`: what passes one is refused, and troubles nobody else.

mod clients;
mod sizes;

use tracebaton_analysis::scenario::Scenario;
use tracebaton_model::Record;

fn workflow(number: u32) -> Vec<Record> {
    Scenario::numbered(number).agent("solo", |s| s.model("Hello", "Hello")).records()
}
