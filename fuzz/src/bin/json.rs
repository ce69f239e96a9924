#![no_main]

use tracebaton_fuzz::*;
use tracebaton_model::{Receipt, otlp::json};

libfuzzer_sys::fuzz_target!(|request: &[u8]| {
    for signal in SIGNALS {
        if let Ok(batch) = json::decode(signal, request, &Receipt::default()) {
            assert_they_read_back(&batch.records);
        }
    }
});
