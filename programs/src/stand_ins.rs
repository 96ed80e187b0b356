//! What happens when a shell command runs `nvcc`, a profiler or a sanitizer from our folder of tools.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs, io};

use crate::tools::{
    COUNT_VARIABLE, PROFILERS, SANITIZE_VARIABLE, SANITIZERS, TOOLS_VARIABLE, Tools,
};
use crate::{Report, nvcc};

/// What the folder's scripts call.
pub fn run_tool(name: &str, arguments: &[String]) -> io::Result<ExitCode> {
    let folder = PathBuf::from(env::var_os(TOOLS_VARIABLE).unwrap_or_default());
    let tools: Tools = serde_json::from_slice(&fs::read(folder.join("tools.json"))?)?;
    if name == "nvcc" {
        return nvcc::run(&tools, arguments);
    }
    let is_program = |argument: &String| argument.contains('/') && which::which(argument).is_ok();
    let program = arguments.iter().position(is_program).or_else(|| {
        arguments.iter().rposition(|argument| which::which(format!("./{argument}")).is_ok())
    });
    let (instead, program) = match (tools.card.is_reference(), program) {
        (true, None) => {
            ("needs a GPU. Programs run on warpbook's simulator here, as on an H100", None)
        }
        (false, None) => ("is not installed", None),
        (true, at) if PROFILERS.contains(&name) => {
            ("needs a GPU, so the simulator counts and predicts instead", at)
        }
        (true, at) => ("needs a GPU. The simulator makes its checks on every launch", at),
        (false, at) => ("is not installed, so the program runs without it", at),
    };
    let note = format!("{name} {instead}.");
    if !Report::Note(note.clone()).send() {
        println!("{note}");
    }
    let Some(at) = program else { return Ok(ExitCode::SUCCESS) };
    let mut command = Command::new(Path::new(".").join(&arguments[at]));
    command
        .args(&arguments[at + 1..])
        .envs(PROFILERS.contains(&name).then_some((COUNT_VARIABLE, "1")))
        .envs(SANITIZERS.contains(&name).then_some((SANITIZE_VARIABLE, "1")));
    Err(command.exec())
}
