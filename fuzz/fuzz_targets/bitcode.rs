#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    irmill_fuzz::stay_on_this_thread();
    if let Ok(parsed) = irmill_bitcode::read(bytes) {
        irmill_fuzz::exercise(parsed);
    }
});
