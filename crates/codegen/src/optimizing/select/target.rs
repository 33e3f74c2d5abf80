//! What the shared parts of selection ask of a target.

use super::*;
use crate::pool::PoolAddress;
use irmill_object::RelocKind;
use std::ops::DerefMut;

pub type CondOf<I> = <I as Instruction>::Cond;

/// The instructions that shared code makes, and what it reads from them.
pub trait Instruction: MachineInst + 'static {
    type Address: PoolAddress + Into<Operand>;
    /// A condition on the flags.
    type Cond: Copy;

    /// What anchors an operand at a symbol, and at its entry in the global offset table.
    const DIRECT_SYMBOL: RelocKind;
    const TABLE_ENTRY: RelocKind;

    /// A lifetime marker, a jump or an indirect one, or for [`Role::Leave`] a trap.
    fn of_role(role: Role) -> Self;

    fn branch(cond: Self::Cond) -> Self;

    /// `to` = the function's constant with this number.
    fn constant(to: Var, number: u32, size: Size) -> Self;

    fn constant_number(&self) -> Option<u32>;

    /// Whether a constant is better made again at each use than kept in a register.
    fn is_cheap(constant: Constant) -> bool;

    fn size(&self) -> Size;

    /// For a call of any kind, its symbol if it is direct.
    fn callee(&self) -> Option<Option<Target>>;

    fn located(self, location: Option<NodeId>) -> Self;

    fn reading(self, registers: RegSet) -> Self;

    /// For [`Role::Invoke`], with the first action of its landing pad.
    fn with_action(self, action: u32) -> Self;

    #[inline]
    fn with_var(mut self, field: usize, var: Var) -> Self {
        *self.vars_mut()[field] = var;
        self
    }
}

/// A target's selector. Sizes of arithmetic are 32 or 64 bits.
pub trait Select<'a>: DerefMut<Target = State<'a, <Self as Select<'a>>::Inst>> + Sized {
    type Inst: Instruction;

    /// What the unwinder hands to a landing pad.
    const EXCEPTION: [Reg; 2];
    const FIRST_ARGUMENT: Reg;

    /// Receives the parameters, and places the variables and the guard.
    fn enter(&mut self);

    /// Adds to the function's needs, or declines it, once the whole body is known.
    fn leave(&mut self);

    /// Emits an instruction that is no terminator.
    fn compute(&mut self, inst: InstId) -> Held;

    /// Goes to the first target if the condition holds, which it does with some chance.
    fn branch_on(&mut self, condition: Value, targets: [u32; 2], chance: f32);

    fn ret(&mut self, value: Option<Value>);

    /// Puts the arguments of a `call` or an `invoke` in place. `None` if this tier cannot.
    fn prepare(&mut self, inst: InstId, call: &Call) -> Option<Prepared<Self::Inst>>;

    fn call_runtime(&mut self, name: &'static str, arguments: &[(Reg, Held, Repr)]);

    /// The address of an `alloca` whose place in the frame is fixed.
    fn fixed_alloca(&mut self, bytes: u64, align: u64) -> Held {
        Held::Address(self.variable(bytes, align))
    }

    /// The value that the stack protector expects.
    fn load_guard(&mut self) -> Var;

    /// Compares a variable with a word of memory.
    fn differs_from(&mut self, var: Var, place: Operand) -> CondOf<Self::Inst>;

    // Memory.

    /// The memory that a pointer points at.
    fn address(&mut self, pointer: Value) -> Operand;

    fn address_var(&mut self, place: Operand) -> Var;

    /// Puts an address that has variables in a variable, which may be physical.
    fn assign_address(&mut self, to: Var, place: Operand);

    /// Reads exactly the bytes of a part.
    fn load_part(&mut self, from: Operand, repr: Repr) -> Var;

    /// Writes exactly the bytes of a part, and clears the spare bits of the last.
    fn store_part(&mut self, to: Operand, var: Var, repr: Repr);

    fn write_number(&mut self, to: Operand, number: i64, size: Size);

    /// Copies between ranges that are equal or apart, without a call.
    fn copy_memory(&mut self, to: Operand, from: Operand, bytes: u32);

    // Integers.

    /// The low bits of a variable, with zeros in all of the register above them.
    fn zero_extend(&mut self, var: Var, bits: u32) -> Var;

    fn sign_extend(&mut self, var: Var, bits: u32, size: Size) -> Var;

    fn extended(&mut self, value: Value, signed: bool, size: Size) -> Var;

    fn add_vars(&mut self, size: Size, left: Var, right: Var) -> Var;

    fn subtract_vars(&mut self, size: Size, left: Var, right: Var) -> Var;

    fn minus(&mut self, var: Var, size: Size, number: u64) -> Var;

    fn negate(&mut self, size: Size, var: Var) -> Var;

    fn shift_by(&mut self, op: BinaryOp, size: Size, var: Var, count: u32) -> Var;

    fn multiply_by(&mut self, var: Var, size: Size, factor: i64) -> Var;

    /// `from - var * factor`.
    fn subtract_multiple(&mut self, size: Size, from: Var, var: Var, factor: i64) -> Var {
        let product = self.multiply_by(var, size, factor);
        self.subtract_vars(size, from, product)
    }

    /// The upper 64 bits of a product.
    fn high_product(&mut self, signed: bool, var: Var, factor: u64) -> Var;

    /// The quotient and the remainder.
    fn divide_vars(&mut self, signed: bool, size: Size, dividend: Var, divisor: Var) -> (Var, Var);

    /// The bias is below `2^31`.
    fn add_if_negative(&mut self, size: Size, var: Var, bias: u64) -> Var;

    /// A [`Held::Comparison`] as an `i1`.
    fn comparison_var(&mut self, index: u32) -> Var;

    // Switches.

    fn test_key(
        &mut self,
        key: Var,
        size: Size,
        predicate: IntPredicate,
        number: u64,
    ) -> CondOf<Self::Inst>;

    /// Tests whether the bit at an index is set.
    fn test_bit(&mut self, bits: u64, index: Var, size: Size) -> CondOf<Self::Inst>;

    /// The terminator that jumps by a table of 32-bit distances from the table's start.
    fn jump_through(&mut self, table: Var, index: Var) -> Self::Inst;

    // Vectors.

    /// The low bits of a variable in the class that a representation has.
    fn in_class(&mut self, var: Var, repr: Repr) -> Var;

    /// Brings the byte at an offset to the bottom, with those after it in the same 128 bits.
    fn shift_down(&mut self, var: Var, bytes: u32) -> Var;

    /// The low 64 bits of two vector registers, side by side.
    fn join_words(&mut self, low: Var, high: Var) -> Var;

    /// A register with these bytes of others. `None` is poison.
    fn permute(&mut self, bytes: &[Option<(Var, u8)>]) -> Var;

    /// One bit for each lane of a [`Held::Mask`].
    fn mask_bits(&mut self, mask: Var, lane: Size, count: u32) -> Var;

    /// The bits of a value, if there is a shorter way to them than computing it.
    fn bits_at_once(&mut self, _value: Value) -> Option<Var> {
        None
    }

    /// The constant that puts these bytes in a vector register without a load, if there is one.
    fn splat_constant(&self, bytes: &[u8], repr: Repr) -> Option<Constant>;

    /// The size of the variable for such a constant.
    fn splat_size(repr: Repr) -> Size;

    // What a target with tables of its own must hear of. The rest only concerns one that holds
    // values as `Held::Own`.

    fn block_started(&mut self) {}

    fn block_ending(&mut self) {}

    /// Learns which instruction an own value is the result of.
    fn name_own(&mut self, _index: u32, _inst: InstId) {}

    fn own_parts(&mut self, _index: u32) -> Parts {
        unreachable!("the target has no values of its own")
    }

    /// Comes before [`Self::own_phi`] is asked about the phis of a block.
    fn declare_own_phis(&mut self, _block: Block) {}

    fn own_phi(&mut self, _phi: InstId) -> Option<Held> {
        None
    }

    fn enter_own_phis(&mut self, _block: Block) {}

    fn move_own_phis(&mut self, _to: Block) {}

    fn before_branch(&mut self, _condition: Value) {}

    /// Whether each edge from the current block needs [`Self::start_own_edge`].
    fn has_own_edge_moves(&self) -> bool {
        false
    }

    fn start_own_edge(&mut self, _to: Block) {}

    /// Whether an argument on the stack is left to the target, in [`Transfer::own`].
    fn stores_itself(_ty: Type) -> bool {
        false
    }

    fn receive_own(&mut self, _ty: Type, _pieces: &[Piece]) -> Option<Held> {
        None
    }

    /// Takes a piece from [`Place::FloatStack`].
    fn pop_float(&mut self, _repr: Repr) -> Parts {
        unreachable!("the target has no stack of registers")
    }
}
