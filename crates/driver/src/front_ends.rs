//! What a stand-in for rustc's or clang's LLVM must know of a module, or do to it.

use crate::{Error, Options, Result};
use irmill_ir::{Attachment, Const, Global, GlobalKind, Linkage, Module, Variable};

/// Fails unless we compile for rustc's `--target`, or without one for this host.
pub fn check_rust_target(target: Option<&str>) -> Result<()> {
    let host = format!(
        "{}-unknown-{}",
        std::env::consts::ARCH,
        std::env::consts::OS
    );
    let triple = target.map_or(host, String::from);
    Options {
        triple: Some(triple),
        ..Options::default()
    }
    .check_target()
}

/// Whether the module has assembly of its own, or in a function.
pub fn has_assembly(module: &Module) -> bool {
    !module.asm.is_empty()
        || module.bodies().any(|(_, body)| {
            let mut calls = body
                .insts_by_number()
                .filter_map(|inst| body[inst].op.call());
            calls.any(|call| {
                matches!(
                    module.cx.const_kind(body[call].callee),
                    Some(Const::InlineAsm(_))
                )
            })
        })
}

/// Puts bitcode in the section where rustc looks for it, and that linkers leave out.
pub fn embed_bitcode(module: &mut Module, bitcode: &[u8]) {
    let cx = module.cx.clone();
    let init = cx.byte_array(bitcode);
    let kind = GlobalKind::Variable(Variable {
        init: Some(init),
        is_constant: true,
        ..Variable::default()
    });
    module.add(Global {
        linkage: Linkage::Private,
        section: Some(cx.symbol(".llvmbc")),
        attachments: vec![Attachment {
            kind: cx.md_kind("exclude"),
            node: cx.tuple(&[]),
        }],
        ..Global::new(
            Some(cx.symbol("embedded.module")),
            module.constant_type(init),
            kind,
        )
    });
}

/// The module's text for the LLVM of a version such as `18.1.3`.
pub fn print_for(module: &Module, version: &str) -> Result<Vec<u8>> {
    let version = version.parse().map_err(Error::General)?;
    let (text, _) = irmill_text::print_module_for(module, version).map_err(Error::general)?;
    Ok(text)
}
