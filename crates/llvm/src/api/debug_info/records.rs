//! Debug records, which stand between the instructions of a block.

use super::{Di, Maybe};
use crate::ffi::*;
use crate::graph::{Bb, Kind, Meta, Rec, Record, Val};
use crate::sys::LLVMDbgRecordKind::{self, *};
use irmill_ir::{DebugRecord, MetaArg, RecordKind, Type, Value};

/// A block, and what to stand before in it.
struct Place(Val, Option<Val>);

fn before(inst: Val) -> Place {
    Place(
        inst.parent
            .unwrap_or_else(|| inst.mismatch("an instruction that is in a block")),
        Some(inst),
    )
}

fn at_end(block: Bb) -> Place {
    Place(block.live(), block.live().terminator())
}

fn insert(
    di: Di,
    kind: RecordKind,
    value: Option<(Val, Maybe)>,
    subject: Meta,
    location: Meta,
    Place(block, before): Place,
) -> Rec {
    let expression =
        value.map(|(_, expression)| expression.unwrap_or_else(|| di.expression(&[])).id());
    let ir = DebugRecord {
        kind,
        subject: subject.id(),
        value: expression.map(|expression| (MetaArg::Value(Value::NULL), expression)),
        assign: None,
        location: location.id(),
    };
    let record = Val::create(
        block.cx,
        Type::VOID,
        Kind::Record(Box::new(Record { ir, list_len: None })),
    );
    record.add_operands(value.map(|(value, _)| value).as_slice());
    block.insert(record, before);
    Rec(record)
}

impl Rec {
    pub fn ir(self) -> &'static DebugRecord {
        let Kind::Record(record) = &self.0.get().kind else {
            self.0.mismatch("a debug record")
        };
        &record.ir
    }
}

fn as_record(value: Option<Val>) -> Option<Rec> {
    value.filter(|value| value.is_record()).map(Rec)
}

/// LLVM 18 had other names for these, and gave instructions where records are now.
macro_rules! insertions {
    ($($kind:ident $place:ident($anchor:ty): $name:ident $old:ident;)*) => {$(
        api!(fn $name(di: Di, value: Val, variable: Meta, expression: Maybe, location: Meta, anchor: $anchor) -> Rec {
            insert(di, RecordKind::$kind, Some((value, expression)), variable, location, $place(anchor))
        });
        undeclared_api!(fn $old(di: Di, value: Val, variable: Meta, expression: Maybe, location: Meta, anchor: $anchor) -> Rec {
            insert(di, RecordKind::$kind, Some((value, expression)), variable, location, $place(anchor))
        });
    )*};
}

insertions! {
    Declare before(Val): LLVMDIBuilderInsertDeclareRecordBefore LLVMDIBuilderInsertDeclareBefore;
    Declare at_end(Bb): LLVMDIBuilderInsertDeclareRecordAtEnd LLVMDIBuilderInsertDeclareAtEnd;
    Value before(Val): LLVMDIBuilderInsertDbgValueRecordBefore LLVMDIBuilderInsertDbgValueBefore;
    Value at_end(Bb): LLVMDIBuilderInsertDbgValueRecordAtEnd LLVMDIBuilderInsertDbgValueAtEnd;
}

undeclared_api!(
    fn LLVMDIBuilderInsertLabelAtEnd(di: Di, label: Meta, location: Meta, block: Bb) -> Rec {
        insert(di, RecordKind::Label, None, label, location, at_end(block))
    }
);

api!(
    fn LLVMDIBuilderInsertLabelBefore(di: Di, label: Meta, location: Meta, inst: Val) -> Rec {
        insert(di, RecordKind::Label, None, label, location, before(inst))
    }

    fn LLVMGetFirstDbgRecord(inst: Val) -> Option<Rec> {
        as_record(Some(inst.with_records()))
    }

    fn LLVMGetLastDbgRecord(inst: Val) -> Option<Rec> {
        as_record(inst.prev)
    }

    fn LLVMGetNextDbgRecord(record: Rec) -> Option<Rec> {
        as_record(record.0.next)
    }

    fn LLVMGetPreviousDbgRecord(record: Rec) -> Option<Rec> {
        as_record(record.0.prev)
    }

    fn LLVMDbgRecordGetDebugLoc(record: Rec) -> Meta {
        record.0.cx.node(record.ir().location, None)
    }

    fn LLVMDbgRecordGetKind(record: Rec) -> Raw<LLVMDbgRecordKind> {
        Raw(match record.ir().kind {
            RecordKind::Label => LLVMDbgRecordLabel,
            RecordKind::Declare | RecordKind::DeclareValue => LLVMDbgRecordDeclare,
            RecordKind::Value => LLVMDbgRecordValue,
            RecordKind::Assign => LLVMDbgRecordAssign,
        })
    }

    fn LLVMDbgVariableRecordGetValue(record: Rec, index: u32) -> Option<Val> {
        record.0.operands().nth(index as usize)?
    }

    fn LLVMDbgVariableRecordGetVariable(record: Rec) -> Meta {
        record.0.cx.node(record.ir().subject, record.0.module())
    }

    fn LLVMDbgVariableRecordGetExpression(record: Rec) -> Maybe {
        Some(record.0.cx.node(record.ir().value?.1, None))
    }
);
