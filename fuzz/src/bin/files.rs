#![no_main]

use tracebaton_fuzz::assert_they_read_back;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let _ = tracebaton_model::files::read(file, |batch| {
        assert_they_read_back(&batch.records);
        Ok(())
    });
});
