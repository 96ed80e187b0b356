//! The functions that a kernel calls and the driver supplies.

use super::Decoder;
use crate::address;
use crate::program::{Callee, LAUNCH_HEADER_ROWS, Launchable, RuntimeCall};

impl Decoder<'_> {
    /// `sizes` has the rows of each argument.
    pub fn service(&mut self, symbol: &str, sizes: &[u32]) -> Option<Callee> {
        let callee = match (symbol, sizes) {
            ("vprintf", [2, 2]) => Callee::Printf,
            ("__assertfail", [2, 2, 1, ..]) => Callee::AssertFailed,
            // Each allocation's address has more alignment than can be asked for.
            ("malloc", [2]) | ("__cuda_syscall_aligned_malloc", [2, 2]) => Callee::Malloc,
            ("free", [2]) => Callee::Free,
            _ => Callee::Runtime(runtime_call(symbol, sizes)?),
        };
        match callee {
            Callee::Malloc | Callee::Free => self.program.changes_heap = true,
            Callee::Runtime(_) if self.program.launch_rows == 0 => self.list_kernels(),
            _ => {}
        }
        Some(callee)
    }

    fn list_kernels(&mut self) {
        let mut most_bytes = 0;
        for kernel in self.module.functions.iter().filter(|function| function.is_entry) {
            let parameters = Vec::from_iter(kernel.parameters.iter().map(|&it| kernel.locals[it]));
            let bytes = parameters.last().map_or(0, |last| last.offset + last.bytes);
            if bytes <= super::MAX_PARAMETER_BYTES {
                most_bytes = most_bytes.max(bytes);
                let launchable = Launchable { symbol: kernel.symbol.clone(), parameters };
                self.program.kernels.insert(address::of_function(&kernel.symbol), launchable);
            }
        }
        self.program.launch_rows = LAUNCH_HEADER_ROWS + most_bytes.next_multiple_of(16) / 4;
    }
}

/// The rest of the device's runtime is PTX that a program is linked with.
fn runtime_call(symbol: &str, sizes: &[u32]) -> Option<RuntimeCall> {
    Some(match (symbol, sizes) {
        ("__cudaCDP2GetParameterBufferV2", [2, 3, 3, 1]) => RuntimeCall::Configure,
        ("__cudaCDP2LaunchDeviceV2" | "__cudaCDP2LaunchDeviceV2_ptsz", [2, 2]) => {
            RuntimeCall::Launch
        }
        ("__cudaCDP2GetLastError", []) => RuntimeCall::LastError { clears: true },
        ("__cudaCDP2PeekAtLastError", []) => RuntimeCall::LastError { clears: false },
        ("__cudaCDP2StreamWaitEvent", [2, 2, 1]) => RuntimeCall::WaitForEvent,
        ("warpbook_new_handle", []) => RuntimeCall::NewHandle,
        ("warpbook_set_error", [1]) => RuntimeCall::SetError,
        _ => return None,
    })
}
