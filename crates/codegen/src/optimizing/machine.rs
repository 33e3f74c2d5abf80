//! The machine IR: a target's instructions with variables in place of registers, in one flat list.
//!
//! - A block is a [`Role::Label`], some instructions and one terminator.
//! - A variable has one definition, unless it stands for a phi.
//! - A register that an instruction demands is a *physical* variable, which copies fill and empty.
//!   It never lives beyond its block, except for the results of a call or of unwinding.
//! - Flags are no variable. Only moves may stand between the instruction that sets them and those
//!   that read them.

pub use super::instruction::{MachineInst, RegisterFile, Role, field, traits};
pub use super::operand::{Anchor, Constant, Operand};
use crate::repr::Class;
use crate::{Reg, RegSet, Size};
use irmill_asm::Assembly;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Var(pub u32);

impl Var {
    pub const NONE: Var = Var(u32::MAX);
    /// Only between allocation and rewriting: the variable is in its slot here.
    pub const SPILLED: Var = Var(u32::MAX - 1);
    pub const PHYSICAL: usize = Reg::COUNT;

    #[inline]
    pub const fn of(reg: Reg) -> Var {
        Var(reg.index() as u32)
    }

    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }

    #[inline]
    pub fn is_virtual(self) -> bool {
        (Var::PHYSICAL as u32..Var::SPILLED.0).contains(&self.0)
    }

    #[inline]
    pub fn physical(self) -> Option<Reg> {
        (self.index() < Var::PHYSICAL).then(|| self.reg())
    }

    /// The register of a variable that is known to be physical.
    #[inline]
    pub fn reg(self) -> Reg {
        Reg::from_index(self.0 as u8)
    }
}

#[derive(Clone, Copy)]
pub struct VarInfo {
    /// How much of it a move or a spill must keep.
    pub size: Size,
    /// General or vector.
    pub class: Class,
    /// A terminator reads it, so it may not be merged with a variable that outlives the block.
    pub stays_apart: bool,
    /// All bits from this one up are zero.
    pub significant: u8,
    /// The constant that is its only definition, which can be made again in place of a spill.
    pub constant: Option<u32>,
}

impl VarInfo {
    #[inline]
    pub fn is_vector(&self) -> bool {
        self.class == Class::Vector
    }
}

#[derive(Clone, Default)]
pub struct Block {
    pub insts: Range<u32>,
    pub successors: Range<u32>,
    /// How often it runs for each call of the function.
    pub frequency: f32,
    /// An indirect jump or the unwinder arrives here.
    pub is_marked: bool,
}

#[derive(Clone, Copy)]
pub struct Edge {
    pub to: u32,
    pub frequency: f32,
}

#[derive(Clone, Copy)]
pub struct Slot {
    pub bytes: u32,
    pub align: u32,
    /// The slot whose place this one shares, which may be itself.
    pub leader: u32,
}

/// A jump table: where it is in the pool, and the block of each entry.
pub struct Table {
    pub at: u32,
    pub blocks: Vec<u32>,
}

pub struct Function<I: MachineInst> {
    pub insts: Vec<I>,
    pub blocks: Vec<Block>,
    pub edges: Vec<Edge>,
    pub vars: Vec<VarInfo>,
    pub constants: Vec<Constant>,
    pub slots: Vec<Slot>,
    pub tables: Vec<Table>,
    pub assembly: Vec<Option<Assembly>>,
    /// The block of each entry of the body's `address_taken`, if it is reachable.
    pub address_taken: Vec<Option<u32>>,
    pub needs: Needs,
}

/// What the code asks of its frame.
#[derive(Clone, Copy, Default)]
pub struct Needs {
    pub frame_pointer: bool,
    /// The body moves the stack pointer.
    pub is_dynamic: bool,
    /// Whether anything below the stack pointer may be overwritten.
    pub uses_stack: bool,
    pub outgoing: u32,
    pub align: u32,
    pub guard: Option<u32>,
    /// Some vector has more than 128 bits.
    pub uses_wide_vectors: bool,
    /// A lifetime marker names no slot, and so may mean any.
    pub has_stray_markers: bool,
    /// Control may come back to a call by an edge that is not there. So no two values share a slot.
    pub returns_twice: bool,
}

impl<I: MachineInst> Default for Function<I> {
    fn default() -> Self {
        Self {
            insts: Vec::new(),
            blocks: Vec::new(),
            edges: Vec::new(),
            vars: Vec::new(),
            constants: Vec::new(),
            slots: Vec::new(),
            tables: Vec::new(),
            assembly: Vec::new(),
            address_taken: Vec::new(),
            needs: Needs::default(),
        }
    }
}

impl<I: MachineInst> Function<I> {
    pub fn clear(&mut self) {
        self.insts.clear();
        self.blocks.clear();
        self.edges.clear();
        self.constants.clear();
        self.slots.clear();
        self.tables.clear();
        self.assembly.clear();
        self.address_taken.clear();
        self.needs = Needs::default();
        self.vars.clear();
        self.vars.extend((0..Var::PHYSICAL).map(|index| {
            let class = Class::of(Reg::from_index(index as u8));
            let size = if class == Class::Vector {
                I::REGISTERS.widest_vector
            } else {
                Size::S64
            };
            VarInfo {
                size,
                class,
                stays_apart: true,
                significant: 64,
                constant: None,
            }
        }));
    }

    #[inline]
    pub fn successors(&self, block: u32) -> &[Edge] {
        &self.edges[span(&self.blocks[block as usize].successors)]
    }

    #[inline]
    pub fn code(&self, block: u32) -> &[I] {
        &self.insts[span(&self.blocks[block as usize].insts)]
    }

    pub fn new_slot(&mut self, bytes: u32, align: u32) -> u32 {
        let leader = self.slots.len() as u32;
        self.slots.push(Slot {
            bytes,
            align,
            leader,
        });
        leader
    }

    /// Gives each slot an offset from `start` up: small slots, large ones, and the stack protector's
    /// guard. Returns the offsets and where the last slot ends.
    pub fn place_slots(&self, start: u32) -> (Vec<i32>, u64) {
        let slots = &self.slots;
        let mut leaders: Vec<usize> = (0..slots.len())
            .filter(|&slot| slots[slot].leader as usize == slot)
            .collect();
        leaders.sort_by_key(|&slot| (self.needs.guard == Some(slot as u32), slots[slot].bytes));
        let mut offsets = vec![0; slots.len()];
        let mut top = u64::from(start);
        for &slot in &leaders {
            top = top.next_multiple_of(slots[slot].align.into());
            offsets[slot] = top as i32;
            top += u64::from(slots[slot].bytes);
        }
        for slot in 0..slots.len() {
            offsets[slot] = offsets[slots[slot].leader as usize];
        }
        (offsets, top)
    }

    /// The registers that allocated code changes before it leaves.
    pub fn changed_registers(&self) -> RegSet {
        let mut changed = RegSet::EMPTY;
        for inst in self.insts.iter().filter(|inst| inst.role() != Role::Leave) {
            changed = changed.union(inst.writes());
            if let Some(reg) = inst.to().physical() {
                changed.insert(reg);
            }
        }
        changed
    }

    /// Changes every reference to a block but the blocks' own numbers.
    pub fn map_blocks(&mut self, map: impl Fn(u32) -> u32) {
        let in_tables = self.tables.iter_mut().flat_map(|table| &mut table.blocks);
        let all = self
            .edges
            .iter_mut()
            .map(|edge| &mut edge.to)
            .chain(in_tables)
            .chain(self.address_taken.iter_mut().flatten());
        for block in all {
            *block = map(*block);
        }
    }
}

#[inline]
pub fn span(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}
