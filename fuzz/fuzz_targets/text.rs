#![no_main]

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    irmill_fuzz::stay_on_this_thread();
    if let Ok(parsed) = irmill_text::read(text) {
        irmill_fuzz::exercise(parsed);
        _ = irmill_text::upgrade(text);
    }
});
