//! The statuses that the libraries return in place of CUDA's error codes.

use crate::runtime::errors::Code;

#[derive(Clone, Copy)]
pub enum Library {
    Cublas,
    Curand,
    Driver,
}

impl Library {
    pub fn of(function: &str) -> Option<Self> {
        if function.strip_prefix("cu").is_some_and(|rest| rest.starts_with(char::is_uppercase)) {
            return Some(Self::Driver);
        }
        let known = [("cublas", Self::Cublas), ("curand", Self::Curand)];
        known.into_iter().find(|(prefix, _)| function.starts_with(prefix)).map(|(_, own)| own)
    }

    pub fn status_for(self, code: Code) -> u64 {
        match (self, code) {
            (Self::Cublas, Code::InvalidResourceHandle) => 1,
            (Self::Cublas, Code::InvalidValue | Code::InvalidPitchValue) => 7,
            (Self::Cublas, Code::NotSupported) => 15,
            (Self::Cublas, _) => 13,
            (Self::Curand, Code::InvalidResourceHandle) => 101,
            // Its only such failure is an odd count of normal values.
            (Self::Curand, Code::InvalidConfiguration) => 105,
            (Self::Curand, Code::InvalidValue) => 104,
            (Self::Curand, _) => 202,
            (Self::Driver, _) => 1,
        }
    }
}

/// The name and the description of a `cublasStatus_t`.
pub fn cublas_words(status: u32) -> [&'static str; 2] {
    match status {
        0 => ["CUBLAS_STATUS_SUCCESS", "success"],
        1 => ["CUBLAS_STATUS_NOT_INITIALIZED", "the library was not initialized"],
        3 => ["CUBLAS_STATUS_ALLOC_FAILED", "the resource allocation failed"],
        7 => [
            "CUBLAS_STATUS_INVALID_VALUE",
            "an unsupported value or parameter was passed to the function",
        ],
        8 => ["CUBLAS_STATUS_ARCH_MISMATCH", "the device lacks a feature that the function needs"],
        11 => ["CUBLAS_STATUS_MAPPING_ERROR", "an access to GPU memory space failed"],
        13 => ["CUBLAS_STATUS_EXECUTION_FAILED", "the function failed to launch on the GPU"],
        14 => ["CUBLAS_STATUS_INTERNAL_ERROR", "an internal operation failed"],
        15 => ["CUBLAS_STATUS_NOT_SUPPORTED", "the requested functionality is not supported"],
        16 => ["CUBLAS_STATUS_LICENSE_ERROR", "the license check failed"],
        _ => ["unknown status"; 2],
    }
}
