//! `wgmma`. Each of a warpgroup's four warps works out its own 16 rows at once, and
//! [`super::batches`] keeps the kernel off the operands and the sums until it has waited.

use super::access::{Request, Role};
use super::product::{self, Chunks, Manner};
use super::unset::{Origin, Taint};
use super::{Flow, Machine};
use crate::Use;
use crate::address::{self, Target};
use crate::alu::Type;
use crate::descriptor::Descriptor;
use crate::lanes::{lanes, mask_where};
use crate::program::{Factor, Product, Rows, Slot, Warpgroup};
use crate::race::Kind;
use crate::swizzle::CHUNK;

const WARP_ROWS: usize = 16;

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
        let Product { sum, negates, saturates, .. } = *product;
        let mut spoilt = None;
        let factors =
            [self.factor(product, 0, &mut spoilt)?, self.factor(product, 1, &mut spoilt)?];
        self.use_value(Rows { first: product.adds, count: 1 }, Use::Condition)?;
        let adds = self.row(product.adds)[0] != 0;
        let before = product.sums.iter().map(|&slot| if adds { *self.row(slot) } else { [0; 32] });
        let mut sums = Vec::from_iter(before);
        product::accumulate(&factors, &mut sums, sum, Manner { negates, saturates });
        for (word, (&to, values)) in product.sums.iter().zip(&sums).enumerate() {
            let mut taint = spoilt.as_ref().map_or(Taint::default(), |it| it.taint(word, sum));
            if adds {
                let old = self.taint_at(to.row(self.frame.base));
                if old.lanes != 0 && self.cluster.origins.is_masked_off(taint.origin) {
                    taint.origin = old.origin;
                }
                taint.join(old);
            }
            self.set_tainted(to, values, taint);
        }
        self.put_sums_in_flight(&product.sum_registers);
        Ok(())
    }

    /// `side` is 0 for this warp's part of A, and 1 for B.
    fn factor(
        &mut self,
        product: &Product,
        side: usize,
        spoilt: &mut Option<Spoilt>,
    ) -> Flow<Chunks> {
        let (descriptor, is_transposed, element) = match product.factors[side] {
            (Factor::Registers(slots), element) => {
                let words = self.chunks_in_registers(slots, spoilt);
                return Ok(Chunks { words, element, is_transposed: false });
            }
            (Factor::Shared { descriptor, is_transposed }, element) => {
                (descriptor, is_transposed, element)
            }
        };
        self.use_value(descriptor, Use::Address)?;
        let descriptor = Descriptor::new(self.wide(descriptor)[0]);
        if descriptor.base_offset != 0 {
            return Err(self.unsupported("a matrix descriptor with a base offset"));
        }
        let (first, lines) = if side == 0 {
            (self.warp.index % 4 * WARP_ROWS, WARP_ROWS)
        } else {
            (0, product.columns)
        };
        let numbers = 2 * first as u32..2 * (first + lines) as u32;
        let addresses = numbers.map(|number| descriptor.chunk(number, is_transposed));
        let Some((variable, offsets)) = self.locate(descriptor.start, addresses, element) else {
            return Ok(Chunks { words: vec![[0; 4]; 2 * lines], element, is_transposed });
        };
        let stored = self.cluster.shared[variable].words.as_chunks().0;
        let words = offsets.iter().map(|offset| stored[(offset / CHUNK) as usize]).collect();
        let chunks = Chunks { words, element, is_transposed };
        if self.context.is_users_shared(variable) {
            self.read_until_wait(variable, &offsets, element);
        }
        if self.is_checking && !self.cluster.shared[variable].is_all_written() {
            self.find_unset(variable, &offsets, &chunks, side, spoilt);
        }
        Ok(chunks)
    }

    /// Four neighbouring lanes hold a chunk: in the first two registers, a row's first.
    fn chunks_in_registers(
        &mut self,
        slots: [Slot; 4],
        spoilt: &mut Option<Spoilt>,
    ) -> Vec<[u32; 4]> {
        let mut chunks = vec![[0; 4]; 2 * WARP_ROWS];
        for (at, slot) in slots.into_iter().enumerate() {
            let (top, half) = (at % 2 * 8, at / 2);
            for (row, chunk) in (top..).zip(self.row(slot).as_chunks().0) {
                chunks[2 * row + half] = *chunk;
            }
            let taint = self.taint_at(slot.row(self.frame.base));
            for lane in lanes(taint.lanes) {
                self.spoil(spoilt, taint.origin).lines[0][top + lane / 4] = true;
            }
        }
        chunks
    }

    /// The array that a matrix starts in, and its chunks' offsets. Reports any that leave that array.
    fn locate(
        &mut self,
        start: u32,
        addresses: impl Iterator<Item = u32>,
        element: Type,
    ) -> Option<(usize, Vec<u32>)> {
        let variable = self.context.unpack(self.block.rank, start).map(|(variable, _)| variable);
        let declared = variable.map(|variable| self.context.shared[variable]);
        let (base, bytes) =
            declared.map_or((0, 0), |it| (it.packed_at, self.context.shared_bytes(it)));
        let offsets = Vec::from_iter(addresses.map(|address| address.wrapping_sub(base)));
        let Some(stray) = offsets.iter().find(|&&offset| offset as usize + CHUNK as usize > bytes)
        else {
            return Some((variable?, offsets));
        };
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
        chunks: &Chunks,
        side: usize,
        spoilt: &mut Option<Spoilt>,
    ) {
        let mut own_origin = None;
        for (number, &start) in offsets.iter().enumerate() {
            for (word, offset) in (start..start + CHUNK).step_by(4).enumerate() {
                if self.cluster.shared[variable].is_written(offset, 4) {
                    continue;
                }
                let copied = self.cluster.shared_origins.get(&(variable, offset / 4)).copied();
                let origin = copied.unwrap_or_else(|| {
                    *own_origin
                        .get_or_insert_with(|| self.unset_at(variable, offset, chunks.element))
                });
                let lines = &mut self.spoil(spoilt, origin).lines[side];
                if chunks.is_transposed {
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
            offsets: Box::new([offset; 32]),
            lanes: self.mask,
            element_bytes: element.bytes() as u32,
            is_fragment: false,
        };
        self.originate(self.mask, origin).origin
    }

    /// What Triton masked off is mostly dropped later, so it yields to any other origin.
    fn spoil<'s>(&self, spoilt: &'s mut Option<Spoilt>, origin: u32) -> &'s mut Spoilt {
        let spoilt = spoilt.get_or_insert_with(|| Spoilt { origin, lines: [[false; 256]; 2] });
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
