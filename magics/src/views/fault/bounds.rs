//! An access outside its array. The advice is the narrowest that the facts bear out.

use warpbook_gpu::FaultKind;
use warpbook_gpu::sim::{Access, Element, Flaw, Masking, Place, Region};
use warpbook_programs::Stray;

use super::{Narrator, indexed, name, number, verb};
use crate::views::units::{counted, grouped};

/// A null pointer plus any 32-bit offset lies below this, and no array does.
const NEAR_NULL: u64 = 1 << 32;
/// How far below zero a stencil's first threads reach, and how many threads those are.
const HALO: i64 = 16;
const FIRST_THREADS: u32 = 4;
/// The indices that a small negative number becomes as an `unsigned`.
const WRAPPED: std::ops::Range<i64> = (1 << 32) - (1 << 24)..1 << 32;

impl Narrator<'_> {
    pub(super) fn out_of_bounds(
        &self,
        access: Access,
        element: &Element,
        place: &Place,
        flaw: Option<Flaw>,
        masking: Option<Masking>,
    ) -> (FaultKind, String, String) {
        let message = format!(
            "{} {} {}, but {} has {}",
            self.kernel,
            verb(access),
            indexed(element),
            name(element),
            counted(element.length, "element")
        );
        let advice = match flaw {
            Some(flaw) => self.flaw_advice(flaw).into(),
            None if self.is_triton() => triton_advice(element, masking).into(),
            None => self.cuda_advice(element, place),
        };
        (FaultKind::OutOfBounds, message, advice)
    }

    pub(super) fn wild_pointer(
        &self,
        access: Access,
        address: u64,
        flaw: Option<Flaw>,
    ) -> (FaultKind, String, String) {
        let nowhere = format!(
            "the address {address:#x}, which is in no array that it may {}",
            if access == Access::Read { "read" } else { "write" }
        );
        let (what, advice) = match (flaw, self.stray(address)) {
            (Some(flaw), _) => (nowhere, self.flaw_advice(flaw)),
            (_, Some(Stray::Freed { name })) => {
                (format!("{name} after it was freed"), "Call cudaFree only after its last use.")
            }
            (_, Some(Stray::Host { parameter })) => (
                match parameter {
                    Some(name) => format!("through `{name}`, which is a host pointer"),
                    None => "through a host pointer".into(),
                },
                "A kernel can't reach the host's memory. Pass a pointer from cudaMalloc or cudaMallocManaged.",
            ),
            _ if address < NEAR_NULL => (nowhere, "Is the pointer null?"),
            _ => (nowhere, "Is an index far too large, or an unsigned one below zero?"),
        };
        (FaultKind::OutOfBounds, format!("{} {} {what}", self.kernel, verb(access)), advice.into())
    }

    fn flaw_advice(&self, flaw: Flaw) -> &'static str {
        match flaw {
            Flaw::Unset => "The address was computed from a value that nothing had set.",
            Flaw::Overflow { .. } if self.is_triton() => {
                "The index overflowed. Compute it in 64 bits: convert an operand with .to(tl.int64) first."
            }
            Flaw::Overflow { .. } => {
                "The index overflowed. Compute it in 64 bits: cast an operand to long long first."
            }
            Flaw::HeapSpent { .. } => {
                "The heap had no room, so check the pointer. The heap is 8 MiB unless a program raises cudaLimitMallocHeapSize, and what a launch doesn't free stays taken."
            }
            Flaw::DivisionByZero { .. } => {
                "An integer division by zero doesn't stop a kernel, but its result means nothing. Check the divisor."
            }
        }
    }

    fn cuda_advice(
        &self,
        &Element { region, index, length, .. }: &Element,
        place: &Place,
    ) -> String {
        let (grid, block) = (self.launch.grid, self.launch.block);
        let threads = grid.count() * block.count();
        let in_grid = u128::from(number(place.block, grid)) * block.count()
            + u128::from(number(place.thread, block));
        let is_below = |limit: u128| u128::try_from(index).is_ok_and(|index| index < limit);
        // A spare thread's index can be negative too, as in `x[n - 1 - i]`.
        let has_spare_threads = threads > length.into()
            && (is_below(threads) || (index < 0 && in_grid >= length.into()));
        let is_shared = matches!(region, Region::Shared | Region::DynamicShared);
        let shared_bytes = self.launch.shared_bytes;
        match region {
            _ if WRAPPED.contains(&index) => format!(
                "That is {} as an unsigned number. threadIdx and its kin are unsigned, so put the index in an int, and test it against zero.",
                grouped(index - WRAPPED.end)
            ),
            Region::Global if has_spare_threads => format!(
                "{} threads were launched for {}. Is a bounds check missing, or is the index wrong?",
                grouped(threads),
                counted(length, "element")
            ),
            _ if (-HALO..0).contains(&index) && place.thread[0] < FIRST_THREADS => {
                "An index went below zero. Is the first element a special case?".into()
            }
            _ if index < 0 => BELOW_ZERO.into(),
            Region::Heap => "Check the index against the size that was asked for. malloc counts bytes, so is a sizeof missing?".into(),
            Region::DynamicShared if shared_bytes == 0 => {
                "The launch gave it no bytes. Its size is the third number in <<< >>>.".into()
            }
            _ if is_shared && in_grid >= block.count() && in_grid == index as u128 => {
                "That is this thread's number in the whole grid, but each block has its own copy of the array. Should the index be threadIdx.x?".into()
            }
            Region::DynamicShared => format!(
                "The launch gave it {}: the third number in <<< >>> counts bytes.",
                counted(shared_bytes, "byte")
            ),
            Region::Shared if is_below(block.count()) => format!(
                "A block has {} threads. Is the array too small for them, or should only some of them use it?",
                grouped(block.count())
            ),
            _ => CHECK_ARITHMETIC.into(),
        }
    }
}

const BELOW_ZERO: &str = "The index is below zero. Check what is subtracted from it, and any part of it that is read from memory.";
const CHECK_ARITHMETIC: &str = "Check the index arithmetic against the array's size.";

fn triton_advice(element: &Element, masking: Option<Masking>) -> &'static str {
    match (masking, element.index < 0) {
        (None, false) => CHECK_ARITHMETIC,
        (None | Some(Masking::Unmasked), true) => BELOW_ZERO,
        (Some(Masking::Unmasked), false) => {
            "This access has no mask. If its tile hangs over the array's edge, give it one. If not, check the offsets."
        }
        (Some(_), true) => {
            "The mask lets an offset below zero through. Does it test the lower bound?"
        }
        (Some(_), false) => {
            "The mask lets this element through. Check its bound in each dimension, and the offsets: a stride counts elements, not bytes."
        }
    }
}
