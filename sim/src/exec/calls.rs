//! Calls and returns.

use super::access::Data;
use super::warp::{Frame, Group};
use super::{Flow, Machine, Stop};
use crate::lanes::{first, mask_where};
use crate::program::{Call, Callee, Op, Rows};
use crate::{Cause, Error, Hardware, Use};

/// Frames here hold every virtual register, so they are far larger than a card's. They may take
/// this many rows, or so many for each byte of a card's stack.
const CALL_ROWS: u64 = 1 << 18;
const ROWS_PER_BYTE: u64 = 8;

impl Machine<'_, '_> {
    pub fn call(&mut self, call: &Call, group: &mut Group, data: &mut Data) -> Flow {
        let program = self.context.program;
        let index = match call.callee {
            Callee::Function(index) => index,
            Callee::Pointer(pointer) => {
                let pointer = Rows { first: pointer, count: 2 };
                self.use_value(pointer, Use::Address);
                let pointers = self.wide(pointer);
                let chosen = pointers[first(group.mask)];
                // The others come back to this instruction.
                self.warp.split(
                    group,
                    group.mask & mask_where(|lane| pointers[lane] != chosen),
                    group.pc,
                );
                self.mask = group.mask;
                program.callable.get(&chosen).copied().unwrap_or(usize::MAX)
            }
            Callee::Printf => {
                group.pc += 1;
                return self.printf(call, data);
            }
            Callee::Malloc => {
                group.pc += 1;
                return self.malloc(call);
            }
            Callee::Free => {
                group.pc += 1;
                return self.free(call);
            }
            Callee::Runtime(which) => {
                group.pc += 1;
                self.call_runtime(which, call);
                return Ok(());
            }
            Callee::AssertFailed => {
                let lane = first(group.mask);
                let condition = self.read_text(lane, self.wide(call.arguments[0])[lane], data)?;
                self.abort(
                    group,
                    Cause::Assert { condition: String::from_utf8_lossy(&condition).into() },
                );
                return Ok(());
            }
        };
        let Some(function) = program.functions.get(index).and_then(Option::as_ref) else {
            self.abort(group, Cause::Trap);
            return Ok(());
        };
        let base = self.frame.base + program.function(self.frame.function).rows as usize;
        let stack_bytes = self.frame.stack_bytes + u64::from(function.frame_bytes);
        self.check_stack(group, index, base, stack_bytes)?;
        self.warp.open_frame(base, function, group.mask, self.context.options.checks);
        for (argument, parameter) in call.arguments.iter().zip(&function.parameters) {
            self.copy(
                parameter.first.row(base),
                argument.first.row(self.frame.base),
                argument.count.min(parameter.count),
            );
        }
        group.callers.push((group.frame, group.pc));
        let (line, outer_line) = (self.line, self.outer_line());
        group.frame = Frame { function: index, base, line, outer_line, stack_bytes };
        group.pc = function.start;
        Ok(())
    }

    /// The result of a function that the driver supplies.
    pub fn give_back(&mut self, call: &Call, values: &[u64; 32]) {
        let Some(result) = call.result else { return };
        for word in 0..result.count.min(2) {
            self.set(result.first.plus(word), &values.map(|value| (value >> (32 * word)) as u32));
        }
    }

    /// The driver makes room for any frames that it can count beforehand, so on a card only
    /// recursion overflows the stack.
    fn check_stack(&mut self, group: &Group, callee: usize, base: usize, stack_bytes: u64) -> Flow {
        let (program, limit) = (self.context.program, self.context.launch.hardware.stack_bytes);
        let entry = program.function(program.entry);
        let own_bytes = Some(u64::from(entry.frame_bytes)).filter(|&bytes| bytes <= limit);
        let mut frames = group.callers.iter().map(|(frame, _)| frame).chain([&group.frame]);
        let overflows = own_bytes.unwrap_or(0) + stack_bytes > limit
            && frames.any(|frame| frame.function == callee);
        let rows = (base - self.context.constants.len()) as u64 - u64::from(entry.rows);
        let is_too_deep = rows + group.callers.len() as u64 > CALL_ROWS.max(ROWS_PER_BYTE * limit);
        if is_too_deep && !overflows && limit > Hardware::USUAL_STACK_BYTES {
            let what = "recursion this deep".into();
            return Err(Stop::Failed(Error::Unsupported { what, line: self.line }));
        }
        if overflows || is_too_deep {
            self.report_stop(group.mask, Cause::StackOverflow { limit });
            return Err(Stop::Halted);
        }
        Ok(())
    }

    pub fn return_from(&mut self, group: &mut Group) {
        let Some((caller, call_pc)) = group.callers.pop() else {
            self.note_exit(group.mask);
            return self.exit(group);
        };
        let program = self.context.program;
        if let (Op::Call(call), Some(from)) =
            (&program.code[call_pc as usize].op, program.function(self.frame.function).result)
            && let Some(to) = call.result
        {
            self.copy(
                to.first.row(caller.base),
                from.first.row(self.frame.base),
                to.count.min(from.count),
            );
        }
        (group.frame, group.pc) = (caller, call_pc + 1);
    }
}
