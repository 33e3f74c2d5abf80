//! The functions of LLJIT and of the parts of ORC that it has.

use super::*;
use crate::sys::LLVMOrcCSymbolMapPair;
use std::ffi::c_char;

type Session = Raw<sys::LLVMOrcExecutionSessionRef>;

fn jit_at<T>(part: Raw<*mut T>) -> Ref<Jit> {
    Ref::from_c(part.0.cast())
}

// The destructor may be null, which `llvm-sys`'s type cannot be.
undeclared_api!(
    fn LLVMOrcCreateCustomCAPIDefinitionGenerator(
        find: Raw<sys::LLVMOrcCAPIDefinitionGeneratorTryToGenerateFunction>,
        data: *mut c_void,
        dispose: Raw<Option<sys::LLVMOrcDisposeCAPIDefinitionGeneratorFunction>>,
    ) -> Ref<AnyGenerator> {
        Ref::new(AnyGenerator(Some(Generator {
            find: find.0,
            data,
            dispose: dispose.0,
        })))
    }

    fn LLVMOrcThreadSafeContextGetContext(context: Ref<SafeContext>) -> Cx {
        context.0.0
    }
);

fn safe_context(cx: Cx) -> Ref<SafeContext> {
    // Clients move modules between threads, so the count must be atomic.
    #[allow(clippy::arc_with_non_send_sync)]
    Ref::new(SafeContext(Arc::new(OwnedContext(cx))))
}

api!(
    fn LLVMOrcCreateNewThreadSafeContext() -> Ref<SafeContext> {
        safe_context(Cx::create())
    }

    fn LLVMOrcCreateNewThreadSafeContextFromLLVMContext(cx: Cx) -> Ref<SafeContext> {
        safe_context(cx)
    }

    fn LLVMOrcDisposeThreadSafeContext(context: Ref<SafeContext>) {
        context.free()
    }

    fn LLVMOrcCreateNewThreadSafeModule(module: Mod, context: Ref<SafeContext>) -> Ref<SafeModule> {
        Ref::new(SafeModule {
            module,
            _context: context.0.clone(),
        })
    }

    fn LLVMOrcDisposeThreadSafeModule(module: Ref<SafeModule>) {
        module.free()
    }

    fn LLVMOrcThreadSafeModuleWithModuleDo(
        module: Ref<SafeModule>,
        work: Raw<sys::LLVMOrcGenericIRModuleOperationFunction>,
        data: *mut c_void,
    ) -> Outcome {
        Ffi::from_c(work.0(data, module.module.into_c()))
    }

    fn LLVMOrcJITTargetMachineBuilderDetectHost(out: Out<Ref<MachineBuilder>>) -> Outcome {
        out.set(Ref::new(MachineBuilder(Machine::host())));
        None
    }

    fn LLVMOrcJITTargetMachineBuilderCreateFromTargetMachine(
        machine: Ref<Machine>,
    ) -> Ref<MachineBuilder> {
        Ref::new(MachineBuilder(machine.take()))
    }

    fn LLVMOrcDisposeJITTargetMachineBuilder(builder: Ref<MachineBuilder>) {
        builder.free()
    }

    fn LLVMOrcJITTargetMachineBuilderGetTargetTriple(builder: Ref<MachineBuilder>) -> Message {
        Message::new(&builder.0.triple)
    }

    fn LLVMOrcJITTargetMachineBuilderSetTargetTriple(builder: Ref<MachineBuilder>, triple: Chars) {
        builder.0.triple = triple.text();
    }

    fn LLVMOrcCreateLLJITBuilder() -> Ref<JitBuilder> {
        Ref::new(JitBuilder(Machine::host()))
    }

    fn LLVMOrcDisposeLLJITBuilder(builder: Ref<JitBuilder>) {
        builder.free()
    }

    fn LLVMOrcLLJITBuilderSetJITTargetMachineBuilder(
        builder: Ref<JitBuilder>,
        machine: Ref<MachineBuilder>,
    ) {
        builder.0 = machine.take().0;
    }

    fn LLVMOrcCreateLLJIT(out: Out<Option<Ref<Jit>>>, builder: Option<Ref<JitBuilder>>) -> Outcome {
        let machine = builder.map_or_else(Machine::host, |builder| builder.take().0);
        out.set(None);
        outcome(machine.options().check_target().map(|()| {
            let jit = Ref::new(Jit {
                lock: ReentrantMutex::new(()),
                triple: terminated(machine.triple.as_bytes()),
                data_layout: terminated(machine.data_layout().as_bytes()),
                machine,
                libraries: Vec::new(),
                names: FxHashMap::default(),
                unit_count: 0,
                transform: None,
            });
            jit.add_library(b"main");
            out.set(Some(jit));
        }))
    }

    fn LLVMOrcDisposeLLJIT(jit: Ref<Jit>) -> Outcome {
        for library in jit.libraries.clone().into_iter().rev() {
            library.clear();
            let library = library.take();
            library.trackers.into_iter().for_each(Ref::free);
            library.generators.into_iter().for_each(Ref::free);
        }
        jit.take().names.into_values().for_each(Ref::free);
        None
    }

    fn LLVMOrcLLJITGetExecutionSession(jit: Ref<Jit>) -> Session {
        Raw(jit.into_c().cast())
    }

    fn LLVMOrcExecutionSessionGetSymbolStringPool(
        session: Session,
    ) -> Raw<sys::LLVMOrcSymbolStringPoolRef> {
        Raw(session.0.cast())
    }

    fn LLVMOrcLLJITGetIRTransformLayer(jit: Ref<Jit>) -> Raw<sys::LLVMOrcIRTransformLayerRef> {
        Raw(jit.into_c().cast())
    }

    fn LLVMOrcIRTransformLayerSetTransform(
        layer: Raw<sys::LLVMOrcIRTransformLayerRef>,
        transform: Raw<sys::LLVMOrcIRTransformLayerTransformFunction>,
        data: *mut c_void,
    ) {
        jit_at(layer).transform = Some((transform.0, data));
    }

    fn LLVMOrcLLJITGetMainJITDylib(jit: Ref<Jit>) -> Ref<Library> {
        jit.locked(|| jit.libraries[0])
    }

    fn LLVMOrcLLJITGetTripleString(jit: Ref<Jit>) -> Chars {
        Chars::from(&*jit.triple)
    }

    fn LLVMOrcLLJITGetDataLayoutStr(jit: Ref<Jit>) -> Chars {
        Chars::from(&*jit.data_layout)
    }

    fn LLVMOrcLLJITGetGlobalPrefix(_jit: Ref<Jit>) -> c_char {
        0
    }

    fn LLVMOrcLLJITMangleAndIntern(jit: Ref<Jit>, name: Chars) -> Ref<Name> {
        jit.intern(name.bytes())
    }

    fn LLVMOrcExecutionSessionIntern(session: Session, name: Chars) -> Ref<Name> {
        jit_at(session).intern(name.bytes())
    }

    fn LLVMOrcSymbolStringPoolEntryStr(name: Ref<Name>) -> Chars {
        Chars::from(&*name.0)
    }

    fn LLVMOrcLLJITAddLLVMIRModule(
        jit: Ref<Jit>,
        library: Ref<Library>,
        module: Ref<SafeModule>,
    ) -> Outcome {
        jit.locked(|| library.trackers[0].add_module(module))
    }

    fn LLVMOrcLLJITAddLLVMIRModuleWithRT(
        _jit: Ref<Jit>,
        tracker: Ref<Tracker>,
        module: Ref<SafeModule>,
    ) -> Outcome {
        tracker.add_module(module)
    }

    fn LLVMOrcLLJITLookup(jit: Ref<Jit>, out: Out<u64>, name: Chars) -> Outcome {
        let address = jit.locked(|| jit.libraries[0].lookup(name.bytes()));
        out.set(*address.as_ref().unwrap_or(&0) as u64);
        outcome(address.map(drop))
    }

    fn LLVMOrcExecutionSessionCreateBareJITDylib(session: Session, name: Chars) -> Ref<Library> {
        jit_at(session).add_library(name.bytes())
    }

    fn LLVMOrcExecutionSessionCreateJITDylib(
        session: Session,
        out: Out<Ref<Library>>,
        name: Chars,
    ) -> Outcome {
        out.set(jit_at(session).add_library(name.bytes()));
        None
    }

    fn LLVMOrcExecutionSessionGetJITDylibByName(
        session: Session,
        name: Chars,
    ) -> Option<Ref<Library>> {
        let jit = jit_at(session);
        jit.locked(|| {
            jit.libraries
                .iter()
                .copied()
                .find(|library| library.name == name.bytes())
        })
    }

    fn LLVMOrcExecutionSessionLookup(
        _session: Session,
        _kind: Raw<sys::LLVMOrcLookupKind>,
        order: Raw<sys::LLVMOrcCJITDylibSearchOrder>,
        order_len: usize,
        wanted: Raw<sys::LLVMOrcCLookupSet>,
        count: usize,
        handle: Raw<sys::LLVMOrcExecutionSessionLookupHandleResultFunction>,
        data: *mut c_void,
    ) {
        let mut found = Vec::new();
        for element in slice(wanted.0, count) {
            let name = Chars::from(&*Ref::<Name>::from_c(element.Name).0).bytes();
            let mut address = Err(format!("undefined symbols: {}", name.escape_ascii()));
            for library in slice(order.0, order_len) {
                address = address.or_else(|_| Ref::<Library>::from_c(library.JD).lookup(name));
            }
            match address {
            Ok(address) => {
                let flags = sys::LLVMJITSymbolFlags { GenericFlags: sys::LLVMJITSymbolGenericFlags::LLVMJITSymbolGenericFlagsExported as u8, TargetFlags: 0 };
                found.push(LLVMOrcCSymbolMapPair { Name: element.Name, Sym: sys::LLVMJITEvaluatedSymbol { Address: address as u64, Flags: flags } });
            }
            Err(_) if matches!(element.LookupFlags, sys::LLVMOrcSymbolLookupFlags::LLVMOrcSymbolLookupFlagsWeaklyReferencedSymbol) => {}
            Err(error) => return handle.0(outcome(Err(error)).into_c(), std::ptr::null_mut(), 0, data),
        }
        }
        handle.0(std::ptr::null_mut(), found.as_mut_ptr(), found.len(), data)
    }

    fn LLVMOrcJITDylibCreateResourceTracker(library: Ref<Library>) -> Ref<Tracker> {
        library.add_tracker()
    }

    fn LLVMOrcJITDylibGetDefaultResourceTracker(library: Ref<Library>) -> Ref<Tracker> {
        library.jit.locked(|| library.trackers[0])
    }

    fn LLVMOrcReleaseResourceTracker(tracker: Ref<Tracker>) {
        let mut library = tracker.library;
        let _guard = library.jit.get().lock.lock();
        if let Some(index @ 1..) = library.trackers.iter().rposition(|&other| other == tracker) {
            library.trackers.remove(index);
            library.trackers[0].units.extend(tracker.take().units);
        }
    }

    fn LLVMOrcResourceTrackerTransferTo(from: Ref<Tracker>, to: Ref<Tracker>) {
        let _guard = from.library.jit.get().lock.lock();
        let units = std::mem::take(&mut from.units);
        to.units.extend(units);
    }

    fn LLVMOrcResourceTrackerRemove(tracker: Ref<Tracker>) -> Outcome {
        tracker.remove();
        None
    }

    fn LLVMOrcJITDylibClear(library: Ref<Library>) -> Outcome {
        library.clear();
        None
    }

    fn LLVMOrcAbsoluteSymbols(
        pairs: Raw<*mut LLVMOrcCSymbolMapPair>,
        count: usize,
    ) -> Ref<AbsoluteSymbols> {
        let symbol = |pair: &LLVMOrcCSymbolMapPair| {
            (
                Chars::from(&*Ref::<Name>::from_c(pair.Name).0)
                    .bytes()
                    .to_vec(),
                pair.Sym.Address as usize,
            )
        };
        Ref::new(AbsoluteSymbols(
            slice(pairs.0, count).iter().map(symbol).collect(),
        ))
    }

    fn LLVMOrcDisposeMaterializationUnit(unit: Ref<AbsoluteSymbols>) {
        unit.free()
    }

    fn LLVMOrcJITDylibDefine(library: Ref<Library>, unit: Ref<AbsoluteSymbols>) -> Outcome {
        let symbols = unit
            .0
            .iter()
            .map(|(name, address)| (name.clone(), Some(*address), false))
            .collect();
        // After an error the unit is still the client's.
        outcome(
            library
                .jit
                .locked(|| library.trackers[0].define(symbols, None))
                .map(|()| unit.free()),
        )
    }

    fn LLVMOrcJITDylibAddGenerator(library: Ref<Library>, generator: Ref<AnyGenerator>) {
        let _guard = library.jit.get().lock.lock();
        library.generators.push(generator);
    }

    fn LLVMOrcDisposeDefinitionGenerator(generator: Ref<AnyGenerator>) {
        generator.free()
    }

    fn LLVMOrcCreateDynamicLibrarySearchGeneratorForProcess(
        out: Out<Ref<AnyGenerator>>,
        _prefix: c_char,
        _filter: Raw<sys::LLVMOrcSymbolPredicate>,
        _data: *mut c_void,
    ) -> Outcome {
        out.set(Ref::new(AnyGenerator(None)));
        None
    }

    fn LLVMOrcCreateDynamicLibrarySearchGeneratorForPath(
        out: Out<Ref<AnyGenerator>>,
        path: Chars,
        _prefix: c_char,
        _filter: Raw<sys::LLVMOrcSymbolPredicate>,
        _data: *mut c_void,
    ) -> Outcome {
        outcome(loader::load_library(path).map(|()| out.set(Ref::new(AnyGenerator(None)))))
    }
);
