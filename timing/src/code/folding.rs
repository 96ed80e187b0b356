//! What the whole kernel shows about each register, and the operations that cost nothing.

use warpbook_sim::{Code, Operation, Value};

/// Of a vector of 16 bytes, the widest that shared memory serves.
const MOST_ZERO_BITS: u32 = 4;

pub struct Facts<'a> {
    pub code: &'a Code,
    /// For each operation: it becomes part of the one that uses its result, or it takes one in.
    is_folded: Vec<bool>,
    has_absorbed: Vec<bool>,
    is_in_a_loop: Vec<bool>,
    /// For each register.
    is_loaded: Vec<bool>,
    zero_bits: Vec<u32>,
}

impl<'a> Facts<'a> {
    pub fn new(code: &'a Code) -> Self {
        let mut readers = vec![Vec::new(); code.registers as usize];
        let mut writers = vec![0; code.registers as usize];
        for (at, operation) in code.operations.iter().enumerate() {
            operation.reads().for_each(|register| readers[register as usize].push(at));
            operation.results.iter().for_each(|&register| writers[register as usize] += 1);
        }
        let mut is_folded = vec![false; code.operations.len()];
        let mut has_absorbed = is_folded.clone();
        for (at, operation) in code.operations.iter().enumerate() {
            let &[result] = &operation.results[..] else { continue };
            let readers = &readers[result as usize];
            let takes_it = |&reader: &usize| {
                !has_absorbed[reader] && absorbs(&code.operations[reader], operation, readers.len())
            };
            if writers[result as usize] == 1
                && !has_absorbed[at]
                && !touches_memory(operation)
                && readers.iter().all(takes_it)
            {
                is_folded[at] = true;
                readers.iter().for_each(|&reader| has_absorbed[reader] = true);
            }
        }
        let is_data = |operation: &Operation| {
            matches!(operation.name(), "ld" | "atom") && !operation.has(&["param"])
        };
        let (is_loaded, zero_bits) = (code.following_from(is_data), zero_bits(code));
        let mut is_in_a_loop = vec![false; code.operations.len()];
        for (end, operation) in code.operations.iter().enumerate() {
            if let Some(start) = operation.target.filter(|&start| start as usize <= end) {
                is_in_a_loop[start as usize..end].fill(true);
            }
        }
        Self { code, is_folded, has_absorbed, is_in_a_loop, is_loaded, zero_bits }
    }

    pub fn is_in_a_loop(&self, operation: u32) -> bool {
        self.is_in_a_loop[operation as usize]
    }

    pub fn is_folded(&self, operation: u32) -> bool {
        self.is_folded[operation as usize]
    }

    pub fn has_absorbed(&self, operation: u32) -> bool {
        self.has_absorbed[operation as usize]
    }

    pub fn is_loaded(&self, value: &Value) -> bool {
        value.register().is_some_and(|register| self.is_loaded[register as usize])
    }

    /// The largest power of two, up to 16, that the value is sure to be a multiple of.
    pub fn alignment(&self, value: &Value) -> u32 {
        1 << bits_of(value, &self.zero_bits)
    }
}

fn touches_memory(operation: &Operation) -> bool {
    operation.address.is_some() || matches!(operation.name(), "shfl" | "bar" | "barrier" | "call")
}

pub fn is_float(operation: &Operation) -> bool {
    operation.has(&["f32", "f64", "f16", "f16x2", "bf16", "bf16x2"])
}

/// Whether a card has one instruction for both. `uses` is how many use the earlier one's result.
fn absorbs(later: &Operation, earlier: &Operation, uses: usize) -> bool {
    let are_integer = !is_float(later) && !is_float(earlier);
    match (earlier.name(), later.name()) {
        ("mul", "add") if earlier.has(&["hi", "s64", "u64"]) => false,
        ("mul" | "shl", "add") if are_integer => uses == 1 || !earlier.has(&["lo"]),
        ("add" | "sub", "add" | "sub") => are_integer && uses == 1,
        ("and" | "or" | "xor" | "not", "and" | "or" | "xor") => uses == 1,
        ("and", "setp") => uses == 1 && later.sources.contains(&Value::Integer(0)),
        // Only a product with no rounding mode may be fused.
        ("mul", "add" | "sub") => uses == 1 && !earlier.has(&["rn"]) && !later.has(&["rn"]),
        _ => false,
    }
}

fn bits_of(value: &Value, zero_bits: &[u32]) -> u32 {
    match value {
        Value::Register(register) => zero_bits[*register as usize],
        Value::Integer(integer) => integer.trailing_zeros().min(MOST_ZERO_BITS),
        Value::Symbol(name) if !name.starts_with('%') => MOST_ZERO_BITS,
        _ => 0,
    }
}

/// For each register, how many of its low bits are always zero.
fn zero_bits(code: &Code) -> Vec<u32> {
    let mut bits = vec![MOST_ZERO_BITS; code.registers as usize];
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for operation in &code.operations {
            let of = |value| bits_of(value, &bits);
            let known = match (operation.name(), &operation.sources[..]) {
                _ if is_float(operation) || operation.has(&["hi"]) => 0,
                ("mov" | "cvt" | "cvta" | "neg", [a]) => of(a),
                ("add" | "sub" | "or" | "xor", [a, b]) | ("selp", [a, b, _]) => of(a).min(of(b)),
                ("and", [a, b]) => of(a).max(of(b)),
                ("mul", [a, b]) => of(a) + of(b),
                ("mad", [a, b, c]) => (of(a) + of(b)).min(of(c)),
                ("shl", [a, Value::Integer(by)]) => of(a) + (*by).clamp(0, 64) as u32,
                _ => 0,
            };
            for &result in &operation.results {
                has_changed |= known < bits[result as usize];
                bits[result as usize] = bits[result as usize].min(known);
            }
        }
    }
    bits
}
