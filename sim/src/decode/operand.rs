//! Operands to rows.

use super::function::{Builder, frame_rows};
use crate::address;
use crate::alu::{Form, Kernel, of1, of2};
use crate::program::{Address, Compute, Op, Repack, Rows, Slot, Special};
use crate::ptx::{Operand, Space};

/// What the compiler makes of arithmetic on a float that was never set, even with `-G`.
const FOLDED_NANS: [u64; 2] = [0x7FC0_0000, 0x7FF8_0000_0000_0000];

impl Builder<'_, '_> {
    pub fn constant(&mut self, value: u32) -> Slot {
        self.decoder.constant(value.into(), 1)
    }

    pub fn rows_of(&self, operand: &Operand) -> Option<u32> {
        match *operand {
            Operand::Register(register) => Some(self.function.registers[register].rows),
            _ => None,
        }
    }

    pub fn destination(&mut self, operand: &Operand, form: Form) -> Option<Slot> {
        match *operand {
            Operand::Register(register) if self.rows_of(operand)? >= form.rows() => {
                Some(self.slots.of_register[register])
            }
            Operand::Sink => Some(self.scratch(form.rows())),
            _ => None,
        }
    }

    pub fn source(&mut self, operand: &Operand, form: Form) -> Option<Slot> {
        let (base, offset) = operand.base_and_offset();
        let bits = match (base, form) {
            (Operand::Register(_), _) if offset == 0 => return self.destination(base, form),
            (Operand::List(items), _) if items.len() == 1 => return self.source(&items[0], form),
            (Operand::Not(predicate), _) => {
                let predicate = self.source(predicate, Form::Predicate)?;
                return Some(self.computed(of1(|x: bool| !x), &[predicate]));
            }
            (&Operand::Local(local), _) => return self.local_address(local, offset),
            (Operand::Symbol(name), _) if let Some(slot) = self.special(name) => return Some(slot),
            (Operand::Symbol(name), _) => {
                let address = self.decoder.address_of(name)?.wrapping_add_signed(offset);
                if self.decoder.is_shared(name) {
                    return Some(self.decoder.shared_address(address));
                }
                address
            }
            (&Operand::Integer(value), Form::Predicate) => (value != 0).into(),
            (&Operand::Integer(value), Form::Bits32) => (value as u32).into(),
            (&Operand::Integer(value), Form::F32) => (value as f32).to_bits().into(),
            (&Operand::Integer(value), Form::F64) => (value as f64).to_bits(),
            (&Operand::Integer(value), _) => value.cast_unsigned(),
            (&Operand::Single(bits), Form::F64) => f64::from(f32::from_bits(bits)).to_bits(),
            (&Operand::Single(bits), _) => bits.into(),
            (&Operand::Double(value), Form::F32 | Form::Bits32) => (value as f32).to_bits().into(),
            (&Operand::Double(value), _) => value.to_bits(),
            _ => return None,
        };
        Some(
            self.folded_unset(bits, form)
                .unwrap_or_else(|| self.decoder.constant(bits, form.rows())),
        )
    }

    fn folded_unset(&mut self, bits: u64, form: Form) -> Option<Slot> {
        let suspects = self
            .decoder
            .source
            .unset_variables
            .iter()
            .filter(|&&(line, _)| FOLDED_NANS.contains(&bits) && line <= self.line);
        let (line, name) = suspects.max()?.clone();
        let to = Rows { first: self.scratch(form.rows()), count: form.rows() };
        self.emit(Op::Unset { to, name, line });
        Some(to.first)
    }

    /// Always two rows, so that it serves for a 64-bit operand too.
    fn special(&mut self, name: &str) -> Option<Slot> {
        let (stem, axis) = name.strip_prefix('%')?.split_once('.').unwrap_or((&name[1..], ""));
        let axis = ["x", "y", "z"].iter().position(|&known| known == axis);
        let workspace = address::GRID_WORKSPACE;
        let which = match stem {
            "tid" => Special::Thread(axis?),
            "ntid" => Special::BlockSize(axis?),
            "ctaid" => Special::Block(axis?),
            "nctaid" => Special::GridSize(axis?),
            "laneid" => Special::Lane,
            "warpid" => Special::Warp,
            "smid" => Special::Multiprocessor,
            "nsmid" => Special::Multiprocessors,
            "nwarpid" => Special::ResidentWarps,
            "lanemask_lt" => Special::LaneMask([true, false, false]),
            "lanemask_le" => Special::LaneMask([true, true, false]),
            "lanemask_eq" => Special::LaneMask([false, true, false]),
            "lanemask_ge" => Special::LaneMask([false, true, true]),
            "lanemask_gt" => Special::LaneMask([false, false, true]),
            "dynamic_smem_size" => Special::DynamicSharedBytes,
            "clock" | "clock64" | "globaltimer" | "globaltimer_lo" => Special::Clock { shift: 0 },
            "clock_hi" | "globaltimer_hi" => Special::Clock { shift: 32 },
            _ if let Some(which) = super::cluster::register(stem, axis) => Special::Cluster(which),
            _ => {
                let value = match stem {
                    "envreg1" => workspace >> 32,
                    "envreg2" => workspace & 0xFFFF_FFFF,
                    _ => return None,
                };
                return Some(self.decoder.constant(value, 2));
            }
        };
        let to = self.scratch(2);
        self.emit(Op::Special { to, which });
        Some(to)
    }

    /// A kernel's parameters lie in memory of their own. All else is in the frame.
    fn local_address(&mut self, local: usize, offset: i64) -> Option<Slot> {
        let start = self.function.locals[local].offset as u64;
        if self.function.is_entry && self.function.parameters.contains(&local) {
            return Some(
                self.decoder.constant((address::PARAMETERS + start).wrapping_add_signed(offset), 2),
            );
        }
        self.addressed.push(frame_rows(self.function.locals[local]));
        let to = self.scratch(2);
        self.emit(Op::LocalAddress {
            to,
            variable: None,
            offset: start.wrapping_add_signed(offset) as u32,
        });
        Some(to)
    }

    /// The frame's byte that a local or the frame pointer leads to, if `bytes` fit there.
    pub fn frame_offset(
        &self,
        base: &Operand,
        offset: i64,
        bytes: usize,
    ) -> Option<(usize, usize)> {
        let local = match *base {
            Operand::Local(local) => local,
            Operand::Register(register) => self.function.registers[register].frame_pointer?,
            _ => return None,
        };
        let place = self.function.locals[local];
        usize::try_from(offset)
            .ok()
            .filter(|offset| offset + bytes <= place.bytes)
            .map(|offset| (local, place.offset + offset))
    }

    pub fn address(&mut self, operand: &Operand, mut space: Space) -> Option<Address> {
        let Operand::Address(inner) = operand else { return None };
        let (base, offset) = inner.base_and_offset();
        let count = self.rows_of(base).unwrap_or(2).min(2);
        if let Operand::Symbol(symbol) = base {
            space =
                self.decoder.variables.get(&symbol[..]).map_or(space, |variable| variable.space);
        }
        let first = self.source(base, if count == 2 { Form::Bits64 } else { Form::Bits32 })?;
        let is_own_shared = space == Space::Shared && !self.names_cluster;
        if space == Space::Shared && self.decoder.packs_shared {
            let first = self.repacked(first, Repack::Widen { offset: offset as i32 });
            return Some(Address {
                base: Rows { first, count: 1 },
                offset: 0,
                space,
                is_own_shared,
            });
        }
        Some(Address { base: Rows { first, count }, offset, space, is_own_shared })
    }

    /// The result is in scratch rows, unless the kernel has only wide addresses.
    pub fn repacked(&mut self, from: Slot, way: Repack) -> Slot {
        if !self.decoder.packs_shared {
            return from;
        }
        let to = self.scratch(2);
        self.emit(Op::Repack { to, from, way });
        to
    }

    pub fn compute(&mut self, kernel: Kernel, to: Slot, sources: &[Slot]) {
        // Any row will do for a source that is absent, as long as it is no less set than the rest.
        let mut slots = [sources[0]; 5];
        slots[0] = to;
        slots[1..=sources.len()].copy_from_slice(sources);
        self.emit(Op::Compute(Compute { kernel, slots }));
    }

    /// The result is in scratch rows.
    pub fn computed(&mut self, kernel: Kernel, sources: &[Slot]) -> Slot {
        let to = self.scratch(kernel.forms[0].rows());
        self.compute(kernel, to, sources);
        to
    }

    pub fn copy(&mut self, to: Slot, first: Slot, count: u32) {
        self.emit(Op::Copy { to, from: Rows { first, count } });
    }

    /// Fills the upper half of a 64-bit register that was given a narrower integer.
    pub fn extend(&mut self, operand: &Operand, to: Slot, signed: bool) {
        if self.rows_of(operand) == Some(2) {
            let sign = self.constant(if signed { !0 } else { 0 });
            self.compute(of2(|low: i32, sign: i32| (low >> 31) & sign), to.plus(1), &[to, sign]);
        }
    }
}
