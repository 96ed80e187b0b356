//! The machine instructions that each PTX operation becomes.
//!
//! Rates are from the CUDA Programming Guide's table of throughputs. The lengths of sequences, such
//! as division's, are from `nvdisasm`, and leave out the paths for unusual operands.

use warpbook_sim::{Operation, Value};

use super::folding::{Facts, is_float};
use super::{Access, Action, Arithmetic, Atomic, Kind, Pipe, Registers, Series};
use crate::card::{Card, SCHEDULERS};
use crate::prediction::{Cause, Unknown};

/// On each multiprocessor, from Volta on.
const INTEGER_LANES: f64 = 64.0;
const SPECIAL_LANES: f64 = 16.0;
/// The multiply-adds of the largest `mma` on 16-bit values, into which a `wmma.mma` is cut.
const MMA_PRODUCTS: f64 = 16.0 * 8.0 * 16.0;
/// What the banks of shared memory give in a pass.
const PASS_BYTES: f64 = 128.0;

pub fn select(
    at: u32,
    facts: &Facts,
    registers: Registers,
    card: &Card,
) -> Result<Vec<Kind>, Unknown> {
    let operation = &facts.code.operations[at as usize];
    let uncovered = || Unknown::Instruction(operation.opcode.clone());
    let is_fixed = |(base, _): &(Value, i64)| base.register().is_none();
    let series = match operation.name() {
        "wgmma" => Series::Products,
        _ if operation.has(&["bulk"]) => Series::BulkCopies,
        _ => Series::Copies,
    };
    let kind = match operation.name() {
        "tex" | "suld" | "sust" => return Err(uncovered()),
        _ if facts.is_folded(at) => Kind::Folded,
        "ld" | "st" if operation.has(&["param"]) => Kind::Folded,
        "ld" if operation.has(&["const"]) && operation.address.as_ref().is_some_and(is_fixed) => {
            Kind::Folded
        }
        // With no frame, the assembler has moved the array into registers.
        "ld" | "st" if operation.has(&["local"]) && registers.local_bytes == 0 => Kind::Folded,
        // A wait on an `mbarrier` sleeps between its tries, and only the last of those is recorded.
        "nanosleep" if facts.code.uses("mbarrier") => Kind::Folded,
        "nanosleep" => return Err(uncovered()),
        "mbarrier" if operation.has(&["try_wait", "test_wait"]) => Kind::Poll,
        "mbarrier" => Kind::Arrive { after_copies: false },
        "cp" if operation.has(&["arrive"]) => Kind::Arrive { after_copies: true },
        _ if operation.has(&["commit_group"]) => Kind::Commit(series),
        _ if operation.has(&["wait_all"]) => {
            return Ok(vec![Kind::Commit(series), Kind::Wait(series, 0)]);
        }
        _ if operation.has(&["wait_group"]) => match operation.sources[..] {
            [Value::Integer(groups)] => Kind::Wait(series, groups as usize),
            _ => return Err(uncovered()),
        },
        "wgmma" if operation.has(&["fence"]) => Kind::Folded,
        "wgmma" => product(operation, card).ok_or_else(uncovered)?,
        "mma" | "wmma" if operation.address.is_none() => {
            tensor(operation, card).ok_or_else(uncovered)?
        }
        "prefetch" | "prefetchu" => Kind::Folded,
        _ if operation.address.is_some() => Kind::Memory(access(operation, facts)),
        "bar" if operation.has(&["warp"]) => Kind::Folded,
        // The assembler puts a fence before an arrival that releases to the cluster.
        "barrier" if operation.has(&["cluster"]) && !operation.has(&["wait", "relaxed"]) => {
            Kind::Fence { whole_device: true }
        }
        "bar" | "barrier" => Kind::Barrier,
        "membar" | "fence" => Kind::Fence { whole_device: operation.has(&["gl", "gpu", "sys"]) },
        "bra" | "brx" | "call" | "ret" | "exit" | "trap" => {
            let goes_on = |target: u32| {
                let next = facts.code.operations.get(target as usize);
                target > at && next.is_some_and(|next| next.name() != "ret")
            };
            Kind::Branch {
                gathers: operation.guard.is_some() && operation.target.is_some_and(goes_on),
            }
        }
        "shfl" | "match" | "redux" | "movmatrix" => Kind::Shuffle,
        _ => return Ok(computation(at, facts, card)),
    };
    Ok(vec![kind])
}

fn computation(at: u32, facts: &Facts, card: &Card) -> Vec<Kind> {
    let operation = &facts.code.operations[at as usize];
    let mut pieces = arithmetic(operation, facts.has_absorbed(at));
    // Each half of an f64 literal takes a move, which the assembler lifts out of any loop.
    if operation.has(&["f64"])
        && operation.sources.contains(&Value::Fixed)
        && !facts.is_in_a_loop(at)
    {
        pieces.insert(0, (Pipe::Either, 2));
    }
    let mut kinds =
        Vec::from_iter(pieces.iter().map(|&(pipe, count)| piece(operation, pipe, count, card)));
    if is_rounded_quotient_or_root(operation) {
        kinds.push(Kind::Bypass(cause_of(operation)));
    }
    if kinds.is_empty() { vec![Kind::Folded] } else { kinds }
}

pub fn is_rounded_quotient_or_root(operation: &Operation) -> bool {
    matches!(operation.name(), "div" | "rcp" | "sqrt") && operation.has(&["rn", "rz", "rm", "rp"])
}

fn access(operation: &Operation, facts: &Facts) -> Access {
    let is_bulk = operation.has(&["bulk"]);
    let action = match operation.name() {
        "cp" if is_bulk && !operation.has(&["mbarrier"]) => Action::Store,
        "cp" => Action::Copy,
        "atom" | "red" if is_float(operation) => Action::Atomic(Atomic::Float),
        "atom" | "red" => {
            let is_one =
                operation.has(&["add"]) && operation.sources.ends_with(&[Value::Integer(1)]);
            Action::Atomic(if is_one { Atomic::Increment } else { Atomic::Integer })
        }
        _ if operation.results.is_empty() => Action::Store,
        _ => Action::Load,
    };
    let is_ordered = operation.has(&["volatile", "relaxed", "acquire", "release"]);
    Access {
        action,
        is_shared: operation.name() != "cp" && operation.has(&["shared"]),
        is_read_only: operation.has(&["nc", "const"]),
        is_ordered,
        skips_l1: is_ordered || is_bulk || operation.has(&["cg", "cv"]),
        is_bulk,
        is_indirect: operation.address.as_ref().is_some_and(|(base, _)| facts.is_loaded(base)),
        merged_bytes: None,
    }
}

/// Each pipe that it uses, in turn, and for how many instructions.
fn arithmetic(operation: &Operation, has_absorbed: bool) -> Vec<(Pipe, u32)> {
    use Pipe::{Either, F32, F64, Logic, Multiply, Special};
    let (name, has) = (operation.name(), |parts: &[&str]| operation.has(parts));
    let words = if has(&["s64", "u64", "b64"]) { 2 } else { 1 };
    // Values too small to be normal are scaled on the way in and out.
    let scaling = if has(&["ftz"]) { vec![] } else { vec![(F32, 3)] };
    let then = |mut first: Vec<(Pipe, u32)>, last| {
        first.push(last);
        first
    };
    match name {
        "mov" if matches!(&operation.sources[..], [Value::Symbol(name)] if is_varying(name)) => {
            vec![(Special, 1)]
        }
        "mov" if operation.sources.len() > 1 && has(&["b32"]) => vec![(Logic, 1)],
        "mov" | "cvta" | "setmaxnreg" => vec![],
        "cvt" if has(&["f64"]) => vec![(Special, 1)],
        "cvt" if has(&["rni", "rzi", "rmi", "rpi"]) => vec![(Special, 1)],
        "cvt" if is_float(operation) => vec![(Logic, 1)],
        "cvt" if operation.opcode.starts_with("cvt.s64.s") => vec![(Either, 1)],
        "cvt" => vec![],
        "neg" | "abs" if is_float(operation) => vec![],
        "not" | "and" | "or" if has(&["pred"]) => vec![],
        "div" | "rcp" | "sqrt" | "rsqrt" if has(&["f64"]) && !has(&["ftz"]) => {
            vec![(Special, 1), (F64, 8), (Either, 5)]
        }
        "div" if is_rounded_quotient_or_root(operation) => vec![(Special, 2), (F32, 5)],
        _ if is_rounded_quotient_or_root(operation) => vec![(Special, 1), (F32, 4), (Logic, 2)],
        "div" if is_float(operation) => [scaling, vec![(Special, 1), (F32, 1)]].concat(),
        "rcp" | "sqrt" | "rsqrt" | "ex2" | "lg2" => then(scaling, (Special, 1)),
        "sin" | "cos" => vec![(F32, 1), (Special, 1)],
        "tanh" | "popc" | "clz" | "bfind" | "brev" => vec![(Special, words)],
        "div" | "rem" if matches!(operation.sources[..], [_, Value::Integer(_)]) => {
            vec![(Multiply, words * words), (Logic, 2 * words)]
        }
        "div" | "rem" => {
            let signs = if has(&["s32", "s64"]) { 5 } else { 0 };
            vec![(Special, 3), (Multiply, 6 * words * words), (Either, (8 + signs) * words * words)]
        }
        "add" | "sub" | "mul" | "fma" | "mad" | "setp" | "min" | "max" if has(&["f64"]) => {
            vec![(F64, 1)]
        }
        "add" | "sub" | "mul" | "fma" | "mad" if is_float(operation) => vec![(F32, 1)],
        // An index is scaled and added to a pointer in one instruction.
        "add" if has_absorbed => vec![(Either, 1)],
        "add" | "sub" | "neg" | "shl" => vec![(Either, words)],
        // The upper half of a product takes the multiplier a second time.
        "mul" | "mad" if has(&["hi"]) && words == 2 => vec![(Multiply, 8), (Either, 8)],
        "mul" | "mad" if has(&["hi", "wide"]) => vec![(Multiply, 2)],
        "mul" | "mad" if words == 1 => vec![(Multiply, 1)],
        "mul" | "mad" => vec![(Multiply, 4), (Either, 1)],
        _ => vec![(Logic, words)],
    }
}

/// The other special registers are constants of the launch, which any instruction can name.
fn is_varying(symbol: &str) -> bool {
    symbol.starts_with('%') && !symbol.starts_with("%n")
}

fn piece(operation: &Operation, pipe: Pipe, count: u32, card: &Card) -> Kind {
    let latency = card.generation.latency;
    let is_half = operation.has(&["f16", "f16x2", "bf16", "bf16x2"]);
    let (lanes, each) = match pipe {
        // A lane for 16-bit values takes them in pairs.
        Pipe::F32 if is_half => (card.lanes.f16 / 2.0, latency.arithmetic),
        Pipe::F32 => (card.lanes.f32, latency.arithmetic),
        Pipe::F64 => (card.lanes.f64, latency.f64),
        Pipe::Special => (SPECIAL_LANES, latency.special),
        Pipe::Either => (2.0 * INTEGER_LANES, latency.arithmetic),
        _ => (INTEGER_LANES, latency.arithmetic),
    };
    let (cause, count) = (cause_of(operation), f64::from(count));
    let cycles = count * (32.0 * SCHEDULERS as f64 / lanes).max(1.0);
    Kind::Arithmetic(Arithmetic { pipe, cause, count, cycles, latency: count * each })
}

fn cause_of(operation: &Operation) -> Cause {
    match operation.name() {
        _ if operation.has(&["f64"]) => Cause::F64,
        _ if !is_float(operation) => Cause::Integer,
        "div" | "rcp" | "sqrt" | "rsqrt" | "ex2" | "lg2" | "sin" | "cos" | "tanh" => {
            Cause::SpecialFunctions
        }
        "cvt" => Cause::Integer,
        _ => Cause::F32,
    }
}

/// M, N and K, and the multiply-adds of that type that a multiprocessor can start in a cycle.
fn shape_and_lanes(operation: &Operation, card: &Card) -> Option<([f64; 3], f64)> {
    let shape = operation.opcode.split('.').find_map(|part| {
        let (m, rest) = part.strip_prefix('m')?.split_once('n')?;
        let (n, k) = rest.split_once('k')?;
        Some([m.parse().ok()?, n.parse().ok()?, k.parse().ok()?])
    })?;
    let lanes = match () {
        () if operation.has(&["f64"]) => card.lanes.tensor_f64?,
        () if operation.has(&["tf32"]) => card.lanes.tensor_tf32?,
        () if operation.has(&["s8", "u8", "e4m3", "e5m2"]) => card.lanes.tensor_byte?,
        () if operation.has(&["s4", "u4", "b1"]) => return None,
        () => card.lanes.tensor_f16,
    };
    Some((shape, lanes))
}

/// A line of either factor is 32 bytes, and a warpgroup's four warps share one reading of B.
fn product(operation: &Operation, card: &Card) -> Option<Kind> {
    let ([m, n, k], lanes) = shape_and_lanes(operation, card)?;
    // A is a descriptor, or four registers.
    let is_a_shared = operation.sources.iter().filter_map(Value::register).count() < 4;
    let lines = if is_a_shared { m + n } else { n };
    Some(Kind::Product {
        cycles: m * n * k / (lanes * card.generation.wgmma_useful_share?),
        passes: 32.0 * lines / PASS_BYTES / SCHEDULERS as f64,
    })
}

fn tensor(operation: &Operation, card: &Card) -> Option<Kind> {
    let ([m, n, k], lanes) = shape_and_lanes(operation, card)?;
    let shape = m * n * k;
    let cycles = shape * SCHEDULERS as f64 / (lanes * card.generation.mma_useful_share);
    Some(Kind::Arithmetic(Arithmetic {
        pipe: Pipe::Tensor,
        cause: Cause::TensorCores,
        count: (shape / MMA_PRODUCTS).max(1.0),
        cycles,
        latency: card.generation.latency.tensor.max(cycles),
    }))
}
