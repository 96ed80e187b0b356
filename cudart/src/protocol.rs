//! What a program and its runtime process say to each other, in native 64-bit words.
//!
//! A call is the length of a name, the calling thread, [`ARGUMENTS`] words, and the name. The
//! runtime then gives orders of three words each, until one returns. Every other order is answered
//! with one word, which follows any bytes.

/// Names the `warpbook` binary. Without it, `PATH` is searched.
pub const BINARY_VARIABLE: &core::ffi::CStr = c"WARPBOOK_BINARY";
/// Names the file that a notebook reads reports from.
pub const REPORTS_VARIABLE: &core::ffi::CStr = c"WARPBOOK_REPORTS";

/// The most that any function takes, when its structs are counted in words.
pub const ARGUMENTS: usize = 8;
/// The most that a cuBLAS function takes. Its call holds their address.
pub const LONG_ARGUMENTS: usize = 23;
pub const FRAMES: usize = 24;
pub const PATH_BYTES: usize = 4096;
/// Where the simulator places a program's allocations.
pub const ALLOCATIONS: core::ops::Range<u64> = 0x1000 << 32..0x5000 << 32;

/// Where a [`PRINT`] goes.
pub const STDOUT: u64 = 1;
pub const STDERR: u64 = 2;

/// What follows a segmentation fault: a crash, another try, or one after which the runtime is told.
pub const CRASH: u64 = 0;
pub const GO_ON: u64 = 1;
pub const STEP: u64 = 2;

/// A value.
pub const RETURN: u64 = 0;
/// Once the program has called this function with this argument, it returns 0.
pub const CALL_AND_RETURN: u64 = 1;
/// As [`CALL_AND_RETURN`], for a function that takes a stream and a status first.
pub const NOTIFY_AND_RETURN: u64 = 2;
/// As [`CALL_AND_RETURN`], but the program then makes the call "callbackReturned", and returns what that does.
pub const CALL_AND_RESUME: u64 = 3;
/// An address and a length. Answered with the bytes, and how many of them could be read.
pub const READ: u64 = 4;
/// An address and a length, and the bytes. Answered with how many could be written.
pub const WRITE: u64 = 5;
/// The address of a C string. Answered with its length.
pub const MEASURE: u64 = 6;
/// A length. Answered with the address of that much memory, which is never freed.
pub const ALLOCATE: u64 = 7;
/// An address and a length, and the path of a file to share there. Answered with 1 if it is.
pub const MAP: u64 = 8;
pub const UNMAP: u64 = 9;
/// An address and a length, which the program must not touch until it is revealed. This and
/// the next two are answered with 0 if they worked.
pub const HIDE: u64 = 10;
/// An address and a length, which the program may only read.
pub const FREEZE: u64 = 11;
/// An address and a length. With neither, nothing is hidden or frozen any more.
pub const REVEAL: u64 = 12;
/// [`STDOUT`] or [`STDERR`] and a length, and the bytes.
pub const PRINT: u64 = 13;
/// Answered with [`FRAMES`] return addresses, and how many are real.
pub const TRACE: u64 = 14;
/// An address. Answered with the path of the file that it was loaded from, and that file's base.
pub const LOCATE: u64 = 15;
/// The status to end with, at once.
pub const EXIT: u64 = 16;
