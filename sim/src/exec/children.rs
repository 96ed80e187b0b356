//! Launches from a kernel. They are only listed here, for whoever ran it to run once it has ended.
//!
//! Below its first frame, each thread has rows for its last error and for the launch that it is
//! making: the kernel, the configuration, and the buffer that it stores the arguments to.

use super::Machine;
use crate::address;
use crate::lanes::{blend, each, lanes};
use crate::program::{Call, LAUNCH_HEADER_ROWS, RuntimeCall};
use crate::{Cause, Child, Follows, Use};

const ERROR_ROW: usize = 0;
const CONFIGURATION_ROW: usize = 1;

/// CUDA's own numbers.
const INVALID_CONFIGURATION: u32 = 9;
const INVALID_DEVICE_FUNCTION: u32 = 98;
const TAIL_STREAM: u64 = 3;
const FIRE_AND_FORGET_STREAM: u64 = 4;
const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
const MAX_SHARED_BYTES: u32 = 48 << 10;

/// What a block has done with the device's runtime.
#[derive(Default)]
pub struct RuntimeUse {
    handles: u64,
    has_waited: bool,
    pub has_seen_error: bool,
}

impl Child {
    fn is_possible(&self) -> bool {
        let fits =
            |shape: [u32; 3], most: [u32; 3]| (0..3).all(|at| (1..=most[at]).contains(&shape[at]));
        fits(self.grid, MAX_GRID)
            && fits(self.block, MAX_BLOCK)
            && u128::from(self.block.iter().product::<u32>()) <= super::MAX_BLOCK_THREADS
            && self.shared_bytes <= MAX_SHARED_BYTES
    }
}

impl Machine<'_, '_> {
    pub fn call_runtime(&mut self, which: RuntimeCall, call: &Call) {
        let base = self.context.constants.len();
        let errors = self.warp.rows[base + ERROR_ROW];
        match which {
            RuntimeCall::Configure => {
                let mut row = base + CONFIGURATION_ROW;
                for argument in &call.arguments {
                    self.use_value(*argument, Use::Condition);
                    self.copy(row, argument.first.row(self.frame.base), argument.count);
                    row += argument.count as usize;
                }
                let buffer = address::of_local(None, 4 * (base + LAUNCH_HEADER_ROWS), 0);
                self.give_back(call, &[buffer; 32]);
            }
            RuntimeCall::Launch => {
                let (streams, mut codes) = (self.wide(call.arguments[1]), [0; 32]);
                for lane in lanes(self.mask) {
                    codes[lane] = self.launch(lane, streams[lane]);
                }
                self.set_errors(each(
                    |lane| if codes[lane] == 0 { errors[lane] } else { codes[lane] },
                ));
                self.give_back(call, &codes.map(u64::from));
            }
            RuntimeCall::NewHandle => {
                self.block.runtime.handles += 1;
                let first = 32 * self.block.runtime.handles;
                self.give_back(call, &each(|lane| first + lane as u64));
            }
            RuntimeCall::WaitForEvent => {
                self.block.runtime.has_waited = true;
                self.give_back(call, &[0; 32]);
            }
            RuntimeCall::SetError => self.set_errors(*self.row(call.arguments[0].first)),
            RuntimeCall::LastError { clears } => {
                self.block.runtime.has_seen_error |= lanes(self.mask).any(|lane| errors[lane] != 0);
                self.give_back(call, &errors.map(u64::from));
                if clears {
                    self.set_errors([0; 32]);
                }
            }
        }
    }

    fn set_errors(&mut self, codes: [u32; 32]) {
        blend(&mut self.warp.rows[self.context.constants.len() + ERROR_ROW], &codes, self.mask);
    }

    /// Returns the error that the lane gets, or 0.
    fn launch(&mut self, lane: usize, stream: u64) -> u32 {
        let (base, program) = (self.context.constants.len(), self.context.program);
        let [low, high, gx, gy, gz, bx, by, bz, shared_bytes] =
            std::array::from_fn(|at| self.warp.rows[base + CONFIGURATION_ROW + at][lane]);
        let Some(kernel) = program.kernels.get(&(u64::from(low) | u64::from(high) << 32)) else {
            return INVALID_DEVICE_FUNCTION;
        };
        let buffer = base + LAUNCH_HEADER_ROWS;
        // A larger one is a struct, which may have members that nothing uses.
        for scalar in kernel.parameters.iter().filter(|it| (4..=8).contains(&it.bytes)) {
            let mut taint = self.taint_at(buffer + scalar.offset / 4);
            taint.lanes &= 1 << lane;
            self.use_taint(taint, Use::Output);
        }
        let byte = |at: usize| self.warp.rows[buffer + at / 4][lane].to_le_bytes()[at % 4];
        let arguments = kernel
            .parameters
            .iter()
            .map(|it| (it.offset..it.offset + it.bytes).map(byte).collect());
        let mut child = Child {
            symbol: kernel.symbol.clone(),
            grid: [gx, gy, gz],
            block: [bx, by, bz],
            shared_bytes,
            arguments: arguments.collect(),
            maker: self.block.number,
            follows: match stream {
                TAIL_STREAM => Follows::All,
                FIRE_AND_FORGET_STREAM => Follows::Nothing,
                _ if self.block.runtime.has_waited => Follows::Block,
                _ => Follows::Stream(stream),
            },
            is_refused: false,
            line: self.line,
        };
        let mut pointers = child.arguments.iter().filter_map(|it| it[..].try_into().ok());
        if pointers.any(|bytes| self.is_private(u64::from_le_bytes(bytes))) {
            self.report_stop(1 << lane, Cause::PrivateArgument);
            return 0;
        }
        child.is_refused = !child.is_possible();
        let code = if child.is_refused { INVALID_CONFIGURATION } else { 0 };
        self.cluster.children.push(child);
        code
    }
}
