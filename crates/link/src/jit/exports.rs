//! Shows a program's symbols to shared libraries and to `dlsym`.
//!
//! The dynamic loader knows only what it has loaded. So it is given a shared library that has no
//! code, and one absolute symbol for each that the program exports. The library is one segment:
//! headers, the dynamic section, symbols, their hash table and their names.

use crate::Error;
use object::elf;
use object::pod::{bytes_of, bytes_of_slice};
use object::{I64, LittleEndian as LE, U16, U32, U64};

/// The table of the System V ABI: buckets that start chains of symbol indices.
fn hash_table(exports: &[(&[u8], usize)]) -> Vec<u8> {
    let count = exports.len() + 1;
    let mut buckets = vec![0; count];
    let mut chains = vec![0; count];
    for (index, (name, _)) in (1..).zip(exports) {
        let bucket = &mut buckets[elf::hash(name) as usize % count];
        chains[index as usize] = std::mem::replace(bucket, index);
    }
    let words = [count as u32; 2].into_iter().chain(buckets).chain(chains);
    words.flat_map(u32::to_le_bytes).collect()
}

fn symbol(name: usize, address: usize) -> elf::Sym64<LE> {
    elf::Sym64 {
        st_name: U32::new(LE, name as u32),
        st_info: elf::SymbolInfo::new(elf::STB_GLOBAL, elf::STT_NOTYPE),
        st_other: elf::SymbolOther(0),
        st_shndx: U16::new(LE, elf::SHN_ABS),
        st_value: U64::new(LE, address as u64),
        st_size: U64::new(LE, 0),
    }
}

fn segment(kind: elf::ProgramType, start: usize, size: usize) -> elf::ProgramHeader64<LE> {
    elf::ProgramHeader64 {
        p_type: U32::new(LE, kind),
        p_flags: U32::new(LE, elf::PF_R | elf::PF_W),
        p_offset: U64::new(LE, start as u64),
        p_vaddr: U64::new(LE, start as u64),
        p_paddr: U64::new(LE, start as u64),
        p_filesz: U64::new(LE, size as u64),
        p_memsz: U64::new(LE, size as u64),
        p_align: U64::new(LE, 1 << 16),
    }
}

fn library(machine: u16, exports: &[(&[u8], usize)]) -> Vec<u8> {
    const SEGMENTS: usize = 3;
    const DYNAMIC_ENTRIES: usize = 6;
    let mut names = vec![0];
    let mut symbols = vec![elf::Sym64::default()];
    for &(name, address) in exports {
        symbols.push(symbol(names.len(), address));
        names.extend(name);
        names.push(0);
    }
    let hashes = hash_table(exports);

    let dynamic_start =
        size_of::<elf::FileHeader64<LE>>() + SEGMENTS * size_of::<elf::ProgramHeader64<LE>>();
    let symbols_start = dynamic_start + DYNAMIC_ENTRIES * size_of::<elf::Dyn64<LE>>();
    let hashes_start = symbols_start + size_of_val(&symbols[..]);
    let names_start = hashes_start + hashes.len();

    let mut header = crate::elf::file_header(elf::ET_DYN, machine);
    header.e_phoff = U64::new(LE, size_of_val(&header) as u64);
    header.e_phentsize = U16::new(LE, size_of::<elf::ProgramHeader64<LE>>() as u16);
    header.e_phnum = U16::new(LE, SEGMENTS as u16);
    let segments: [_; SEGMENTS] = [
        segment(elf::PT_LOAD, 0, names_start + names.len()),
        segment(
            elf::PT_DYNAMIC,
            dynamic_start,
            symbols_start - dynamic_start,
        ),
        // Without this, the loader makes the stack executable.
        segment(elf::PT_GNU_STACK, 0, 0),
    ];
    let dynamic: [_; DYNAMIC_ENTRIES] = [
        (elf::DT_SYMTAB, symbols_start),
        (elf::DT_SYMENT, size_of::<elf::Sym64<LE>>()),
        (elf::DT_HASH, hashes_start),
        (elf::DT_STRTAB, names_start),
        (elf::DT_STRSZ, names.len()),
        (elf::DT_NULL, 0),
    ]
    .map(|(tag, value)| elf::Dyn64 {
        d_tag: I64::new(LE, tag),
        d_val: U64::new(LE, value as u64),
    });
    [
        bytes_of(&header),
        bytes_of_slice(&segments),
        bytes_of_slice(&dynamic),
        bytes_of_slice(&symbols),
        &hashes,
        &names,
    ]
    .concat()
}

/// The symbols stay for the life of the process, behind those of the libraries loaded so far.
pub fn publish(machine: u16, exports: &[(&[u8], usize)]) -> Result<(), Error> {
    let failed = |reason: String| {
        Error::System(format!(
            "cannot show the program's symbols to libraries: {reason}"
        ))
    };
    let path = file_in_memory(&library(machine, exports));
    let (file, path) = path.map_err(|error| failed(error.to_string()))?;
    // The loader and debuggers know a library by its path, so the path must stay its own.
    std::mem::forget(file);
    super::host::open(path.as_ref()).map_err(failed)
}

/// The file, and a path that opens it for as long as it is kept.
#[cfg(target_os = "linux")]
fn file_in_memory(bytes: &[u8]) -> std::io::Result<(std::fs::File, String)> {
    use std::io::Write;
    use std::os::fd::FromRawFd;
    let name = c"irmill-exports";
    // SAFETY: the name ends with a zero.
    let descriptor = unsafe { libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(std::io::Error::last_os_error());
    }
    // SAFETY: nothing else owns the new descriptor.
    let mut file = unsafe { std::fs::File::from_raw_fd(descriptor) };
    file.write_all(bytes)?;
    // A debugger opens the path too, so it must not say `self`.
    Ok((
        file,
        format!("/proc/{}/fd/{descriptor}", std::process::id()),
    ))
}

#[cfg(not(target_os = "linux"))]
fn file_in_memory(_: &[u8]) -> std::io::Result<(std::fs::File, String)> {
    Err(std::io::ErrorKind::Unsupported.into())
}
