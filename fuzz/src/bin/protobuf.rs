#![no_main]

use tracebaton_fuzz::*;
use tracebaton_model::{Receipt, otlp::protobuf};

libfuzzer_sys::fuzz_target!(|request: &[u8]| {
    for signal in SIGNALS {
        if let Ok(batch) = protobuf::decode(signal, request, &Receipt::default()) {
            assert_they_read_back(&batch.records);
            assert_order_and_repeats_change_nothing(&batch.records);
        }
    }
});
