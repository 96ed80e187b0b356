//! A kernel's PTX, described for whoever reads a [`crate::Recording`] of it.

use std::ops::Range;

/// The kernel and the functions that it calls, end to end, each in the order of its text.
#[derive(Debug, Default)]
pub struct Code {
    pub operations: Vec<Operation>,
    /// Runs of operations that are entered only at their start. A barrier or a call ends one.
    pub segments: Vec<Range<u32>>,
    /// Every function's registers have numbers of their own, below this one.
    pub registers: u32,
}

/// One PTX statement.
#[derive(Debug, Clone, Default)]
pub struct Operation {
    pub opcode: String,
    /// In the cell; 0 if its function lies outside it.
    pub line: u32,
    pub guard: Option<u32>,
    pub results: Vec<u32>,
    /// Its addresses' bases are among them.
    pub sources: Vec<Value>,
    /// The base and the offset of its last address.
    pub address: Option<(Value, i64)>,
    /// The operation that a branch leads to.
    pub target: Option<u32>,
    /// For a branch back to the start of a loop that the assembler is free to unroll: one that
    /// counts by a fixed step, and has no `nounroll` pragma.
    pub can_unroll: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Value {
    Register(u32),
    Integer(i64),
    /// The address of a variable, or a special register such as `%tid.x`.
    Symbol(String),
    /// A floating-point literal, a parameter or a local array's address.
    Fixed,
}

impl Operation {
    pub fn name(&self) -> &str {
        self.opcode.split('.').next().unwrap_or_default()
    }

    /// Whether a part of its opcode, such as `shared` or `f32`, is one of these.
    pub fn has(&self, parts: &[&str]) -> bool {
        self.opcode.split(['.', ':']).skip(1).any(|part| parts.contains(&part))
    }

    /// The registers that it reads, its guard included.
    pub fn reads(&self) -> impl Iterator<Item = u32> {
        self.sources.iter().filter_map(Value::register).chain(self.guard)
    }
}

impl Value {
    pub fn register(&self) -> Option<u32> {
        if let Self::Register(register) = *self { Some(register) } else { None }
    }
}

impl Code {
    pub fn uses(&self, name: &str) -> bool {
        self.operations.iter().any(|operation| operation.name() == name)
    }

    /// A wait on a `cuda::barrier` reads the global timer, to choose how long to sleep.
    pub fn times_only_its_waits(&self) -> bool {
        let mut values = self.operations.iter().flat_map(|operation| &operation.sources);
        self.uses("mbarrier")
            && self.uses("nanosleep")
            && !values.any(|it| matches!(it, Value::Symbol(name) if name.starts_with("%clock")))
    }

    /// For each register, whether its value can follow from the result of such an operation.
    pub fn following_from(&self, is_origin: impl Fn(&Operation) -> bool) -> Vec<bool> {
        let mut readers = vec![Vec::new(); self.registers as usize];
        for operation in &self.operations {
            operation.reads().for_each(|register| readers[register as usize].push(operation));
        }
        let mut follows = vec![false; self.registers as usize];
        let mut pending = Vec::from_iter(self.operations.iter().filter(|it| is_origin(it)));
        while let Some(operation) = pending.pop() {
            for &result in &operation.results {
                if !std::mem::replace(&mut follows[result as usize], true) {
                    pending.extend(&readers[result as usize]);
                }
            }
        }
        follows
    }
}
