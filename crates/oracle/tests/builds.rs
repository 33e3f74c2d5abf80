//! `irmill cc` under the tools that drive a C compiler. Each test is a shell script in a folder with
//! a small project.

use irmill_oracle::{Run, Scratch, irmill, llvm};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command};

const FILES: [(&str, &str); 3] = [
    (
        "main.cpp",
        "#include <cstdio>\nextern \"C\" int twice(int);\n\
         int main() { try { throw twice(21); } catch (int x) { std::printf(\"%d\\n\", x); } }\n",
    ),
    ("twice.c", "int twice(int x) { return 2 * x; }\n"),
    (
        "hello.c",
        "#include <stdio.h>\nint main(void) { return puts(\"hello\") < 0; }\n",
    ),
];

/// Runs a script with `irmill`, `irmill-cc` and `irmill-c++` on the path, and no fall-back.
fn shell(files: &[(&str, &str)], script: &str) -> String {
    shell_in(&project(files), script).succeed()
}

fn project(files: &[(&str, &str)]) -> Scratch {
    let scratch = Scratch::default();
    for (name, text) in FILES.iter().chain(files) {
        scratch.write(name, text);
    }
    std::fs::create_dir(scratch.path("bin")).unwrap();
    for name in ["bin/irmill", "bin/irmill-cc", "bin/irmill-c++"] {
        std::os::unix::fs::symlink(irmill("cc").get_program(), scratch.path(name)).unwrap();
    }
    scratch
}

fn shell_in(scratch: &Scratch, script: &str) -> Command {
    let mut shell = Command::new("bash");
    shell
        .args(["-exo", "pipefail", "-c"])
        .arg(format!("PATH=$PWD/bin:$PATH\n{script}"))
        .current_dir(scratch.path(""))
        .env("IRMILL_STRICT", "1")
        .env("IRMILL_CLANG", llvm("clang").get_program())
        .env("XDG_CACHE_HOME", scratch.path("cache"))
        .env("CC", "irmill-cc")
        .env("CXX", "irmill-c++");
    shell
}

#[test]
fn cmake_and_meson_build_a_library_and_a_program() {
    let files = [
        (
            "CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.20)\nproject(p C CXX)\nadd_library(part SHARED twice.c)\n\
             add_executable(app main.cpp)\ntarget_link_libraries(app part)\n",
        ),
        (
            "meson.build",
            "project('p', 'c', 'cpp')\nexecutable('app', 'main.cpp', link_with: static_library('part', 'twice.c'))\n",
        ),
    ];
    let script =
        "CC='irmill cc' CXX='irmill c++' cmake -G Ninja -B a -DCMAKE_BUILD_TYPE=Release >&2
        meson setup b >&2
        ninja -C a >&2; ninja -C b >&2
        a/app; b/app";
    assert_eq!(shell(&files, script), "42\n42\n");
}

#[test]
fn autotools_find_what_is_there_and_nothing_else() {
    let files = [
        (
            "configure.ac",
            "AC_INIT([p], [1])\nAM_INIT_AUTOMAKE([foreign])\nAC_PROG_CC\nAC_CHECK_FUNCS([puts absent])\n\
             AC_CHECK_SIZEOF([long])\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n",
        ),
        ("Makefile.am", "bin_PROGRAMS = hello\n"),
    ];
    let output = shell(&files, "autoreconf -i; ./configure; make; ./hello");
    for line in [
        "for puts... yes",
        "for absent... no",
        "of long... 8",
        "\nhello",
    ] {
        assert!(output.contains(&format!("{line}\n")), "{line}: {output}");
    }
}

#[test]
fn the_habits_of_makefiles_work() {
    let script = "$CC -O2 -x c - -o p < hello.c; ./p
        mkdir o; $CC -O2 -MD -c hello.c -o o/h.o; grep -q '^o/h.o:' o/h.d
        $CC -S hello.c; $CC hello.s; ./a.out
        echo '-O2 -c hello.c -o \"a b.o\"' > flags; $CC @flags; $CC -static 'a b.o'; ./a.out
        echo 'int x = ;' > bad.c; if $CC -c bad.c 2> log; then false; fi; grep -q bad.c:1 log; test ! -e bad.o";
    assert_eq!(shell(&[], script), "hello\n".repeat(3));
}

#[test]
fn what_we_refuse_goes_to_clang_unless_that_is_forbidden() {
    let files = [(
        "old.c",
        "void leave(void) { __asm__(\"femms; .reloc ., R_X86_64_NONE\"); }\n",
    )];
    let script = "if $CC -c old.c; then false; fi
        unset IRMILL_STRICT
        $CC -c old.c 2>&1; objdump -d old.o | grep -q femms
        $CC -fsanitize=address -c hello.c 2>&1; nm hello.o | grep -q asan";
    let output = shell(&files, script);
    let lines: Vec<_> = output.lines().collect();
    assert_eq!(lines.len(), 2, "{output}");
    assert!(lines[0].starts_with("irmill: LLVM compiles old.c: ") && lines[0].contains(".reloc"));
    assert!(lines[1].contains("-fsanitize=address"));
}

#[test]
fn bisection_finds_the_function_in_which_the_compilers_differ() {
    let files = [(
        "odd.c",
        "int innocent(void) { return 1; }\n\
         long layout(void) { char a; long b[5]; short c; char d[33];\n\
           return ((long)b - (long)&a) * 10000 + ((long)&c - (long)&a) * 100 + (long)d - (long)&a; }\n\
         int printf(const char *, ...), twice(int);\n\
         int main(void) { printf(\"%ld\\n\", layout()); return twice(innocent()) - 2; }\n",
    )];
    let script = "$IRMILL_CLANG odd.c twice.c; ./a.out > wanted
        irmill bisect -- sh -c '$CC odd.c twice.c && ./a.out | cmp - wanted'";
    let output = shell(&files, script);
    assert!(
        output.ends_with("unit: odd.c\nfunction: layout\n"),
        "{output}"
    );
}

#[test]
fn ccache_remembers_our_objects() {
    let script = "export CCACHE_DIR=$PWD/ccache
        $CC -O2 -c hello.c -o direct.o
        for _ in 1 2; do rm -f hello.o; ccache $CC -O2 -c hello.c; cmp hello.o direct.o; done
        ccache --print-stats";
    let output = shell(&[], script);
    assert!(output.contains("direct_cache_hit\t1\n"), "{output}");
}

struct Daemon(Child);

impl Drop for Daemon {
    fn drop(&mut self) {
        // A gentler signal than `kill`'s lets it end its own children.
        _ = Command::new("kill").arg(self.0.id().to_string()).status();
        _ = self.0.wait();
    }
}

#[test]
fn distcc_compiles_with_us_on_another_host() {
    let scratch = project(&[]);
    let address = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    // As root the daemon becomes another user, who must be able to run us.
    let start = format!(
        "cp --remove-destination \"$(realpath bin/irmill)\" bin/irmill-cc; chmod -R a+rX .
        export DISTCC_CMDLIST=$PWD/compilers; echo $PWD/bin/irmill-cc > compilers
        exec distccd --daemon --no-detach --log-stderr --log-level=error --jobs 1 \
            --listen 127.0.0.1 --allow 127.0.0.1 --port {}",
        address.port()
    );
    let mut daemon = Daemon(shell_in(&scratch, &start).spawn().unwrap());
    while TcpStream::connect(address).is_err() {
        assert!(daemon.0.try_wait().unwrap().is_none(), "distccd has ended");
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    let script = "mkdir distcc; distcc irmill-cc -O2 -c hello.c; $CC hello.o; ./a.out";
    let output = shell_in(&scratch, script)
        .env("DISTCC_HOSTS", address.to_string())
        .env("DISTCC_FALLBACK", "0")
        .env("DISTCC_DIR", scratch.path("distcc"))
        .succeed();
    assert_eq!(output, "hello\n");
}
