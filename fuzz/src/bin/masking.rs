#![no_main]

use std::sync::LazyLock;

use serde_json::{Value, json};
use tracebaton_masking::{Masker, PseudonymKey, Settings};

static MASKER: LazyLock<Masker> = LazyLock::new(|| {
    let settings = Settings { personal_keys: vec!["owner".into()], ..Settings::default() };
    Masker::new(&settings, PseudonymKey::new(&[7; PseudonymKey::LEN]))
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    let once = MASKER.mask_text(text);
    assert_eq!(MASKER.mask_text(&once), once, "masking again changed it");

    let is_container = |text: &str| {
        serde_json::from_str(text).is_ok_and(|it: Value| it.is_object() || it.is_array())
    };
    assert!(!is_container(text) || is_container(&once), "it is no longer JSON: {once}");

    // As a message carries it, beside a value that must go and one that must stay.
    let message = json!({"text": text, "to": "ana@example.com", "count": 7}).to_string();
    let masked = MASKER.mask_text(&message);
    let masked: Value = serde_json::from_str(&masked).expect(&masked);
    assert!(masked["to"].as_str().is_some_and(|it| it.starts_with("[email:")), "{masked}");
    assert_eq!(masked["count"], 7);
});
