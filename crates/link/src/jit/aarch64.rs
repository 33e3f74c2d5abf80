//! What code needs of an AArch64 host: a coherent instruction cache, the resolver of thread-local
//! descriptors, and the routines that only a C compiler's static runtime has.
//!
//! Callers may count on these routines to keep more registers than the C convention does, so they
//! are assembly. Each starts with `bti c`, spelled as a hint.

use std::arch::{asm, naked_asm};

/// Makes what was written to this memory visible to the fetching of instructions.
pub fn flush_instructions(code: &[u8]) {
    let range = code.as_ptr_range();
    let lines = |log_words: usize| {
        let bytes = 4 << (log_words & 15);
        (range.start.addr() / bytes * bytes..range.end.addr()).step_by(bytes)
    };
    // SAFETY: Linux lets a process read the sizes of cache lines, and clean its own memory.
    unsafe {
        let sizes: usize;
        asm!("mrs {}, ctr_el0", out(reg) sizes, options(nomem, nostack));
        for line in lines(sizes >> 16) {
            asm!("dc cvau, {}", in(reg) line, options(nostack));
        }
        asm!("dsb ish", options(nostack));
        for line in lines(sizes) {
            asm!("ic ivau, {}", in(reg) line, options(nostack));
        }
        asm!("dsb ish", "isb", options(nostack));
    }
}

/// The first word of a descriptor, whose second points at a [`super::thread_local::Index`]. It takes
/// the descriptor in `x0`, returns the variable's distance from the thread pointer there, and keeps
/// every other register.
#[unsafe(naked)]
pub unsafe extern "C" fn resolve_descriptor() {
    naked_asm!(
        ".cfi_startproc",
        "hint #34",
        "sub sp, sp, #672",
        ".cfi_def_cfa_offset 672",
        "stp x29, x30, [sp]",
        ".cfi_offset x29, -672",
        ".cfi_offset x30, -664",
        "mov x29, sp",
        ".irp n, 1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18",
        "str x\\n, [sp, #8 + 8 * \\n]",
        ".endr",
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
        "str q\\n, [sp, #160 + 16 * \\n]",
        ".endr",
        "ldr x0, [x0, #8]",
        "bl {address}",
        "mrs x1, tpidr_el0",
        "sub x0, x0, x1",
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
        "ldr q\\n, [sp, #160 + 16 * \\n]",
        ".endr",
        ".irp n, 1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18",
        "ldr x\\n, [sp, #8 + 8 * \\n]",
        ".endr",
        "ldp x29, x30, [sp]",
        "add sp, sp, #672",
        ".cfi_def_cfa_offset 0",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "ret",
        ".cfi_endproc",
        address = sym super::thread_local::address,
    )
}

/// Calls the resolver of an indirect function as the dynamic loader does, with the CPU's features.
pub unsafe fn choose_function(resolver: usize) -> usize {
    const HAS_SECOND_ARGUMENT: u64 = 1 << 62;
    // SAFETY: the caller vouches for the resolver.
    unsafe {
        let [first, second] = [libc::AT_HWCAP, libc::AT_HWCAP2].map(|key| libc::getauxval(key));
        let features = [size_of::<[u64; 3]>() as u64, first, second];
        let resolver =
            std::mem::transmute::<usize, unsafe extern "C" fn(u64, &[u64; 3]) -> usize>(resolver);
        resolver(first | HAS_SECOND_ARGUMENT, &features)
    }
}

/// The address of a routine with these lines, which ends with a barrier.
macro_rules! routine {
    ($($line:expr),*) => {{
        #[unsafe(naked)]
        unsafe extern "C" fn routine() {
            naked_asm!("hint #34", $($line,)* "dmb ish", "ret")
        }
        routine as *const ()
    }};
}

/// Takes the operand in `x0` and the address in `x1`, and returns the old value.
macro_rules! update {
    ($size:literal $r:literal $operation:literal) => {
        routine!(
            "mov x16, x0",
            concat!("2: ldaxr", $size, " ", $r, "0, [x1]"),
            $operation,
            concat!("stlxr", $size, " w15, ", $r, "17, [x1]"),
            "cbnz w15, 2b"
        )
    };
}

/// The routine for an operation on one size. `cas` takes the expected value, the new one and the
/// address.
macro_rules! sized {
    ($operation:ident, $size:literal $r:literal $extension:literal) => {
        match $operation {
            "swp" => update!($size $r "mov x17, x16"),
            "ldadd" => update!($size $r "add x17, x0, x16"),
            "ldclr" => update!($size $r "bic x17, x0, x16"),
            "ldeor" => update!($size $r "eor x17, x0, x16"),
            "ldset" => update!($size $r "orr x17, x0, x16"),
            "cas" => routine!(
                "mov x16, x0",
                concat!("2: ldaxr", $size, " ", $r, "0, [x2]"),
                concat!("cmp ", $r, "0, ", $r, "16", $extension),
                "b.ne 3f",
                concat!("stlxr", $size, " w17, ", $r, "1, [x2]"),
                "cbnz w17, 2b",
                "3:"
            ),
            _ => return None,
        }
    };
}

/// A routine such as `ldadd4_acq`. One loop of exclusive accesses serves every ordering.
fn outline_atomic(name: &str) -> Option<*const ()> {
    let (sized, ordering) = name.split_once('_')?;
    if !matches!(ordering, "relax" | "acq" | "rel" | "acq_rel" | "sync") {
        return None;
    }
    let (operation, bytes) = sized.split_at(sized.find(|next: char| next.is_ascii_digit())?);
    Some(match bytes {
        "1" => sized!(operation, "b" "w" ", uxtb"),
        "2" => sized!(operation, "h" "w" ", uxth"),
        "4" => sized!(operation, "" "w" ""),
        "8" => sized!(operation, "" "x" ""),
        // Only a store that succeeds proves that the pair was read at once, so a mismatch stores too.
        "16" if operation == "cas" => routine!(
            "mov x16, x0",
            "mov x17, x1",
            "2: ldaxp x0, x1, [x4]",
            "cmp x0, x16",
            "ccmp x1, x17, #0, eq",
            "b.ne 3f",
            "stlxp w15, x2, x3, [x4]",
            "b 4f",
            "3: stlxp w15, x0, x1, [x4]",
            "4: cbnz w15, 2b"
        ),
        _ => return None,
    })
}

/// What `__builtin_cpu_supports` and `target_clones` read. Every feature reads as absent, which
/// selects the default version of a function.
static CPU_FEATURES: u64 = 0;

extern "C" fn init_cpu_features() {}

pub fn runtime_symbol(name: &[u8]) -> Option<*const ()> {
    match name {
        b"__aarch64_cpu_features" => Some((&raw const CPU_FEATURES).cast()),
        b"__init_cpu_features" | b"__init_cpu_features_resolver" => {
            Some(init_cpu_features as *const ())
        }
        _ => outline_atomic(str::from_utf8(name.strip_prefix(b"__aarch64_")?).ok()?),
    }
}
