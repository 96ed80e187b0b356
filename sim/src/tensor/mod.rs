//! What the tensor cores' instructions do to values, apart from any engine and its checks.
//!
//! Products are added in order along K, rounding to nearest, so every machine gives the same bits.
//!
//! The unit of a factor is a tile of eight lines of 16 bytes, where a line is a row of A or a column
//! of B. That is one register of a fragment, four lanes to a line, and also eight of `wgmma`'s chunks.

mod doubles;
mod factor;
mod mma;
mod moves;
mod sums;
#[cfg(test)]
mod tests;
mod vectors;
mod wgmma;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use mma::{MAX_SUM_WORDS, multiply};
pub use moves::{Layout, load_fragment, load_tile, store_fragment, store_tile, transpose};
pub use wgmma::{Chunks, WARP_ROWS, accumulate, chunk_offsets, chunks_of_registers};
