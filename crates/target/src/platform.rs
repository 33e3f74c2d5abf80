//! The platforms that irmill makes code for.

use crate::{Arch, Os, Triple, aarch64, x86};

/// An instruction set under Linux, little-endian and with 64-bit pointers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Platform {
    X86_64,
    Aarch64,
}

impl Platform {
    pub const ALL: [Platform; 2] = [Platform::X86_64, Platform::Aarch64];

    /// The one whose code this process can run.
    pub const HOST: Option<Platform> = if cfg!(all(target_arch = "x86_64", target_os = "linux")) {
        Some(Platform::X86_64)
    } else if cfg!(all(
        target_arch = "aarch64",
        target_endian = "little",
        target_os = "linux"
    )) {
        Some(Platform::Aarch64)
    } else {
        None
    };

    /// That of a module without a triple.
    pub const DEFAULT: Platform = match Platform::HOST {
        Some(host) => host,
        None => Platform::X86_64,
    };

    pub const fn name(self) -> &'static str {
        match self {
            Self::X86_64 => "x86-64",
            Self::Aarch64 => "AArch64",
        }
    }

    pub const fn triple(self) -> &'static str {
        match self {
            Self::X86_64 => "x86_64-unknown-linux-gnu",
            Self::Aarch64 => "aarch64-unknown-linux-gnu",
        }
    }

    /// What starts the names of a cross compiler's programs and folders.
    pub const fn gnu_triple(self) -> &'static str {
        match self {
            Self::X86_64 => "x86_64-linux-gnu",
            Self::Aarch64 => "aarch64-linux-gnu",
        }
    }

    pub const fn data_layout(self) -> &'static str {
        match self {
            Self::X86_64 => {
                "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
            }
            Self::Aarch64 => {
                "e-m:e-p270:32:32-p271:32:32-p272:64:64-i8:8:32-i16:16:32-i64:64-i128:128-n32:64-S128-Fn32"
            }
        }
    }

    /// The names that `-mcpu` takes. The first is the baseline.
    pub fn cpu_names(self) -> Vec<&'static str> {
        match self {
            Self::X86_64 => x86::Features::cpu_names().collect(),
            Self::Aarch64 => aarch64::Features::cpu_names().collect(),
        }
    }

    pub fn has_cpu(self, name: &str) -> bool {
        self.cpu_names().contains(&name)
    }

    /// Whether an item of `-mattr`, such as `+aes`, names a feature that changes our code.
    pub fn has_feature(self, item: &str) -> bool {
        let added = item.trim().trim_start_matches(['+', '-']);
        match self {
            Self::X86_64 => x86::Features::NONE.adjusted(added) != x86::Features::NONE,
            Self::Aarch64 => aarch64::Features::NONE.adjusted(added) != aarch64::Features::NONE,
        }
    }
}

impl Triple {
    /// `None` if irmill makes no code for this triple.
    pub fn platform(self) -> Option<Platform> {
        if self.narrow_pointers || !matches!(self.os, Os::Linux | Os::Unspecified) {
            return None;
        }
        match self.arch {
            Arch::Unspecified => Some(Platform::DEFAULT),
            Arch::X86_64 => Some(Platform::X86_64),
            // Android keeps `x18` for itself.
            Arch::Aarch64 if !self.is_android => Some(Platform::Aarch64),
            _ => None,
        }
    }
}
