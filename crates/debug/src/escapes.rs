//! Decodes the bytes of `.cfi_escape`, since `gimli` writes only whole instructions.

use gimli::read::{
    BaseAddresses, CallFrameInstruction as Read, EhFrame, UnwindExpression, UnwindSection,
};
use gimli::write::{CallFrameInstruction as Written, Error, Expression, Result};
use gimli::{EhFrameOffset, LittleEndian};
use irmill_object::Unwinding;

/// What follows the length of a common entry that says nothing: its id, version, augmentation,
/// alignments and return column.
const EMPTY_ENTRY: [u8; 9] = [0, 0, 0, 0, 1, 0, 1, 1, 0];

pub fn decode(bytes: &[u8], unwinding: Unwinding) -> Result<Vec<Written>> {
    // The reader takes instructions only from an entry.
    let length = (EMPTY_ENTRY.len() + bytes.len()) as u32;
    let entry = [&length.to_le_bytes()[..], &EMPTY_ENTRY, bytes].concat();
    let mut section = EhFrame::new(&entry, LittleEndian);
    // This only adds `DW_CFA_AARCH64_negate_ra_state`, whose number no other target uses.
    section.set_vendor(gimli::Vendor::AArch64);
    let bases = BaseAddresses::default();
    let invalid = |_| Error::InvalidAttributeValue;
    let common = section
        .cie_from_offset(&bases, EhFrameOffset(0))
        .map_err(invalid)?;
    let mut instructions = common.instructions(&section, &bases);

    let raw = |expression: UnwindExpression<usize>| {
        Expression::raw(entry[expression.offset..][..expression.length].to_vec())
    };
    let scaled = |factored: i64| factored.wrapping_mul(unwinding.data_alignment.into()) as i32;
    let mut decoded = Vec::new();
    while let Some(instruction) = instructions.next().map_err(invalid)? {
        decoded.push(match instruction {
            Read::Nop => continue,
            Read::DefCfa { register, offset } => Written::Cfa(register, offset as i32),
            Read::DefCfaSf {
                register,
                factored_offset,
            } => Written::Cfa(register, scaled(factored_offset)),
            Read::DefCfaRegister { register } => Written::CfaRegister(register),
            Read::DefCfaOffset { offset } => Written::CfaOffset(offset as i32),
            Read::DefCfaOffsetSf { factored_offset } => Written::CfaOffset(scaled(factored_offset)),
            Read::DefCfaExpression { expression } => Written::CfaExpression(raw(expression)),
            Read::Undefined { register } => Written::Undefined(register),
            Read::SameValue { register } => Written::SameValue(register),
            Read::Offset {
                register,
                factored_offset,
            } => Written::Offset(register, scaled(factored_offset as i64)),
            Read::OffsetExtendedSf {
                register,
                factored_offset,
            } => Written::Offset(register, scaled(factored_offset)),
            Read::ValOffset {
                register,
                factored_offset,
            } => Written::ValOffset(register, scaled(factored_offset as i64)),
            Read::ValOffsetSf {
                register,
                factored_offset,
            } => Written::ValOffset(register, scaled(factored_offset)),
            Read::Register {
                dest_register,
                src_register,
            } => Written::Register(dest_register, src_register),
            Read::Expression {
                register,
                expression,
            } => Written::Expression(register, raw(expression)),
            Read::ValExpression {
                register,
                expression,
            } => Written::ValExpression(register, raw(expression)),
            Read::Restore { register } => Written::Restore(register),
            Read::RememberState => Written::RememberState,
            Read::RestoreState => Written::RestoreState,
            Read::ArgsSize { size } => Written::ArgsSize(size as u32),
            Read::NegateRaState => Written::NegateRaState,
            // The assembler keeps the position itself.
            Read::SetLoc { .. } | Read::AdvanceLoc { .. } => return Err(Error::InvalidAddress),
        });
    }
    Ok(decoded)
}

#[cfg(test)]
mod tests {
    use super::*;
    use gimli::Register;
    use gimli::constants::*;

    const UNWINDING: Unwinding = Unwinding {
        code_alignment: 1,
        data_alignment: -8,
        return_address_column: 16,
        on_entry: &[],
    };

    #[test]
    fn whole_instructions_are_decoded_and_a_cut_one_is_refused() {
        let expression = [DW_OP_breg7.0, 8, DW_OP_deref.0];
        let bytes = [
            &[DW_CFA_offset.0 | 3, 2, DW_CFA_def_cfa_expression.0, 3][..],
            &expression,
        ]
        .concat();
        let expected = [
            Written::Offset(Register(3), -16),
            Written::CfaExpression(Expression::raw(expression.into())),
        ];
        assert_eq!(decode(&bytes, UNWINDING).unwrap(), expected);
        assert!(decode(&bytes[..5], UNWINDING).is_err());
    }
}
