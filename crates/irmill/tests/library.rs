//! The public library, as a front end uses it.

#![allow(unsafe_code)]

use irmill::{
    Attribute, BinaryOp, Builder, Cast, Comparison, Constant, Flag, Level, Module, Place,
    Signature, Type,
};
use std::process::Command;

/// `i64 @f(i64)`, with a `void @effect()` and a variable beside it.
fn build(body: impl FnOnce(&mut Builder)) -> irmill::Result<Module> {
    let mut module = Module::new();
    module.declare("f", &Signature::new(Type::I64, [Type::I64]))?;
    module.declare("effect", &Signature::new(Type::Void, []))?;
    module.declare("llvm.sqrt.f64", &Signature::new(Type::F64, [Type::F64]))?;
    module.add_variable("total", &Type::I64)?;
    let mut builder = module.define("f")?;
    body(&mut builder);
    builder.finish().map(|()| module)
}

/// The result of `@f`, which must be the same with and without optimization.
fn call(mut module: Module, argument: i64) -> i64 {
    // SAFETY: there are no constructors, and `build` gave `f` this type.
    let run = |module: &Module, level| unsafe {
        module
            .load(level, &[])
            .unwrap()
            .function::<extern "C" fn(i64) -> i64>("f")
            .unwrap()(argument)
    };
    let plain = run(&module, Level::Baseline);
    module.optimize().unwrap();
    module.verify().unwrap();
    assert_eq!(
        run(
            &Module::parse("printed", module.to_string()).unwrap(),
            Level::Optimized
        ),
        plain
    );
    plain
}

#[test]
fn loops_with_phis_and_switches_run() {
    let module = build(|builder| {
        let entry = builder.current_block();
        let [head, done] = [(); 2].map(|()| builder.new_block());
        let start = builder.param(0);
        let one = builder.int(&Type::I64, 1);
        builder.jump(head);
        builder.move_to(head);
        let [counter, product] = [(); 2].map(|()| builder.phi(&Type::I64));
        let next = [
            builder.binary(BinaryOp::Sub, counter, one),
            builder.binary(BinaryOp::Mul, product, counter),
        ];
        for (phi, first, next) in [(counter, start, next[0]), (product, one, next[1])] {
            builder.add_incoming(phi, first, entry);
            builder.add_incoming(phi, next, head);
        }
        builder.switch(next[0], &[(0, done)], head);
        builder.move_to(done);
        builder.ret(Some(next[1]));
    });
    assert_eq!(call(module.unwrap(), 5), 120);
}

#[test]
fn memory_aggregates_and_floats_work() {
    let module = build(|builder| {
        let pair = Type::Struct(vec![Type::I8, Type::F64]);
        let slot = builder.slot(&pair);
        let empty = builder.zero(&pair);
        let argument = builder.param(0);
        let float = builder.cast(Cast::SiToFp, argument, &Type::F64);
        let filled = builder.insert(empty, 1, float);
        builder.store(filled, slot);
        let field = builder.field_address(&pair, slot, 1);
        let square = builder.load(&Type::F64, field);
        let root = builder.call("llvm.sqrt.f64", &[square]);
        let limit = builder.float(&Type::F64, 100.0);
        let is_small = builder.compare(Comparison::FLt, root, limit);
        let negative = builder.negate_float(root);
        let chosen = builder.select(is_small, negative, limit);
        let result = builder.cast(Cast::FpToSi, chosen, &Type::I64);
        let total = builder.address_of("total");
        builder.store(result, total);
        builder.ret(Some(result));
    });
    assert_eq!(call(module.unwrap(), 49), -7);
}

#[test]
fn mistakes_are_errors() {
    let mut foreign = None;
    assert!(build(|builder| foreign = Some(builder.param(0))).is_err());
    type Mistake<'a> = &'a dyn Fn(&mut Builder, irmill::Value) -> irmill::Value;
    let mistakes: [Mistake; 19] = [
        &|builder, x| builder.with_flags(x, &[Flag::Exact]),
        &|builder, x| {
            let sum = builder.binary(BinaryOp::Add, x, x);
            builder.with_flags(sum, &[Flag::Exact])
        },
        &|_, _| foreign.unwrap(),
        &|builder, _| builder.param(1),
        &|builder, _| builder.call("effect", &[]),
        &|builder, _| builder.call("missing", &[]),
        &|builder, _| builder.call("total", &[]),
        &|builder, _| builder.call("f", &[]),
        &|builder, x| builder.call_indirect(x, &Signature::new(Type::I64, []), &[]),
        &|builder, _| builder.int(&Type::I32, 1),
        &|builder, _| builder.zero(&Type::Int(0)),
        &|builder, _| builder.phi(&Type::Void),
        &|builder, x| builder.extract(x, 0),
        &|builder, x| builder.load(&Type::I64, x),
        &|builder, x| builder.binary(BinaryOp::FAdd, x, x),
        &|builder, x| builder.select(x, x, x),
        &|builder, x| {
            let byte = builder.int(&Type::I8, 1);
            builder.binary(BinaryOp::Add, x, byte)
        },
        &|builder, x| {
            let total = builder.address_of("total");
            builder.field_address(&Type::Struct(vec![Type::I8]), total, 3);
            x
        },
        &|builder, x| {
            builder.unreachable();
            x
        },
    ];
    for (index, mistake) in mistakes.into_iter().enumerate() {
        let built = build(|builder| {
            let argument = builder.param(0);
            let result = mistake(builder, argument);
            builder.ret(Some(result));
        });
        assert!(
            built.is_err_and(|error| error.to_string().starts_with("in @f: ")),
            "mistake {index}"
        );
    }
    let mut module = Module::new();
    assert!(
        module
            .declare("llvm.sqrt.f64", &Signature::new(Type::I8, []))
            .is_err()
    );
    module.verify().unwrap();
}

#[test]
fn a_truth_value_reaches_the_host_as_a_bool() {
    // It takes the whole register, as a callee that relies on the extension does.
    extern "C" fn echo(register: u32) -> i64 {
        register.into()
    }
    let mut module = Module::new();
    let signature = Signature::new(Type::I64, [Type::I1]);
    module.declare("echo", &signature).unwrap();
    module
        .declare("f", &Signature::new(Type::I64, [Type::I64]))
        .unwrap();
    let mut builder = module.define("f").unwrap();
    let argument = builder.param(0);
    let address = builder.address_of("echo");
    let truth = builder.cast(Cast::Trunc, argument, &Type::I1);
    let direct = builder.call("echo", &[truth]);
    let indirect = builder.call_indirect(address, &signature, &[truth]);
    let sum = builder.binary(BinaryOp::Add, direct, indirect);
    builder.ret(Some(sum));
    builder.finish().unwrap();
    for level in [Level::Baseline, Level::Optimized] {
        // SAFETY: there are no constructors, and the types are those declared above.
        let f = unsafe {
            module
                .load(level, &[("echo", echo as *const ())])
                .unwrap()
                .function::<extern "C" fn(i64) -> i64>("f")
        };
        assert_eq!(f.unwrap()(0x1237), 2);
    }
}

#[test]
fn optimizing_vectorizes_as_the_command_does() {
    let text = "define i32 @sum(ptr %p, i64 %n) {
        entry:
          br label %loop
        loop:
          %i = phi i64 [0, %entry], [%next, %loop]
          %sum = phi i32 [0, %entry], [%more, %loop]
          %at = getelementptr inbounds i32, ptr %p, i64 %i
          %element = load i32, ptr %at
          %more = add i32 %sum, %element
          %next = add nuw i64 %i, 1
          %again = icmp ult i64 %next, %n
          br i1 %again, label %loop, label %done
        done:
          ret i32 %more
        }";
    let mut module = Module::parse("sum.ll", text).unwrap();
    module.optimize().unwrap();
    assert!(module.to_string().contains("load <4 x i32>"), "{module}");
}

#[test]
fn a_missing_symbol_is_named() {
    let module = Module::parse(
        "f.ll",
        "declare void @absent()\ndefine void @f() {\ncall void @absent()\nret void\n}",
    );
    // SAFETY: there are no constructors.
    let error = unsafe { module.unwrap().load(Level::Baseline, &[]) }.unwrap_err();
    assert_eq!(error.to_string(), "undefined symbols: absent");
}

#[test]
fn an_object_links_and_runs() {
    let mut module = Module::parse(
        "main.ll",
        "declare i32 @printf(ptr, ...)\ndeclare i32 @main()",
    )
    .unwrap();
    module
        .declare("printf", &Signature::new(Type::I32, [Type::Ptr]).variadic())
        .unwrap();
    module.add_constant("format", b"%d\n\0").unwrap();
    let mut builder = module.define("main").unwrap();
    let args = [builder.address_of("format"), builder.int(&Type::I32, 42)];
    let printed = builder.call("printf", &args);
    builder.ret(Some(printed));
    builder.finish().unwrap();

    let folder = tempfile::tempdir().unwrap();
    let [object, program] = ["main.o", "main"].map(|name| folder.path().join(name));
    std::fs::write(&object, module.emit_object(Level::Optimized).unwrap()).unwrap();
    assert!(
        Command::new("cc")
            .arg(&object)
            .arg("-o")
            .arg(&program)
            .status()
            .unwrap()
            .success()
    );
    let output = Command::new(&program).output().unwrap();
    assert_eq!(
        (&output.stdout[..], output.status.code()),
        (&b"42\n"[..], Some(3))
    );
}

#[test]
fn a_flag_lets_the_optimizer_assume_more() {
    let optimized = |flags: &[Flag]| {
        let mut module = build(|builder| {
            let (x, one) = (builder.param(0), builder.int(&Type::I64, 1));
            let next = builder.binary(BinaryOp::Add, x, one);
            let next = builder.with_flags(next, flags);
            let is_greater = builder.compare(Comparison::SGt, next, x);
            let result = builder.cast(Cast::ZExt, is_greater, &Type::I64);
            builder.ret(Some(result));
        })
        .unwrap();
        module.optimize().unwrap();
        module.to_string()
    };
    assert!(optimized(&[Flag::NoSignedWrap]).contains("ret i64 1"));
    assert!(!optimized(&[]).contains("ret i64 1"));
}

#[test]
fn a_typed_initializer_is_laid_out_as_c_does() {
    #[repr(C)]
    struct Entry {
        tag: i8,
        weights: [f32; 2],
        next: *const Entry,
        name: [u8; 3],
    }
    let mut module = Module::new();
    let array = |element, count| Type::Array(Box::new(element), count);
    let fields = [Type::I8, array(Type::F32, 2), Type::Ptr, array(Type::I8, 3)];
    let entry = module.add_struct("Entry", &fields).unwrap();
    assert_eq!(module.size_of(&entry), Ok(size_of::<Entry>() as u64));
    assert_eq!(module.align_of(&entry), Ok(align_of::<Entry>() as u64));
    assert_eq!(
        module.offset_of(&entry, 2),
        Ok(std::mem::offset_of!(Entry, next) as u64)
    );
    assert!(module.offset_of(&entry, 4).is_err());
    assert!(module.size_of(&Type::Named("Other".into())).is_err());
    assert!(module.add_struct("Entry", &[]).is_err());

    module.add_variable("first", &entry).unwrap();
    let members = vec![
        Constant::Int(-3),
        Constant::Members(vec![Constant::Float(1.5), Constant::Zero]),
        Constant::Address("first".into()),
        Constant::Bytes(b"abc".into()),
    ];
    for index in 0..members.len() {
        let mut wrong = members.clone();
        wrong.swap(index, (index + 1) % members.len());
        assert!(
            module
                .set_initializer("first", &Constant::Members(wrong))
                .is_err()
        );
    }
    assert!(
        module
            .set_initializer("first", &Constant::Members(members[..3].into()))
            .is_err()
    );
    module
        .set_initializer("first", &Constant::Members(members))
        .unwrap();
    module.make_constant("first").unwrap();
    module.verify().unwrap();
    // SAFETY: there are no constructors, and the variable has the layout of `Entry`.
    let first = unsafe {
        &*module
            .load(Level::Baseline, &[])
            .unwrap()
            .address_of("first")
            .unwrap()
            .cast::<Entry>()
    };
    assert_eq!(
        (first.tag, first.weights, first.next, &first.name),
        (-3, [1.5, 0.0], &raw const *first, b"abc")
    );
}

#[test]
fn attributes_pass_a_structure_by_value() {
    #[repr(C)]
    struct Triple([i64; 3]);
    extern "C" fn weigh(triple: Triple, scale: i32) -> i64 {
        (triple.0[0] + 10 * triple.0[2]) * i64::from(scale)
    }
    let mut module = Module::parse(
        "t.ll",
        "%Triple = type { [3 x i64] }\n@t = global %Triple { [3 x i64] [i64 1, i64 2, i64 3] }",
    )
    .unwrap();
    let plain = Signature::new(Type::I64, [Type::Ptr, Type::I8]);
    for (place, attribute) in [
        (Place::Param(2), Attribute::NonNull),
        (Place::Param(1), Attribute::NonNull),
        (Place::Param(0), Attribute::Align(3)),
        (Place::Result, Attribute::Cold),
    ] {
        assert!(
            module
                .declare("weigh", &plain.clone().with(place, attribute))
                .is_err()
        );
    }
    let signature = plain
        .clone()
        .with(
            Place::Param(0),
            Attribute::ByVal(Type::Named("Triple".into())),
        )
        .with(Place::Param(1), Attribute::SignExt);
    module.declare("weigh", &signature).unwrap();
    assert!(
        module
            .declare("weigh", &plain.with(Place::Function, Attribute::Cold))
            .is_err()
    );
    module.declare("f", &Signature::new(Type::I64, [])).unwrap();
    let mut builder = module.define("f").unwrap();
    let args = [builder.address_of("t"), builder.int(&Type::I8, -2)];
    let weight = builder.call("weigh", &args);
    builder.ret(Some(weight));
    builder.finish().unwrap();
    // SAFETY: there are no constructors, and the types are those declared above.
    let f = unsafe {
        module
            .load(Level::Optimized, &[("weigh", weigh as *const ())])
            .unwrap()
            .function::<extern "C" fn() -> i64>("f")
    };
    assert_eq!(f.unwrap()(), -62);
}

#[test]
fn modules_link_unless_they_clash() {
    let mut module = build(|builder| {
        builder.call("effect", &[]);
        let address = builder.address_of("total");
        let total = builder.load(&Type::I64, address);
        builder.ret(Some(total));
    })
    .unwrap();
    let text = "@total = external global i64\ndefine void @effect() {\nstore i64 9, ptr @total\nret void\n}";
    let other = Module::parse("effect.ll", text).unwrap();
    module.link(&other).unwrap();
    let before = module.to_string();
    assert!(
        module
            .link(&other)
            .unwrap_err()
            .to_string()
            .contains("effect")
    );
    assert!(
        module
            .link(&Module::for_target("i686-linux-gnu").unwrap())
            .is_err()
    );
    assert_eq!(module.to_string(), before);
    assert_eq!(call(module, 0), 9);
}

#[test]
fn clones_may_name_different_structures_alike() {
    let mut modules = [Module::new(), Module::new()];
    modules[1] = modules[0].clone();
    for (module, (name, field)) in modules.iter_mut().zip([("a", Type::I8), ("b", Type::F64)]) {
        let ty = module.add_struct("Cell", &[field]).unwrap();
        module.add_variable(name, &ty).unwrap();
    }
    let [mut first, second] = modules;
    first.link(&second).unwrap();
    Module::parse("printed", first.to_string()).unwrap();
}

#[test]
fn unloading_runs_the_destructors() {
    let text = "@llvm.global_dtors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 65535, ptr @end, ptr null }]
        @ended = external global i32
        define void @end() { store i32 5, ptr @ended  ret void }";
    let ended = std::sync::atomic::AtomicI32::new(0);
    let module = Module::parse("end.ll", text).unwrap();
    // SAFETY: the variable outlives the program, of which no address is kept.
    unsafe {
        module
            .load(Level::Baseline, &[("ended", ended.as_ptr().cast())])
            .unwrap()
            .unload()
    };
    assert_eq!(ended.into_inner(), 5);
}
