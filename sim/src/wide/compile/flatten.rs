//! Puts each call's code in its place. Earlier in the result is then earlier as the interpreter
//! reckons it, so threads part and meet at the same points.

use std::ops::Range;

use super::Register;
use crate::Program;
use crate::program::{Call, Callee, Function, Instruction, Op, Slot};

const MAX_ITEMS: usize = 1 << 16;
const MAX_DEPTH: usize = 64;

pub struct Flat<'a> {
    pub items: Vec<Item<'a>>,
    pub rows: usize,
    pub scopes: Vec<Vec<Range<Register>>>,
}

pub struct Item<'a> {
    pub what: What<'a>,
    pub guard: Option<(Slot, bool)>,
    pub frame: Frame,
    /// Some jump leads here.
    pub is_target: bool,
}

#[derive(Clone, Copy)]
pub struct Frame {
    pub base: usize,
    pub scope: usize,
    pub line: u32,
    pub pc: u32,
}

/// A target is an item's number.
pub enum What<'a> {
    Plain(&'a Op),
    /// Opens a function's frame at this row, and passes it the arguments of any call.
    Enter(&'a Function, usize, Option<&'a Call>),
    Leave(&'a Function, usize, &'a Call),
    Jump(u32),
    Loop {
        start: u32,
        has_barrier: bool,
    },
    Switch(Slot, Vec<u32>),
    Exit,
    GiveUp,
    Nothing,
}

impl What<'_> {
    fn targets(&mut self) -> &mut [u32] {
        match self {
            Self::Jump(target) | Self::Loop { start: target, .. } => std::slice::from_mut(target),
            Self::Switch(_, targets) => targets,
            _ => &mut [],
        }
    }
}

pub fn flatten(program: &Program) -> Option<Flat<'_>> {
    let mut flat = Flat { items: Vec::new(), rows: 0, scopes: vec![Vec::new()] };
    let base = program.constants.len().next_multiple_of(4) + program.launch_rows;
    let frame = Frame { base, scope: 0, line: 0, pc: 0 };
    flat.push(What::Enter(program.function(program.entry), base, None), None, frame);
    flat.inline(program, &mut vec![program.entry], frame)?;
    flat.push(What::Exit, None, frame);
    flat.drop_needless_jumps();
    Some(flat)
}

impl<'a> Flat<'a> {
    fn push(&mut self, what: What<'a>, guard: Option<(Slot, bool)>, frame: Frame) {
        self.items.push(Item { what, guard, frame, is_target: false });
    }

    /// `calls` has the function, after those that led to it. `outer` is its frame, but with its
    /// caller's scope and line.
    fn inline(&mut self, program: &'a Program, calls: &mut Vec<usize>, outer: Frame) -> Option<()> {
        let (function, base) = (program.function(*calls.last()?), outer.base);
        self.rows = self.rows.max(base + function.rows as usize);
        let mut scope = outer.scope;
        if !function.addressed.is_empty() {
            let own = function.addressed.iter().map(|rows| {
                let first = rows.first.row(base) as Register;
                first..first + rows.count
            });
            self.scopes.push(self.scopes[scope].iter().cloned().chain(own).collect());
            scope = self.scopes.len() - 1;
        }
        let (mut places, mut jumps) = (Vec::new(), Vec::new());
        for pc in function.start..function.end {
            (self.items.len() < MAX_ITEMS).then_some(())?;
            places.push(self.items.len() as u32);
            let Instruction { ref op, mut guard, line, .. } = program.code[pc as usize];
            let frame = Frame { base, scope, pc, line: if line == 0 { outer.line } else { line } };
            let ends_segment = matches!(op, Op::Call(_) | Op::Barrier(_) | Op::Switch { .. });
            if let Some((predicate, wanted)) = guard.take_if(|_| ends_segment) {
                jumps.push(self.items.len());
                self.push(What::Jump(pc + 1), Some((predicate, !wanted)), frame);
            }
            let what = match op {
                &Op::Branch(target) => What::Jump(target),
                &Op::Loop { start, has_barrier, .. } => What::Loop { start, has_barrier },
                Op::Switch { index, targets } => What::Switch(*index, targets.clone()),
                Op::Return if calls.len() > 1 => What::Jump(function.end),
                Op::Return | Op::Exit => What::Exit,
                Op::Call(call) if let Callee::Function(index) = call.callee => {
                    if calls.contains(&index) || calls.len() == MAX_DEPTH {
                        What::GiveUp
                    } else {
                        let (callee, base) =
                            (program.function(index), base + function.rows as usize);
                        self.push(What::Enter(callee, base, Some(call)), None, frame);
                        calls.push(index);
                        self.inline(program, calls, Frame { base, ..frame })?;
                        calls.pop();
                        What::Leave(callee, base, call)
                    }
                }
                op => What::Plain(op),
            };
            jumps.push(self.items.len());
            self.push(what, guard, frame);
        }
        places.push(self.items.len() as u32);
        for jump in jumps {
            for target in self.items[jump].what.targets() {
                *target = places[(*target - function.start) as usize];
            }
        }
        Some(())
    }

    /// Also drops the code that nothing reaches, and marks the targets.
    fn drop_needless_jumps(&mut self) {
        let items = &mut self.items;
        let mut is_reached = vec![false; items.len()];
        // A loop with several entries may reach its start only from its end.
        for item in items.iter() {
            if let What::Loop { start, .. } = item.what {
                is_reached[start as usize] = true;
            }
        }
        let mut falls_through = true;
        for at in 0..items.len() {
            if !falls_through && !is_reached[at] {
                items[at].what = What::Nothing;
                continue;
            }
            if let What::Jump(target) = items[at].what
                && let Item { what: What::Exit, guard: None, .. } = items[target as usize]
            {
                items[at].what = What::Exit;
            }
            let Item { what, guard, .. } = &mut items[at];
            what.targets().iter().for_each(|&target| is_reached[target as usize] = true);
            falls_through =
                guard.is_some() || (what.targets().is_empty() && !matches!(what, What::Exit));
        }
        let mut next = items.len();
        for at in (0..items.len()).rev() {
            match items[at] {
                Item { what: What::Jump(target), guard: None, .. }
                    if (at..=next).contains(&(target as usize)) =>
                {
                    items[at].what = What::Nothing
                }
                Item { what: What::Nothing, .. } => {}
                _ => next = at,
            }
            for target in items[at].what.targets().to_vec() {
                items[target as usize].is_target = true;
            }
        }
    }
}
