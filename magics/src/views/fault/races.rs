//! Accesses that nothing puts in order, and what other orders showed.

use warpbook_gpu::FaultKind;
use warpbook_gpu::sim::{Access, Disagreement, Element, Gap, Place, Reordering, Schedule};

use super::{Narrator, indexed, number, verb};

fn otherwise(schedule: Schedule) -> &'static str {
    match schedule {
        Schedule::Usual => "from first to last",
        Schedule::Reversed => "in reverse",
        Schedule::Shuffled => "shuffled",
    }
}

pub fn disagreement(Disagreement { schedule, element, values }: &Disagreement) -> String {
    let (element, [usual, other]) = (indexed(element), [Schedule::Usual, *schedule].map(otherwise));
    match values {
        Some([one, another]) => format!(
            "{element} ends as {one} with the blocks and warps run {usual}, and as {another} with them {other}."
        ),
        None => format!(
            "{element} ends with one value with the blocks and warps run {usual}, and with another with them {other}."
        ),
    }
}

pub(super) fn reordering(reordering: &Reordering) -> String {
    match reordering {
        Reordering::Changes(change) => disagreement(change),
        &Reordering::OnlyIn(schedule) => format!(
            "Running the blocks and warps {} hides this. It happened with them {}, as a card may run them.",
            otherwise(Schedule::Usual),
            otherwise(schedule)
        ),
    }
}

impl Narrator<'_> {
    pub(super) fn race(
        &self,
        element: &Element,
        accesses: [Access; 2],
        places: [&Place; 2],
        gap: Gap,
    ) -> (FaultKind, String, String) {
        let ([did, other_did], element) = (accesses.map(verb), indexed(element));
        let message = format!(
            "in {}, one thread {did} {element} and another {other_did} it, in no fixed order",
            self.kernel
        );
        let kind = if gap == Gap::OneValue { FaultKind::DuplicateWrite } else { FaultKind::Race };
        (kind, message, self.race_advice(accesses, places, gap).into())
    }

    fn race_advice(&self, accesses: [Access; 2], [one, other]: [&Place; 2], gap: Gap) -> &str {
        let warp = |place: &Place| number(place.thread, self.launch.block) / 32;
        let (is_in_block, is_one_line) = (one.block == other.block, one.line == other.line);
        let (is_triton, are_writes) = (self.is_triton(), accesses == [Access::Write; 2]);
        match gap {
            Gap::OneValue => {
                "Its writers all store one value, its readers only branch on it, and other orders gave the same result. That is harmless, so long as it does no harm for several threads to take the branch."
            }
            Gap::NoWait => {
                "A volatile read gives whatever is there at the time. Read a flag in a loop until it is set, with a fence before the store that sets it, or put a barrier between the two."
            }
            Gap::Scope if is_triton => {
                "One of them has scope=\"cta\", which covers a single program. Leave the scope out."
            }
            Gap::Scope => {
                "One of them is atomic only within its block, as atomicAdd_block is. Between blocks, use the plain form."
            }
            Gap::ClusterScope => {
                "One of them is atomic only within its cluster, and they are in different clusters. Give it the scope of the device."
            }
            Gap::Peers if !(is_one_line && are_writes) => {
                "They are in two blocks of one cluster, which __syncthreads() does not order. Put cluster.sync() between the two. An mbarrier will do too, or a flag that is set after a fence of the cluster's scope."
            }
            Gap::OneVolatile if is_in_block && warp(one) == warp(other) => {
                "Only one of the two is volatile, so the compiler may move the other. Put __syncwarp() between them."
            }
            Gap::OneVolatile if !is_in_block => {
                "Only one of the two is volatile. For a flag, both must be volatile or atomic. For data, fence after writing it, and then set a flag that the reader waits for."
            }
            Gap::OtherFlag if is_triton => {
                "No lock or flag leads from one to the other. Both must take the same lock, with tl.debug_barrier() before it is released."
            }
            Gap::OtherFlag => {
                "No lock, flag or barrier leads from one to the other. Both must take the same lock, or one must come before the fence and the flag, or the barrier, that the other waits for."
            }
            Gap::OtherBarrier if is_in_block && !are_writes => {
                "No barrier lies between the two. One thread must arrive at a barrier after its access, and the other must wait at that same barrier before its own."
            }
            _ if is_triton && is_in_block && !are_writes => {
                "A program's elements are spread over its threads. Put tl.debug_barrier() between the load and the store."
            }
            _ if is_triton && (is_one_line || is_in_block) => {
                "Give each element one writer, or combine the values with tl.atomic_add."
            }
            _ if is_triton => {
                "Nothing orders different programs. Use atomics for both accesses, or a second launch."
            }
            _ if is_one_line && are_writes => {
                "Give each element one writer, or combine the values with an atomic."
            }
            _ if is_one_line && !accesses.contains(&Access::Atomic) => {
                "Give each element one thread, use an atomic, or put a barrier between the read and the write."
            }
            _ if !is_in_block => {
                "Nothing orders different blocks. Use atomics for both accesses, or a second launch. Or have the first call __threadfence() and then set a flag, which the second waits for."
            }
            _ if warp(one) == warp(other) => {
                "Put __syncthreads() between the two, or within a warp, __syncwarp()."
            }
            _ => "Put __syncthreads() between the two.",
        }
    }

    pub(super) fn duplicate_write(
        &self,
        element: &Element,
        [one, other]: [&Place; 2],
    ) -> (FaultKind, String, String) {
        let advice = match (other.block == one.block, self.is_triton()) {
            (false, false) => {
                "Does the index leave out blockIdx? If they only raise a flag, this is harmless."
            }
            (false, true) => {
                "Programs repeat each other's work. Does the index leave out tl.program_id?"
            }
            (true, false) if other.thread[1] != one.thread[1] => {
                "They are in different rows of the block. Does the index leave out threadIdx.y, or can a column run on into the next row?"
            }
            (true, _) => {
                "Does the index leave out threadIdx? If they only raise a flag, this is harmless."
            }
        };
        let (kernel, element) = (self.kernel, indexed(element));
        let message = format!("several threads of {kernel} wrote the same value to {element}");
        (FaultKind::DuplicateWrite, message, advice.into())
    }
}
