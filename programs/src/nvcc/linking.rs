//! What follows compiling: the rest of the command, with the stand-in runtime or the watcher.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use super::arguments::Item;
use super::{Build, logged};
use crate::tools::DEVICE_RUNTIME;

const WATCHED: &str = "cudaLaunchKernel cudaLaunchKernel_ptsz cudaLaunchCooperativeKernel __cudaRegisterFunction \
    cudaGetLastError cudaPeekAtLastError cudaGetErrorString cudaGetErrorName cudaDeviceReset";
const WATCHED_FROM_13: &str = "__cudaLaunchKernel __cudaLaunchKernel_ptsz __cudaGetKernel";

impl Build<'_> {
    /// It is compiled once for the kernel's lifetime.
    pub(super) fn watcher(&self) -> Result<PathBuf, String> {
        let (object, draft) = (self.support("watch.o"), self.scratch.path().join("watch.o"));
        if !object.exists() {
            logged(
                self.nvcc()
                    .args(["-c", "-Xcompiler=-fPIC", "-o"])
                    .arg(&draft)
                    .arg(self.support("watch.cpp")),
            )?;
            return Ok(fs::rename(&draft, &object).map_or(draft, |()| object));
        }
        Ok(object)
    }

    /// The command as it was given, with objects in place of its CUDA sources.
    pub(super) fn rest(
        &self,
        objects: &[PathBuf],
        watcher: Option<PathBuf>,
        has_no_other_input: bool,
    ) -> Command {
        let (arguments, mut command, mut objects) = (&self.arguments, self.nvcc(), objects.iter());
        command.arg("-L").arg(self.tools.folder.join("lib64"));
        for item in &arguments.items {
            match item {
                Item::Input(input) if arguments.is_cuda(input) => {
                    command.args(objects.next().filter(|_| !arguments.only_compiles))
                }
                Item::Input(input) => command.arg(input),
                Item::Dependencies(_) if has_no_other_input => continue,
                Item::Option(words) | Item::LinkOption(words) | Item::Dependencies(words) => {
                    command.args(words)
                }
            };
        }
        self.add_own_headers(&mut command);
        command.args(arguments.output.iter().flat_map(|output| ["-o", output]));
        command.args(arguments.output_folder.iter().flat_map(|folder| ["-odir", folder]));
        if arguments.only_compiles || arguments.only_gathers {
            command.args(arguments.only_compiles.then_some("-c"));
            return command;
        }
        let links_archives = arguments
            .items
            .iter()
            .any(|item| matches!(item, Item::Option(words) if words[0].starts_with("-L")));
        if has_no_other_input && !arguments.is_relocatable && !links_archives {
            command.arg("--no-device-link");
        }
        let Some(watcher) = watcher else {
            // Our folder comes first, so its `libcudart_static.a` is the one that nvcc links.
            let has_device_runtime = self.tools.folder.join("lib64").join(DEVICE_RUNTIME).exists();
            command.args((!has_device_runtime).then_some("-cudadevrt=none"));
            let is_static = command.get_args().filter_map(|word| word.to_str()).any(|word| {
                word.split([',', '=', ' ']).any(|part| ["-static", "-static-pie"].contains(&part))
            });
            if is_static {
                command.arg("-cudart=none").arg(self.support("static.o"));
            }
            return command;
        };
        let newer = WATCHED_FROM_13.split(' ').filter(|_| self.toolkit.version.0 >= 13);
        command.arg(watcher).args(
            WATCHED.split_whitespace().chain(newer).map(|name| format!("-Xlinker=--wrap={name}")),
        );
        command
            .arg("-L")
            .arg(self.toolkit.libraries())
            .args(["-Xlinker", "-rpath", "-Xlinker"])
            .arg(self.toolkit.libraries());
        command.args(arguments.shares_runtime.then_some("-cudart=shared"));
        command
    }
}
