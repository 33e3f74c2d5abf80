//! Messages, errors, diagnostics, and the end of the process.

use crate::context::Cx;
use crate::ffi::*;
use crate::sys::{LLVMDiagnosticHandler, LLVMDiagnosticSeverity, LLVMFatalErrorHandler};
use std::ffi::c_void;
use std::io::Write;
use std::sync::{Mutex, PoisonError};

pub struct ErrorData(String);

/// Null is success.
pub type Outcome = Option<Ref<ErrorData>>;

struct Diagnostic {
    text: String,
    is_error: bool,
}

objects! {
    ErrorData = LLVMOpaqueError, "the error";
    Diagnostic = LLVMDiagnosticInfo, "the diagnostic";
}

static FATAL_HANDLER: Mutex<LLVMFatalErrorHandler> = Mutex::new(None);

/// Its address stands for the one kind of error that there is.
static STRING_ERROR: u8 = 0;

pub fn outcome(result: Result<(), impl std::fmt::Display>) -> Outcome {
    result
        .err()
        .map(|error| Ref::new(ErrorData(error.to_string())))
}

pub fn into_result(outcome: Outcome) -> Result<(), String> {
    outcome.map_or(Ok(()), |error| Err(error.take().0))
}

/// Writes to standard error, as the API asks of several functions.
pub fn print(text: &[u8]) {
    // With the stream closed, there is nobody left to tell.
    _ = std::io::stderr().write_all(text);
}

pub fn fatal(message: &str) -> ! {
    let handler = *FATAL_HANDLER.lock().unwrap_or_else(PoisonError::into_inner);
    match handler {
        Some(handler) => handler(terminated(message.as_bytes()).as_ptr().cast()),
        None => print(format!("irmill: error: {message}\n").as_bytes()),
    }
    std::process::abort()
}

impl Cx {
    pub fn warn(self, message: impl std::fmt::Display) {
        self.diagnose(Diagnostic {
            text: message.to_string(),
            is_error: false,
        });
    }

    /// With no handler, an error ends the process, as in LLVM.
    pub fn error(self, message: impl std::fmt::Display) {
        self.diagnose(Diagnostic {
            text: message.to_string(),
            is_error: true,
        });
    }

    fn diagnose(self, mut diagnostic: Diagnostic) {
        if let Some(handler) = self.handler {
            return handler(Ref::to(&mut diagnostic).into_c(), self.handler_data);
        }
        let severity = if diagnostic.is_error {
            "error"
        } else {
            "warning"
        };
        print(format!("irmill: {severity}: {}\n", diagnostic.text).as_bytes());
        if diagnostic.is_error {
            std::process::exit(1);
        }
    }

    /// Hands on each line of a session's log.
    pub fn warn_all(self, log: &[u8]) {
        for line in String::from_utf8_lossy(log).lines() {
            if let Some((_, message)) = line.split_once("warning: ") {
                self.warn(message);
            }
        }
    }
}

api!(
    fn LLVMCreateMessage(text: Chars) -> Message {
        Message::new(text.bytes())
    }

    fn LLVMDisposeMessage(message: Message) {
        message.free()
    }

    fn LLVMContextSetDiagnosticHandler(
        cx: Cx,
        handler: Raw<LLVMDiagnosticHandler>,
        data: *mut c_void,
    ) {
        cx.handler = handler.0;
        cx.handler_data = data;
    }

    fn LLVMContextGetDiagnosticHandler(cx: Cx) -> Raw<LLVMDiagnosticHandler> {
        Raw(cx.handler)
    }

    fn LLVMContextGetDiagnosticContext(cx: Cx) -> *mut c_void {
        cx.handler_data
    }

    fn LLVMGetDiagInfoDescription(info: Ref<Diagnostic>) -> Message {
        Message::new(&info.text)
    }

    fn LLVMGetDiagInfoSeverity(info: Ref<Diagnostic>) -> Raw<LLVMDiagnosticSeverity> {
        Raw(if info.is_error {
            LLVMDiagnosticSeverity::LLVMDSError
        } else {
            LLVMDiagnosticSeverity::LLVMDSWarning
        })
    }

    fn LLVMInstallFatalErrorHandler(handler: Raw<LLVMFatalErrorHandler>) {
        *FATAL_HANDLER.lock().unwrap_or_else(PoisonError::into_inner) = handler.0;
    }

    fn LLVMResetFatalErrorHandler() {
        *FATAL_HANDLER.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }

    fn LLVMGetErrorTypeId(_error: Outcome) -> *const c_void {
        (&raw const STRING_ERROR).cast()
    }

    fn LLVMGetStringErrorTypeId() -> *const c_void {
        (&raw const STRING_ERROR).cast()
    }

    fn LLVMConsumeError(error: Outcome) {
        _ = into_result(error);
    }

    fn LLVMCantFail(error: Outcome) {
        into_result(error).unwrap_or_else(|message| stop(message))
    }

    fn LLVMGetErrorMessage(error: Outcome) -> Message {
        Message::new(into_result(error).err().unwrap_or_default())
    }

    fn LLVMDisposeErrorMessage(message: Message) {
        message.free()
    }

    fn LLVMCreateStringError(text: Chars) -> Outcome {
        outcome(Err(text.text()))
    }
);
