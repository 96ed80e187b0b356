//! Copies that finish later, and the `mbarrier`s that they report to.

use super::{Address, Slot, Transfer};
use crate::alu::Operation;

/// A thread's two series of groups of copies.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Queue {
    Plain,
    Bulk,
}

/// `cp.async.bulk.tensor`
pub struct TensorCopy {
    pub map: Address,
    /// The innermost coordinate first.
    pub corner: Vec<Slot>,
    pub tile: Address,
    pub way: Way,
    /// A mask of the ranks that the tile goes to.
    pub multicast: Option<Slot>,
}

pub enum Way {
    Load {
        barrier: Address,
    },
    Store,
    /// `scratch` is four rows.
    Reduce {
        operation: Operation,
        scratch: Slot,
    },
}

pub enum Async {
    Copy {
        to: Address,
        from: Address,
        bytes: u32,
        present_bytes: Slot,
    },
    /// It reports its bytes to `barrier`, or else joins the thread's next bulk group.
    BulkCopy {
        to: Address,
        from: Address,
        bytes: Slot,
        barrier: Option<Address>,
        /// As in a [`TensorCopy`].
        multicast: Option<Slot>,
    },
    /// `st.async`, which reports its bytes to `barrier`.
    Store {
        transfer: Transfer,
        barrier: Address,
    },
    TensorCopy(TensorCopy),
    /// `fence.proxy.async`, for shared memory.
    ProxyFence,
    /// Tells a barrier of bytes to expect, or that they are done.
    BarrierBytes {
        address: Address,
        bytes: Slot,
        are_done: bool,
    },
    Commit(Queue),
    /// Until at most `groups` are pending, or have yet to read their sources.
    Wait {
        queue: Queue,
        groups: u32,
        for_reads_only: bool,
    },
    /// Arrives on a barrier once the thread's `cp.async` copies so far have landed.
    ArriveAfterCopies {
        address: Address,
        /// The barrier was set up to expect this arrival.
        is_expected: bool,
    },
    BarrierInit {
        address: Address,
        count: Slot,
    },
    BarrierArrive {
        address: Address,
        count: Slot,
        drops: bool,
        state: Option<Slot>,
    },
    /// `phase` is a state from an arrival, or a parity.
    BarrierTest {
        address: Address,
        phase: Slot,
        done: Slot,
    },
}

impl Async {
    pub fn uses_a_barrier(&self) -> bool {
        match self {
            Self::BulkCopy { barrier, .. } => barrier.is_some(),
            Self::TensorCopy(copy) => matches!(copy.way, Way::Load { .. }),
            Self::Copy { .. } | Self::ProxyFence | Self::Commit(_) | Self::Wait { .. } => false,
            _ => true,
        }
    }
}
