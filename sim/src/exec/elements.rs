//! Names the element that an access reached, and reports one that went astray.

use super::access::{Part, Request};
use super::{Context, Machine};
use crate::address::{self, HEAP_REGION, NO_BLOCK, Target};
use crate::fault::Key;
use crate::lanes::{first, mask_where};
use crate::memory::Global;
use crate::program::{Matrix, Op};
use crate::{Cause, Element, Flaw, Region};

/// A null pointer plus any 32-bit offset lies below this.
const NEAR_NULL: u64 = 1 << 32;

fn in_allocation(bytes: u32, byte_offset: i64, size: u32) -> Element {
    let (index, length) = (byte_offset.div_euclid(size.into()), (bytes / size).into());
    Element { region: Region::Heap, array: String::new(), index, byte_offset, length }
}

impl Context<'_> {
    /// Rather than Triton's or the driver's.
    pub fn is_users_shared(&self, index: usize) -> bool {
        self.checks_cuda() && !self.shared[index].is_reserved
    }

    /// Where the array's own type is unknown, the access's is used.
    pub fn element_bytes(&self, global: &Global, target: Target, accessed: u32) -> u32 {
        match target {
            Target::Global(index) => {
                global.regions[index].element_bytes.map_or(accessed, |bytes| bytes as u32)
            }
            _ => accessed,
        }
    }

    pub fn element(
        &self,
        global: &Global,
        target: Target,
        byte_offset: i64,
        accessed: u32,
    ) -> Element {
        let (region, array, bytes) = match target {
            Target::Global(HEAP_REGION)
                if let Some(span) = global.heap().around(byte_offset as u32) =>
            {
                return in_allocation(span.bytes, byte_offset - i64::from(span.start), accessed);
            }
            Target::Global(index) => (
                global.regions[index].kind,
                global.regions[index].name,
                global.regions[index].bytes.len(),
            ),
            Target::Shared(index) => {
                let variable = self.shared[index];
                let region =
                    if variable.bytes.is_some() { Region::Shared } else { Region::DynamicShared };
                (region, variable.name.as_str(), self.shared_bytes(variable))
            }
            Target::Local(Some(index)) => (
                Region::Local,
                self.program.locals[index].name.as_str(),
                self.program.locals[index].place.bytes,
            ),
            Target::Local(None) | Target::Nowhere => (Region::Local, "", 0),
        };
        let size = self.element_bytes(global, target, accessed);
        Element {
            region,
            array: array.into(),
            index: byte_offset.div_euclid(size.into()),
            byte_offset,
            length: bytes as u64 / u64::from(size),
        }
    }
}

impl Machine<'_, '_> {
    #[cold]
    pub fn report_invalid(&mut self, request: &Request, part: &Part, size: usize) {
        if address::resolve(request.addresses[first(part.invalid)]).0 == Target::Shared(NO_BLOCK) {
            let blocks = self.context.clusters.size as u32;
            let fault = (Cause::NoSuchPeer { blocks }, self.place(part.invalid));
            let key = Key::Bounds(Target::Shared(NO_BLOCK));
            return self.block.faults.add(key, self.warp.index, part.invalid, || fault);
        }
        let (access, element_bytes) = (request.kind.access(), request.element.bytes() as u32);
        let offset = |lane| part.byte_offset(request, lane);
        let outside = part.invalid
            & mask_where(|lane| {
                offset(lane) < 0 || offset(lane) + i64::from(request.bytes) > size as i64
            });
        let (key, lanes) = if outside != 0 {
            (Key::Bounds(self.context.array_of(part.target)), outside)
        } else {
            (Key::Alignment(self.line), part.invalid)
        };
        let (lane, place) = (first(lanes), self.place(lanes));
        let spent = self.block.null_from_line.filter(|_| request.addresses[lane] < NEAR_NULL);
        let flaw = self.flaw(lane).or(spent.map(|line| Flaw::HeapSpent { line }));
        let masking = self.masking();
        let is_matrix = matches!(&self.context.program.code[self.pc as usize].op,
            Op::Matrix(matrix) if matches!(**matrix, Matrix::Move { .. }));
        let element = |offset| match part.target {
            Target::Global(HEAP_REGION) => in_allocation(size as u32, offset, element_bytes),
            target => self.context.element(self.global, target, offset, element_bytes),
        };
        let cause = || match key {
            Key::Bounds(Target::Nowhere | Target::Local(None)) => {
                Cause::WildPointer { access, address: request.addresses[lane], flaw }
            }
            // A vector may start inside the array.
            Key::Bounds(_) => Cause::OutOfBounds {
                access,
                element: element(if offset(lane) < 0 {
                    offset(lane)
                } else {
                    offset(lane).max(size as i64)
                }),
                flaw,
                masking,
            },
            _ => Cause::Misaligned {
                access,
                element: element(offset(lane)),
                alignment: request.bytes,
                is_matrix,
            },
        };
        self.block.faults.add(key, self.warp.index, lanes, || (cause(), place));
    }
}
