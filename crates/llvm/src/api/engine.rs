//! The execution engine. Every kind, the interpreter too, compiles.

use super::target_data::{Data, TargetData};
use super::targets::Machine;
use crate::context::Ty;
use crate::ffi::*;
use crate::graph::Val;
use crate::loader::{self, Loaded, PROCESS_SYMBOLS, is_exported, symbol_name, wanted_names};
use crate::module::Mod;
use crate::sys::{self, LLVMMCJITCompilerOptions};
use irmill_driver::{Error, Result};
use irmill_ir::*;
use rustc_hash::FxHashMap;
use std::ffi::{c_char, c_int, c_void};
use std::sync::PoisonError;

struct EngineData {
    machine: Machine,
    data: TargetData,
    /// Each with whether it is loaded.
    modules: Vec<(Mod, bool)>,
    loaded: Vec<Loaded>,
    symbols: FxHashMap<Vec<u8>, usize>,
    error: Option<Error>,
    memory_manager: Option<Ref<MemoryManager>>,
}

type Engine = Ref<EngineData>;

/// An argument or result: the bits of an integer, a float or a pointer.
struct GenericValue {
    bits: u128,
    width: u32,
}

/// The client's, of which only the destructor is called.
struct MemoryManager {
    data: *mut c_void,
    destroy: sys::LLVMMemoryManagerDestroyCallback,
}

objects! {
    EngineData = LLVMOpaqueExecutionEngine, "the engine";
    GenericValue = LLVMOpaqueGenericValue, "a generic value";
    MemoryManager = LLVMOpaqueMCJITMemoryManager, "the memory manager";
}

impl Drop for MemoryManager {
    fn drop(&mut self) {
        if let Some(destroy) = self.destroy {
            destroy(self.data);
        }
    }
}

fn defines(module: Mod, name: &[u8], is_wanted: fn(&Global) -> bool) -> bool {
    let ir = module.sync();
    ir.find(name)
        .or_else(|| ir.find([b"\x01", name].concat()))
        .is_some_and(|id| is_wanted(&ir[id]))
}

impl Engine {
    fn create(module: Mod, optimizes: bool, out: Out<Engine>) -> Result<Engine> {
        let platform = irmill_target::Triple::of(module.ir()).platform();
        if platform.is_none() || platform != irmill_target::Platform::HOST {
            return Err(Error::general(
                "irmill runs code only for x86-64 and AArch64 Linux, and only on a machine of that kind",
            ));
        }
        let machine = Machine {
            optimizes,
            ..Machine::new()
        };
        machine.adopt(module);
        let engine = Self::new(EngineData {
            data: TargetData::parse(machine.data_layout().as_bytes()),
            machine,
            modules: vec![(module, false)],
            loaded: Vec::new(),
            symbols: FxHashMap::default(),
            error: None,
            memory_manager: None,
        });
        out.set(engine);
        Ok(engine)
    }

    /// Loads a module, and the waiting ones that it needs.
    fn load(mut self, first: Mod) -> Result<()> {
        if !self.modules.contains(&(first, false)) {
            return Ok(());
        }
        let waiting: Vec<Mod> = self
            .modules
            .iter()
            .filter(|(_, is_loaded)| !is_loaded)
            .map(|&(module, _)| module)
            .collect();
        let mut batch = vec![first];
        let mut known = FxHashMap::default();
        let mut next = 0;
        while let Some(&module) = batch.get(next) {
            next += 1;
            for name in wanted_names(module) {
                if let Some(&address) = self.symbols.get(name) {
                    known.insert(name, address);
                } else if let Some(&other) = waiting
                    .iter()
                    .find(|&&other| defines(other, name, is_exported))
                {
                    if !batch.contains(&other) {
                        batch.push(other);
                    }
                } else if let Some(address) = loader::added_symbol(name) {
                    known.insert(name, address);
                }
            }
        }
        let mut loaded = loader::load(&self.machine, &batch, &known)?;
        for (name, address) in loaded.program().exports() {
            self.symbols.insert(name.to_vec(), address);
        }
        self.loaded.push(loaded);
        for (module, is_loaded) in &mut self.modules {
            *is_loaded |= batch.contains(module);
        }
        Ok(())
    }

    fn load_all(self) {
        for (module, _) in self.modules.clone() {
            self.load(module).unwrap_or_else(|error| stop(error));
        }
    }

    /// Zero if there is no such symbol, or after an error, which is kept for the client and reported.
    fn address(mut self, name: &[u8]) -> usize {
        if let Some(&address) = self.symbols.get(name) {
            return address;
        }
        let is_definer =
            |&&(module, _): &&(Mod, bool)| defines(module, name, |global| !global.is_declaration());
        let Some(&(module, _)) = self.modules.iter().find(is_definer) else {
            return 0;
        };
        if let Err(error) = self.load(module) {
            module.cx.warn(format_args!(
                "cannot compile '{}': {error}",
                name.escape_ascii()
            ));
            self.error = Some(error);
            return 0;
        }
        let exported = self.symbols.get(name).copied();
        exported
            .or_else(|| {
                self.loaded
                    .iter_mut()
                    .rev()
                    .find_map(|loaded| loaded.program().local_function(name))
            })
            .unwrap_or(0)
    }

    fn address_of(self, global: Val) -> usize {
        let name = symbol_name(global.global().module.ir().name(global.global().id));
        match self.address(name) {
            0 if global.is_declaration() => loader::process_symbol(name).unwrap_or(0),
            address => address,
        }
    }

    /// Each argument and the result are in 16 bytes of their own.
    fn call(self, function: Val, args: &[u128]) -> GenericValue {
        let signature = function.cx.ir().signature(function.definition().ty);
        let is_plain =
            |ty: &Type| ty.is_ptr() || ty.scalar_bits().is_some_and(|bits| bits <= u128::BITS);
        if signature.params.len() != args.len()
            || !signature.params.iter().all(is_plain)
            || !(signature.ret == Type::VOID || is_plain(&signature.ret))
        {
            stop(
                "the function must take these arguments, and they and its result must be numbers or pointers",
            );
        }
        let address = self.address_of(function);
        if address == 0 {
            stop("the function cannot be compiled or found");
        }
        let module = thunk_module(function);
        let mut thunk = loader::load(
            &Machine {
                optimizes: false,
                ..Machine::new()
            },
            &[module],
            &FxHashMap::default(),
        )
        .unwrap_or_else(|error| stop(error));
        module.dispose();
        let entry = thunk
            .program()
            .address_of(THUNK)
            .expect("the module defines it");
        let mut bits = 0u128;
        // SAFETY: the thunk has this type, and the client vouches for the function.
        unsafe {
            std::mem::transmute::<usize, unsafe extern "C" fn(usize, *const u128, *mut u128)>(entry)(
                address,
                args.as_ptr(),
                &raw mut bits,
            )
        };
        GenericValue {
            bits,
            width: signature.ret.scalar_bits().unwrap_or(64),
        }
    }
}

const THUNK: &str = "irmill.thunk";

/// A module with a function that loads arguments, calls an address as if it were `function`, and stores
/// the result.
fn thunk_module(function: Val) -> Mod {
    let ir = function.cx.ir();
    let ty = function.definition().ty;
    let mut module = Module::new(function.cx.shared.clone());
    let mut body = Body::new(&[Type::PTR; 3]);
    let entry = body.append_block();
    let mut builder = Builder::at_end(&module, &mut body, entry);
    let mut args = Vec::new();
    for (index, &param) in (0..).zip(&ir.signature(ty).params) {
        let slot = builder.offset(Value::param(1), index * size_of::<u128>() as i64);
        args.push(builder.load(param, slot, Align::ONE));
    }
    let result = builder.call(Value::param(0), ty, &args);
    if ir.signature(ty).ret != Type::VOID {
        builder.store(result.into(), Value::param(2), Align::ONE);
    }
    builder.ret(None);
    if let Some(call) = body[result].op.call() {
        let attrs = ir.attrs(function.header().attrs);
        body[call].attrs = ir.attr_list(AttrSet::NONE, attrs.ret, &attrs.params);
        body[call].convention = function.header().convention;
    }
    let mut thunk = Function::default();
    thunk.set_body(body);
    module.add(Global::new(
        Some(ir.symbol(THUNK)),
        ir.function_type(Type::VOID, &[Type::PTR; 3], false),
        GlobalKind::Function(thunk),
    ));
    Mod::create(function.cx, module, THUNK.as_bytes())
}

fn generic(bits: u128, width: u32) -> Ref<GenericValue> {
    Ref::new(GenericValue { bits, width })
}

api!(
    fn LLVMCreateExecutionEngineForModule(
        out: Out<Engine>,
        module: Mod,
        message: Out<Message>,
    ) -> bool {
        message.report(Engine::create(module, true, out).map(drop))
    }

    fn LLVMCreateInterpreterForModule(
        out: Out<Engine>,
        module: Mod,
        message: Out<Message>,
    ) -> bool {
        message.report(Engine::create(module, false, out).map(drop))
    }

    fn LLVMCreateJITCompilerForModule(
        out: Out<Engine>,
        module: Mod,
        level: u32,
        message: Out<Message>,
    ) -> bool {
        message.report(Engine::create(module, level > 0, out).map(drop))
    }

    fn LLVMInitializeMCJITCompilerOptions(
        options: Raw<*mut LLVMMCJITCompilerOptions>,
        size: usize,
    ) {
        // SAFETY: the client passes so many bytes, and zero is valid for each field.
        unsafe {
            options
                .0
                .cast::<u8>()
                .write_bytes(0, size.min(size_of::<LLVMMCJITCompilerOptions>()));
            if size >= size_of::<LLVMMCJITCompilerOptions>() {
                (*options.0).CodeModel = sys::LLVMCodeModel::LLVMCodeModelJITDefault;
            }
        }
    }

    fn LLVMCreateMCJITCompilerForModule(
        out: Out<Engine>,
        module: Mod,
        options: Raw<*mut LLVMMCJITCompilerOptions>,
        size: usize,
        message: Out<Message>,
    ) -> bool {
        let options = slice(options.0, size / size_of::<LLVMMCJITCompilerOptions>()).first();
        let created = Engine::create(
            module,
            options.is_some_and(|options| options.OptLevel > 0),
            out,
        );
        if let (&Ok(mut engine), Some(options)) = (&created, options) {
            engine.machine.keeps_frame_pointers = options.NoFramePointerElim != 0;
            engine.memory_manager = Option::from_c(options.MCJMM);
            if engine.memory_manager.is_some() {
                module.cx.warn("irmill allocates the memory for code itself, and does not call the memory manager");
            }
        }
        message.report(created.map(drop))
    }

    fn LLVMCreateSimpleMCJITMemoryManager(
        data: *mut c_void,
        _allocate_code: Raw<sys::LLVMMemoryManagerAllocateCodeSectionCallback>,
        _allocate_data: Raw<sys::LLVMMemoryManagerAllocateDataSectionCallback>,
        _finalize: Raw<sys::LLVMMemoryManagerFinalizeMemoryCallback>,
        destroy: Raw<sys::LLVMMemoryManagerDestroyCallback>,
    ) -> Ref<MemoryManager> {
        Ref::new(MemoryManager {
            data,
            destroy: destroy.0,
        })
    }

    fn LLVMDisposeMCJITMemoryManager(manager: Ref<MemoryManager>) {
        manager.free()
    }

    fn LLVMDisposeExecutionEngine(engine: Engine) {
        let mut engine = engine.take();
        // Later code may use earlier code while it is torn down.
        while engine.loaded.pop().is_some() {}
        for (module, _) in engine.modules {
            module.dispose();
        }
        engine.memory_manager.map(Ref::take);
    }

    fn LLVMRunStaticConstructors(engine: Engine) {
        engine.load_all();
        // SAFETY: the client asks to run this code.
        for index in 0..engine.loaded.len() {
            unsafe { engine.loaded[index].program().construct() };
        }
    }

    fn LLVMRunStaticDestructors(engine: Engine) {
        engine.load_all();
        // SAFETY: the client asks to run this code.
        for index in (0..engine.loaded.len()).rev() {
            unsafe { engine.loaded[index].program().destruct() };
        }
    }

    fn LLVMRunFunctionAsMain(
        engine: Engine,
        function: Val,
        count: u32,
        words: Raw<*const *const c_char>,
        environment: Raw<*const *const c_char>,
    ) -> c_int {
        // The program may change its arguments, and expects a null after them.
        let mut copies: Vec<_> = slice(words.0, count)
            .iter()
            .map(|&word| terminated(Chars(word).bytes()))
            .collect();
        let words: Vec<usize> = copies
            .iter_mut()
            .map(|word| word.as_mut_ptr() as usize)
            .chain([0])
            .collect();
        let no_variables = [0usize];
        let environment = if environment.0.is_null() {
            no_variables.as_ptr() as usize
        } else {
            environment.0 as usize
        };
        let args = [count.into(), words.as_ptr() as u128, environment as u128];
        let taken = function
            .cx
            .ir()
            .signature(function.definition().ty)
            .params
            .len();
        engine.call(function, &args[..taken.min(args.len())]).bits as c_int
    }

    fn LLVMRunFunction(
        engine: Engine,
        function: Val,
        count: u32,
        args: Array<Ref<GenericValue>>,
    ) -> Ref<GenericValue> {
        Ref::new(
            engine.call(
                function,
                &args
                    .of(count)
                    .iter()
                    .map(|arg| arg.bits)
                    .collect::<Vec<_>>(),
            ),
        )
    }

    fn LLVMAddModule(engine: Engine, module: Mod) {
        engine.machine.adopt(module);
        engine.modules.push((module, false));
    }

    fn LLVMRemoveModule(
        engine: Engine,
        module: Mod,
        out: Out<Mod>,
        _message: Out<Message>,
    ) -> bool {
        engine.modules.retain(|&(other, _)| other != module);
        out.set(module);
        false
    }

    fn LLVMFindFunction(engine: Engine, name: Chars, out: Out<Val>) -> bool {
        let is_defined =
            |global: &Global| global.as_function().is_some() && !global.is_declaration();
        let module = engine
            .modules
            .iter()
            .map(|&(module, _)| module)
            .find(|&module| defines(module, name.bytes(), is_defined));
        let function =
            module.and_then(|module| Some(module.handle(module.ir().find(name.bytes())?)));
        out.fill(function);
        function.is_none()
    }

    fn LLVMGetExecutionEngineTargetData(engine: Engine) -> Data {
        Ref::to(&mut engine.data)
    }

    fn LLVMGetExecutionEngineTargetMachine(engine: Engine) -> Ref<Machine> {
        Ref::to(&mut engine.machine)
    }

    fn LLVMAddGlobalMapping(engine: Engine, global: Val, address: *mut c_void) {
        engine.symbols.insert(
            symbol_name(global.global().module.ir().name(global.global().id)).to_vec(),
            address as usize,
        );
    }

    fn LLVMGetPointerToGlobal(engine: Engine, global: Val) -> *mut c_void {
        engine.address_of(global) as *mut c_void
    }

    fn LLVMGetGlobalValueAddress(engine: Engine, name: Chars) -> u64 {
        engine.address(name.bytes()) as u64
    }

    fn LLVMGetFunctionAddress(engine: Engine, name: Chars) -> u64 {
        engine.address(name.bytes()) as u64
    }

    fn LLVMExecutionEngineGetErrMsg(engine: Engine, message: Out<Message>) -> bool {
        message.report(engine.error.take().map_or(Ok(()), Err))
    }

    fn LLVMCreateGenericValueOfInt(ty: Ty, value: u64, is_signed: bool) -> Ref<GenericValue> {
        let width = ty
            .ir
            .int_bits()
            .filter(|&bits| bits <= u128::BITS)
            .unwrap_or_else(|| ty.mismatch("an integer type of at most 128 bits"));
        generic(
            ApInt::new(64, value.into())
                .resize(width, is_signed)
                .low_u128(),
            width,
        )
    }

    fn LLVMCreateGenericValueOfPointer(pointer: *mut c_void) -> Ref<GenericValue> {
        generic(pointer as u128, 64)
    }

    fn LLVMCreateGenericValueOfFloat(ty: Ty, value: f64) -> Ref<GenericValue> {
        match ty.ir {
            Type::FLOAT => generic((value as f32).to_bits().into(), 32),
            Type::DOUBLE => generic(value.to_bits().into(), 64),
            _ => ty.mismatch("`float` or `double`"),
        }
    }

    fn LLVMGenericValueIntWidth(value: Ref<GenericValue>) -> u32 {
        value.width
    }

    fn LLVMGenericValueToInt(value: Ref<GenericValue>, is_signed: bool) -> u64 {
        ApInt::new(value.width, value.bits)
            .resize(64, is_signed)
            .word(0)
    }

    fn LLVMGenericValueToPointer(value: Ref<GenericValue>) -> *mut c_void {
        value.bits as usize as *mut c_void
    }

    fn LLVMGenericValueToFloat(ty: Ty, value: Ref<GenericValue>) -> f64 {
        match ty.ir {
            Type::FLOAT => f32::from_bits(value.bits as u32).into(),
            Type::DOUBLE => f64::from_bits(value.bits as u64),
            _ => ty.mismatch("`float` or `double`"),
        }
    }

    fn LLVMDisposeGenericValue(value: Ref<GenericValue>) {
        value.free()
    }

    fn LLVMLoadLibraryPermanently(path: Chars) -> bool {
        !path.0.is_null() && loader::load_library(path).is_err()
    }

    fn LLVMSearchForAddressOfSymbol(name: Chars) -> *mut c_void {
        loader::process_symbol(name.bytes()).unwrap_or(0) as *mut c_void
    }

    fn LLVMAddSymbol(name: Chars, address: *mut c_void) {
        PROCESS_SYMBOLS
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push((terminated(name.bytes()), address as usize));
    }
);
