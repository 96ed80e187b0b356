//! What a block did, in enough detail to work out how long a card would take over it.

use crate::Counters;
use crate::lanes::{Mask, Row};

#[derive(Debug, Default)]
pub struct Recording {
    /// The block's number in the grid.
    pub block: u64,
    pub warps: Vec<Vec<Event>>,
    pub patterns: Vec<Pattern>,
    /// With the turns of loops that were skipped. Its distinct bytes are not filled in.
    pub counters: Counters,
    /// The work of recording it: a step for each instruction, and for each cache line accessed.
    pub steps: u64,
    /// What that would have been with no loop shortened.
    pub full_steps: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Event {
    /// `lanes` of the warp's `live` ones entered one of [`crate::Code::segments`].
    Enter { segment: u32, lanes: u8, live: u8 },
    /// One of the operations of the segment that was last entered made this request.
    Request(Request),
    /// One of them counts toward, or waited for, a phase of an `mbarrier`. The phases of all the
    /// block's barriers are numbered together.
    Phase { operation: u32, phase: u32 },
    /// The warp waited for the block's nth opening of a barrier.
    Barrier(u32),
    /// From here on each event stands for this many, because turns of a loop were skipped.
    Weight(u64),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Request {
    pub operation: u32,
    pub memory: Memory,
    /// The pattern's offsets count from this 128-byte line of the array.
    pub line: u32,
    /// One of [`Recording::patterns`].
    pub pattern: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Memory {
    /// With a number for the array.
    Global(u16),
    Shared,
    /// The shared memory of another block in the cluster.
    Peer,
    Local,
    Constant,
}

/// Where a warp's lanes went. Most requests of a kernel share a few of these.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Pattern {
    /// 0 for a lane that took no part.
    pub offsets: Row,
    pub mask: Mask,
    /// For each lane.
    pub bytes: u32,
}

impl Pattern {
    pub const LINE_BYTES: u32 = 128;

    pub fn addresses(&self) -> crate::Addresses {
        std::array::from_fn(|lane| {
            crate::lanes::has(self.mask, lane).then(|| self.offsets[lane].into())
        })
    }
}

/// Why a block has no recording.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Unrecorded {
    Failed(crate::Error),
    /// The block with this number has a fault, unless skipping part of a loop misled it.
    Faulted(u64),
    WaitsForOtherBlocks,
    /// It has a long loop whose turns can't be counted ahead.
    TooLong,
}

/// How much work recording a block may take, in the steps of [`Recording::steps`].
#[derive(Debug, Clone, Copy)]
pub struct Allowance {
    /// Loops are shortened so that each warp takes about this many.
    pub for_a_warp: u64,
    /// Past this many, the block is [`Unrecorded::TooLong`].
    pub for_a_block: u64,
}
