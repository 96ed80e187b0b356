//! Chooses how a launch is run: on the wide engine if that can show it to be clean, and otherwise
//! on the interpreter, which may check only a sample of a vast one.

use crate::sample::{self, is_vast};
use crate::wide::{self, Doubt};
use crate::{Checks, Engine, Error, Footprints, Launch, Options, Outcome, Program, Progress, exec};

pub fn run(
    program: &Program,
    launch: &Launch,
    options: &Options,
    progress: &Progress,
) -> Result<Outcome, Error> {
    let clusters = exec::refuse_too_large(program, launch)?;
    let mut doubted = None;
    if clusters.size == 1 && suits_wide_engine(options) {
        match wide::run(program, launch, options, progress) {
            Ok(outcome) => return Ok(outcome),
            Err(it) if it.doubt == Doubt::Cancelled => return Err(Error::Cancelled),
            Err(it) => doubted = Some(it),
        }
    }
    let blocks = sample::blocks(launch.grid, doubted.map(|it| it.block));
    if let Some(blocks) = blocks.filter(|_| options.may_sample && options.blocks.is_none()) {
        let checked_blocks = Some(sample::count(&blocks));
        let some = Options { blocks: Some(blocks), ..options.clone() };
        let outcome = exec::run(program, launch, &some, progress)?;
        // Blocks that wait for others, or touch what others wrote, can be judged only together.
        let is_telling = outcome.has_failed()
            || !(outcome.stopped_early || doubted.is_some_and(|it| it.doubt == Doubt::BlocksMeet));
        if is_telling && is_vast(&outcome.work, clusters.count()) {
            return Ok(Outcome { checked_blocks, stopped_early: outcome.has_failed(), ..outcome });
        }
    }
    exec::run(program, launch, options, progress)
}

fn suits_wide_engine(options: &Options) -> bool {
    options.engine == Engine::Wide
        && options.checks != Checks::Arithmetic
        && matches!(options.footprints, Footprints::None | Footprints::All)
        && !options.count
        && options.trace.is_none()
        && options.blocks.is_none()
}
