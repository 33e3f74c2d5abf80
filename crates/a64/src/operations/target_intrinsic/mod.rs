//! The `llvm.aarch64.*` intrinsics.

use super::*;
use irmill_ir::Call;

impl<'a, T: Operands<'a>> Ops<'_, T> {
    /// An error names what is not supported.
    pub fn target_intrinsic(&mut self, _inst: InstId, call: &Call) -> Result<Outcome, String> {
        let name = String::from_utf8_lossy(self.0.scope().compiler.module.callee_name(call.callee));
        Err(format!("the intrinsic '{name}'"))
    }
}
