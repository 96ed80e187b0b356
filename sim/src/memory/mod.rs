//! Where a kernel's bytes live.

mod copying;
mod global;
mod pages;
mod storage;
mod touched;

pub use copying::working_copy;
pub use global::Global;
pub use pages::{Deferred, PAGE_BYTES, Pages};
pub use storage::Storage;

pub const MAX_ACCESS_WORDS: usize = 8;
