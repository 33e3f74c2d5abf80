//! The process that compiles. A crash ends it alone, and its parent falls back to LLVM.
//!
//! Standard input is a file of frames, one for each module. Standard output gets a frame for each
//! object, in the same order, or nothing but the reason why a module was refused.
//!
//! Threads cost tokens of the build's jobserver. Each starts when its token comes, so a long job
//! takes up the cores that the build leaves idle.

use crate::{Doing, Result, files, process};
use irmill_driver::{CodeOptions, Input, Level, Object, Options, Relocation, STACK_BYTES, Session};
use irmill_ir::parallel;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::fd::AsFd;
use std::process::ExitCode;
use std::sync::mpsc;

/// The word after `irmill` that starts a worker. It is no part of the command's interface.
pub const COMMAND: &str = "--worker";

/// The exit status after a refusal.
pub(crate) const REFUSED: u8 = 3;

/// Less than this much bitcode does not pay for another thread.
const BYTES_PER_THREAD: usize = 32 << 10;

/// What the front end's flags ask of the back end, as far as the module does not say it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Settings {
    pub optimize: bool,
    pub function_sections: bool,
    pub data_sections: bool,
    /// Assembly in place of an object.
    pub listing: bool,
    /// The object carries its bitcode, for a later link with link-time optimization.
    pub embed_bitcode: bool,
}

impl Settings {
    fn switches(&mut self) -> [(&'static str, &mut bool); 5] {
        [
            ("-O2", &mut self.optimize),
            ("--function-sections", &mut self.function_sections),
            ("--data-sections", &mut self.data_sections),
            ("--listing", &mut self.listing),
            ("--embed-bitcode", &mut self.embed_bitcode),
        ]
    }

    pub fn words(mut self) -> Vec<&'static str> {
        let chosen = self.switches().into_iter().filter(|(_, is_on)| **is_on);
        chosen.map(|(word, _)| word).collect()
    }

    pub fn from_words(words: &[impl AsRef<str>]) -> Self {
        let mut settings = Self::default();
        for (word, is_on) in settings.switches() {
            *is_on = words.iter().any(|given| given.as_ref() == word);
        }
        settings
    }

    /// The flags with which `irmill build -c` does the same.
    pub fn build_flags(self) -> Vec<&'static str> {
        Self {
            listing: false,
            embed_bitcode: false,
            ..self
        }
        .words()
    }
}

pub(crate) fn write_frames(file: &File, frames: &[impl AsRef<[u8]>]) -> Result<()> {
    let mut out = BufWriter::new(file);
    let mut write = || -> io::Result<()> {
        for frame in frames {
            out.write_all(&(frame.as_ref().len() as u64).to_le_bytes())?;
            out.write_all(frame.as_ref())?;
        }
        out.flush()
    };
    write().doing("write a temporary file")
}

pub(crate) fn read_frames(mut bytes: &[u8]) -> Vec<&[u8]> {
    let mut frames = Vec::new();
    while let Some((length, rest)) = bytes.split_first_chunk()
        && let Some((frame, rest)) = rest.split_at_checked(u64::from_le_bytes(*length) as usize)
    {
        frames.push(frame);
        bytes = rest;
    }
    frames
}

/// `words` are those of the settings.
pub fn main(words: &[String]) -> Result<ExitCode> {
    // SAFETY: no file has been opened yet, so the descriptors that the environment names are still
    // the build's.
    #[allow(unsafe_code)]
    let jobserver = unsafe { jobserver::Client::from_env_ext(true) }.client.ok();
    let as_file = |stream: &dyn AsFd| {
        stream
            .as_fd()
            .try_clone_to_owned()
            .map(File::from)
            .doing("use a standard stream")
    };
    // Inputs borrow from the file, and the process ends with this function.
    let bytes: &'static [u8] = Box::leak(Box::new(files::map(&as_file(&io::stdin())?)?));
    let (modules, settings) = (read_frames(bytes), Settings::from_words(words));
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let threads = cores.min(1 + bytes.len() / BYTES_PER_THREAD);
    let is_alone = modules.len() == 1;
    let objects = with_threads(threads, jobserver, || {
        let compile = |(): &mut (), bitcode: &&'static [u8]| compile(bitcode, settings, is_alone);
        parallel::try_map(
            &mut parallel::buffers(),
            &modules,
            |bitcode| bitcode.len(),
            compile,
        )
    })?;
    let out = as_file(&io::stdout())?;
    match objects {
        Ok(objects) => write_frames(&out, &objects).map(|()| ExitCode::SUCCESS),
        Err(refusal) => write_frames(&out, &[refusal.to_string()]).map(|()| REFUSED.into()),
    }
}

/// The tokens go back when the work is done.
fn with_threads<T: Send>(
    threads: usize,
    jobserver: Option<jobserver::Client>,
    work: impl FnOnce() -> T + Send,
) -> Result<T> {
    let mut waiting = Vec::new();
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .use_current_thread()
        .spawn_handler(|thread| {
            waiting.push(thread);
            Ok(())
        });
    let pool = pool.build().doing("start threads")?;
    // The pool does without a thread that cannot be had.
    let start = |thread: rayon::ThreadBuilder| {
        _ = std::thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn(|| thread.run())
    };
    let (hold, held) = mpsc::channel();
    let helper = match jobserver {
        Some(client) if threads > 1 => {
            let on_token = move |token: io::Result<jobserver::Acquired>| {
                if let (Ok(token), Some(thread)) = (token, waiting.pop()) {
                    _ = hold.send(token);
                    start(thread);
                }
            };
            let helper = client.into_helper_thread(on_token).doing("start threads")?;
            (1..threads).for_each(|_| helper.request_token());
            Some(helper)
        }
        _ => {
            waiting.into_iter().for_each(start);
            None
        }
    };
    let result = pool.install(work);
    drop((helper, held));
    Ok(result)
}

fn compile(
    bitcode: &'static [u8],
    settings: Settings,
    is_alone: bool,
) -> irmill_driver::Result<Vec<u8>> {
    let options = Options {
        level: Some(if settings.optimize {
            Level::Speed
        } else {
            Level::Zero
        }),
        code: CodeOptions {
            optimize: settings.optimize,
            function_sections: settings.function_sections,
            data_sections: settings.data_sections,
            ..CodeOptions::default()
        },
        ..Options::default()
    };
    let mut session = Session::new(options, &process::to_stderr);
    let input = Input::new("bitcode".into(), Box::new(bitcode))?;
    if !settings.optimize && !settings.listing && !settings.embed_bitcode {
        // Nothing here needs the bodies, so they may be read as they are compiled.
        let prepared = session.prepare(&input)?;
        if prepared.flag("PIC Level").is_none() {
            session.options.code.relocation = Relocation::Static;
        }
        let object = write(session.generate(&prepared)?, settings);
        release(prepared, is_alone);
        return object;
    }
    let mut module = session.read_to_compile(&input)?;
    session.check_module(&input, &module)?;
    if settings.listing && irmill_driver::has_assembly(&module) {
        // Builds search such listings for the text of their `asm` statements, which ours lack.
        return Err(irmill_driver::Error::general(
            "its listing must keep the text of inline assembly",
        ));
    }
    if module.flag("PIC Level").is_none() {
        session.options.code.relocation = Relocation::Static;
    }
    session.optimize(&input, &mut module)?;
    if settings.embed_bitcode {
        irmill_driver::embed_bitcode(&mut module, bitcode);
    }
    let object = write(session.generate_module(&input, &module)?, settings);
    release(module, is_alone);
    object
}

/// The end of the process frees its only module faster than a destructor would.
fn release<T>(module: T, is_alone: bool) {
    if is_alone {
        std::mem::forget(module);
    }
}

fn write(object: Object, settings: Settings) -> irmill_driver::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let written = if settings.listing {
        irmill_driver::write_listing(object, &mut bytes)
    } else {
        irmill_driver::write_object(object, &mut bytes)
    };
    written
        .map(|()| bytes)
        .map_err(irmill_driver::Error::general)
}
