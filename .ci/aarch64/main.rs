//! Uses a thread-local of std, unwinding and NEON.

use std::arch::aarch64::*;
use std::collections::HashSet;

fn main() {
    let data: Vec<u8> = (0..200u32).map(|index| (index * index / 8) as u8).collect();
    println!("{}", data.iter().collect::<HashSet<_>>().len());
    std::panic::set_hook(Box::new(|_| {}));
    assert!(std::thread::spawn(|| panic!()).join().is_err());
    // SAFETY: the data is longer than three vectors.
    unsafe {
        let table = vld3q_u8(data.as_ptr());
        let picked = vqtbl3q_u8(table, vandq_u8(table.1, vdupq_n_u8(63)));
        let narrow = vqrshrn_n_u16::<3>(vpaddlq_u8(picked));
        println!("{narrow:?} {}", vaddlv_s8(vreinterpret_s8_u8(vmvn_u8(narrow))));
    }
}
