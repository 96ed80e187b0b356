//! Mistakes with a kernel's own `malloc` and `free`.

use warpbook_gpu::FaultKind;
use warpbook_gpu::sim::HeapMisuse;

use super::{Narrator, verb};
use crate::views::units::counted;

impl Narrator<'_> {
    pub(super) fn heap(&self, misuse: HeapMisuse) -> (FaultKind, String, String) {
        let (what, advice) = match misuse {
            HeapMisuse::UsedAfterFree(access) => (
                format!("{} an allocation on the heap after it was freed", verb(access)),
                "Free it only after its last use. If other threads use it, put a barrier before the free.",
            ),
            HeapMisuse::FreedInUse => (
                "freed an allocation that another thread may still be using".into(),
                "Put a barrier between that use and the free, or free it in a later launch.",
            ),
            HeapMisuse::FreedTwice => (
                "freed an allocation that was already freed".into(),
                "Free each allocation once. If threads share the pointer, let only one of them do so.",
            ),
            HeapMisuse::NotTheStart { offset } => (
                format!(
                    "freed a pointer {} {} the start of its allocation",
                    counted(offset.unsigned_abs(), "byte"),
                    if offset < 0 { "before" } else { "past" }
                ),
                "Free the pointer that the allocation gave. What came from new[] goes to delete[].",
            ),
            HeapMisuse::NotFromMalloc => (
                "freed a pointer that no kernel's malloc or new gave".into(),
                "A kernel can free only what a kernel allocated. The host frees its own allocations, with cudaFree.",
            ),
        };
        let kind =
            if misuse == HeapMisuse::FreedInUse { FaultKind::Race } else { FaultKind::OutOfBounds };
        (kind, format!("{} {what}", self.kernel), advice.into())
    }
}
