//! The two runs of a CUDA launch: one that looks for faults, and one for the values.

use std::sync::atomic::Ordering::Relaxed;

use warpbook_sim::{self as sim, Engine, Error, Launch, Options, Outcome};

pub fn engine() -> Engine {
    match std::env::var("WARPBOOK_ENGINE").as_deref() {
        Ok("interpreter") => Engine::Interpreter,
        _ => Engine::Wide,
    }
}

pub struct Runs<'a> {
    optimised: &'a sim::Program,
    /// These two are of the run for the values.
    options: Options,
    progress: &'a sim::Progress,
    early: Option<Outcome>,
}

impl<'a> Runs<'a> {
    pub fn new(optimised: &'a sim::Program, options: Options, progress: &'a sim::Progress) -> Self {
        Self {
            optimised,
            options: Options { engine: Engine::Interpreter, ..options },
            progress,
            early: None,
        }
    }

    /// One block leaves cores idle, so its values are worked out meanwhile.
    pub fn check(
        &mut self,
        launch: &mut Launch,
        check: impl FnOnce(&Launch) -> Result<Outcome, Error> + Send,
    ) -> Result<Outcome, Error> {
        // With more blocks, a core that waits for the check could take up one that never ends.
        let has_spare_cores = launch.grid == [1; 3] && rayon::current_num_threads() > 1;
        let wide = Options { engine: engine(), ..self.options.clone() };
        // Even a harmless race must come out as it did when it was checked.
        let is_clean = |checked: &Result<Outcome, Error>| {
            checked.as_ref().is_ok_and(|it| it.faults.is_empty())
        };
        let (checked, early) = rayon::join(
            || {
                let checked = check(launch);
                self.progress.cancel.fetch_or(!is_clean(&checked), Relaxed);
                checked
            },
            || has_spare_cores.then(|| sim::try_wide(self.optimised, launch, &wide, self.progress)),
        );
        // Whoever else has cancelled the run does so again at its next look.
        self.progress.cancel.store(false, Relaxed);
        if is_clean(&checked) {
            (self.options, self.early) = (wide, early.and_then(|it| it.ok()?.ok()));
        }
        let checked = checked?;
        for (buffer, written) in launch.buffers.iter_mut().zip(&checked.buffers) {
            buffer.is_output = written.is_some();
        }
        Ok(checked)
    }

    pub fn values(self, launch: &Launch) -> Result<Outcome, Error> {
        self.early
            .map_or_else(|| sim::run(self.optimised, launch, &self.options, self.progress), Ok)
    }
}
