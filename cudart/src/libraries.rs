//! The functions of cuBLAS, cuRAND and the driver that the runtime serves, by the names that NVIDIA's export.

use crate::call::call;

forward_long! { "_v2":
    cublasCreate cublasDestroy cublasSetStream cublasGetStream cublasSetPointerMode
    cublasGetPointerMode cublasSetWorkspace
    cublasSgemm cublasDgemm cublasSgemv cublasDgemv cublasSaxpy cublasDaxpy cublasSscal cublasDscal
    cublasScopy cublasDcopy cublasSswap cublasDswap cublasSdot cublasDdot cublasSnrm2 cublasDnrm2
    cublasSasum cublasDasum cublasIsamax cublasIdamax cublasIsamin cublasIdamin
}

forward_long! { "":
    cublasSetMathMode cublasGetMathMode cublasGetStatusName cublasGetStatusString
    cublasSetVector cublasGetVector cublasSetMatrix cublasGetMatrix
    cublasSetVectorAsync cublasGetVectorAsync cublasSetMatrixAsync cublasGetMatrixAsync
    cublasHgemm cublasGemmEx cublasSgeam cublasDgeam
    cublasSgemmBatched cublasDgemmBatched cublasHgemmBatched cublasGemmBatchedEx
    cublasSgemmStridedBatched cublasDgemmStridedBatched cublasHgemmStridedBatched
    cublasGemmStridedBatchedEx
}

forward! { "":
    curandCreateGenerator curandCreateGeneratorHost curandDestroyGenerator curandSetStream
    curandSetPseudoRandomGeneratorSeed curandSetGeneratorOffset
    curandGenerate curandGenerateUniform curandGenerateUniformDouble
}

/// Floats come in registers of their own. They are sent as the bits of an `f64`.
macro_rules! forward_normal {
    ($float:ty: $($name:ident)*) => {$(
        const _: () = {
            #[unsafe(export_name = stringify!($name))]
            unsafe extern "C" fn forward(generator: u64, out: u64, count: u64, mean: $float, deviation: $float) -> u64 {
                let [mean, deviation] = [mean, deviation].map(|value| f64::from(value).to_bits());
                // SAFETY: the program's own promise to cuRAND.
                unsafe { call(stringify!($name), [generator, out, count, mean, deviation, 0, 0, 0]) }
            }
        };
    )*};
}

forward_normal! { f32: curandGenerateNormal curandGenerateLogNormal }
forward_normal! { f64: curandGenerateNormalDouble curandGenerateLogNormalDouble }

forward! { "": cuInit cuGetErrorString cuGetErrorName cuTensorMapReplaceAddress }
forward_long! { "": cuTensorMapEncodeTiled }

unsafe extern "C" {
    #[link_name = "cuTensorMapEncodeTiled"]
    fn encode_tiled();
}

/// Each has the place for its status after so many other words.
macro_rules! forward_entry_point {
    ($others:literal: $($name:literal)*) => {$(
        const _: () = {
            #[unsafe(export_name = $name)]
            unsafe extern "C" fn forward(name: u64, out: u64, a: u64, b: u64, c: u64) -> u64 {
                let (status, encode) = ([a, b, c][$others], encode_tiled as *const () as u64);
                // SAFETY: the program's own promise to CUDA.
                unsafe { call("cudaGetDriverEntryPoint", [name, out, status, encode, 0, 0, 0, 0]) }
            }
        };
    )*};
}

forward_entry_point! { 1: "cudaGetDriverEntryPoint" "cudaGetDriverEntryPoint_ptsz" }
forward_entry_point! { 2: "cudaGetDriverEntryPointByVersion" "cudaGetDriverEntryPointByVersion_ptsz" }
