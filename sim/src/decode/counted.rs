//! Finds the loops whose remaining turns can be counted ahead, and so skipped.
//!
//! Such a loop ends only by comparing integers that change by the same step in every turn. Adding
//! a multiple of their steps to its counters and pointers then moves it to a later turn.

use rustc_hash::FxHashMap;

use super::slots::{Slots, registers};
use crate::program::{Counted, Instruction, Op, Rows};
use crate::ptx::{Function, Operand, Statement};

/// How many statements a value is followed back through.
const REACH: u32 = 12;

pub struct Loop<'a> {
    function: &'a Function,
    /// From its first instruction to the [`Op::Loop`] that ends it.
    code: &'a [Instruction],
    start: u32,
    first_operation: u32,
    /// The statements in the loop that write each register.
    writers: FxHashMap<usize, Vec<usize>>,
    /// For each statement that a turn can't avoid, its first instruction.
    unavoidable: FxHashMap<usize, u32>,
}

impl<'a> Loop<'a> {
    /// `statements` are those of its blocks.
    pub fn new(
        function: &'a Function,
        statements: impl Iterator<Item = usize>,
        (start, code): (u32, &'a [Instruction]),
        first_operation: u32,
    ) -> Self {
        let mut writers = FxHashMap::<_, Vec<_>>::default();
        for at in statements {
            registers(&function.statements[at], |register, is_written| {
                if is_written {
                    writers.entry(register).or_default().push(at);
                }
            });
        }
        // What a forward branch jumps over may not run, and an inner loop runs several times.
        let mut is_avoidable = vec![false; code.len()];
        for (at, instruction) in code[..code.len() - 1].iter().enumerate() {
            let within =
                |pc: u32| Some(pc.checked_sub(start)? as usize).filter(|&to| to < code.len());
            let passed = match instruction.op {
                Op::Branch(to) => within(to).filter(|&to| to > at).map(|to| at + 1..to),
                Op::Loop { start, .. } => within(start).map(|from| from..at + 1),
                Op::Switch { .. } => Some(at..code.len()),
                _ => None,
            };
            is_avoidable[passed.unwrap_or_default()].fill(true);
        }
        let certain = (0..code.len()).rev().filter(|&at| !is_avoidable[at]);
        let unavoidable = certain
            .map(|at| ((code[at].operation - first_operation) as usize, start + at as u32))
            .collect();
        Self { function, code, start, first_operation, writers, unavoidable }
    }

    /// Also says whether each of its counters moves by a literal step.
    pub fn counted(&self, slots: &Slots) -> Option<(Counted, bool)> {
        let end = self.start + self.code.len() as u32;
        let mut comparisons = Vec::new();
        for (at, instruction) in self.code.iter().enumerate() {
            match &instruction.op {
                Op::Branch(to) if (self.start..end).contains(to) => {}
                Op::Branch(_) => {
                    // A branch with no guard is what remains when the one before it isn't taken.
                    let deciding =
                        &self.code[at.checked_sub(instruction.guard.is_none().into())?];
                    comparisons.push(self.comparison(deciding)?);
                }
                Op::Barrier(barrier) if barrier.threads.is_some() => return None,
                // Skipping turns would leave an `mbarrier` in another phase than the one awaited.
                Op::Async(step) if step.uses_a_barrier() => return None,
                Op::Switch { .. } | Op::Return | Op::Exit => return None,
                _ => {}
            }
        }
        let mut counters = Vec::from_iter(self.writers.keys().copied());
        counters.retain(|&register| self.is_counter(register));
        counters.sort_unstable();
        let rows = |register: usize| Rows {
            first: slots.of_register[register],
            count: self.function.registers[register].rows,
        };
        let is_literal = |pc: &u32| {
            let compared = &self.statement_of(&self.code[(pc - self.start) as usize]).operands[1..];
            compared.iter().any(|operand| self.has_literal_step(operand))
        };
        let is_literal = comparisons.iter().all(is_literal);
        let counters = counters.into_iter().map(rows).collect();
        Some((Counted { pcs: self.start..end, counters, comparisons }, is_literal))
    }

    fn statement_of(&self, instruction: &Instruction) -> &'a Statement {
        &self.function.statements[(instruction.operation - self.first_operation) as usize]
    }

    /// The instruction that sets a branch's guard, if it compares two steady integers.
    fn comparison(&self, branch: &Instruction) -> Option<u32> {
        let (at, statement) = self.only_writer(self.statement_of(branch).guard?.0)?;
        let is_plain = statement.name() == "setp"
            && is_integer(statement)
            && matches!(statement.operands[..], [Operand::Register(_), _, _]);
        let is_steady = || statement.operands[1..].iter().all(|it| self.is_steady(it, REACH));
        (is_plain && is_steady()).then(|| self.unavoidable.get(&at).copied())?
    }

    /// The one statement that writes a register, once in each turn.
    fn only_writer(&self, register: usize) -> Option<(usize, &'a Statement)> {
        let &[at] = &self.writers.get(&register)?[..] else { return None };
        let statement = &self.function.statements[at];
        (statement.guard.is_none() && self.unavoidable.contains_key(&at)).then_some((at, statement))
    }

    fn is_invariant(&self, operand: &Operand, reach: u32) -> bool {
        let register = match operand {
            Operand::Register(register) if self.writers.contains_key(register) => *register,
            Operand::Symbol(name) => {
                return !name.starts_with("%clock") && !name.starts_with("%globaltimer");
            }
            other => return !matches!(other, Operand::List(_) | Operand::Not(_)),
        };
        let Some((_, statement)) = self.only_writer(register).filter(|_| reach > 0) else {
            return false;
        };
        match statement.name() {
            "ld" => statement.opcode.starts_with("ld.param"),
            "mov" | "cvt" | "add" | "sub" | "mul" | "mad" | "shl" | "shr" | "div" | "neg" => {
                statement.operands[1..].iter().all(|it| self.is_invariant(it, reach / 2))
            }
            _ => false,
        }
    }

    /// Whether each turn adds the same amount to this register.
    fn is_counter(&self, register: usize) -> bool {
        let mut earlier = register;
        for _ in 0..REACH {
            let Some((_, statement)) = self.only_writer(earlier) else { return false };
            let is_step = |operand| is_integer(statement) && self.is_invariant(operand, REACH);
            earlier = match (statement.name(), &statement.operands[1..]) {
                ("mov", &[Operand::Register(from)]) => from,
                ("add" | "sub", [Operand::Register(from), step]) if is_step(step) => *from,
                ("add", [step, Operand::Register(from)]) if is_step(step) => *from,
                _ => return false,
            };
            if earlier == register {
                return true;
            }
        }
        false
    }

    /// Whether it changes by the same amount in each turn, which may be none.
    fn is_steady(&self, operand: &Operand, reach: u32) -> bool {
        if self.is_invariant(operand, REACH) {
            return true;
        }
        let &Operand::Register(register) = operand else { return false };
        let Some((_, statement)) = self.only_writer(register).filter(|_| reach > 0) else {
            return false;
        };
        let [is_steady, is_invariant] = [Self::is_steady, Self::is_invariant]
            .map(|test| move |operand: &Operand| test(self, operand, reach / 2));
        self.is_counter(register)
            || is_integer(statement)
                && match (statement.name(), &statement.operands[1..]) {
                    ("mov" | "cvt" | "add" | "sub", sources) => sources.iter().all(is_steady),
                    ("mul" | "shl", [a, b]) => is_steady(a) && is_invariant(b),
                    _ => false,
                }
    }

    fn has_literal_step(&self, operand: &Operand) -> bool {
        let &Operand::Register(register) = operand else { return false };
        self.only_writer(register).is_some_and(|(_, statement)| {
            matches!(statement.operands[..], [_, _, Operand::Integer(_)])
        })
    }
}

fn is_integer(statement: &Statement) -> bool {
    !statement.opcode.split('.').any(|part| part.starts_with('f') || part.starts_with("bf"))
}
