//! Modules, values and types as text, and the verifier.

use super::errors::print;
use crate::context::{Cx, Ty};
use crate::ffi::*;
use crate::graph::{Kind, Meta, Rec, Val, lower_alone};
use crate::module::Mod;
use crate::sys::LLVMVerifierFailureAction::{self, *};
use irmill_driver::{Error, Result, on_own_pool};
use irmill_ir::*;
use irmill_text::Printer;

pub fn module_text(module: Mod) -> Vec<u8> {
    let ir = module.sync();
    let text =
        on_own_pool(|| Ok(irmill_text::print_module(ir))).unwrap_or_else(|error| stop(error));
    [b"; ModuleID = '", module.name(), b"'\n", &text].concat()
}

/// The module whose numbers a value is printed with, or else an empty one.
fn surroundings(cx: Cx, module: Option<Mod>) -> Module {
    module.map_or_else(
        || Module::new(cx.shared.clone()),
        |module| module.sync().clone(),
    )
}

fn type_text(ty: Ty) -> String {
    let module = surroundings(ty.cx, None);
    let printer = Printer::new(&module);
    let name = printer.ty(ty.ir);
    match ty.cx.ir().struct_of(ty.ir).filter(|data| data.identified) {
        Some(data) if data.is_opaque() => format!("{name} = type opaque"),
        Some(data) => format!(
            "{name} = type {}",
            printer.ty(ty.cx.ir().struct_type(data.fields(), data.is_packed()))
        ),
        None => name,
    }
}

fn metadata_text(metadata: Meta) -> Vec<u8> {
    let cx = metadata.0.cx;
    let mut module = surroundings(cx, metadata.home());
    let Md::Node(node) = metadata.md() else {
        return Printer::new(&module).metadata(metadata.md());
    };
    module.named_metadata.push(NamedMetadata {
        name: cx.ir().symbol("printed"),
        nodes: vec![node],
    });
    Printer::new(&module).node(node).trim_ascii_end().to_vec()
}

/// A parameter, block, instruction or record of a function.
fn local_text(value: Val, function: Val) -> Option<String> {
    function.touch();
    let module = function.global().module.sync();
    let body = function.definition().body()?;
    let printer = Printer::new(module);
    let locals = printer.body(body);
    let inst_of = |inst: Val| inst.slot()?.as_inst();
    Some(match value.kind {
        Kind::Instruction(_) => format!("  {}", locals.inst(inst_of(value)?)),
        Kind::Block(_) => {
            let label = locals.operand(value.slot()?);
            let lines = value
                .children()
                .filter_map(inst_of)
                .map(|inst| format!("  {}\n", locals.inst(inst)));
            format!(
                "\n{}:\n{}",
                label.trim_start_matches('%'),
                lines.collect::<String>()
            )
        }
        Kind::Record(_) => {
            let earlier = std::iter::successors(value.prev, |at| at.prev)
                .take_while(|at| at.is_record())
                .count();
            format!(
                "    {}",
                locals.record(body.records(inst_of(value.next_inst()?)?).get(earlier)?)
            )
        }
        _ => format!("{} {}", printer.ty(value.ty), locals.operand(value.slot()?)),
    })
}

fn stray_instruction_text(inst: Val) -> String {
    let home = inst.operands().flatten().find_map(Val::home);
    let module = home.unwrap_or_else(|| Mod::create(inst.cx, surroundings(inst.cx, None), b""));
    let (body, id) = lower_alone(inst, module);
    let text = format!("  {}", Printer::new(module.ir()).body(&body).inst(id));
    if home.is_none() {
        module.dispose();
    }
    text
}

fn value_text(value: Option<Val>) -> Vec<u8> {
    let Some(value) = value else {
        return b"<null>".into();
    };
    let in_function = || local_text(value, value.function()?);
    match value.kind {
        Kind::Constant(constant, Some(module)) => {
            Printer::new(module.sync()).typed_constant(constant)
        }
        Kind::Constant(constant, None) => {
            Printer::new(&surroundings(value.cx, None)).typed_constant(constant)
        }
        Kind::Global(ref state) => {
            let text = Printer::new(state.module.sync()).global(state.id);
            if value.definition().as_function().is_some() {
                text
            } else {
                text.trim_ascii_end().to_vec()
            }
        }
        Kind::Metadata(..) => metadata_text(Meta(value)),
        Kind::Wrapper => value_text(value.operand(0)),
        Kind::Instruction(_) => in_function()
            .unwrap_or_else(|| stray_instruction_text(value))
            .into(),
        Kind::Param(index) => in_function().map_or_else(
            || {
                let name = match value.local_name() {
                    [] => index.to_string(),
                    name => name.escape_ascii().to_string(),
                };
                format!("{} %{name}", value.cx.ir().describe(value.ty)).into()
            },
            String::into_bytes,
        ),
        Kind::Block(_) => in_function().map_or_else(
            || [b"\n", value.local_name(), b":\n"].concat(),
            String::into_bytes,
        ),
        Kind::Record(_) => in_function()
            .unwrap_or_else(|| format!("    #{}(...)", Rec(value).ir().kind))
            .into(),
        Kind::Retired => b"<deleted>".into(),
    }
}

/// Checks one function, in time linear in it.
pub fn verify_function(function: Val) -> Result<()> {
    let state = function.global();
    let module = state.module.sync();
    if let Some(fault) = state.fault {
        return Err(Error::general(format_args!(
            "in {}: {fault}",
            module.describe(state.id)
        )));
    }
    let Some(body) = function.definition().body() else {
        return Ok(());
    };
    let id = state.id;
    let check = |module: &Module, body| {
        verify::BodyVerifier::default()
            .verify(module, id, body)
            .map_err(Error::general)
    };
    // The fault may be only the call of an intrinsic in its old form.
    check(module, body).or_else(|_| {
        let mut upgraded = module.clone();
        crate::module::upgrade(&mut upgraded).map_err(Error::general)?;
        upgraded[id].body().map_or(Ok(()), |body| {
            verify::BodyVerifier::default()
                .verify(&upgraded, id, body)
                .map_err(Error::general)
        })
    })
}

/// Whether the verdict is a failure.
fn act(verdict: &Result<()>, action: LLVMVerifierFailureAction) -> bool {
    match (verdict, action) {
        (Err(fault), LLVMAbortProcessAction) => stop(fault),
        (Err(fault), LLVMPrintMessageAction) => print(format!("{fault}\n").as_bytes()),
        _ => {}
    }
    verdict.is_err()
}

api!(
    fn LLVMDumpModule(module: Mod) {
        print(&module_text(module))
    }

    fn LLVMPrintModuleToString(module: Mod) -> Message {
        Message::new(module_text(module))
    }

    fn LLVMPrintModuleToFile(module: Mod, path: Chars, message: Out<Message>) -> bool {
        message.report(super::files::write_file(path, &module_text(module)))
    }

    fn LLVMDumpType(ty: Ty) {
        print(type_text(ty).as_bytes())
    }

    fn LLVMPrintTypeToString(ty: Ty) -> Message {
        Message::new(type_text(ty))
    }

    fn LLVMDumpValue(value: Option<Val>) {
        print(&value_text(value))
    }

    fn LLVMPrintValueToString(value: Option<Val>) -> Message {
        Message::new(value_text(value))
    }

    fn LLVMPrintDbgRecordToString(record: Option<Rec>) -> Message {
        Message::new(value_text(record.map(|record| record.0)))
    }

    fn LLVMVerifyModule(
        module: Mod,
        action: Raw<LLVMVerifierFailureAction>,
        message: Out<Message>,
    ) -> bool {
        let verdict = module.verify();
        // The client frees the message even when all is well.
        message.report(Err(verdict
            .as_ref()
            .err()
            .map_or_else(String::new, |fault| format!("{fault}\n"))));
        act(&verdict, action.0)
    }

    fn LLVMVerifyFunction(function: Val, action: Raw<LLVMVerifierFailureAction>) -> bool {
        act(&verify_function(function), action.0)
    }
);
