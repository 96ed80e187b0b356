//! The tensor cores' instructions, where whole warps come to them and nothing in them is unset.

use super::compile::{Access, Register, Step, Tensor};
use super::reach::Reach;
use super::threads::Threads;
use super::transfer::bytes_of;
use super::value::{VARYING, joined};
use super::{Array, Doubt, Flow, Job, Worker};
use crate::Access as Kind;
use crate::alu::Stream;
use crate::descriptor::Descriptor;
use crate::lanes::{ALL, Row, each, lanes};
use crate::program::{Factor, Fragment, Product, Slot};
use crate::swizzle::CHUNK;
use crate::tensor::{self, Chunks, Layout, MAX_SUM_WORDS, WARP_ROWS};

const MAX_FRAGMENT_WORDS: usize = MAX_SUM_WORDS;
const MAX_COLUMNS: usize = 256;

/// Room for one warp's fragment, on its way to the registers.
#[derive(Default)]
#[repr(align(64))]
pub struct FragmentRows([Row; MAX_FRAGMENT_WORDS]);

/// How a `wmma` matrix lies in memory.
#[derive(Clone, Copy)]
struct Lines {
    bytes: usize,
    line_bytes: usize,
    stride_bytes: u32,
    inner_is_contiguous: bool,
}

impl Lines {
    fn alignment(self) -> u32 {
        self.line_bytes.clamp(16, 32) as u32
    }

    fn in_place(self) -> Layout {
        Layout {
            inner_is_contiguous: self.inner_is_contiguous,
            stride_bytes: self.stride_bytes as usize,
        }
    }

    /// Of a copy that has nothing between its lines.
    fn packed(self) -> Layout {
        Layout { stride_bytes: self.line_bytes, ..self.in_place() }
    }
}

impl Job<'_> {
    fn load_fragment(
        &self,
        index: usize,
        start: usize,
        fragment: &Fragment,
        lines: Lines,
        rows: &mut [Row],
    ) -> Flow {
        let region = &self.global.regions[index];
        let poison = region.poison.filter(|_| self.is_checking());
        if !region.is_tracked && poison.is_none() {
            tensor::load_fragment(fragment, lines.in_place(), &region.bytes[start..], rows);
            return Ok(());
        }
        let packed = &mut [0; 128 * MAX_FRAGMENT_WORDS][..lines.bytes];
        self.memory[index].skip(start).read_lines(
            packed,
            lines.line_bytes,
            lines.stride_bytes as usize,
        );
        tensor::load_fragment(fragment, lines.packed(), packed, rows);
        let may_be_unset = poison.is_some_and(|poison| match region.element_bytes {
            Some(2) => has::<2>(packed, poison),
            _ => has::<4>(packed, poison) || has::<4>(packed, poison >> 32),
        });
        if may_be_unset { Err(Doubt::Unsure) } else { Ok(()) }
    }
}

impl Worker<'_> {
    #[inline(always)]
    pub fn tensor(&mut self, at: usize, tensor: &Tensor, step: &Step) -> Flow {
        let warps = self.groups.active.warps;
        if self.groups.active.by_warp().any(|(_, mask)| mask != ALL) {
            return Err(Doubt::Unsure);
        }
        // Sums that are not added to may be anything.
        let unread = match tensor {
            Tensor::Product(product) => product.sums.len(),
            _ => 0,
        };
        self.require_all_set(&step.sources[unread..])?;
        self.races.meet(warps);
        match *tensor {
            Tensor::Multiply { factors: [ref a, ref b, ref c], sums, saturates } => {
                self.multiply([a, b, c, sums], saturates, step)?
            }
            Tensor::Move { ref access, is_store, inner_is_contiguous, fragment } => {
                self.move_fragment(at, access, is_store, inner_is_contiguous, fragment, step)?
            }
            Tensor::Tiles { ref access, is_store, is_transposed } => {
                self.move_tiles(at, access, is_store, is_transposed, step)?
            }
            Tensor::Product(ref product) => self.product(product, step)?,
            Tensor::Meet => {}
        }
        self.races.meet(warps);
        Ok(())
    }

    #[inline(always)]
    fn streams<const N: usize>(&mut self, sources: &[Register]) -> Flow<[Stream; N]> {
        let mut streams = [Stream::default(); N];
        for (stream, &source) in
            streams.get_mut(..sources.len()).ok_or(Doubt::Unsure)?.iter_mut().zip(sources)
        {
            *stream = self.registers.source(source, self.groups.active.warps);
        }
        Ok(streams)
    }

    #[inline(always)]
    fn multiply(&mut self, fragments: [&Fragment; 4], saturates: bool, step: &Step) -> Flow {
        let streams = self.streams::<{ 3 * MAX_FRAGMENT_WORDS }>(&step.sources)?;
        for warp in lanes(self.groups.active.warps) {
            let rows = &*self.registers.rows();
            tensor::multiply(
                fragments,
                saturates,
                |slot| &rows[streams[slot.row(0)].row(warp)],
                &mut self.fragment.0,
            );
            self.registers.put_rows(&step.results, warp, &self.fragment.0);
        }
        Ok(())
    }

    #[inline(always)]
    fn move_fragment(
        &mut self,
        at: usize,
        access: &Access,
        is_store: bool,
        inner_is_contiguous: bool,
        fragment: &Fragment,
        step: &Step,
    ) -> Flow {
        let (size, stride) = (fragment.element.bytes(), self.registers.get(step.sources[2]));
        let lines = Lines {
            bytes: 128 * fragment.distinct_words(),
            line_bytes: size * if inner_is_contiguous { fragment.inner } else { fragment.outer },
            stride_bytes: stride.bits.saturating_mul(size as u32),
            inner_is_contiguous,
        };
        let is_usual = lines.bytes <= 128 * MAX_FRAGMENT_WORDS
            && lines.line_bytes >= (lines.bytes / 32).max(16);
        if stride.shape != 0 || !lines.stride_bytes.is_multiple_of(16) || !is_usual {
            return Err(Doubt::Unsure);
        }
        let (results, scratch) = step.results.split_last_chunk().ok_or(Doubt::Unsure)?;
        let kind = if is_store { Kind::Write } else { Kind::Read };
        let reach = self.reach_lines(
            at,
            access,
            [step.sources[0], step.sources[1]],
            *scratch,
            lines,
            kind,
        )?;
        self.keep_unset_in_step(reach, is_store)?;
        if is_store {
            return self.store_fragment(reach, fragment, lines, &step.sources[3..]);
        }
        let (offsets, rows) = (&self.patterns.get(reach.pattern).offsets, &mut self.fragment.0);
        for warp in lanes(self.groups.active.warps) {
            let start = reach.origin + offsets[warp][0] as usize;
            match reach.array {
                Array::Shared(index) => tensor::load_fragment(
                    fragment,
                    lines.in_place(),
                    &self.shared[index as usize].bytes()[start..],
                    rows,
                ),
                Array::Global(region) => {
                    self.job.load_fragment(region as usize, start, fragment, lines, rows)?
                }
            }
            self.registers.put_rows(results, warp, rows);
        }
        Ok(())
    }

    fn store_fragment(
        &mut self,
        reach: Reach,
        fragment: &Fragment,
        lines: Lines,
        words: &[Register],
    ) -> Flow {
        let words = self.streams::<MAX_FRAGMENT_WORDS>(words)?;
        let packed = &mut [0; 128 * MAX_FRAGMENT_WORDS][..lines.bytes];
        for warp in lanes(self.groups.active.warps) {
            let start = reach.origin + self.patterns.get(reach.pattern).offsets[warp][0] as usize;
            let rows = &*self.registers.rows();
            tensor::store_fragment(
                fragment,
                lines.packed(),
                |word| &rows[words[word].row(warp)],
                packed,
            );
            let memory = bytes_of(reach.array, self.job, &mut self.shared).skip(start);
            memory.write_lines(packed, lines.line_bytes, lines.stride_bytes as usize);
        }
        Ok(())
    }

    /// For the checks, each lane is taken to move a 32nd part of its warp's matrix, in order.
    #[inline(always)]
    fn reach_lines(
        &mut self,
        at: usize,
        access: &Access,
        base: [Register; 2],
        scratch: [Register; Tensor::SCRATCH],
        lines: Lines,
        kind: Kind,
    ) -> Flow<Reach> {
        let ([low, high], site) =
            ([self.registers.get(base[0]), self.registers.get(base[1])], &self.sites[at]);
        let key = Some((low.shape, self.groups.stamp))
            .filter(|_| high.shape == 0 && low.shape & VARYING == 0);
        let lowest = low.bits.wrapping_add_signed(site.least);
        let is_known = key.is_some()
            && (site.key, site.stride_bytes) == (key, lines.stride_bytes)
            && lowest.checked_add(self.patterns.get(site.pattern).span).is_some();
        let (pattern, lowest) = if is_known {
            (site.pattern, joined([lowest, high.bits]))
        } else {
            let (part, halves) =
                (lines.bytes / 32, scratch.map(|half| self.registers.result(half)));
            for warp in lanes(self.groups.active.warps) {
                let start = self.registers.wide_of_thread(base, 32 * warp);
                if !access.address(start).is_multiple_of(lines.alignment().into()) {
                    return Err(Doubt::Unsure);
                }
                let starts = each(|lane| {
                    let (line, along) =
                        (lane * part / lines.line_bytes, lane * part % lines.line_bytes);
                    start.wrapping_add(line as u64 * u64::from(lines.stride_bytes) + along as u64)
                });
                for (half, shift) in halves.into_iter().zip([0, 32]) {
                    self.registers.rows()[half.row(warp)] =
                        each(|lane| (starts[lane] >> shift) as u32);
                }
            }
            let measured = self.patterns.measure(
                self.registers.rows(),
                halves,
                &self.groups.active,
                part as u32,
            );
            let ((passing, lowest), kept) = (measured.ok_or(Doubt::Unsure)?, self.keep_pattern(at));
            let site = &mut self.sites[at];
            (site.key, site.stride_bytes) = (kept.and(key), lines.stride_bytes);
            (site.pattern, site.least) =
                (kept.unwrap_or(passing), (lowest as u32).wrapping_sub(low.bits).cast_signed());
            (site.pattern, lowest)
        };
        let address = access.address(lowest);
        if address as u32 & (lines.alignment() - 1) != 0 {
            return Err(Doubt::Unsure);
        }
        self.reach_with(at, access, pattern, address, 1, kind)
    }

    /// A store sets shared bytes, and a load needs them set.
    #[inline(always)]
    fn keep_unset_in_step(&mut self, reach: Reach, is_store: bool) -> Flow {
        if is_store {
            self.note_busy();
        }
        let (Array::Shared(index), pattern) = (reach.array, self.patterns.get(reach.pattern))
        else {
            return Ok(());
        };
        let array = &mut self.shared[index as usize];
        if is_store {
            array.mark_set(pattern, reach.origin);
        }
        if array.is_set(pattern, reach.origin) { Ok(()) } else { Err(Doubt::Unsure) }
    }

    /// `ldmatrix` and `stmatrix`. Eight lanes give the addresses of each tile's rows.
    fn move_tiles(
        &mut self,
        at: usize,
        access: &Access,
        is_store: bool,
        is_transposed: bool,
        step: &Step,
    ) -> Flow {
        let (base, stored) = step.sources.split_first_chunk().ok_or(Doubt::Unsure)?;
        let (count, warps) = (stored.len().max(step.results.len()), self.groups.active.warps);
        let givers = self.groups.active.threads & Threads([ALL >> (32 - 8 * count); 32]);
        let kind = if is_store { Kind::Write } else { Kind::Read };
        let reach = self.with_only(givers, |worker| worker.reach(at, access, *base, kind))?;
        let Array::Shared(index) = reach.array else { return Err(Doubt::Unsure) };
        self.keep_unset_in_step(reach, is_store)?;
        let (streams, offsets) =
            (self.streams::<4>(stored)?, &self.patterns.get(reach.pattern).offsets);
        let bytes = &mut self.shared[index as usize].bytes()[reach.origin..];
        for (warp, tile) in lanes(warps).flat_map(|warp| (0..count).map(move |tile| (warp, tile))) {
            let start = |line: usize| offsets[warp][8 * tile + line] as usize;
            if is_store {
                tensor::store_tile(
                    &self.registers.rows()[streams[tile].row(warp)],
                    start,
                    is_transposed,
                    bytes,
                );
            } else {
                let to = self.registers.result(step.results[tile]);
                self.registers.rows()[to.row(warp)] =
                    tensor::load_tile(bytes, start, is_transposed);
            }
        }
        Ok(())
    }

    /// `wgmma`, in a kernel that has one shared array.
    fn product(&mut self, product: &Product, step: &Step) -> Flow {
        let (active, source) = (self.groups.active, |slot: Slot| step.sources[slot.row(0)]);
        let is_whole = lanes(active.warps).all(|warp| active.warps >> (warp & !3) & 0xF == 0xF);
        let (adds, [variable]) =
            (self.registers.get(source(product.adds)), &self.job.program.shared[..])
        else {
            return Err(Doubt::Unsure);
        };
        if !is_whole || adds.shape != 0 {
            return Err(Doubt::Unsure);
        }
        let mut sums = Vec::with_capacity(step.results.len());
        for (&result, &before) in step.results.iter().zip(&step.sources) {
            if adds.bits != 0 {
                self.require_set(before)?;
                self.registers.replace(result, before, &active, false);
                self.registers.spell_out(result);
            }
            sums.push(self.registers.result(result));
        }
        let (mut offsets, mut in_registers) = ([[0; 2 * MAX_COLUMNS]; 2], [[0; 32]; 4]);
        let counts = [2 * WARP_ROWS, 2 * product.columns];
        for warp in lanes(active.warps) {
            for (side, (factor, _)) in product.factors.into_iter().enumerate() {
                let (descriptor, is_transposed) = match factor {
                    Factor::Shared { descriptor, is_transposed } => {
                        (descriptor.first, is_transposed)
                    }
                    Factor::Registers(slots) => {
                        in_registers = slots.map(|slot| self.registers.row(source(slot), warp));
                        continue;
                    }
                };
                let halves = [source(descriptor), source(descriptor.plus(1))];
                let descriptor = Descriptor::new(self.registers.wide_of_thread(halves, 32 * warp));
                let (first, offsets) = (
                    if side == 0 { warp % 4 * WARP_ROWS } else { 0 },
                    &mut offsets[side][..counts[side]],
                );
                tensor::chunk_offsets(
                    descriptor,
                    is_transposed,
                    (variable.packed_at, first),
                    offsets,
                );
                let limit = (self.shared[0].length as u32 + 1).saturating_sub(CHUNK);
                let are_inside =
                    offsets.iter().fold(true, |are_inside, &offset| are_inside & (offset < limit));
                if descriptor.base_offset != 0
                    || !are_inside
                    || !self.shared[0].are_set(offsets, CHUNK)
                {
                    return Err(Doubt::Unsure);
                }
            }
            let chunks = |side: usize| match product.factors[side].0 {
                Factor::Registers(_) => tensor::chunks_of_registers(in_registers.as_flattened()),
                Factor::Shared { is_transposed, .. } => Chunks {
                    memory: &self.shared[0].words,
                    offsets: &offsets[side][..counts[side]],
                    is_transposed,
                },
            };
            let place = |slot: Slot| sums[slot.row(0)].row(warp);
            tensor::accumulate(
                product,
                [chunks(0), chunks(1)],
                adds.bits != 0,
                self.registers.rows(),
                place,
            );
        }
        Ok(())
    }
}

/// Whether any `N` aligned bytes are the first of `value`.
fn has<const N: usize>(bytes: &[u8], value: u64) -> bool {
    let wanted = value.to_le_bytes().as_chunks::<N>().0[0];
    bytes.as_chunks().0.iter().fold(false, |has, chunk| has | (*chunk == wanted))
}
