//! Target triples. Front ends spell them loosely, so each component is recognized by its prefix,
//! wherever it stands.

use crate::Platform;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arch {
    /// Left out or spelled `unknown`, which means this machine.
    Unspecified,
    X86_64,
    X86,
    Aarch64,
    Amdgcn,
    PowerPc,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Os {
    /// Left out, `unknown` or `none`.
    Unspecified,
    Linux,
    Darwin,
    Windows,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Triple {
    pub arch: Arch,
    pub os: Os,
    /// The x32 and ILP32 ABIs: 64-bit registers with 32-bit pointers.
    pub narrow_pointers: bool,
    pub is_android: bool,
}

const OPERATING_SYSTEMS: &[(Os, &[&str])] = &[
    (Os::Linux, &["linux"]),
    (
        Os::Darwin,
        &[
            "darwin",
            "macos",
            "ios",
            "tvos",
            "watchos",
            "xros",
            "visionos",
            "driverkit",
            "macho",
        ],
    ),
    (Os::Windows, &["win", "mingw", "cygwin", "uefi"]),
    (
        Os::Other,
        &[
            "freebsd",
            "netbsd",
            "openbsd",
            "dragonfly",
            "solaris",
            "fuchsia",
            "haiku",
            "nacl",
            "aix",
            "ps4",
            "ps5",
        ],
    ),
];

impl Arch {
    /// Reads the first component of a triple, or the value of `-march`.
    pub fn parse(name: &str) -> Arch {
        match name {
            "" | "unknown" => Arch::Unspecified,
            "x86_64" | "x86-64" | "x86_64h" | "amd64" => Arch::X86_64,
            "x86" | "i386" | "i486" | "i586" | "i686" => Arch::X86,
            "aarch64" | "arm64" => Arch::Aarch64,
            "amdgcn" => Arch::Amdgcn,
            "powerpc" | "ppc" | "ppc32" => Arch::PowerPc,
            _ => Arch::Other,
        }
    }
}

impl Triple {
    pub fn parse(text: &str) -> Triple {
        let mut components = text.split('-');
        let arch = Arch::parse(components.next().unwrap_or_default());
        let os_named = |component: &str| {
            let names =
                |prefixes: &[&str]| prefixes.iter().any(|prefix| component.starts_with(prefix));
            OPERATING_SYSTEMS
                .iter()
                .find(|(_, prefixes)| names(prefixes))
                .map(|&(os, _)| os)
        };
        let os = components.find_map(os_named).unwrap_or(Os::Unspecified);
        Triple {
            arch,
            os,
            narrow_pointers: text.ends_with("x32") || text.ends_with("ilp32"),
            is_android: text.contains("-android"),
        }
    }

    /// The layout of a module that states none, where it is known.
    pub fn default_data_layout(self) -> Option<&'static str> {
        Some(match (self.arch, self.os) {
            (Arch::X86_64, _) if self.narrow_pointers => {
                "e-m:e-p:32:32-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
            }
            (Arch::X86_64, Os::Darwin) => {
                "e-m:o-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
            }
            (Arch::X86_64, Os::Windows) => {
                "e-m:w-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
            }
            (Arch::X86_64, _) => Platform::X86_64.data_layout(),
            (Arch::Unspecified, _) => Platform::DEFAULT.data_layout(),
            (Arch::X86, Os::Linux | Os::Unspecified) => {
                "e-m:e-p:32:32-p270:32:32-p271:32:32-p272:64:64-i128:128-f64:32:64-f80:32-n8:16:32-S128"
            }
            (Arch::Aarch64, Os::Linux | Os::Unspecified) if !self.narrow_pointers => {
                Platform::Aarch64.data_layout()
            }
            (Arch::Amdgcn, _) => concat!(
                "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-",
                "p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-",
                "v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
            ),
            (Arch::PowerPc, Os::Linux | Os::Unspecified) => "E-m:e-p:32:32-Fn32-i64:64-n32",
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loose_spellings_name_a_platform() {
        for (text, platform) in [
            ("", Platform::DEFAULT),
            ("unknown-unknown-unknown", Platform::DEFAULT),
            ("x86_64--", Platform::X86_64),
            ("x86_64-linux", Platform::X86_64),
            ("x86_64-unknown-linux7.3.0-gnu2.36.0", Platform::X86_64),
            ("aarch64", Platform::Aarch64),
            ("arm64-linux-musl", Platform::Aarch64),
        ] {
            assert_eq!(Triple::parse(text).platform(), Some(platform), "{text}");
        }
    }

    #[test]
    fn other_systems_and_abis_name_none() {
        for text in [
            "arm64-apple-macosx14",
            "aarch64-pc-windows-msvc",
            "aarch64_be-linux-gnu",
            "aarch64-linux-gnu_ilp32",
            "aarch64-linux-android24",
            "i686-pc-linux-gnu",
            "x86_64-apple-macosx10.9",
            "x86_64-w64-mingw32",
            "x86_64-linux-gnux32",
        ] {
            assert_eq!(Triple::parse(text).platform(), None, "{text}");
        }
    }
}
