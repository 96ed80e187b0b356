//! Starting the driver, and what its errors mean.

use cudarc::driver::result::{self, DriverError};
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};

use super::Result;
use crate::launch::DeviceError;
use crate::{Card, Fault, FaultKind};

/// The driver silently drops what a launch prints past this; its default is much smaller.
const PRINTF_BYTES: usize = 32 << 20;

/// The first visible card, or why there is none.
pub fn describe() -> std::result::Result<Card, String> {
    // SAFETY: this only tries to load the library. cudarc panics on any call if it is missing.
    if !unsafe { sys::is_culib_present() } {
        return Err("no NVIDIA driver is installed".into());
    }
    match result::init().and_then(|()| read_card()) {
        Ok(card) => Ok(card),
        Err(DriverError(CUresult::CUDA_ERROR_NO_DEVICE)) => {
            Err("the NVIDIA driver sees no card".into())
        }
        Err(DriverError(code)) => Err(format!("the NVIDIA driver did not start ({code:?})")),
    }
}

/// The newest CUDA that the driver runs, as (major, minor).
pub fn version() -> std::result::Result<(u32, u32), DriverError> {
    let mut version = 0;
    // SAFETY: the pointer is to a local.
    unsafe { sys::cuDriverGetVersion(&mut version) }.result()?;
    Ok((version.cast_unsigned() / 1000, version.cast_unsigned() % 1000 / 10))
}

fn read_card() -> std::result::Result<Card, DriverError> {
    let device = result::device::get(0)?;
    // SAFETY: here and below, `device` came from the driver.
    let attribute =
        |which| unsafe { result::device::get_attribute(device, which) }.map(i32::cast_unsigned);
    let uuid = result::device::get_uuid(device)?.bytes.map(|byte| byte.to_ne_bytes()[0]);
    Ok(Card {
        name: result::device::get_name(device)?,
        capability: 10 * attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
            + attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        multiprocessors: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        mhz: attribute(Attribute::CU_DEVICE_ATTRIBUTE_CLOCK_RATE)? / 1000,
        memory_bytes: unsafe { result::device::total_mem(device) }? as u64,
        l2_bytes: attribute(Attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?.into(),
        max_shared_bytes: attribute(
            Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
        )?
        .into(),
        resident_shared_bytes: attribute(
            Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR,
        )?
        .into(),
        resident_threads: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?
            .into(),
        resident_blocks: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR)?
            .into(),
        driver_cuda: version()?,
        uuid: format!("{:032x}", u128::from_be_bytes(uuid)),
        figures: None,
    })
}

/// Makes the context that every later call on this thread uses.
pub fn create_context() -> Result<()> {
    // SAFETY: the device came from the driver, and the context is never released.
    unsafe { result::ctx::set_current(result::primary_ctx::retain(result::device::get(0)?)?) }?;
    Ok(result::ctx::set_limit(sys::CUlimit::CU_LIMIT_PRINTF_FIFO_SIZE, PRINTF_BYTES)?)
}

/// Waits for the card, and passes on what its kernels printed.
pub fn finish() -> Result<()> {
    let finished = result::ctx::synchronize();
    // SAFETY: a null stream means all of C's streams, which is where the driver prints.
    unsafe { nix::libc::fflush(std::ptr::null_mut()) };
    Ok(finished?)
}

impl From<DriverError> for DeviceError {
    fn from(error: DriverError) -> Self {
        let driver_says = error
            .error_string()
            .map_or_else(|_| format!("{:?}", error.0), |text| text.to_string_lossy().into());
        let kind = match error.0 {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => return Self::OutOfMemory,
            CUresult::CUDA_ERROR_ILLEGAL_ADDRESS => FaultKind::OutOfBounds,
            CUresult::CUDA_ERROR_MISALIGNED_ADDRESS => FaultKind::Misaligned,
            CUresult::CUDA_ERROR_ASSERT => FaultKind::Assert,
            CUresult::CUDA_ERROR_HARDWARE_STACK_ERROR
            | CUresult::CUDA_ERROR_ILLEGAL_INSTRUCTION
            | CUresult::CUDA_ERROR_INVALID_ADDRESS_SPACE
            | CUresult::CUDA_ERROR_INVALID_PC
            | CUresult::CUDA_ERROR_LAUNCH_FAILED
            | CUresult::CUDA_ERROR_LAUNCH_TIMEOUT => FaultKind::Trap,
            code => return Self::Refused(format!("the driver says: {driver_says} ({code:?}).")),
        };
        Self::Faulted(vec![Fault::Aborted { kind, driver_says }])
    }
}
