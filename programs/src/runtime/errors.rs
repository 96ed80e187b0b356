//! How a call fails.

use std::ffi::{CStr, c_char};
use std::io;
use std::path::Path;

use warpbook_gpu::sim;

pub type Outcome<T = ()> = Result<T, Failure>;

/// CUDA's own numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Code {
    InvalidValue = 1,
    MemoryAllocation = 2,
    InvalidConfiguration = 9,
    InvalidPitchValue = 12,
    InvalidSymbol = 13,
    InvalidChannelDescriptor = 20,
    InvalidMemcpyDirection = 21,
    InvalidFilterSetting = 26,
    InvalidNormSetting = 27,
    InvalidDeviceFunction = 98,
    InvalidDevice = 101,
    UnsupportedLimit = 215,
    InvalidResourceHandle = 400,
    IllegalState = 401,
    NotReady = 600,
    IllegalAddress = 700,
    LaunchOutOfResources = 701,
    PeerAccessAlreadyEnabled = 704,
    PeerAccessNotEnabled = 705,
    Assert = 710,
    HostMemoryAlreadyRegistered = 712,
    HostMemoryNotRegistered = 713,
    MisalignedAddress = 716,
    LaunchFailure = 719,
    CooperativeLaunchTooLarge = 720,
    NotSupported = 801,
    StreamCaptureUnsupported = 900,
    StreamCaptureInvalidated = 901,
    StreamCaptureMerge = 902,
    StreamCaptureUnmatched = 903,
    StreamCaptureUnjoined = 904,
    StreamCaptureIsolation = 905,
    StreamCaptureImplicit = 906,
    CapturedEvent = 907,
    GraphExecUpdateFailure = 910,
    InvalidClusterSize = 912,
}

pub enum Failure {
    /// An error whose cause has been reported already.
    Code(Code),
    /// A query's answer, which is no error.
    NotReady,
    /// `what` continues a sentence that starts with the function's name: "was given a null pointer".
    Misuse { code: Code, what: String, advice: &'static str },
    /// Ends the program. `line` is a line of the kernels' listing, or 0 to blame the host's call.
    Unsupported { what: String, line: u32 },
    /// The program is gone.
    Gone,
}

pub fn misuse<T>(code: Code, what: impl Into<String>, advice: &'static str) -> Outcome<T> {
    Err(Failure::Misuse { code, what: what.into(), advice })
}

pub const HANDLE_ADVICE: &str = "Create it first, and destroy it after its last use.";

/// What a handle was looked up as. `what` is as in "an event".
pub fn existing<T>(found: Option<T>, code: Code, what: &str) -> Outcome<T> {
    let missing = || format!("was given {what} that doesn't exist");
    found.map_or_else(|| misuse(code, missing(), HANDLE_ADVICE), Ok)
}

pub fn unsupported(what: impl Into<String>) -> Failure {
    Failure::Unsupported { what: what.into(), line: 0 }
}

impl From<io::Error> for Failure {
    fn from(_: io::Error) -> Self {
        Self::Gone
    }
}

impl From<sim::Error> for Failure {
    fn from(error: sim::Error) -> Self {
        match error {
            sim::Error::Unsupported { what, line } => Self::Unsupported { what, line },
            sim::Error::Refused(why) => unsupported(format!("this launch: {why}")),
            sim::Error::Cancelled => Self::Gone,
        }
    }
}

/// The two texts that CUDA has for an error's code.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Wording {
    /// Such as "cudaErrorInvalidValue".
    Name,
    /// Such as "invalid argument".
    Description,
}

/// Asks NVIDIA's `libcudart`, which needs no driver for this.
///
/// # Safety
/// Any library at `cudart` must be that one, because loading a library runs its code.
pub unsafe fn words_for(cudart: &Path, wording: Wording, code: u32) -> Option<String> {
    let function = match wording {
        Wording::Name => "cudaGetErrorName",
        Wording::Description => "cudaGetErrorString",
    };
    // SAFETY: both functions have this type, and return a C string that lasts while the library is
    // loaded.
    unsafe {
        let library = libloading::Library::new(cudart).ok()?;
        let words = library.get::<extern "C" fn(u32) -> *const c_char>(function).ok()?;
        Some(CStr::from_ptr(words(code)).to_string_lossy().into())
    }
}
