//! Names the element that an access reached, and reports one that went astray.

use super::access::{Part, Request};
use super::{Context, Machine};
use crate::address::{self, NO_BLOCK, Target};
use crate::fault::Key;
use crate::lanes::{first, mask_where};
use crate::memory::Global;
use crate::program::{Matrix, Op};
use crate::{Cause, Element, Region};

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
    pub fn report_invalid(&mut self, request: &Request, part: &Part, size: u32) {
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
                offset(lane) < 0 || offset(lane) + i64::from(request.bytes) > size.into()
            });
        let (key, lanes) = if outside != 0 {
            (Key::Bounds(self.context.array_of(part.target)), outside)
        } else {
            (Key::Alignment(self.line), part.invalid)
        };
        let (lane, place) = (first(lanes), self.place(lanes));
        let (flaw, masking) = (self.flaw(lane), self.masking());
        let is_matrix = matches!(&self.context.program.code[self.pc as usize].op,
            Op::Matrix(matrix) if matches!(**matrix, Matrix::Move { .. }));
        let element =
            |offset| self.context.element(self.global, part.target, offset, element_bytes);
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
                    offset(lane).max(size.into())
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
