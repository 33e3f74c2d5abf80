//! The names of the numbers in debug info: DWARF's, and LLVM's additions.

use rustc_hash::FxHashMap;
use std::sync::OnceLock;

/// A family of named numbers. Its lookup tables are built on first use.
#[derive(Debug)]
pub struct Names {
    pub prefix: &'static str,
    /// The greatest number that a field of this family may hold.
    pub max: u64,
    /// Names in a row count upward, or in a mask double; a hexadecimal number sets the next name's
    /// value. `lit*32` stands for `lit0` to `lit31`.
    listing: &'static str,
    is_mask: bool,
    tables: OnceLock<Tables>,
}

#[derive(Debug, Default)]
struct Tables {
    in_order: Vec<(u64, String)>,
    by_name: FxHashMap<Vec<u8>, u64>,
    by_value: FxHashMap<u64, usize>,
}

impl Names {
    const fn new(prefix: &'static str, max: u64, listing: &'static str) -> Self {
        Self {
            prefix,
            max,
            listing,
            is_mask: false,
            tables: OnceLock::new(),
        }
    }

    const fn mask(prefix: &'static str, listing: &'static str) -> Self {
        Self {
            prefix,
            max: u32::MAX as u64,
            listing,
            is_mask: true,
            tables: OnceLock::new(),
        }
    }

    fn tables(&self) -> &Tables {
        self.tables.get_or_init(|| {
            let mut tables = Tables::default();
            let mut value = 0;
            for word in self.listing.split_whitespace() {
                if let Some(number) = word
                    .strip_prefix("0x")
                    .and_then(|hex| u64::from_str_radix(hex, 16).ok())
                {
                    value = number;
                    continue;
                }
                let names = match word.strip_suffix("*32") {
                    Some(stem) => (0..32)
                        .map(|index| format!("{}{stem}{index}", self.prefix))
                        .collect(),
                    None => vec![format!("{}{word}", self.prefix)],
                };
                for name in names {
                    tables.by_name.insert(name.clone().into_bytes(), value);
                    tables.by_value.insert(value, tables.in_order.len());
                    tables.in_order.push((value, name));
                    value = if self.is_mask { value * 2 } else { value + 1 };
                }
            }
            tables
        })
    }

    /// Looks up a whole name, prefix included.
    pub fn value(&self, name: &[u8]) -> Option<u64> {
        self.tables().by_name.get(name).copied()
    }

    pub fn name(&self, value: u64) -> Option<&str> {
        let tables = self.tables();
        Some(&tables.in_order[*tables.by_value.get(&value)?].1)
    }

    /// Every value and name. In a mask, a name comes before those whose bits it includes.
    pub fn entries(&self) -> impl Iterator<Item = (u64, &str)> {
        self.tables()
            .in_order
            .iter()
            .map(|(value, name)| (*value, name.as_str()))
    }
}

pub static TAGS: Names = Names::new(
    "DW_TAG_",
    0xffff,
    "null array_type class_type entry_point enumeration_type formal_parameter 0x8 imported_declaration 0xa label
    lexical_block 0xd member 0xf pointer_type reference_type compile_unit string_type structure_type 0x15
    subroutine_type typedef union_type unspecified_parameters variant common_block common_inclusion inheritance
    inlined_subroutine module ptr_to_member_type set_type subrange_type with_stmt access_declaration base_type
    catch_block const_type constant enumerator file_type friend namelist namelist_item packed_type subprogram
    template_type_parameter template_value_parameter thrown_type try_block variant_part variable volatile_type
    dwarf_procedure restrict_type interface_type namespace imported_module unspecified_type partial_unit imported_unit
    0x3f condition shared_type type_unit rvalue_reference_type template_alias coarray_type generic_subrange
    dynamic_type atomic_type call_site call_site_parameter skeleton_unit immutable_type 0x4081 MIPS_loop 0x4101
    format_label function_template class_template GNU_BINCL GNU_EINCL GNU_template_template_param
    GNU_template_parameter_pack GNU_formal_parameter_pack GNU_call_site GNU_call_site_parameter 0x4200 APPLE_property
    SUN_function_template SUN_class_template SUN_struct_template SUN_union_template SUN_indirect_inheritance
    SUN_codeflags SUN_memop_info SUN_omp_child_func SUN_rtti_descriptor SUN_dtor_info SUN_dtor SUN_f90_interface
    SUN_fortran_vax_structure 0x42ff SUN_hi LLVM_ptrauth_type 0x5101 ALTIUM_circ_type ALTIUM_mwa_circ_type
    ALTIUM_rev_carry_type 0x5111 ALTIUM_rom 0x6000 LLVM_annotation 0x8004 GHS_namespace GHS_using_namespace
    GHS_using_declaration GHS_template_templ_param 0x8765 UPC_shared_type UPC_strict_type UPC_relaxed 0xa000
    PGI_kanji_type 0xa020 PGI_interface_block 0xb000 BORLAND_property BORLAND_Delphi_string
    BORLAND_Delphi_dynamic_array BORLAND_Delphi_set BORLAND_Delphi_variant",
);

pub static ENCODINGS: Names = Names::new(
    "DW_ATE_",
    0xff,
    "0x1 address boolean complex_float float signed signed_char unsigned unsigned_char imaginary_float packed_decimal
    numeric_string edited signed_fixed unsigned_fixed decimal_float UTF UCS ASCII 0x81 HP_complex_float HP_float128
    HP_complex_float128 HP_floathpintel HP_imaginary_float90 HP_imaginary_float128",
);

pub static LANGUAGES: Names = Names::new(
    "DW_LANG_",
    0xffff,
    "0x1 C89 C Ada83 C_plus_plus Cobol74 Cobol85 Fortran77 Fortran90 Pascal83 Modula2 Java C99 Ada95 Fortran95 PLI ObjC
    ObjC_plus_plus UPC D Python OpenCL Go Modula3 Haskell C_plus_plus_03 C_plus_plus_11 OCaml Rust C11 Swift Julia
    Dylan C_plus_plus_14 Fortran03 Fortran08 RenderScript BLISS Kotlin Zig Crystal 0x2a C_plus_plus_17 C_plus_plus_20
    C17 Fortran18 Ada2005 Ada2012 HIP Assembly C_sharp Mojo GLSL GLSL_ES HLSL OpenCL_CPP CPP_for_OpenCL SYCL 0x3d Metal
    0x40 Ruby Move Hylo 0x8001 Mips_Assembler 0x8e57 GOOGLE_RenderScript 0xb000 BORLAND_Delphi",
);

pub static LANGUAGE_NAMES: Names = Names::new(
    "DW_LNAME_",
    0xffff_ffff,
    "0x1 Ada BLISS C C_plus_plus Cobol Crystal D Dylan Fortran Go Haskell Java Julia Kotlin Modula2 Modula3 ObjC
    ObjC_plus_plus OCaml OpenCL_C Pascal PLI Python RenderScript Rust Swift UPC Zig Assembly C_sharp Mojo GLSL GLSL_ES
    HLSL OpenCL_CPP CPP_for_OpenCL SYCL Ruby Move Hylo 0x2c Metal",
);

pub static CONVENTIONS: Names = Names::new(
    "DW_CC_",
    0xff,
    "0x1 normal program nocall pass_by_reference pass_by_value 0x40 GNU_renesas_sh GNU_borland_fastcall_i386 0xb0
    BORLAND_safecall BORLAND_stdcall BORLAND_pascal BORLAND_msfastcall BORLAND_msreturn BORLAND_thiscall
    BORLAND_fastcall 0xc0 LLVM_vectorcall LLVM_Win64 LLVM_X86_64SysV LLVM_AAPCS LLVM_AAPCS_VFP LLVM_IntelOclBicc
    LLVM_SpirFunction LLVM_OpenCLKernel 0xc7 LLVM_DeviceKernel LLVM_Swift LLVM_PreserveMost LLVM_PreserveAll
    LLVM_X86RegCall LLVM_M68kRTD LLVM_PreserveNone LLVM_RISCVVectorCall LLVM_SwiftTail LLVM_RISCVVLSCall 0xff
    GDB_IBM_OpenCL",
);

pub static OPERATIONS: Names = Names::new(
    "DW_OP_",
    u64::MAX,
    "0x3 addr 0x6 deref 0x8 const1u const1s const2u const2s const4u const4s const8u const8s constu consts dup drop over
    pick swap rot xderef abs and div minus mod mul neg not or plus plus_uconst shl shr shra xor bra eq ge gt le lt ne
    skip lit*32 reg*32 breg*32 regx fbreg bregx piece deref_size xderef_size nop push_object_address call2 call4
    call_ref form_tls_address call_frame_cfa bit_piece implicit_value stack_value implicit_pointer addrx constx
    entry_value const_type regval_type deref_type xderef_type convert reinterpret 0xe0 GNU_push_tls_address 0xed
    WASM_location WASM_location_int 0xf2 GNU_implicit_pointer GNU_entry_value 0xfb GNU_addr_index GNU_const_index
    0x1000 LLVM_fragment LLVM_convert LLVM_tag_offset LLVM_entry_value LLVM_implicit_pointer LLVM_arg
    LLVM_extract_bits_sext LLVM_extract_bits_zext",
);

/// The operations that are read or written by name.
pub mod op {
    pub const DEREF: u64 = 0x6;
    pub const CONSTU: u64 = 0x10;
    pub const CONSTS: u64 = 0x11;
    pub const AND: u64 = 0x1a;
    pub const DIV: u64 = 0x1b;
    pub const MINUS: u64 = 0x1c;
    pub const MOD: u64 = 0x1d;
    pub const MUL: u64 = 0x1e;
    pub const OR: u64 = 0x21;
    pub const PLUS: u64 = 0x22;
    pub const PLUS_UCONST: u64 = 0x23;
    pub const SHL: u64 = 0x24;
    pub const SHR: u64 = 0x25;
    pub const SHRA: u64 = 0x26;
    pub const XOR: u64 = 0x27;
    pub const EQ: u64 = 0x29;
    pub const GE: u64 = 0x2a;
    pub const GT: u64 = 0x2b;
    pub const LE: u64 = 0x2c;
    pub const LT: u64 = 0x2d;
    pub const NE: u64 = 0x2e;
    pub const DEREF_SIZE: u64 = 0x94;
    pub const STACK_VALUE: u64 = 0x9f;
    pub const FRAGMENT: u64 = 0x1000;
    pub const CONVERT: u64 = 0x1001;
    pub const TAG_OFFSET: u64 = 0x1002;
    pub const ARG: u64 = 0x1005;
    pub const EXTRACT_SIGNED: u64 = 0x1006;
    pub const EXTRACT_UNSIGNED: u64 = 0x1007;
}

/// How many words follow an operation in a `DIExpression`.
pub fn operand_count(operation: u64) -> usize {
    match operation {
        op::FRAGMENT | op::CONVERT | op::EXTRACT_SIGNED | op::EXTRACT_UNSIGNED | 0x92 => 2,
        0x10 | 0x11 | 0x23 | 0x70..=0x90 | 0x94 | 0x1002 | 0x1003 | 0x1005 => 1,
        _ => 0,
    }
}

pub static VIRTUALITIES: Names = Names::new("DW_VIRTUALITY_", 2, "none virtual pure_virtual");
pub static MACRO_KINDS: Names = Names::new(
    "DW_MACINFO_",
    0xff,
    "0x1 define undef start_file end_file 0xff vendor_ext",
);
pub static ENUM_KINDS: Names = Names::new("DW_APPLE_ENUM_KIND_", 1, "Closed Open");
pub static EMISSION_KINDS: Names = Names::new(
    "",
    3,
    "NoDebug FullDebug LineTablesOnly DebugDirectivesOnly",
);
pub static NAME_TABLE_KINDS: Names = Names::new("", 3, "Default GNU None Apple");
pub static CHECKSUM_KINDS: Names = Names::new("CSK_", 3, "0x1 MD5 SHA1 SHA256");
pub static FIXED_POINT_KINDS: Names = Names::new("", 2, "Binary Decimal Rational");

pub static FLAGS: Names = Names::mask(
    "DIFlag",
    "Zero 0x3 Public 0x30000 VirtualInheritance 0x24 IndirectVirtualBase 0x1 Private Protected FwdDecl AppleBlock
    ReservedBit4 Virtual Artificial Explicit Prototyped ObjcClassComplete ObjectPointer Vector StaticMember
    LValueReference RValueReference ExportSymbols SingleInheritance MultipleInheritance IntroducedVirtual BitField
    NoReturn 0x400000 TypePassByValue TypePassByReference EnumClass Thunk NonTrivial BigEndian LittleEndian
    AllCallsDescribed NameIsSimplified",
);

pub static SUBPROGRAM_FLAGS: Names = Names::mask(
    "DISPFlag",
    "Zero 0x1 Virtual PureVirtual LocalToUnit Definition Optimized Pure Elemental Recursive MainSubprogram Deleted
    0x800 ObjCDirect",
);
