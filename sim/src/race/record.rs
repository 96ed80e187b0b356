//! What the detector keeps of an access.

use crate::Access;
use crate::clusters::Clusters;

pub const MAX_LINE: u32 = (1 << 17) - 1;

/// The threads that a fence, an atomic or a volatile access is meant for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Block,
    Cluster,
    Device,
}

/// Bit 0: it writes. Bit 1: it is strong, and so may meet other strong accesses. Bit 2: it is an
/// atomic, or a landing. Bits 3 and 4: it is strong only within its cluster, or its block.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Kind(pub(super) u32);

impl Kind {
    pub const READ: Self = Self(0);
    pub const WRITE: Self = Self(1);
    /// The end of an asynchronous copy that reports to an `mbarrier`.
    pub const LANDING: Self = Self(5);
    /// The same, at its source, where that is in a peer's shared memory.
    pub const DEPARTURE: Self = Self(4);
    pub const ATOMIC: Self = Self(7);

    /// The same access, but strong in this scope, if there is one.
    pub fn within(self, scope: Option<Scope>) -> Self {
        match scope {
            None => self,
            Some(Scope::Device) => Self(self.0 | 2),
            Some(Scope::Cluster) => Self(self.0 | 10),
            Some(Scope::Block) => Self(self.0 | 18),
        }
    }

    #[inline(always)]
    pub fn writes(self) -> bool {
        self.0 & 1 != 0
    }

    #[inline(always)]
    pub fn is_strong(self) -> bool {
        self.0 & 2 != 0
    }

    #[inline(always)]
    pub fn scope(self) -> Option<Scope> {
        self.is_strong().then_some(match self.0 >> 3 {
            0 => Scope::Device,
            1 => Scope::Cluster,
            _ => Scope::Block,
        })
    }

    /// It is a landing or a departure, which no thread makes.
    #[inline(always)]
    pub fn is_of_barrier(self) -> bool {
        self.0 & 6 == 4
    }

    #[inline(always)]
    pub fn is_atomic(self) -> bool {
        self.0 & 7 == Self::ATOMIC.0
    }

    #[inline(always)]
    pub(super) fn is_plain_write(self) -> bool {
        self.0 & 3 == 1
    }

    /// It comes after the strong writes whose outcome it reads.
    #[inline(always)]
    pub(super) fn observes(self) -> bool {
        self.is_strong() && (self.is_atomic() || !self.writes())
    }

    /// Within one block.
    #[inline(always)]
    pub(super) fn stands_for(self, other: Self) -> bool {
        let is_alike = self.writes() == other.writes() && (self.observes() || !other.observes());
        self.is_plain_write() || (is_alike && self.scope() <= other.scope())
    }

    pub fn access(self) -> Access {
        match self {
            _ if self.is_atomic() => Access::Atomic,
            _ if self.writes() => Access::Write,
            _ => Access::Read,
        }
    }
}

/// The default, at time 0, is no access.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Record {
    /// By its own block's clock.
    pub time: u32,
    pub block: u32,
    /// From the lowest bit: the thread in 10, the kind in 5, and the line.
    facts: u32,
}

impl Record {
    /// For a landing, `thread` is the number of its `mbarrier`.
    #[inline(always)]
    pub(super) fn new(time: u32, block: u32, thread: usize, kind: Kind, line: u32) -> Self {
        Self { time, block, facts: thread as u32 | kind.0 << 10 | line << 15 }
    }

    /// The same access by another lane of the warp.
    #[inline(always)]
    pub fn by_lane(self, lane: usize) -> Self {
        Self { facts: (self.facts & !31) | lane as u32, ..self }
    }

    /// Of the same copy as this landing.
    pub fn departure(self) -> Self {
        Self::new(self.time, self.block, self.thread(), Kind::DEPARTURE, self.line())
    }

    #[inline(always)]
    pub fn thread(self) -> usize {
        self.facts as usize & 1023
    }

    #[inline(always)]
    pub fn warp(self) -> usize {
        self.thread() / 32
    }

    #[inline(always)]
    pub fn lane(self) -> usize {
        self.thread() % 32
    }

    #[inline(always)]
    pub fn kind(self) -> Kind {
        Kind(self.facts >> 10 & 31)
    }

    pub fn line(self) -> u32 {
        self.facts >> 15
    }

    #[inline(always)]
    pub fn is_in_warp_of(self, other: Self) -> bool {
        self.block == other.block && self.warp() == other.warp()
    }

    /// Both are strong, each in a scope that has the other's thread.
    #[inline(always)]
    pub(super) fn is_strong_with(self, other: Self, clusters: &Clusters) -> bool {
        match self.kind().scope().min(other.kind().scope()) {
            None => false,
            Some(Scope::Block) => self.block == other.block,
            Some(Scope::Cluster) => clusters.are_together(self.block, other.block),
            Some(Scope::Device) => true,
        }
    }

    /// They race, if they are at one place and nothing orders them.
    #[inline(always)]
    pub(super) fn conflicts_with(self, other: Self, clusters: &Clusters) -> bool {
        (self.kind().writes() || other.kind().writes()) && !self.is_strong_with(other, clusters)
    }
}
