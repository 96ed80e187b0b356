//! Tensor-core instructions, and the moving of their matrices between memory and registers.

use super::access::{Data, Request, Role};
use super::unset::Taint;
use super::{Flow, Machine};
use crate::alu::Type;
use crate::fault::Key;
use crate::lanes::{ALL, Mask, Row, each, has, lanes, mask_where};
use crate::program::{Address, Fragment, Matrix, Slot};
use crate::race::Kind;
use crate::{Cause, Use, tensor};

const ROW_ALIGNMENT: u64 = 16;
/// CUDA asks this of a `wmma` matrix's first element.
const START_ALIGNMENT: u64 = 32;

impl Machine<'_, '_> {
    pub fn matrix(&mut self, matrix: &Matrix, data: &mut Data) -> Flow {
        self.block.order.meet(self.warp.index, ALL, ALL);
        match matrix {
            Matrix::Multiply { a, b, c, d, saturates, is_wmma } => {
                self.multiply([a, b, c], d, *saturates, *is_wmma)
            }
            &Matrix::Move { is_store, ref address, stride, inner_is_contiguous, ref fragment } => {
                self.move_fragment(is_store, address, stride, inner_is_contiguous, fragment, data)?
            }
            Matrix::Tiles { is_store: false, address, transposed, tiles } => {
                self.load_tiles(address, *transposed, tiles, data)?
            }
            Matrix::Tiles { is_store: true, address, transposed, tiles } => {
                self.store_tiles(address, *transposed, tiles, data)?
            }
            Matrix::Warpgroup(step) => self.warpgroup(step)?,
            Matrix::CopyMap { to, from } => self.copy_map(to, from, data)?,
            &Matrix::Transpose { to, from } => {
                let (tile, taint) = (*self.row(from), self.taint_at(from.row(self.frame.base)));
                let (tile, taint) = transpose(&tile, taint);
                self.set_tainted(to, &tile, taint);
            }
        }
        self.block.order.meet(self.warp.index, ALL, ALL);
        Ok(())
    }

    /// Eight lanes give the addresses of each tile's rows.
    fn tile_rows(&mut self, address: &Address, tiles: usize, kind: Kind) -> Request {
        self.mask = ALL >> (32 - 8 * tiles);
        let request = self.request(address, 16, Type::Unsigned(16), kind);
        self.mask = ALL;
        request
    }

    fn load_tiles(
        &mut self,
        address: &Address,
        transposed: bool,
        tiles: &[Slot],
        data: &mut Data,
    ) -> Flow {
        let request = self.tile_rows(address, tiles.len(), Kind::READ);
        self.load(&request, data)?;
        let mut any = Taint::default();
        data.taints[..4].iter().for_each(|&taint| any.join(taint));
        for (tile, &to) in tiles.iter().enumerate() {
            let values = each(|lane| data.words[lane % 4][8 * tile + lane / 4]);
            let unset = if any.lanes == 0 {
                0
            } else {
                mask_where(|lane| has(data.taints[lane % 4].lanes, 8 * tile + lane / 4))
            };
            let taint = Taint { lanes: unset, ..any };
            let (values, taint) =
                if transposed { transpose(&values, taint) } else { (values, taint) };
            self.set_tainted(to, &values, taint);
        }
        Ok(())
    }

    fn store_tiles(
        &mut self,
        address: &Address,
        transposed: bool,
        tiles: &[Slot],
        data: &mut Data,
    ) -> Flow {
        let request = self.tile_rows(address, tiles.len(), Kind::WRITE);
        data.taints = Default::default();
        for (tile, &from) in tiles.iter().enumerate() {
            let (values, taint) = (*self.row(from), self.taint_at(from.row(self.frame.base)));
            let (values, taint) =
                if transposed { transpose(&values, taint) } else { (values, taint) };
            (0..32).for_each(|lane| data.words[lane % 4][8 * tile + lane / 4] = values[lane]);
            lanes(taint.lanes).for_each(|lane| {
                data.taints[lane % 4].join(Taint { lanes: 1 << (8 * tile + lane / 4), ..taint })
            });
        }
        self.store(&request, data)
    }

    fn move_fragment(
        &mut self,
        is_store: bool,
        address: &Address,
        stride: Slot,
        inner_is_contiguous: bool,
        fragment: &Fragment,
        data: &mut Data,
    ) -> Flow {
        let size = fragment.element.bytes();
        let elements = if inner_is_contiguous { fragment.run } else { 1 };
        let mut request = self.request(
            address,
            (elements * size) as u32,
            fragment.element,
            if is_store { Kind::WRITE } else { Kind::READ },
        );
        self.use_value(crate::program::Rows { first: stride, count: 1 }, Use::Address);
        let (start, stride_bytes) =
            (request.addresses[0], u64::from(self.row(stride)[0]) * size as u64);
        let row_bytes = size * if inner_is_contiguous { fragment.inner } else { fragment.outer };
        if !self.is_matrix_aligned(&request, row_bytes as u64, stride_bytes) {
            return Ok(());
        }
        let (outer_step, inner_step) = if inner_is_contiguous {
            (stride_bytes, size as u64)
        } else {
            (size as u64, stride_bytes)
        };
        // A card loads such a fragment by rows, and transposes it in registers.
        let is_transposed = self.is_recording && !inner_is_contiguous && size == 2;
        if is_transposed {
            self.record_tiles(&request, stride_bytes, fragment);
            request.role = Role::Unrecorded;
        }
        for held in (0..fragment.runs.len() * fragment.run).step_by(elements) {
            let starts = &fragment.runs[held / fragment.run];
            let first = start.wrapping_add((held % fragment.run) as u64 * inner_step);
            request.addresses = each(|lane| {
                first.wrapping_add(
                    u64::from(starts[lane][0]) * outer_step
                        + u64::from(starts[lane][1]) * inner_step,
                )
            });
            let (words, shift) =
                (&fragment.words[held * size / 4..][..request.words()], 8 * (held * size % 4));
            if is_store {
                for (at, &from) in words.iter().enumerate() {
                    (data.words[at], data.taints[at]) = (
                        self.row(from).map(|word| word >> shift),
                        self.taint_at(from.row(self.frame.base)),
                    );
                }
                self.store(&request, data)?;
                continue;
            }
            self.load(&request, data)?;
            for (at, &to) in words.iter().enumerate() {
                if shift != 0 {
                    data.words[at] =
                        each(|lane| self.row(to)[lane] | data.words[at][lane] << shift);
                    data.taints[at].lanes &= self.taint_at(to.row(self.frame.base)).lanes;
                }
                self.set_tainted(to, &data.words[at], data.taints[at]);
            }
        }
        let distinct = fragment.distinct_words();
        for (at, to) in fragment.words.iter().enumerate().skip(distinct).filter(|_| !is_store) {
            self.copy(
                to.row(self.frame.base),
                fragment.words[at % distinct].row(self.frame.base),
                1,
            );
        }
        Ok(())
    }

    /// As a request for each tile of eight rows of 16 bytes.
    fn record_tiles(&mut self, request: &Request, stride_bytes: u64, fragment: &Fragment) {
        let (target, offset_bits) = self.global.resolve(request.addresses[0]);
        let start = crate::address::offset(request.addresses[0], offset_bits) as u32;
        for row in (0..fragment.inner as u32).step_by(8) {
            for column in (0..2 * fragment.outer as u32).step_by(16) {
                let offsets = each(|lane| {
                    let down = (row + lane as u32 / 4).wrapping_mul(stride_bytes as u32);
                    start.wrapping_add(down).wrapping_add(column + lane as u32 % 4 * 4)
                });
                self.record_access(target, &offsets, ALL, 4);
            }
        }
    }

    fn is_matrix_aligned(&mut self, request: &Request, row_bytes: u64, stride_bytes: u64) -> bool {
        // Tiles whose rows are 16 bytes long lie that far apart, as in NVIDIA's own int8 sample.
        let alignment = row_bytes.clamp(ROW_ALIGNMENT, START_ALIGNMENT);
        let starts_aligned = request.addresses[0].is_multiple_of(alignment);
        if !starts_aligned {
            self.next_part(&Request { bytes: alignment as u32, ..*request }, &mut { ALL });
        } else if !stride_bytes.is_multiple_of(ROW_ALIGNMENT) {
            let place = self.place(ALL);
            self.block.faults.add(Key::Alignment(self.line), self.warp.index, ALL, || {
                (Cause::MisalignedRows { stride_bytes }, place)
            });
        }
        starts_aligned && stride_bytes.is_multiple_of(ROW_ALIGNMENT)
    }
}

/// Of an 8 by 8 tile of 16-bit values, of which each lane holds two.
fn transpose(tile: &Row, taint: Taint) -> (Row, Taint) {
    let holder = |lane: usize, half: usize| 4 * (2 * (lane % 4) + half) + lane / 8;
    let unset: Mask = if taint.lanes == 0 {
        0
    } else {
        mask_where(|lane| has(taint.lanes, holder(lane, 0)) && has(taint.lanes, holder(lane, 1)))
    };
    (tensor::transpose(tile), Taint { lanes: unset, ..taint })
}
