//! What a kernel did wrong.

mod gathering;

pub(crate) use gathering::{Faults, Key};

use serde::{Deserialize, Serialize};

use crate::Schedule;
use crate::annotations::{Declaration, Masking};

/// The first time that something went wrong, standing for all its repeats.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    pub cause: Cause,
    pub place: Place,
    /// How many threads did the same.
    pub threads: u64,
    pub reordering: Option<Box<Reordering>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// In the cell or its headers; 0 if unknown.
    pub line: u32,
    pub block: [u32; 3],
    pub thread: [u32; 3],
    /// The cell's line that led there, if `line` is a header's; otherwise the same, or 0.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub outer_line: u32,
}

fn is_zero(line: &u32) -> bool {
    *line == 0
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum CopyEnd {
    Source,
    Destination,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    Read,
    Write,
    Atomic,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Region {
    Global,
    /// From a kernel's `malloc`.
    Heap,
    Constant,
    Shared,
    DynamicShared,
    Local,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Element {
    pub region: Region,
    pub array: String,
    /// Negative before the array.
    pub index: i64,
    pub byte_offset: i64,
    pub length: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    OutOfBounds {
        access: Access,
        element: Element,
        flaw: Option<Flaw>,
        /// `None` outside Triton.
        masking: Option<Masking>,
    },
    /// Near no array at all.
    WildPointer {
        access: Access,
        address: u64,
        flaw: Option<Flaw>,
    },
    Misaligned {
        access: Access,
        element: Element,
        alignment: u32,
        /// The element is the first of a `wmma` matrix.
        is_matrix: bool,
    },
    /// A `wmma` matrix whose rows are not a multiple of 16 bytes apart.
    MisalignedRows {
        stride_bytes: u64,
    },
    /// A bulk copy whose size is not a multiple of 16 bytes.
    RaggedBulkCopy {
        bytes: u32,
    },
    /// The element is at one end of an asynchronous copy that this thread has not waited for.
    InFlight {
        access: Access,
        element: Element,
        end: CopyEnd,
        copy_line: u32,
    },
    /// The block ended while a bulk copy could still be reading its shared memory.
    AbandonedCopy {
        element: Element,
    },
    /// A `wgmma` or a bulk copy read the element, and no proxy fence has followed `store`.
    Unfenced {
        element: Element,
        store: Place,
    },
    /// The element was written, and no wait for the `wgmma` that reads it came first.
    FactorInUse {
        element: Element,
        product_line: u32,
    },
    /// A `wgmma`'s result was used before the wait for it.
    UnfinishedSums {
        product_line: u32,
        is_committed: bool,
    },
    /// `owner` is the block of the cluster whose shared array it is.
    Peer {
        array: String,
        owner: [u32; 3],
        misuse: PeerMisuse,
    },
    /// The shared memory of a rank that a cluster of so many blocks lacks.
    NoSuchPeer {
        blocks: u32,
    },
    /// `other` is where it was freed, or for [`HeapMisuse::FreedInUse`], where it was used.
    Heap {
        misuse: HeapMisuse,
        other: Option<Place>,
    },
    /// A launch from a kernel was given a pointer to shared or local memory.
    PrivateArgument,
    TensorCopy(Misuse),
    Image(crate::ImageMisuse),
    Assert {
        condition: String,
    },
    Trap,
    /// With the bytes that the thread was allowed.
    StackOverflow {
        limit: u64,
    },
    /// The threads wait at `operation` for others that will never come.
    Divergence {
        operation: Collective,
        missing: Missing,
    },
    Race {
        access: Access,
        element: Element,
        other_access: Access,
        other: Place,
        gap: Gap,
    },
    /// Every thread that is left waits, and these wait on `element`.
    EndlessWait {
        element: Element,
        wait: Wait,
        /// Other threads of the block, at a barrier or its kin.
        held_up: Option<Place>,
    },
    /// `place` is where it was read.
    Unset {
        value: Unset,
        used_as: Use,
        used_on_line: u32,
    },
    DuplicateWrite {
        element: Element,
        other: Place,
    },
}

/// What is wrong with a use of another block's shared memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum PeerMisuse {
    /// Nothing orders it after that block's start.
    NotStarted,
    /// Nothing orders it before that block's end.
    Ended,
    /// The same, of a copy from that block's memory to a peer's.
    SourceEnded,
    /// Nothing orders it after the `mbarrier`'s `init`.
    BarrierNotSetUp,
    /// The instruction names `shared`, and not `shared::cluster`.
    OwnSpace,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum HeapMisuse {
    UsedAfterFree(Access),
    /// Nothing orders another thread's use before the `free`.
    FreedInUse,
    FreedTwice,
    /// `free` was given a pointer so many bytes from an allocation's start.
    NotTheStart {
        offset: i64,
    },
    NotFromMalloc,
}

/// Why a tensor copy could not start.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Misuse {
    InvalidMap,
    /// It is in local or shared memory.
    MapOutOfReach,
    Rank {
        of_map: usize,
        of_copy: usize,
    },
    /// In shared memory, past a multiple of 128 bytes.
    MisalignedTile {
        excess_bytes: u64,
    },
    MisalignedCorner {
        column: i32,
        column_bytes: i64,
    },
    StoreBeforeArray,
}

/// What was seen to go wrong with a value that a bad address was computed from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Flaw {
    Unset,
    /// `exact` is the result that a signed 32-bit integer could not hold.
    Overflow {
        line: u32,
        exact: i64,
    },
    DivisionByZero {
        line: u32,
    },
    /// The address is near null, which a `malloc` there gave this block.
    HeapSpent {
        line: u32,
    },
}

/// An element that ends with one value in the usual order, and with another in `schedule`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Disagreement {
    pub schedule: Schedule,
    pub element: Element,
    /// Those two, if the array's type is known.
    pub values: Option<[String; 2]>,
}

/// What other orders showed of a fault.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reordering {
    /// The usual order hides it.
    OnlyIn(Schedule),
    Changes(Disagreement),
}

/// What the run showed of why two accesses are in no order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Gap {
    Nothing,
    /// The block has synchronised through a flag, but not with that access.
    OtherFlag,
    /// The same, through a named barrier or an `mbarrier`.
    OtherBarrier,
    OneVolatile,
    /// Both are atomic or volatile, but one only within its block.
    Scope,
    /// The same, within its cluster.
    ClusterScope,
    /// They are in two blocks of one cluster.
    Peers,
    /// A volatile read takes what it finds, and the result depends on that.
    NoWait,
    /// The race is harmless: its writers store one value, on which its readers only branch.
    OneValue,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Wait {
    Flag {
        /// They can't start until one of those that wait has ended.
        unstarted_blocks: u64,
    },
    /// With what the `mbarrier`'s phase lacks. Each is negative if more came than were expected.
    Barrier { arrivals: i32, bytes: i32 },
}

/// An instruction that several threads must reach together.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Collective {
    /// Of a block, such as `__syncthreads()`.
    Barrier,
    ClusterBarrier,
    SyncWarp,
    Shuffle,
    /// Or a match, a reduction or an election.
    Vote,
    MatrixMultiply,
    MatrixMove,
    /// A `wgmma`, which takes four warps.
    Warpgroup,
}

/// Where the threads are that a [`Collective`] lacks.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Missing {
    Waiting(Place),
    Spinning(Place),
    /// They went past it, and on to the kernel's end.
    Skipped([u32; 3]),
    /// They returned, or the block is too small to have them.
    Gone,
    /// The thread is not in the mask that it gave.
    FromOwnMask(u32),
    /// The thread's mask names another thread, which came with a different mask.
    WithOtherMask {
        own_mask: u32,
        other: Place,
        other_mask: u32,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unset {
    Element(Element),
    /// An element of a shared array of which other elements were written.
    Gap {
        element: Element,
        /// Where a thread of the block left the kernel, if the others then passed a barrier.
        absentee: Option<Place>,
    },
    Variable(Declaration),
    /// An element of a local variable that was then given to `wmma::mma_sync`.
    Fragment(Element),
    /// A shuffle read it from a lane that took no part.
    AbsentLane(Absence),
    /// An element that Triton's load masked off, and had no `other` for.
    MaskedOff,
}

/// Why a lane took no part in a shuffle.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Absence {
    /// It had left the kernel, here.
    Left(Place),
    OutsideMask,
    /// The block's last warp is short of 32 threads.
    BeyondBlock,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Use {
    Output,
    Condition,
    Address,
}

impl Cause {
    /// A launch that has only these still succeeds.
    pub fn is_warning(&self) -> bool {
        matches!(self, Self::DuplicateWrite { .. } | Self::Race { gap: Gap::OneValue, .. })
    }

    pub fn element(&self) -> Option<&Element> {
        match self {
            Self::OutOfBounds { element, .. }
            | Self::Misaligned { element, .. }
            | Self::InFlight { element, .. }
            | Self::AbandonedCopy { element }
            | Self::Unfenced { element, .. }
            | Self::FactorInUse { element, .. }
            | Self::Race { element, .. }
            | Self::EndlessWait { element, .. }
            | Self::DuplicateWrite { element, .. }
            | Self::Unset {
                value:
                    Unset::Element(element) | Unset::Gap { element, .. } | Unset::Fragment(element),
                ..
            } => Some(element),
            _ => None,
        }
    }

    pub fn flaw(&self) -> Option<Flaw> {
        match *self {
            Self::OutOfBounds { flaw, .. } | Self::WildPointer { flaw, .. } => flaw,
            _ => None,
        }
    }
}
