//! The tensor cores' instructions, and their operands.

use super::{Address, Rows, Slot};
use crate::alu::Type;
use crate::lanes::each;

/// An instruction that all 32 lanes execute as one.
#[expect(clippy::large_enum_variant, reason = "it is boxed as a whole")]
pub enum Matrix {
    /// `wmma.load` and `wmma.store`
    Move {
        is_store: bool,
        address: Address,
        stride: Slot,
        inner_is_contiguous: bool,
        fragment: Fragment,
    },
    /// `ldmatrix` and `stmatrix`
    Tiles {
        is_store: bool,
        address: Address,
        transposed: bool,
        tiles: Vec<Slot>,
    },
    Transpose {
        to: Slot,
        from: Slot,
    },
    /// `d = a × b + c`
    Multiply {
        a: Fragment,
        b: Fragment,
        c: Fragment,
        d: Fragment,
        saturates: bool,
        /// Its operands are `wmma::fragment`s in the source, and not plain registers.
        is_wmma: bool,
    },
    Warpgroup(Warpgroup),
    /// `tensormap.cp_fenceproxy`
    CopyMap {
        to: Address,
        from: Address,
    },
}

/// A warp's part in a `wgmma` instruction.
pub enum Warpgroup {
    Fence,
    Multiply(Product),
    Commit,
    /// Until at most this many groups are running.
    Wait(usize),
}

/// `sums = a × b`, with 64 rows, and 32 bytes along K.
pub struct Product {
    pub factors: [(Factor, Type); 2],
    pub sums: Vec<Slot>,
    /// The same, by [`SumsUse`]'s numbers. Empty in `-G` code, which stores every sum at once.
    pub sum_registers: Vec<usize>,
    pub sum: Type,
    pub columns: usize,
    /// A predicate: the product is added to what the sums held.
    pub adds: Slot,
    pub negates: bool,
    pub saturates: bool,
}

#[derive(Clone, Copy)]
pub enum Factor {
    Registers([Slot; 4]),
    Shared { descriptor: Rows, is_transposed: bool },
}

/// A matrix spread over a warp's registers. Its inner dimension is K for A and B, and N for C.
#[derive(Clone)]
pub struct Fragment {
    pub element: Type,
    pub outer: usize,
    pub inner: usize,
    /// How many neighbours along the inner dimension a lane holds together.
    pub run: usize,
    /// Any past those that the matrix needs repeat the earlier ones.
    pub words: Vec<Slot>,
    /// The outer and inner index of each run's first element, for each lane.
    pub runs: Vec<[[u8; 2]; 32]>,
    /// Where each element lies in row-major order, listed as the registers hold them.
    pub positions: Vec<u16>,
}

impl Fragment {
    /// A matrix is cut into tiles of 8 by 4 runs, and each lane holds one run of each tile. That is
    /// the layout which PTX documents for `mma`. For `wmma` any layout is allowed.
    pub fn new(
        [outer, inner, run]: [usize; 3],
        is_b: bool,
        element: Type,
        words: Vec<Slot>,
    ) -> Option<Self> {
        let (down, across) = (outer / 8, inner / (4 * run));
        let needed_words = outer * inner * element.bytes() / 128;
        if down * across * run * 32 != outer * inner
            || needed_words == 0
            || words.len() < needed_words
            || element.is_pair()
        {
            return None;
        }
        let runs: Vec<[[u8; 2]; 32]> = (0..down * across)
            .map(
                |tile| {
                    if is_b { (tile / across, tile % across) } else { (tile % down, tile / down) }
                },
            )
            .map(|(tile_row, tile_column)| {
                each(|lane| {
                    [8 * tile_row + lane / 4, run * (4 * tile_column + lane % 4)].map(|at| at as u8)
                })
            })
            .collect();
        let per_word = (4 / element.bytes()).max(1);
        let position = |index: usize| {
            let (held, lane) =
                (index / (32 * per_word) * per_word + index % per_word, index / per_word % 32);
            let [at_outer, at_inner] = runs[held / run][lane].map(usize::from);
            let at_inner = at_inner + held % run;
            (if is_b { at_inner * outer + at_outer } else { at_outer * inner + at_inner }) as u16
        };
        let positions = (0..outer * inner).map(position).collect();
        Some(Self { element, outer, inner, run, words, runs, positions })
    }

    /// How many of its words the matrix needs. Word `n` of the others repeats `n %` this.
    pub fn distinct_words(&self) -> usize {
        self.positions.len() * self.element.bytes() / 128
    }
}
