//! What surrounds the function that is being looked at.

use irmill_ir::*;

#[derive(Clone, Copy)]
pub struct Env<'a> {
    pub module: &'a Module,
    pub cx: &'a Context,
    pub layout: &'a Layout,
    pub function: GlobalId,
    /// The function's own attributes, and those of its result and parameters.
    pub attrs: &'a AttrsData,
    /// Whether an object may be at address zero.
    pub null_is_valid: bool,
    /// Without it, analyses keep nothing between functions.
    pub scratch: Option<&'a crate::Scratch>,
}

impl<'a> Env<'a> {
    pub fn new(module: &'a Module, layout: &'a Layout, function: GlobalId) -> Self {
        let attrs = module.cx.attrs(module.function(function).attrs);
        let null_is_valid = module
            .cx
            .has_attr(attrs.function, AttrKind::NullPointerIsValid);
        Self {
            module,
            cx: &module.cx,
            layout,
            function,
            attrs,
            null_is_valid,
            scratch: None,
        }
    }

    pub fn has(&self, kind: AttrKind) -> bool {
        self.cx.has_attr(self.attrs.function, kind)
    }

    /// Whether the function asks for small code.
    pub fn is_for_size(&self) -> bool {
        self.has(AttrKind::OptSize) || self.has(AttrKind::MinSize)
    }

    pub fn param_has(&self, value: Value, kind: AttrKind) -> bool {
        value
            .as_param()
            .is_some_and(|index| self.cx.has_attr(self.attrs.param(index as usize), kind))
    }

    /// The intrinsic that an instruction calls with a plain `call`, and the arguments.
    #[inline(always)]
    pub fn intrinsic<'b>(&self, body: &'b Body, inst: InstId) -> Option<(Intrinsic, &'b [Value])> {
        let Op::Call(call) = body[inst].op else {
            return None;
        };
        Some((
            self.module.intrinsic(body[call].callee)?,
            &body[body[call].args],
        ))
    }

    /// The initializer of a variable that is certain to hold it for the whole run.
    pub fn constant_contents(&self, value: Value) -> Option<Value> {
        if let Some(&Const::Pending(Pending::Data { init, .. })) = self.cx.const_kind(value) {
            return Some(init);
        }
        let id = value.as_global()?;
        let variable = self.module[id].as_variable()?;
        if !variable.is_constant || variable.externally_initialized || self.may_be_replaced(id) {
            return None;
        }
        variable.init
    }

    /// Whether the linker or the loader may put a different definition in this one's place.
    pub fn may_be_replaced(&self, id: GlobalId) -> bool {
        let global = &self.module[id];
        let is_semantic = || {
            self.module
                .flag("SemanticInterposition")
                .and_then(|flag| self.cx.md_u64(flag))
                .is_some_and(|flag| flag != 0)
        };
        global.linkage.is_interposable()
            || global.linkage == Linkage::Appending
            || !global.is_dso_local() && is_semantic()
    }
}
