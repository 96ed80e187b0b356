//! The calls of cuBLAS and cuRAND that programs check themselves against. They are computed here, and
//! take their turn in a stream as a kernel does. Also the driver's calls for tensor maps.

mod cublas;
mod curand;
mod driver;
mod matrix;
mod operands;
mod random;
mod routine;
mod status;

use std::collections::HashMap;
use std::rc::Rc;

pub use routine::Routine;
pub use status::Library;

use super::Runtime;
use super::errors::Outcome;
use super::host::Call;
use super::work::Action;
use routine::Task;

#[derive(Default)]
pub struct Libraries {
    handles: HashMap<u64, cublas::Handle>,
    generators: HashMap<u64, curand::Generator>,
    /// Where each status's text is in the program's memory.
    texts: HashMap<&'static str, u64>,
}

impl Runtime {
    /// Returns what the function does, if it succeeds.
    pub(super) fn call_library(&mut self, library: Library, call: &Call) -> Outcome<u64> {
        match library {
            Library::Cublas => self.call_cublas(call),
            Library::Curand => self.call_curand(call).map(|()| 0),
            Library::Driver => self.call_driver(call).map(|()| 0),
        }
    }

    fn kept_text(&mut self, text: &'static str) -> Outcome<u64> {
        if !self.libraries.texts.contains_key(text) {
            self.libraries.texts.insert(text, self.host.keep(text)?);
        }
        Ok(self.libraries.texts[text])
    }

    /// `tasks` has one for each member of a batch.
    fn submit_routine(&mut self, name: &str, tasks: Vec<Task>, stream: u64) -> Outcome {
        let stream = self.stream(stream)?;
        let host_waits = tasks.iter().any(Task::answers_host);
        if host_waits {
            self.refuse_wait_in_capture(Some(stream))?;
        }
        let routine = Routine { name: name.into(), tasks };
        self.submit(Action::Routine(Rc::new(routine)), stream, host_waits)
    }
}
