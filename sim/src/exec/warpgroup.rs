//! `wgmma`. Each of a warpgroup's four warps works out its own 16 rows at once, and
//! [`super::batches`] keeps the kernel off the operands and the sums until it has waited.

use super::access::{Request, Role};
use super::unset::{Origin, Taint};
use super::{Flow, Machine};
use crate::Use;
use crate::address::{self, Target};
use crate::alu::Type;
use crate::descriptor::Descriptor;
use crate::lanes::{ALL, lanes, mask_where};
use crate::program::{Factor, Product, Rows, Slot, Warpgroup};
use crate::race::Kind;
use crate::swizzle::CHUNK;
use crate::tensor::{self, Chunks, WARP_ROWS};

/// Two for each column of the widest B.
const MAX_CHUNKS: usize = 512;

/// The rows of A and the columns of B that have an unset element. Each spoils only its own sums,
/// which may be padding.
struct Spoilt {
    origin: u32,
    lines: [[bool; 256]; 2],
}

impl Machine<'_, '_> {
    pub fn warpgroup(&mut self, step: &Warpgroup) -> Flow {
        match step {
            Warpgroup::Fence => {}
            Warpgroup::Multiply(product) => self.start_product(product)?,
            Warpgroup::Commit => self.commit_batch(),
            &Warpgroup::Wait(left) => self.wait_for_batches(left),
        }
        Ok(())
    }

    fn start_product(&mut self, product: &Product) -> Flow {
        if self.context.options.count {
            let depth = 32 / product.factors[0].1.bytes();
            self.counts().flops_tensor += (2 * WARP_ROWS * product.columns * depth) as u64;
        }
        // As with the turns that it skips, a recording does without the values.
        if self.is_recording {
            return Ok(());
        }
        let mut spoilt = None;
        let mut a_offsets = [0; 2 * WARP_ROWS];
        let b_offsets = &mut [0; MAX_CHUNKS][..2 * product.columns];
        let variables = [
            self.check_operand(product, 0, &mut a_offsets, &mut spoilt)?,
            self.check_operand(product, 1, b_offsets, &mut spoilt)?,
        ];
        self.use_value(Rows { first: product.adds, count: 1 }, Use::Condition);
        let (adds, base) = (self.row(product.adds)[0] != 0, self.frame.base);
        let registers;
        let stored = |side: usize, offsets| Chunks {
            memory: variables[side].map_or(&[], |variable| &self.cluster.shared[variable].words),
            offsets,
            is_transposed: matches!(
                product.factors[side].0,
                Factor::Shared { is_transposed: true, .. }
            ),
        };
        let a = match product.factors[0].0 {
            Factor::Registers(slots) => {
                registers = slots.map(|slot| *self.row(slot));
                tensor::chunks_of_registers(registers.as_flattened())
            }
            Factor::Shared { .. } => stored(0, &a_offsets),
        };
        let factors = [a, stored(1, b_offsets)];
        tensor::accumulate(product, factors, adds, &mut self.warp.rows, |slot| slot.row(base));
        self.taint_sums(product, adds, spoilt.as_deref());
        self.put_sums_in_flight(&product.sum_registers);
        Ok(())
    }

    fn taint_sums(&mut self, product: &Product, adds: bool, spoilt: Option<&Spoilt>) {
        let (taints, base) = (&self.warp.taints, self.frame.base);
        let is_set = |slot: &Slot| taints.get(slot.row(base)).is_none_or(|it| it.lanes == 0);
        if spoilt.is_none() && product.sums.iter().all(is_set) {
            return;
        }
        for (word, slot) in product.sums.iter().enumerate() {
            let mut taint = spoilt.map_or(Taint::default(), |it| it.taint(word, product.sum));
            if adds {
                let old = self.taint_at(slot.row(base));
                if old.lanes != 0 && self.cluster.origins.is_masked_off(taint.origin) {
                    taint.origin = old.origin;
                }
                taint.join(old);
            }
            self.put_taint(slot.row(base), ALL, taint);
        }
    }

    /// `side` is 0 for this warp's part of A, and 1 for B. For one that lies within a shared array,
    /// it returns that array and fills in the chunks' `offsets`.
    fn check_operand(
        &mut self,
        product: &Product,
        side: usize,
        offsets: &mut [u32],
        spoilt: &mut Option<Box<Spoilt>>,
    ) -> Flow<Option<usize>> {
        let (descriptor, is_transposed, element) = match product.factors[side] {
            (Factor::Registers(slots), _) => {
                self.find_unset_in_registers(slots, spoilt);
                return Ok(None);
            }
            (Factor::Shared { descriptor, is_transposed }, element) => {
                (descriptor, is_transposed, element)
            }
        };
        self.use_value(descriptor, Use::Address);
        let [low, high] = [0, 1].map(|at| u64::from(self.row(descriptor.first.plus(at))[0]));
        let descriptor = Descriptor::new(low | high << 32);
        if descriptor.base_offset != 0 {
            return Err(self.unsupported("a matrix descriptor with a base offset"));
        }
        let first = if side == 0 { self.warp.index % 4 * WARP_ROWS } else { 0 };
        let fill = |base, offsets: &mut [u32]| {
            tensor::chunk_offsets(descriptor, is_transposed, (base, first), offsets)
        };
        let Some(variable) = self.locate(descriptor.start, fill, offsets, element) else {
            return Ok(None);
        };
        if self.context.is_users_shared(variable) {
            self.read_until_wait(variable, offsets, element);
        }
        if self.is_checking && !self.cluster.shared[variable].are_chunks_written(offsets) {
            self.find_unset(variable, offsets, (element, is_transposed), side, spoilt);
        }
        Ok(Some(variable))
    }

    /// Four neighbouring lanes hold part of a row: of the upper eight in the even registers.
    fn find_unset_in_registers(&mut self, slots: [Slot; 4], spoilt: &mut Option<Box<Spoilt>>) {
        for (at, slot) in slots.into_iter().enumerate() {
            let taint = self.taint_at(slot.row(self.frame.base));
            for lane in lanes(taint.lanes) {
                self.spoil(spoilt, taint.origin).lines[0][at % 2 * 8 + lane / 4] = true;
            }
        }
    }

    /// The array that a matrix starts in. `fill` finds its chunks' offsets from that array's address,
    /// and any that leave the array are reported.
    fn locate(
        &mut self,
        start: u32,
        fill: impl Fn(u32, &mut [u32]),
        offsets: &mut [u32],
        element: Type,
    ) -> Option<usize> {
        let variable = self.context.unpack(self.block.rank, start).map(|(variable, _)| variable);
        let declared = variable.map(|variable| self.context.shared[variable]);
        let (base, bytes) =
            declared.map_or((0, 0), |it| (it.packed_at, self.context.shared_bytes(it)));
        fill(base, offsets);
        let limit = (bytes as u32 + 1).saturating_sub(CHUNK);
        // Unlike a search, this becomes vector code.
        if offsets.iter().fold(true, |are_inside, &offset| are_inside & (offset < limit)) {
            return variable;
        }
        let stray = offsets.iter().find(|&&offset| offset >= limit)?;
        let wide =
            variable.map_or(0, address::of_shared).wrapping_add_signed(stray.cast_signed().into());
        let addresses = [address::shared_to_generic(wide); 32];
        let (mask, kind, role) = (self.mask, Kind::READ, Role::Quiet);
        self.next_part(&Request { addresses, mask, bytes: CHUNK, element, kind, role }, &mut {
            mask
        });
        None
    }

    fn find_unset(
        &mut self,
        variable: usize,
        offsets: &[u32],
        (element, is_transposed): (Type, bool),
        side: usize,
        spoilt: &mut Option<Box<Spoilt>>,
    ) {
        let mut own_origin = None;
        for (number, &start) in offsets.iter().enumerate() {
            for (word, offset) in (start..start + CHUNK).step_by(4).enumerate() {
                if self.cluster.shared[variable].is_written(offset, 4) {
                    continue;
                }
                let copied = self.cluster.shared_origins.get(&(variable, offset / 4)).copied();
                let origin = copied.unwrap_or_else(|| {
                    *own_origin.get_or_insert_with(|| self.unset_at(variable, offset, element))
                });
                let lines = &mut self.spoil(spoilt, origin).lines[side];
                if is_transposed {
                    lines[number / 16 * 8 + 2 * word..][..2].fill(true);
                } else {
                    lines[number / 2] = true;
                }
            }
        }
    }

    fn unset_at(&mut self, variable: usize, offset: u32, element: Type) -> u32 {
        let origin = Origin::Memory {
            target: Target::Shared(variable),
            base: 0,
            offsets: Box::new([offset; 32]),
            lanes: self.mask,
            element_bytes: element.bytes() as u32,
            is_fragment: false,
        };
        self.originate(self.mask, origin).origin
    }

    /// What Triton masked off is mostly dropped later, so it yields to any other origin.
    fn spoil<'s>(&self, spoilt: &'s mut Option<Box<Spoilt>>, origin: u32) -> &'s mut Spoilt {
        let spoilt =
            spoilt.get_or_insert_with(|| Box::new(Spoilt { origin, lines: [[false; 256]; 2] }));
        if self.cluster.origins.is_masked_off(spoilt.origin) {
            spoilt.origin = origin;
        }
        spoilt
    }
}

impl Spoilt {
    /// Of one register of the sums. It counts as set if either of two halves in it is.
    fn taint(&self, word: usize, sum: Type) -> Taint {
        let ([rows, columns], per_word) = (&self.lines, 4 / sum.bytes());
        let is_spoilt = |held: usize, lane: usize| {
            rows[held / 2 % 2 * 8 + lane / 4] || columns[held / 4 * 8 + lane % 4 * 2 + held % 2]
        };
        let lanes =
            mask_where(|lane| (0..per_word).all(|at| is_spoilt(word * per_word + at, lane)));
        Taint { lanes, origin: self.origin }
    }
}
