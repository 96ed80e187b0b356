//! Finds out why an index was far from its array. Watching all integer arithmetic would slow every
//! run, so only a block that has faulted is run again, with [`Checks::Arithmetic`].

use super::unset::{Origin, Taint};
use super::{Machine, apart, grid};
use crate::alu::{Hazard, Kernel, Places};
use crate::lanes::{each, first, has, mask_where};
use crate::program::{Async, Matrix, Op};
use crate::{Cause, Checks, Error, Fault, Flaw, Launch, Options, Outcome, Program, Progress};

/// Of loops, before the block is given up.
const MOST_TURNS: u64 = 1 << 20;

pub fn run(
    program: &Program,
    launch: &Launch,
    options: &Options,
    progress: &Progress,
) -> Result<Outcome, Error> {
    let mut outcome = grid::run(program, launch, options, progress)?;
    outcome.faults.iter_mut().for_each(|fault| seek_flaw(fault, program, launch, progress));
    Ok(outcome)
}

/// The faults within each of these blocks, as [`apart::check`] finds them.
pub fn check(
    program: &Program,
    launch: &Launch,
    blocks: &[u64],
    checks: Checks,
    turns: u64,
    progress: &Progress,
) -> Result<Vec<Fault>, Error> {
    let mut faults = apart::check(program, launch, blocks, checks, turns, progress)?;
    faults.iter_mut().for_each(|fault| seek_flaw(fault, program, launch, progress));
    Ok(faults)
}

fn seek_flaw(fault: &mut Fault, program: &Program, launch: &Launch, progress: &Progress) {
    let flaw = match &mut fault.cause {
        // An index that wrapped round to a plain positive number was too large anyway.
        Cause::OutOfBounds { element, .. } if (0..1 << 31).contains(&element.index) => return,
        Cause::OutOfBounds { flaw: flaw @ None, .. }
        | Cause::WildPointer { flaw: flaw @ None, .. } => flaw,
        _ => return,
    };
    let block = crate::clusters::number(fault.place.block, launch.grid);
    let again = apart::check(program, launch, &[block], Checks::Arithmetic, MOST_TURNS, progress);
    let same = again.iter().flatten().filter(|again| again.place == fault.place);
    *flaw = same.filter_map(|again| again.cause.flaw()).next();
}

impl Machine<'_, '_> {
    /// Adds to the taint that the instruction's sources give its result.
    #[cold]
    pub fn with_flaws(&mut self, kernel: &Kernel, places: &Places, mut taint: Taint) -> Taint {
        if let Some(Origin::Overflow { is_signed, .. }) = self.cluster.origins.get_mut(taint.origin)
        {
            *is_signed |= kernel.hazard == Hazard::Divide { is_signed: true };
            if kernel.hazard.excuses_overflow() && !*is_signed {
                taint = Taint::default();
            }
        }
        let rows = &self.warp.rows;
        let (lanes, origin) = if let Hazard::Divide { .. } = kernel.hazard {
            let divisor = &rows[places[2]..][..kernel.forms[2].rows() as usize];
            (mask_where(|lane| divisor.iter().all(|row| row[lane] == 0)), Origin::DivisionByZero)
        } else {
            let exact =
                each(|lane| kernel.hazard.overflow([1, 2, 3].map(|at| rows[places[at]][lane])));
            (
                mask_where(|lane| exact[lane].is_some()),
                Origin::Overflow { exact: Box::new(exact), is_signed: false },
            )
        };
        if lanes & self.mask & !taint.lanes != 0 {
            taint.join(self.originate(lanes & self.mask, origin));
        }
        taint
    }

    /// In the address that this lane gave the instruction in hand.
    pub fn flaw(&self, lane: usize) -> Option<Flaw> {
        let address = match &self.context.program.code[self.pc as usize].op {
            Op::Load(transfer) | Op::Store(transfer) => &transfer.address,
            Op::Atomic(atomic) => &atomic.address,
            Op::Async(step) if let Async::Copy { from, .. } = &**step => from,
            Op::Matrix(matrix) if let Matrix::Move { address, .. } = &**matrix => address,
            _ => return None,
        };
        let taint = self.warp.taints.get(address.base.first.row(self.frame.base))?;
        if !has(taint.lanes, lane) {
            return None;
        }
        Some(match self.cluster.origins.get_with_line(taint.origin) {
            Some((line, Origin::Overflow { exact, .. })) => {
                // The value may have moved between lanes since.
                let any = first(mask_where(|lane| exact[lane].is_some()));
                Flaw::Overflow { line, exact: exact[lane].or(exact[any])? }
            }
            Some((line, Origin::DivisionByZero)) => Flaw::DivisionByZero { line },
            _ => Flaw::Unset,
        })
    }
}
