//! Registers and sizes of operands, as far as every target has them.

/// One of up to 32 general and 32 vector registers. Each target names its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reg(u8);

impl Reg {
    pub const PER_CLASS: usize = 32;
    pub const COUNT: usize = 2 * Self::PER_CLASS;

    pub const fn general(number: u8) -> Reg {
        Reg(number & 31)
    }

    pub const fn vector(number: u8) -> Reg {
        Reg(32 | number & 31)
    }

    pub const fn from_index(index: u8) -> Reg {
        Reg(index & 63)
    }

    /// A number below [`Self::COUNT`] that differs for every register.
    pub const fn index(self) -> usize {
        (self.0 & 63) as usize
    }

    /// The number within its class.
    pub const fn number(self) -> u8 {
        self.0 & 31
    }

    pub const fn is_vector(self) -> bool {
        self.0 >= 32
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegSet(u64);

impl RegSet {
    pub const EMPTY: RegSet = RegSet(0);
    pub const GENERALS: RegSet = RegSet::of_numbers(u32::MAX, 0);
    pub const VECTORS: RegSet = RegSet::of_numbers(0, u32::MAX);

    /// The registers with these numbers in each class.
    pub const fn of_numbers(general: u32, vector: u32) -> RegSet {
        RegSet((vector as u64) << 32 | general as u64)
    }

    pub const fn of(regs: &[Reg]) -> RegSet {
        match regs {
            [] => RegSet::EMPTY,
            [first, rest @ ..] => RegSet(1 << first.index() | RegSet::of(rest).0),
        }
    }

    pub const fn contains(self, reg: Reg) -> bool {
        self.0 >> reg.index() & 1 != 0
    }

    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub const fn len(self) -> u32 {
        self.0.count_ones()
    }

    pub const fn union(self, other: RegSet) -> RegSet {
        RegSet(self.0 | other.0)
    }

    pub const fn intersection(self, other: RegSet) -> RegSet {
        RegSet(self.0 & other.0)
    }

    pub const fn without(self, other: RegSet) -> RegSet {
        RegSet(self.0 & !other.0)
    }

    pub const fn insert(&mut self, reg: Reg) {
        self.0 |= 1 << reg.index();
    }

    pub const fn remove(&mut self, reg: Reg) {
        self.0 &= !(1 << reg.index());
    }

    /// One bit for each number of a general register, and one for each of a vector register.
    pub const fn numbers(self) -> [u32; 2] {
        [self.0 as u32, (self.0 >> 32) as u32]
    }

    pub const fn first(self) -> Option<Reg> {
        if self.0 == 0 {
            None
        } else {
            Some(Reg(self.0.trailing_zeros() as u8))
        }
    }

    #[inline]
    pub fn iter(self) -> impl Iterator<Item = Reg> {
        irmill_ir::bits_of(self.0).map(|bit| Reg(bit as u8))
    }
}

/// The size of an operand, in bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Size {
    S8,
    S16,
    S32,
    S64,
    S128,
    S256,
}

impl Size {
    pub const fn bytes(self) -> u32 {
        1 << self as u32
    }

    pub const fn bits(self) -> u32 {
        8 << self as u32
    }

    /// The smallest size that holds so many bytes, or the largest that there is.
    #[inline]
    pub const fn holding(bytes: u32) -> Size {
        match bytes {
            0..=1 => Size::S8,
            2 => Size::S16,
            3..=4 => Size::S32,
            5..=8 => Size::S64,
            9..=16 => Size::S128,
            _ => Size::S256,
        }
    }

    /// The largest size that fits in so many bytes, which are at least one.
    pub const fn within(bytes: u32) -> Size {
        Size::holding(1 << bytes.ilog2())
    }
}
