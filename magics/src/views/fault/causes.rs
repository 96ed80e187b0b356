//! Each cause in one sentence, with one sentence of advice.

use warpbook_gpu::FaultKind;
use warpbook_gpu::sim::{Access, Cause, CopyEnd, Element, Fault};

use super::{Narrator, Origin, indexed, verb};
use crate::views::units::{counted, grouped};

impl Narrator<'_> {
    pub(super) fn describe(
        &self,
        Fault { cause, place, .. }: &Fault,
    ) -> (FaultKind, String, String) {
        let kernel = self.kernel;
        match cause {
            Cause::OutOfBounds { access, element, flaw, masking } => {
                self.out_of_bounds(*access, element, place, *flaw, *masking)
            }
            &Cause::WildPointer { access, address, flaw } => self.wild_pointer(access, address, flaw),
            Cause::Misaligned { access, element, alignment, is_matrix: true } => (
                FaultKind::Misaligned,
                format!(
                    "{kernel} {} a fragment at {}, which starts at byte {}",
                    verb(*access),
                    indexed(element),
                    grouped(element.byte_offset)
                ),
                format!("This fragment's pointer must be a multiple of {alignment} bytes. Check the tile's first column, and any padding of the rows above it."),
            ),
            Cause::Misaligned { access, element, alignment, .. } => {
                let message = format!(
                    "{kernel} {} {} at a time from {}, which starts at byte {}",
                    verb(*access),
                    counted(alignment, "byte"),
                    indexed(element),
                    grouped(element.byte_offset)
                );
                (
                    FaultKind::Misaligned,
                    message,
                    format!("Such an access must start at a multiple of {alignment} bytes."),
                )
            }
            Cause::MisalignedRows { stride_bytes } => {
                let message = format!(
                    "{kernel} moved a fragment whose rows are {} apart",
                    counted(stride_bytes, "byte")
                );
                (
                    FaultKind::Misaligned,
                    message,
                    "The leading dimension must be a multiple of 16 bytes: 8 halves, or 4 floats."
                        .into(),
                )
            }
            Cause::RaggedBulkCopy { bytes } => (
                FaultKind::Misaligned,
                format!("{kernel} started a bulk copy of {}", counted(bytes, "byte")),
                "Its size must be a multiple of 16 bytes.".into(),
            ),
            Cause::InFlight { access, element, end, .. } => self.in_flight(*access, element, *end),
            Cause::AbandonedCopy { element } => (
                FaultKind::Race,
                format!("a block of {kernel} ended before its bulk copy from {} was waited for", indexed(element)),
                "Shared memory goes with its block. Commit the copy's group, and wait with cp.async.bulk.wait_group.read 0.".into(),
            ),
            Cause::Unfenced { element, .. } => self.unfenced(element),
            Cause::FactorInUse { element, .. } => self.factor_in_use(element),
            &Cause::UnfinishedSums { is_committed, .. } => self.unfinished_sums(is_committed),
            Cause::Peer { array, owner, misuse } => self.peer(array, *owner, *misuse),
            &Cause::NoSuchPeer { blocks } => self.no_such_peer(blocks),
            &Cause::Heap { misuse, .. } => self.heap(misuse),
            Cause::PrivateArgument => (
                FaultKind::OutOfBounds,
                format!("{kernel} launched a kernel with a pointer to shared or local memory"),
                "A child can't reach those. Pass the values themselves, or put them in global memory.".into(),
            ),
            &Cause::TensorCopy(misuse) => self.tensor_copy(misuse),
            &Cause::Image(misuse) => self.image(misuse),
            Cause::Assert { condition } => (
                FaultKind::Assert,
                format!("the assertion `{condition}` failed in {kernel}"),
                "Check what this thread was given.".into(),
            ),
            Cause::Trap => (
                FaultKind::Trap,
                format!("{kernel} trapped"),
                "A trap, a bad function pointer or an atomic on local memory does this.".into(),
            ),
            Cause::StackOverflow { limit } => (
                FaultKind::Trap,
                format!("{kernel} ran out of stack: a thread has {}", counted(limit, "byte")),
                match self.origin {
                    Origin::Program { .. } => "Does the recursion ever end? If so, ask for more with cudaDeviceSetLimit(cudaLimitStackSize, bytes).",
                    _ => "Does the recursion ever end? If so, make it a loop, or raise cudaLimitStackSize in a program with a main.",
                }
                .into(),
            ),
            Cause::Divergence { operation, missing } => self.divergence(*operation, missing, place),
            Cause::Race { access, element, other_access, other, gap } => {
                self.race(element, [*access, *other_access], [place, other], *gap)
            }
            Cause::EndlessWait { element, wait, .. } => self.endless_wait(element, *wait),
            Cause::Unset { value, .. } => self.unset(value),
            Cause::DuplicateWrite { element, other } => self.duplicate_write(element, [place, other]),
        }
    }

    fn in_flight(
        &self,
        access: Access,
        element: &Element,
        end: CopyEnd,
    ) -> (FaultKind, String, String) {
        let (way, advice) = match end {
            CopyEnd::Destination => (
                "to",
                "A copy has not landed until it is waited for, and __syncthreads() is no such wait. Wait on its barrier, with the parity of its own phase, or commit its group and wait for that. If only one thread waits, put a barrier after it.",
            ),
            CopyEnd::Source => (
                "from",
                "The copy may still be reading it. Wait for the copy first, and if another thread started it, put a barrier after that wait.",
            ),
        };
        let message = format!(
            "{} {} {} without waiting for the asynchronous copy {way} it",
            self.kernel,
            verb(access),
            indexed(element)
        );
        let kind = if access == Access::Read { FaultKind::Uninitialized } else { FaultKind::Race };
        (kind, message, advice.into())
    }
}
