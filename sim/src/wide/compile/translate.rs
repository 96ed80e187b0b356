//! Instructions to steps. From one label to the next it knows what each row holds, so it reads past
//! copies, folds constants, computes an index once, and keeps local variables in registers.

use std::ops::Range;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::flatten::{Flat, Frame, Item, What};
use super::{Fixed, Op, Register, Step};
use crate::alu::{Algebra, Form};
use crate::program::{self, Call, Callee, Function, Rows, Slot, Special};
use crate::{Checks, Launch, Program, address};

const MAX_STEPS: usize = 1 << 18;
/// With more twins than this, none is carried over a jump.
const MAX_CARRIED: usize = 1 << 10;
/// Until they are given registers, temporaries count from here.
pub const FIRST_TEMPORARY: Register = 1 << 30;

pub struct Draft<'a> {
    /// Each with its line.
    pub steps: Vec<(Step<'a>, u32)>,
    pub rows: usize,
    pub fixed: IndexSet<Fixed, FxBuildHasher>,
    pub temporaries: u32,
    pub has_fence: bool,
    pub scopes: Vec<Vec<Range<Register>>>,
}

/// A register, and how often it had been written.
pub type Held = (Register, u32);

/// A 64-bit value that is a 32-bit one, widened and multiplied by a constant.
#[derive(Clone, Copy)]
pub struct Scaled {
    pub index: Held,
    pub is_signed: bool,
    pub scale: u32,
}

pub struct Translator<'a, 'l> {
    pub program: &'a Program,
    launch: &'l Launch<'l>,
    constants: &'l [u32],
    pub checks: Checks,
    pub draft: Draft<'a>,
    pub frame: Frame,
    /// For each row.
    writes: Vec<u32>,
    /// By row: another register with its value.
    twins: FxHashMap<Register, Held>,
    /// By kernel and sources.
    pub computed: FxHashMap<(Algebra, [Form; 5], Vec<Held>), Vec<Register>>,
    /// By temporary: the predicate that it is the opposite of.
    pub opposites: FxHashMap<Register, Held>,
    /// By a temporary's halves.
    pub scaled: FxHashMap<[Register; 2], Scaled>,
    /// By label: the twins that are the same constants on every way to it so far.
    arriving: FxHashMap<u32, Vec<(Register, Held)>>,
    next_label: u32,
}

pub type Guard = Option<(Register, bool)>;

pub fn translate<'a>(
    program: &'a Program,
    launch: &Launch,
    constants: &[u32],
    checks: Checks,
    Flat { items, rows, scopes }: Flat<'a>,
) -> Option<Draft<'a>> {
    let mut translator = Translator {
        program,
        launch,
        constants,
        checks,
        draft: Draft {
            steps: Vec::new(),
            rows,
            fixed: IndexSet::default(),
            temporaries: 0,
            has_fence: false,
            scopes,
        },
        frame: items[0].frame,
        writes: vec![0; rows],
        twins: FxHashMap::default(),
        computed: FxHashMap::default(),
        opposites: FxHashMap::default(),
        scaled: FxHashMap::default(),
        arriving: FxHashMap::default(),
        next_label: items.len() as u32,
    };
    let loop_starts = FxHashSet::from_iter(items.iter().filter_map(|item| match item.what {
        What::Loop { start, .. } => Some(start),
        _ => None,
    }));
    for (item, number) in items.into_iter().zip(0..) {
        if loop_starts.contains(&number) {
            translator.label(number);
        } else if item.is_target {
            translator.forward_label(number);
        }
        translator.item(item);
        (translator.draft.steps.len() < MAX_STEPS).then_some(())?;
    }
    Some(translator.draft)
}

impl<'a> Translator<'a, '_> {
    pub fn emit(&mut self, op: Op<'a>, results: usize, sources: Vec<Register>) -> Vec<Register> {
        let first = FIRST_TEMPORARY + self.draft.temporaries;
        self.draft.temporaries += results as u32;
        let results = Vec::from_iter((first..).take(results));
        self.draft.steps.push((Step { op, results: results.clone(), sources }, self.frame.line));
        results
    }

    fn label(&mut self, label: u32) {
        self.emit(Op::Label(label), 0, Vec::new());
        (self.twins, self.computed, self.opposites, self.scaled) = Default::default();
    }

    /// Notes the constants that rows hold on one more way to a label.
    fn lead_to(&mut self, label: u32) {
        let is_constant = |twin: &Held| self.bits(&[twin.0]).is_some();
        let own = match self.arriving.get(&label) {
            Some(others) => others
                .iter()
                .filter(|(row, twin)| self.twins.get(row) == Some(twin))
                .copied()
                .collect(),
            None if self.twins.len() > MAX_CARRIED => Vec::new(),
            None => self
                .twins
                .iter()
                .filter(|(_, twin)| is_constant(twin))
                .map(|(&row, &twin)| (row, twin))
                .collect(),
        };
        self.arriving.insert(label, own);
    }

    /// For one that only earlier steps lead to.
    fn forward_label(&mut self, label: u32) {
        let last = self.draft.steps.last().map(|(step, _)| &step.op);
        if !matches!(last, Some(Op::Jump(_) | Op::Loop { .. } | Op::Switch(_) | Op::Exit)) {
            self.lead_to(label);
        }
        self.label(label);
        self.twins.extend(self.arriving.remove(&label).into_iter().flatten());
    }

    pub fn fixed(&mut self, fixed: Fixed) -> Register {
        (self.draft.rows + self.draft.fixed.insert_full(fixed).0) as Register
    }

    pub fn literal(&mut self, bits: u64, rows: u32) -> Vec<Register> {
        (0..rows).map(|half| self.fixed(Fixed::Bits((bits >> (32 * half)) as u32))).collect()
    }

    pub fn zero(&mut self) -> Register {
        self.fixed(Fixed::Bits(0))
    }

    pub fn bits(&self, halves: &[Register]) -> Option<u64> {
        halves.iter().rev().try_fold(0, |high, &register| {
            match self.draft.fixed.get_index((register as usize).checked_sub(self.draft.rows)?)? {
                &Fixed::Bits(bits) => Some(high << 32 | u64::from(bits)),
                _ => None,
            }
        })
    }

    pub fn held(&self, register: Register) -> Held {
        (register, self.writes.get(register as usize).copied().unwrap_or(0))
    }

    pub fn read_row(&mut self, row: usize) -> Register {
        if let Some(&bits) = self.constants.get(row) {
            return self.fixed(Fixed::Bits(bits));
        }
        let twin = self.twins.get(&(row as Register)).filter(|twin| self.held(twin.0) == **twin);
        twin.map_or(row as Register, |twin| twin.0)
    }

    pub fn read(&mut self, slot: Slot) -> Register {
        self.read_row(slot.row(self.frame.base))
    }

    pub fn read_all(&mut self, slots: &[Slot]) -> Vec<Register> {
        slots.iter().map(|&slot| self.read(slot)).collect()
    }

    pub fn halves(&mut self, Rows { first, count }: Rows) -> [Register; 2] {
        [0, 1].map(|half| if half < count { self.read(first.plus(half)) } else { self.zero() })
    }

    pub fn rows(&self, slots: impl IntoIterator<Item = Slot>) -> Vec<usize> {
        slots.into_iter().map(|slot| slot.row(self.frame.base)).collect()
    }

    pub fn forget(&mut self, row: usize) {
        self.writes[row] += 1;
        self.twins.remove(&(row as Register));
    }

    fn write(&mut self, row: usize, from: Register) {
        let (op, results) = (Op::Copy { is_last_use: false }, vec![row as Register]);
        if from != row as Register {
            self.draft.steps.push((Step { op, results, sources: vec![from] }, self.frame.line));
            self.forget(row);
            self.twins.insert(row as Register, self.held(from));
        }
    }

    /// Writes what `make` gives to these rows. Both are done only where the guard holds.
    pub fn guarded(
        &mut self,
        guard: Guard,
        rows: &[usize],
        make: impl FnOnce(&mut Self) -> Vec<Register>,
    ) {
        if let Some((predicate, wanted)) = guard {
            self.emit(Op::Narrow { wanted, end: 0 }, 0, vec![predicate]);
        }
        for (&row, from) in rows.iter().zip(make(self)) {
            self.write(row, from);
        }
        if guard.is_some() {
            self.emit(Op::Widen, 0, Vec::new());
            rows.iter().for_each(|&row| self.forget(row));
        }
    }

    pub fn assign(&mut self, guard: Guard, first: Slot, values: Vec<Register>) {
        let rows = self.rows((0..values.len() as u32).map(|row| first.plus(row)));
        self.guarded(guard, &rows, |_| values);
    }

    fn pass(&mut self, (to, to_base): (Rows, usize), (from, from_base): (Rows, usize)) {
        for row in 0..to.count.min(from.count) {
            let value = self.read_row(from.first.plus(row).row(from_base));
            self.write(to.first.plus(row).row(to_base), value);
        }
    }

    fn item(&mut self, Item { what, guard, frame, .. }: Item<'a>) {
        self.frame = frame;
        let guard = guard.map(|(predicate, wanted)| {
            let predicate = self.read(predicate);
            match self.opposites.get(&predicate).filter(|other| self.held(other.0) == **other) {
                Some(&(other, _)) => (other, !wanted),
                None => (predicate, wanted),
            }
        });
        let (op, sources) = match (what, guard) {
            (What::Nothing, _) => return,
            (What::Plain(op), _) => {
                if self.plain(op, guard).is_none() {
                    self.guarded(guard, &[], |this| this.emit(Op::GiveUp, 0, Vec::new()));
                }
                return;
            }
            (What::Enter(function, base, call), _) => return self.enter(function, base, call),
            (What::Leave(function, base, call), _) => {
                if let Some((to, from)) = call.result.zip(function.result) {
                    self.pass((to, frame.base), (from, base));
                }
                return;
            }
            (What::Jump(target), None) => (Op::Jump(target), vec![]),
            (What::Jump(target), Some((on, wanted))) => (Op::JumpIf { wanted, target }, vec![on]),
            (What::Loop { start, has_barrier }, _) => (Op::Loop { start, has_barrier }, vec![]),
            (What::Switch(index, targets), _) => (Op::Switch(targets), vec![self.read(index)]),
            (What::Exit, None) => (Op::Exit, vec![]),
            (What::Exit, Some((on, wanted))) => (Op::ExitIf { wanted }, vec![on]),
            (What::GiveUp, _) => (Op::GiveUp, vec![]),
        };
        match &op {
            &(Op::Jump(target) | Op::JumpIf { target, .. }) => self.lead_to(target),
            Op::Switch(targets) => targets.iter().for_each(|&target| self.lead_to(target)),
            _ => {}
        }
        self.emit(op, 0, sources);
    }

    fn enter(&mut self, function: &Function, base: usize, call: Option<&Call>) {
        let start =
            if self.checks == Checks::Cuda { self.fixed(Fixed::Unset) } else { self.zero() };
        (base..base + function.lasting_rows as usize).for_each(|row| self.write(row, start));
        for (&from, &to) in call.iter().flat_map(|call| &call.arguments).zip(&function.parameters) {
            self.pass((to, base), (from, self.frame.base));
        }
    }

    /// `None` if only the interpreter can do it.
    fn plain(&mut self, op: &'a program::Op, guard: Guard) -> Option<()> {
        use program::Op as Plain;
        match op {
            Plain::Compute(program::Compute { kernel, slots }) => {
                let results = self.compute(kernel, slots);
                self.assign(guard, slots[0], results);
            }
            &Plain::Copy { to, from } => {
                for row in 0..from.count {
                    let value = self.read(from.first.plus(row));
                    self.assign(guard, to.plus(row), vec![value]);
                }
            }
            Plain::Unset { to, .. } => {
                let is_checking = self.checks != Checks::Basic;
                let value = self.fixed(if is_checking { Fixed::Unset } else { Fixed::Bits(!0) });
                self.assign(guard, to.first, vec![value; to.count as usize]);
            }
            Plain::MaskedOff(slots) if self.checks != Checks::Basic => {
                let (rows, unset) = (self.rows(slots.iter().copied()), self.fixed(Fixed::Unset));
                self.guarded(guard, &rows, |_| vec![unset; rows.len()]);
            }
            Plain::MaskedOff(_) => {}
            Plain::Fence(_) => self.draft.has_fence = true,
            &Plain::Special { to, which: Special::ActiveMask } => {
                let rows = self.rows([to]);
                self.guarded(guard, &rows, |this| this.emit(Op::ActiveMask, 1, Vec::new()));
            }
            &Plain::Special { to, which } => {
                let halves = vec![self.special(which)?, self.zero()];
                self.assign(guard, to, halves);
            }
            &Plain::LocalAddress { to, variable, offset } => {
                let halves =
                    self.literal(address::of_local(variable, 4 * self.frame.base, offset), 2);
                self.assign(guard, to, halves);
            }
            Plain::Load(transfer) => self.transfer(transfer, false, guard),
            Plain::Store(transfer) => self.transfer(transfer, true, guard),
            Plain::Atomic(atomic) => self.atomic(atomic, guard)?,
            // Only the interpreter follows what is in flight, which CUDA's checks need.
            Plain::Async(step) if self.checks != Checks::Cuda => self.asynchronous(step, guard)?,
            &Plain::Repack { to, from, way } => self.repack(to, from, way, guard)?,
            Plain::UseSums(_) | Plain::MeetWarpgroup if self.checks == Checks::Triton => {}
            Plain::Exchange(exchange) => {
                let mut sources = vec![self.read(exchange.members)];
                sources.extend(self.halves(exchange.value));
                sources.extend(self.read_all(&exchange.controls));
                let rows = self.rows(exchange.result.into_iter().chain(exchange.flag));
                self.guarded(guard, &rows, |this| {
                    this.emit(Op::Exchange(exchange.kind), rows.len(), sources)
                });
            }
            Plain::Matrix(matrix) => self.matrix(matrix, guard)?,
            Plain::Barrier(barrier) if barrier.waits && barrier.threads.is_none() => {
                let id = self.read(barrier.id);
                self.bits(&[id])?;
                let (vote, predicate) =
                    barrier.vote.map(|(vote, on, _)| (vote, self.read(on))).unzip();
                let results =
                    self.emit(Op::Barrier(vote), vote.iter().len(), Vec::from_iter(predicate));
                self.next_label += 1;
                self.label(self.next_label);
                barrier.vote.inspect(|&(.., to)| self.assign(None, to, results));
            }
            Plain::Call(call) if let Callee::Printf = call.callee => {
                let sources = [0, 1].map(|at| self.halves(call.arguments[at])).concat();
                let (rows, scope) = (self.rows(call.result.map(|it| it.first)), self.frame.scope);
                self.guarded(None, &rows, |this| this.emit(Op::Print { scope }, 1, sources));
            }
            _ => return None,
        }
        Some(())
    }

    fn special(&mut self, which: Special) -> Option<Register> {
        let (launch, hardware) = (self.launch, self.launch.hardware);
        Some(self.fixed(match which {
            Special::BlockSize(axis) => Fixed::Bits(launch.block[axis]),
            Special::GridSize(axis) => Fixed::Bits(launch.grid[axis]),
            Special::Multiprocessors => Fixed::Bits(hardware.multiprocessors),
            Special::ResidentWarps => Fixed::Bits(hardware.resident_warps),
            Special::DynamicSharedBytes => Fixed::Bits(launch.shared_bytes),
            Special::Thread(axis) if launch.block[axis] == 1 => Fixed::Bits(0),
            Special::Cluster(_) | Special::Clock { .. } | Special::ActiveMask => return None,
            which => Fixed::Special(which),
        }))
    }
}
