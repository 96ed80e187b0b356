//! Runs chosen blocks of a grid, each on memory as the launch found it. Nothing is written back.
//! A block's whole cluster runs with it.

use indexmap::IndexMap;
use rayon::prelude::*;

use super::block::State;
use super::cluster::{Cluster, Status};
use super::record::BlockRecorder;
use super::trials::{Judge, Run, Trial};
use super::{Context, Flow, Stop};
use crate::fault::Faults;
use crate::memory::Global;
use crate::{
    Allowance, Checks, Error, Fault, Launch, Options, Program, Progress, Recording, Unrecorded,
};

/// What each of these blocks does, with its long loops shortened.
pub fn record(
    program: &Program,
    launch: &Launch,
    blocks: &[u64],
    allowance: Allowance,
    progress: &Progress,
) -> Result<Vec<Recording>, Unrecorded> {
    let options = Options { count: true, ..Options::default() };
    let recordings = each_apart(
        program,
        launch,
        &options,
        blocks,
        progress,
        Trial::default(),
        |context, global, mut cluster, rank| {
            // Its peers must shorten their loops as it does.
            for block in &mut cluster.blocks {
                block.state.recorder = Some(Box::new(BlockRecorder::new(allowance)));
                block.warps.iter_mut().for_each(|warp| warp.recorder = Some(Box::default()));
            }
            let (status, has_failed) =
                (finish(&mut cluster, context, global), cluster.has_failed());
            let block = cluster.blocks.swap_remove(rank);
            let number = block.state.number;
            Ok(match status {
                Err(Stop::TooLong) => Err(Unrecorded::TooLong),
                Err(stop) => return Err(stop),
                Ok(_) if has_failed => Err(Unrecorded::Faulted(number)),
                Ok(Status::Stalled) => Err(Unrecorded::WaitsForOtherBlocks),
                Ok(_) => block.state.recording.ok_or(Unrecorded::Faulted(number)),
            })
        },
    );
    recordings.map_err(Unrecorded::Failed)?.into_iter().collect()
}

/// The faults within each of these blocks, the gravest first. Races between blocks aren't sought,
/// and a block is given up once its warps have made this many `turns` of loops between them.
pub fn check(
    program: &Program,
    launch: &Launch,
    blocks: &[u64],
    checks: Checks,
    turns: u64,
    progress: &Progress,
) -> Result<Vec<Fault>, Error> {
    let options = &Options { checks, ..Options::default() };
    let run = |trial: Trial| {
        let trial = Trial { most_turns: Some(turns), ..trial };
        let states = each_apart(
            program,
            launch,
            options,
            blocks,
            progress,
            trial,
            |context, global, mut cluster, _| match finish(&mut cluster, context, global) {
                Ok(_) | Err(Stop::TooLong) => Ok(cluster.blocks),
                Err(stop) => Err(stop),
            },
        )?;
        let (mut faults, mut run) = (Faults::default(), Run::default());
        // Two of the blocks may be in one cluster.
        let blocks = states.into_iter().flatten().map(|block| (block.state.number, block.state));
        for State { faults: found, mut evidence, .. } in
            IndexMap::<_, _>::from_iter(blocks).into_values()
        {
            // No block saw another's stores, so two may well have made the same change.
            evidence.changed.clear();
            run.has_failed |= found.is_grave;
            faults.merge(found);
            run.evidence.merge(evidence);
        }
        run.outcome.faults = faults.finish();
        Ok(run)
    };
    Ok(Judge { program, launch, options, run }.verdict()?.faults)
}

fn finish(cluster: &mut Cluster, context: &Context, global: &Global) -> Flow<Status> {
    loop {
        match cluster.run(context, global)? {
            // It has nowhere to hand its pages in, so it keeps them.
            Status::Full => cluster.state.kept_pages = cluster.state.pages.size(),
            Status::GaveWay => {}
            status => return Ok(status),
        }
    }
}

/// `run` is also given the rank of the block that was asked for.
fn each_apart<T: Send>(
    program: &Program,
    launch: &Launch,
    options: &Options,
    blocks: &[u64],
    progress: &Progress,
    trial: Trial,
    run: impl Fn(&Context, &Global, Cluster, usize) -> Flow<T> + Sync,
) -> Result<Vec<T>, Error> {
    let (clusters, _) = super::refuse_impossible(program, launch)?;
    let mut tracked = Vec::new();
    loop {
        // Counting would have it keep footprints, which take a quarter of the arrays' size.
        let new_global = || Global::new(program, launch, &tracked, &Options::default());
        let global = new_global()?;
        let context = Context::new(program, launch, options, progress, trial, &global, clusters);
        let run = |&block: &u64| {
            let (number, rank) = clusters.find(block);
            // What one allocates and frees must not show in another.
            let own = program.changes_heap.then(new_global).transpose().map_err(Stop::Failed)?;
            run(
                &context,
                own.as_ref().unwrap_or(&global),
                Cluster::new(&context, number, false),
                rank,
            )
        };
        match blocks.par_iter().map(run).collect() {
            Ok(outcomes) => return Ok(outcomes),
            Err(Stop::Untracked(region)) => tracked.push(region),
            Err(Stop::Failed(error)) => return Err(error),
            Err(Stop::Halted | Stop::NeedsOrder | Stop::TooLong) => {
                unreachable!("a block that runs alone ends these itself")
            }
        }
    }
}
