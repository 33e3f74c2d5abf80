//! Hands out registers and stack to the parts of a call's arguments and results.

use super::*;

impl Assignment {
    /// What the callee's `ret` pops. With the return address it is a multiple of 16, so a tail call
    /// keeps the stack aligned when it moves that address.
    pub fn popped_bytes(&self, caller: &Caller) -> u32 {
        if pops_arguments(caller.convention, caller.varargs) {
            (self.stack_bytes + 8).next_multiple_of(16) - 8
        } else {
            0
        }
    }

    /// Whether only the baseline tier can make or receive this call.
    pub fn needs_baseline(&self, caller: &Caller) -> bool {
        self.popped_bytes(caller) > 0 && self.stack_bytes > 0
            || self.passes_swift_error(caller.convention)
            || self
                .arguments
                .iter()
                .chain(&self.results)
                .any(|piece| piece.repr.bits > 256)
    }

    fn passes_swift_error(&self, convention: Convention) -> bool {
        preserved(convention) != RegSet::EMPTY && self.registers().contains(SWIFT_ERROR_REG)
    }

    /// The registers that carry arguments.
    pub fn registers(&self) -> RegSet {
        registers_of(&self.arguments)
    }

    /// Fails if a vector must be converted first.
    #[inline]
    pub fn finish(&self, caller: &Caller) -> Result<()> {
        if self.needs_conversion {
            Err(unsupported(caller.source, "passing this vector"))
        } else {
            Ok(())
        }
    }

    /// Places a whole call. Returns whether it can be made as it is.
    pub fn place_all(
        &mut self,
        caller: &Caller,
        result: Type,
        attributes: [AttrSet; 2],
        arguments: impl Iterator<Item = (Type, [AttrSet; 2])>,
    ) -> bool {
        let is_placed = self.start(caller, result, attributes).is_ok()
            && (0..).zip(arguments).all(|(owner, (ty, attributes))| {
                self.argument(caller, owner, ty, attributes).is_ok()
            });
        !std::mem::take(&mut self.needs_conversion) && is_placed
    }

    /// Starts on a call by placing its result. The arguments follow in order.
    #[inline]
    pub fn start(&mut self, caller: &Caller, result: Type, attributes: [AttrSet; 2]) -> Result<()> {
        self.needs_conversion = false;
        self.arguments.clear();
        self.results.clear();
        (
            self.general_used,
            self.vector_used,
            self.hidden_result,
            self.stack_align,
        ) = (0, 0, false, 16);
        self.stack_bytes = if caller.convention == Convention::WIN64 {
            WIN64_HOME_BYTES
        } else {
            0
        };
        if caller.convention != Convention::C && !CONVENTIONS.contains(&caller.convention) {
            return Err(unsupported(
                caller.source,
                format_args!("the calling convention '{}'", caller.convention.name()),
            ));
        }
        if caller.varargs
            && (preserved(caller.convention) == RegSet::EMPTY || is_swift(caller.convention))
        {
            return Err(unsupported(
                caller.source,
                format_args!("a variadic function under '{}'", caller.convention.name()),
            ));
        }
        if result == Type::VOID {
            return Ok(());
        }
        let cx = caller.types.cx;
        let repr = caller.types.repr(result);
        let mask = cx.attr_mask(attributes[0]) | cx.attr_mask(attributes[1]);
        if repr.class == Class::General && !result.is_vector() {
            let extension = extension_of(mask);
            let place = Place::Reg(RAX);
            self.results.push(Piece {
                owner: 0,
                offset: 0,
                repr,
                whole: true,
                extension,
                place,
            });
            return Ok(());
        }
        self.place_result(caller, result, mask)
    }

    pub(super) fn place_result(&mut self, caller: &Caller, ty: Type, mask: u128) -> Result<()> {
        let mut general = 0;
        let mut vector = 0;
        let mut x87 = 0;
        let mut is_unconverted = false;
        let is_swift = is_swift(caller.convention);
        let sse_floats = match caller.convention {
            _ if is_swift => 4,
            Convention::FAST | Convention::TAIL => 3,
            _ => 2,
        };
        let next = |counter: &mut u8, limit: u8| {
            (*counter < limit).then(|| std::mem::replace(counter, *counter + 1))
        };
        caller.split(ty, 0, 0, &mut |part| {
            let place = match (part.kind, part.repr.bits) {
                (PartKind::Unconverted, _) => {
                    is_unconverted = true;
                    None
                }
                (PartKind::X87, _) => next(&mut x87, 2).map(|_| Place::FloatStack),
                (PartKind::Float, 32 | 64) if vector >= sse_floats => {
                    next(&mut x87, 2).map(|_| Place::FloatStack)
                }
                (PartKind::Float, 32 | 64 | 128) if is_swift => {
                    next(&mut vector, 4).map(|number| Place::Reg(Reg::vector(number)))
                }
                (PartKind::Float, 128) => {
                    next(&mut vector, 2).map(|number| Place::Reg(Reg::vector(number)))
                }
                (PartKind::Float, _) => {
                    next(&mut vector, 3).map(|number| Place::Reg(Reg::vector(number)))
                }
                (PartKind::Vector, _) => {
                    next(&mut vector, 4).map(|number| Place::Reg(Reg::vector(number)))
                }
                _ => next(&mut general, if is_swift { 4 } else { 3 })
                    .map(|number| Place::Reg(RESULT_REGS[number as usize])),
            };
            self.hidden_result |= place.is_none();
            self.results
                .extend(place.map(|place| caller.piece(0, ty, part, mask, place)));
            Ok(())
        })?;
        self.needs_conversion |=
            is_unconverted && returned_as(&caller.types, ty, caller.convention) != ty;
        if self.hidden_result {
            self.results.clear();
            self.argument(caller, HIDDEN_RESULT, Type::PTR, [AttrSet::NONE; 2])?;
        }
        Ok(())
    }

    /// Places the next argument. Its attributes come from the call and from the callee.
    #[inline]
    pub fn argument(
        &mut self,
        caller: &Caller,
        owner: u32,
        ty: Type,
        attributes: [AttrSet; 2],
    ) -> Result<()> {
        const SPECIAL: u128 = policy::REFUSED_MASK
            | AttrKind::mask(&[
                AttrKind::ByVal,
                AttrKind::Nest,
                AttrKind::SwiftSelf,
                AttrKind::SwiftAsync,
                AttrKind::SwiftError,
            ]);
        let cx = caller.types.cx;
        let repr = caller.types.repr(ty);
        let mask = cx.attr_mask(attributes[0]) | cx.attr_mask(attributes[1]);
        if let Some(&reg) = ARGUMENT_REGS.get(self.general_used as usize)
            && repr.class == Class::General
            && !ty.is_vector()
            && mask & SPECIAL == 0
            && matches!(caller.convention, Convention::C | Convention::FAST)
        {
            self.general_used += 1;
            self.arguments.push(Piece {
                owner,
                offset: 0,
                repr,
                whole: true,
                extension: extension_of(mask),
                place: Place::Reg(reg),
            });
            return Ok(());
        }
        self.rare_argument(caller, owner, ty, attributes, mask)
    }

    fn rare_argument(
        &mut self,
        caller: &Caller,
        owner: u32,
        ty: Type,
        attributes: [AttrSet; 2],
        mask: u128,
    ) -> Result<()> {
        let (cx, layout) = (caller.types.cx, caller.types.layout);
        if mask & policy::REFUSED_MASK != 0 {
            attributes
                .into_iter()
                .try_for_each(|set| policy::check_attributes(cx, set, caller.source))?;
        }
        let pointer = Part {
            offset: 0,
            repr: caller.types.repr(ty),
            kind: PartKind::Integer,
        };
        let win64 = caller.convention == Convention::WIN64;
        let refuse = |what: &str| {
            Err(unsupported(
                caller.source,
                format_args!("{what} under '{}'", caller.convention.name()),
            ))
        };
        let has = |kind: AttrKind| mask & kind.bit() != 0;
        if caller.convention == Convention::GHC {
            return caller.split(ty, 0, 0, &mut |part| {
                self.needs_conversion |= part.kind == PartKind::Unconverted;
                match self.place_ghc(part) {
                    Some(RBP) if part.repr != caller.types.repr(ty) => {
                        refuse(&format!("passing {}", cx.describe(ty)))
                    }
                    Some(reg) if !has(AttrKind::ByVal) && owner != HIDDEN_RESULT => {
                        self.arguments
                            .push(caller.piece(owner, ty, part, mask, Place::Reg(reg)));
                        Ok(())
                    }
                    _ => refuse("an argument or a result that no register is left for"),
                }
            });
        }
        let own_reg = match OWN_REGS.into_iter().find(|&(kind, _)| has(kind)) {
            Some((kind, reg)) => {
                let is_taken = caller.convention == Convention::PRESERVE_NONE;
                let is_restored = kind == AttrKind::SwiftError
                    && preserved(caller.convention) != preserved(Convention::C)
                    && !is_swift(caller.convention);
                if kind != AttrKind::Nest && (is_taken || is_restored) {
                    return refuse(&format!("the attribute '{kind}'"));
                }
                Some(reg)
            }
            None if is_swift(caller.convention)
                && (has(AttrKind::SRet) || owner == HIDDEN_RESULT) =>
            {
                Some(RAX)
            }
            None => None,
        };
        if let Some(pointee) = attributes
            .into_iter()
            .find_map(|set| cx.type_attr(set, AttrKind::ByVal))
        {
            let stated = |set| {
                cx.int_attr(set, AttrKind::AlignStack)
                    .or(cx.int_attr(set, AttrKind::Align))
            };
            let align = attributes
                .into_iter()
                .find_map(stated)
                .unwrap_or(layout.align_of(pointee).bytes());
            if win64
                || caller.convention == Convention::PRESERVE_NONE
                || layout.size_of(pointee).max(align) > 256 * LARGEST_VALUE
            {
                return refuse(&format!("passing {} byval", cx.describe(pointee)));
            }
            let bytes = layout.size_of(pointee) as u32;
            let at = self.stack(bytes.max(8), align as u32);
            self.arguments
                .push(caller.piece(owner, ty, pointer, 0, Place::Copied { at, bytes }));
        } else if let Some(reg) = own_reg
            && (ty.is_ptr() || ty == Type::I64 && reg != R10)
        {
            self.arguments
                .push(caller.piece(owner, ty, pointer, 0, Place::Reg(reg)));
        } else {
            caller.split(ty, 0, 0, &mut |part| {
                self.needs_conversion |= part.kind == PartKind::Unconverted;
                if win64 && (part.kind == PartKind::Vector || part.repr.bits > 64) {
                    return refuse(&format!("passing {}", cx.describe(ty)));
                }
                let place = if win64 {
                    self.place_win64(part)
                } else {
                    self.place_system_v(caller, part)
                };
                self.arguments
                    .push(caller.piece(owner, ty, part, mask, place));
                Ok(())
            })?;
        }
        match self.stack_bytes {
            0x8000.. if pops_arguments(caller.convention, false) => {
                refuse("so much data on the stack")
            }
            bytes if u64::from(bytes) > 512 * LARGEST_VALUE => refuse("so much data on the stack"),
            _ => Ok(()),
        }
    }

    /// Takes room in the outgoing area, and returns where.
    pub fn stack(&mut self, bytes: u32, align: u32) -> u32 {
        let at = self.stack_bytes.next_multiple_of(align.max(8));
        self.stack_bytes = at + bytes.next_multiple_of(8);
        self.stack_align = self.stack_align.max(align);
        at
    }

    fn place_system_v(&mut self, caller: &Caller, part: Part) -> Place {
        let left = ARGUMENT_REGS.len() - self.general_used as usize;
        let first_half_in_register = matches!(
            self.arguments.last(),
            Some(Piece {
                place: Place::Reg(_),
                ..
            })
        );
        let in_general = match part.kind {
            _ if caller.convention == Convention::PRESERVE_NONE => false,
            PartKind::Integer | PartKind::Limb => left >= 1,
            PartKind::PairStart => left >= 2,
            PartKind::PairEnd => first_half_in_register,
            _ => false,
        };
        if in_general {
            self.general_used += 1;
            return Place::Reg(ARGUMENT_REGS[self.general_used as usize - 1]);
        }
        if caller.convention == Convention::PRESERVE_NONE && part.repr.class == Class::General {
            // Bytes and words are passed as in C, in whichever of its registers are left.
            let order: &[Reg] = if part.repr.bits <= 16 && part.kind == PartKind::Integer {
                &ARGUMENT_REGS
            } else {
                &PRESERVE_NONE_REGS
            };
            let is_free = |&reg: &Reg| {
                self.arguments
                    .iter()
                    .all(|piece| piece.place != Place::Reg(reg))
            };
            if let Some(reg) = order.iter().copied().find(is_free) {
                return Place::Reg(reg);
            }
        }
        let is_wide = part.repr.bits > 128;
        if part.repr.class == Class::Vector
            && self.vector_used < VECTOR_ARGUMENTS
            && !(is_wide && caller.varargs)
        {
            self.vector_used += 1;
            return Place::Reg(Reg::vector(self.vector_used - 1));
        }
        Place::Stack(match part.kind {
            PartKind::PairStart => self.stack(8, 16),
            _ if part.repr.bits > 256 => self.stack(64, 64),
            _ if is_wide => self.stack(32, 32),
            kind if kind == PartKind::Vector || part.repr.bits > 64 => self.stack(16, 16),
            _ => self.stack(8, 8),
        })
    }

    fn place_ghc(&mut self, part: Part) -> Option<Reg> {
        match part.kind {
            PartKind::X87 => None,
            PartKind::Float | PartKind::Vector | PartKind::Unconverted => {
                self.vector_used += 1;
                (self.vector_used <= GHC_VECTOR_ARGUMENTS).then(|| Reg::vector(self.vector_used))
            }
            _ => {
                let taken = self.arguments.len() - usize::from(self.vector_used);
                GHC_REGS.get(taken).copied()
            }
        }
    }

    fn place_win64(&mut self, part: Part) -> Place {
        let Some(&general) = WIN64_REGS.get(self.general_used as usize) else {
            return Place::Stack(self.stack(8, 8));
        };
        self.general_used += 1;
        Place::Reg(if part.kind == PartKind::Float {
            Reg::vector(self.general_used - 1)
        } else {
            general
        })
    }
}
