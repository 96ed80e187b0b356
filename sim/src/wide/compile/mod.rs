//! Compiles a [`Program`], for one launch, to steps that each serve a whole block.
//!
//! Calls are inlined, so every row of every frame is one register. Results go to temporaries, and
//! only [`Op::Copy`] writes a row, so nothing else need spare the threads that are elsewhere.

mod arithmetic;
mod flatten;
mod memory;
mod outputs;
mod tensor;
mod tidy;
mod translate;

use std::ops::Range;

use fixedbitset::FixedBitSet;

use crate::address::{self, Target};
use crate::alu::{Combine, Kernel};
use crate::program::{ExchangeKind, Fragment, Product, Special, Vote};
use crate::{Checks, Launch, Program};

/// The frames' rows, then [`Routine::fixed`], then the temporaries.
pub type Register = u32;

pub struct Routine<'a> {
    pub steps: Vec<Step<'a>>,
    /// The line of each.
    pub lines: Vec<u32>,
    pub rows: usize,
    pub fixed: Vec<Fixed>,
    pub registers: usize,
    /// So an atomic whose result is read may pass on what another thread wrote.
    pub has_fence: bool,
    /// See [`outputs`].
    pub stored_to: Vec<u64>,
    /// For each step at which threads can wait: which of `live` applies.
    live_at: Vec<u32>,
    /// The rows whose values are still to be read.
    live: Vec<FixedBitSet>,
    /// For each inlined call: the rows that a pointer can reach.
    pub scopes: Vec<Vec<Range<Register>>>,
}

/// A register that no step writes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Fixed {
    Bits(u32),
    Unset,
    Special(Special),
}

pub struct Step<'a> {
    pub op: Op<'a>,
    pub results: Vec<Register>,
    pub sources: Vec<Register>,
}

/// A target is a step's number. While the steps are being made, it is a label's.
// With a plain tag, finding a step's code takes no arithmetic.
#[repr(u8)]
pub enum Op<'a> {
    Copy {
        is_last_use: bool,
    },
    /// These two have four sources.
    Add(&'a Kernel),
    Compute(&'a Kernel),
    /// These two have a low and a high half for each of four.
    AddLong(&'a Kernel),
    ComputeLong(&'a Kernel),
    /// A `mad.wide`, whose sources are as theirs. Most addresses come of one.
    Index {
        kernel: &'a Kernel,
        is_signed: bool,
    },
    /// The first two sources of these three are the address.
    Load(Access),
    Store(Access),
    Atomic(Access, Combine),
    /// Its sources are the members, the value's halves, and the controls.
    Exchange(ExchangeKind),
    /// The source's end of a `cp.async`. Its third source is the bytes that are to be read.
    LoadIfPresent {
        access: Access,
        masks_off: bool,
    },
    Tensor(Box<Tensor<'a>>),
    ActiveMask,
    /// Its sources are the halves of the format's address, and of the arguments'.
    Print {
        scope: usize,
    },
    /// Until the `Widen` at `end`, only the threads whose predicate is as wanted take part.
    Narrow {
        wanted: bool,
        end: u32,
    },
    Widen,
    Label(u32),
    Jump(u32),
    JumpIf {
        wanted: bool,
        target: u32,
    },
    Loop {
        start: u32,
        has_barrier: bool,
    },
    Switch(Vec<u32>),
    Barrier(Option<Vote>),
    Exit,
    ExitIf {
        wanted: bool,
    },
    /// Only the interpreter can do this.
    GiveUp,
}

/// The slots that it reads are the numbers of its step's sources.
pub enum Tensor<'a> {
    Multiply {
        factors: [Fragment; 3],
        sums: &'a Fragment,
        saturates: bool,
    },
    /// Its sources are the address, the stride, and any words to store.
    Move {
        access: Access,
        is_store: bool,
        inner_is_contiguous: bool,
        fragment: &'a Fragment,
    },
    Tiles {
        access: Access,
        is_store: bool,
        is_transposed: bool,
    },
    Product(Product),
    /// It only brings each warp's lanes together.
    Meet,
}

impl Tensor<'_> {
    /// A `Move` has this many more results, to work in.
    pub const SCRATCH: usize = 2;
}

#[derive(Clone, Copy)]
pub struct Access {
    pub offset: i64,
    /// As [`address::window`] gives it.
    pub window: (u64, u64),
    pub bytes: u32,
    pub is_strong: bool,
    /// It is strong only within its block or cluster.
    pub is_narrow: bool,
    /// One of [`Routine::scopes`], if it may reach local memory.
    pub scope: Option<usize>,
}

impl Access {
    #[inline(always)]
    pub fn address(&self, base: u64) -> u64 {
        base.wrapping_add_signed(self.offset) & self.window.0 | self.window.1
    }
}

impl<'a> Routine<'a> {
    /// `None` if it is too large. `constants` are the program's, with the launch's arguments.
    pub fn new(
        program: &'a Program,
        launch: &Launch,
        constants: &[u32],
        checks: Checks,
    ) -> Option<Self> {
        let flat = flatten::flatten(program)?;
        tidy::tidy(translate::translate(program, launch, constants, checks, flat)?)
    }

    #[inline(always)]
    pub fn is_live(&self, row: Register, step: u32) -> bool {
        self.live[self.live_at[step as usize] as usize].contains(row as usize)
    }
}

/// The byte of the stack that a sound access to local memory starts at.
#[inline(always)]
pub fn local_byte(
    program: &Program,
    scope: &[Range<Register>],
    address: u64,
    bytes: u32,
) -> Option<usize> {
    let (Target::Local(variable), bits) = address::resolve(address) else { return None };
    let (byte, bytes) = (usize::try_from(address::offset(address, bits)).ok()?, bytes as usize);
    let mut skew = 0;
    if let Some(variable) = variable {
        let place = program.locals.get(variable)?.place;
        let start = address::frame_of(address) + place.offset;
        (start <= byte && byte + bytes <= start + place.bytes).then_some(())?;
        // The optimiser keeps a local array in registers, so where `-G` puts it doesn't count.
        skew = start & 12;
    }
    let is_reachable = |rows: &Range<Register>| {
        4 * rows.start as usize <= byte && byte + bytes <= 4 * rows.end as usize
    };
    let is_aligned = byte & (bytes - 1) == 0 || (byte - skew) & (bytes - 1) == 0;
    (is_aligned && scope.iter().any(is_reachable)).then_some(byte)
}
