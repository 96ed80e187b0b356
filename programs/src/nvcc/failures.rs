//! What a failed build's log means, where the learner's code is not at fault.

use std::sync::LazyLock;

use regex::Regex;

use crate::Report;
use crate::tools::LIBRARY_HEADERS;

/// The prefix of each library's headers and functions, and the library's name.
const LIBRARIES: [(&str, &str); 9] = [
    ("cublas", "cuBLAS"),
    ("cudnn", "cuDNN"),
    ("cufft", "cuFFT"),
    ("curand", "cuRAND"),
    ("cusolver", "cuSOLVER"),
    ("cusparse", "cuSPARSE"),
    ("nccl", "NCCL"),
    ("npp", "NPP"),
    ("nvml", "NVML"),
];

/// What is missing of these is named function by function, or header by header.
const PARTLY_COVERED: [&str; 2] = ["cublas", "curand"];

/// What the stand-in runtime lacks, by a part of its functions' names. The first that fits counts.
const FEATURES: [(&str, &str); 8] = [
    ("__cudaCDP", "launches from a kernel, where the toolkit has no libcudadevrt.a"),
    ("cudaGraphics", "sharing memory with a graphics library"),
    ("cudaIpc", "sharing memory between processes"),
    ("External", "external memory and semaphores"),
    ("Mipmapped", "mipmaps"),
    ("Conditional", "a graph's conditional nodes"),
    ("ChildGraph", "a graph within a graph"),
    ("UserObject", "a graph's user objects"),
];

/// A name of cuBLAS or cuRAND that our headers lack. One that they have a part of is more likely a
/// slip, or the learner's own variable, as `cublasHandle` is.
fn is_uncovered(name: &str) -> bool {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(cublas[A-Z]|curand[A-Z]|CUBLAS_[A-Z]+_|CURAND_[A-Z]+_|curand_(poisson|discrete|mtgp32|\w+4_double)|skipahead_)").unwrap()
    });
    NAME.is_match(name) && !LIBRARY_HEADERS.iter().any(|(_, text)| text.contains(name))
}

/// All that the compiler and the linker missed of CUDA and its libraries, gathered by feature.
fn missing_features(log: &str) -> Vec<&str> {
    // CUDA's functions have C names, as in `cudaFoo'. The linker shows a C++ function with its
    // parameters, as in `cudaFoo(int)', so that one is the learner's own.
    static UNLINKED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i:undefined reference to) [`'](\w+?)(?:_pt..|_v2)?'").unwrap()
    });
    static UNDECLARED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"identifier "(\w+)" is undefined|error: ['‘](\w+)['’] (?:was not declared|does not name a type|has not been declared)"#).unwrap()
    });
    let names =
        |pattern: &'static Regex| pattern.captures_iter(log).map(|found| found.extract::<1>().1[0]);
    let unlinked = names(&UNLINKED).filter_map(|name| match library_of(name) {
        Some((prefix, _)) if PARTLY_COVERED.contains(&prefix) => Some(name),
        Some((_, library)) => Some(library),
        None if name.starts_with("__cudaCDP") || has_prefix(name, "cuda") => {
            let known = FEATURES.iter().find(|(part, _)| name.contains(part));
            Some(known.map_or(name, |(_, feature)| feature))
        }
        None => has_prefix(name, "cu").then_some("CUDA's driver API"),
    });
    let mut features = Vec::new();
    for feature in names(&UNDECLARED).filter(|name| is_uncovered(name)).chain(unlinked) {
        if !features.contains(&feature) {
            features.push(feature);
        }
    }
    features
}

fn has_prefix(name: &str, prefix: &str) -> bool {
    name.strip_prefix(prefix).is_some_and(|rest| rest.starts_with(char::is_uppercase))
}

fn library_of(name: &str) -> Option<(&'static str, &'static str)> {
    LIBRARIES.into_iter().find(|(prefix, _)| name.starts_with(prefix))
}

pub fn explain(log: &str, is_simulated: bool) -> Option<Report> {
    static ABSENT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"error: ([\w.]+): No such file|cannot find -l(\w+)").unwrap());
    let mut absent = ABSENT.captures_iter(log).filter_map(|found| {
        let (_, [file]) = found.extract();
        Some((file, library_of(file)?))
    });
    let (message, advice) =
        if is_simulated {
            let mut features = missing_features(log);
            features.extend(absent.map(|(file, (prefix, library))| {
                if PARTLY_COVERED.contains(&prefix) { file } else { library }
            }));
            features.dedup();
            features.first()?;
            let message = format!("the simulator does not cover {}", features.join(", or "));
            (message, "It needs a GPU, and nothing was run.".into())
        } else {
            let (_, (prefix, library)) = absent.next()?;
            (format!("{library} is not installed"), format!("Run: %pip install nvidia-{prefix}"))
        };
    Some(Report::Unsupported { message, advice, site: None })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn message(log: &str, is_simulated: bool) -> Option<String> {
        match explain(log, is_simulated)? {
            Report::Unsupported { message, .. } => Some(message),
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn a_missing_library_needs_a_card_or_else_installing() {
        let log = "a.cu:1:10: fatal error: cufft.h: No such file or directory";
        let on_simulator = "the simulator does not cover cuFFT";
        assert_eq!(message(log, true).unwrap(), on_simulator);
        assert_eq!(message(log, false).unwrap(), "cuFFT is not installed");
    }

    #[test]
    fn a_librarys_name_that_our_header_lacks_is_unsupported_and_one_that_it_has_is_a_slip() {
        let log = |name| format!("a.cu(3): error: identifier \"{name}\" is undefined\n");
        let all = ["cublasStrsm", "cublasHandle", "curand_poisson"].map(log).concat();
        let named = "the simulator does not cover cublasStrsm, or curand_poisson";
        assert_eq!(message(&all, true).unwrap(), named);
        assert_eq!(message(&log("cublasCreate"), true), None);
    }

    #[test]
    fn all_that_the_simulator_lacks_is_named_at_once_and_by_feature() {
        let functions = [
            "cudaMallocMipmappedArray",
            "cudaIpcGetMemHandle",
            "cudaFreeMipmappedArray",
            "cudaStreamGetId_ptsz",
        ];
        let log =
            functions.map(|name| format!("a.cu:(.text+0x1d): undefined reference to `{name}'\n"));
        assert_eq!(
            message(&log.concat(), true).unwrap(),
            "the simulator does not cover mipmaps, or sharing memory between processes, or cudaStreamGetId"
        );
    }

    #[test]
    fn the_learners_own_mistakes_are_left_to_the_linkers_words() {
        assert_eq!(message("undefined reference to `cudaHelper(int)'", true), None);
        assert_eq!(message("undefined reference to `cube'", true), None);
        // On a card, this means that `-lcublas` was left out.
        assert_eq!(message("undefined reference to `cublasCreate_v2'", false), None);
    }
}
