//! Tries what the data paths need of the driver and the GPU.

use std::ffi::{c_int, c_uint};
use std::fmt::Display;
use std::fs::File;
use std::mem::ManuallyDrop;
use std::num::NonZeroUsize;
use std::path::Path;
use std::time::Duration;

use memmap2::MmapMut;
use nix::sys::memfd::{MFdFlags, memfd_create};
use onstream_driver::types::*;

use super::finding::{Finding, Subject};
use super::probe::Probe;
use crate::cuda::{self, Cuda, call};

/// The first to load our PTX, and the first to describe a kernel's parameters.
const OLDEST_DRIVER: c_int = 12000;
const OLDEST_DRIVER_THAT_SKIPS_SYNCS: c_int = 12040;
const OLDEST_GPU: (u32, u32) = (7, 5);
const DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: c_uint = 76;
const PAGE: usize = 4096;

pub fn check(path: &Path, ranks: Option<NonZeroUsize>, timeout: Duration, tell: &impl Fn(Finding)) {
    let cuda = match start(path) {
        Ok(cuda) => cuda,
        Err(finding) => return tell(finding),
    };
    tell(version(cuda.version));
    if let Err(error) = cuda.enter(0) {
        let mend =
            "See in nvidia-smi that the GPU has free memory, and that its compute mode admits this process.";
        return tell(Subject::Gpu.fails(error, mend));
    }
    (0..cuda.devices).for_each(|number| tell(device(&cuda, number)));
    tell(match wait_for_pinned_flag(&cuda) {
        Ok(()) => Subject::StreamWaits.ok("a stream memory operation waits for a flag in pinned shared memory"),
        Err(error) => Subject::StreamWaits.fails(
            format!("{error}; ranks that time-slice a GPU, lack IPC or span nodes need this"),
            "Use a driver for CUDA 12 or later, on a GPU that is not virtualised. Until then, run with --mode off.",
        ),
    });
    // Less than our own time, so that a hang is laid at the right door.
    let timeout = timeout / 2;
    match export(&cuda) {
        Ok(handle) => Probe::Ipc { driver: path.to_owned(), handle }.run(timeout).into_iter().for_each(tell),
        Err(error) => tell(no_ipc(error)),
    }
    let has_mps = cuda.driver.attribute(DEVICE_ATTRIBUTE_MPS_ENABLED, 0) != 0;
    tell(mps(has_mps, ranks, cuda.devices.unsigned_abs() as usize));
}

fn start(path: &Path) -> Result<Cuda, Finding> {
    Cuda::start(path).map_err(|error| match error {
        cuda::Error::Load(error) => Subject::Driver.fails(
            format!("cannot load it: {error}"),
            "Run this on a node with an NVIDIA GPU and its driver, or try Onstream on the CPU with --emulate.",
        ),
        cuda::Error::Start(error) => Subject::Driver.fails(
            error,
            "See that nvidia-smi lists a GPU, CUDA_VISIBLE_DEVICES does not hide it, and no stubs/ folder is on LD_LIBRARY_PATH.",
        ),
    })
}

fn version(version: c_int) -> Finding {
    const MEND: &str = "Install a driver for CUDA 12.4 or later.";
    let name = format!("CUDA {}.{}", version / 1000, version % 1000 / 10);
    match version {
        ..OLDEST_DRIVER => Subject::Driver.fails(format!("{name} is too old"), MEND),
        OLDEST_DRIVER..OLDEST_DRIVER_THAT_SKIPS_SYNCS => Subject::Driver
            .warns(format!("{name} does not describe kernel parameters, so syncs may have to be kept"), MEND),
        _ => Subject::Driver.ok(name),
    }
}

fn device(cuda: &Cuda, number: c_int) -> Finding {
    let major = cuda.driver.attribute(DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, number);
    let minor = cuda.driver.attribute(DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, number);
    let name = format!("{number}: {}, compute capability {major}.{minor}", cuda.name(number));
    if (major, minor) >= OLDEST_GPU {
        return Subject::Gpu.ok(name);
    }
    let fact = format!("{name}, cannot run the exchange kernel, so device messages go through the host");
    Subject::Gpu.warns(fact, "Use a GPU of compute capability 7.5 or later.")
}

/// The flag is in a memfd, as those of a node are, and has been raised already.
fn wait_for_pinned_flag(cuda: &Cuda) -> Result<(), String> {
    let map = || {
        let file = File::from(memfd_create("flag", MFdFlags::MFD_CLOEXEC)?);
        file.set_len(PAGE as u64)?;
        // SAFETY: nobody else has the file.
        unsafe { MmapMut::map_mut(&file) }
    };
    let mut page = ManuallyDrop::new(map().map_err(|error| format!("cannot make shared memory: {error}"))?);
    page[0] = 1;
    let (host, mut stream) = (page.as_ptr() as usize, 0);
    let mut wait = WaitValue {
        operation: STREAM_MEM_OP_WAIT_VALUE_64,
        flags: STREAM_WAIT_VALUE_GEQ,
        value: 1,
        ..WaitValue::default()
    };
    call!(cuda, cuMemHostRegister_v2(host, PAGE, MEMHOSTREGISTER_DEVICEMAP))?;
    call!(cuda, cuMemHostGetDevicePointer_v2(&mut wait.address, host, 0))?;
    call!(cuda, cuStreamCreateWithPriority(&mut stream, STREAM_NON_BLOCKING, 0))?;
    call!(cuda, cuStreamBatchMemOp_v2(stream, 1, &wait, 0))?;
    call!(cuda, cuStreamSynchronize(stream))
}

fn export(cuda: &Cuda) -> Result<Vec<u8>, String> {
    let (mut address, mut handle) = (0, IpcMemHandle([0; _]));
    call!(cuda, cuMemAlloc_v2(&mut address, PAGE))?;
    call!(cuda, cuIpcGetMemHandle(&mut handle, address))?;
    Ok(handle.0.into())
}

/// On the last GPU, so that with several the memory has to cross between two.
pub fn import(path: &Path, handle: &[u8]) -> Finding {
    let Ok(cuda) = start(path) else { return no_ipc("a second process cannot start the driver") };
    let open = |device| {
        let handle = IpcMemHandle(handle.try_into().map_err(|_| "the handle is damaged")?);
        cuda.enter(device)?;
        call!(cuda, cuIpcOpenMemHandle_v2(&mut 0, handle, IPC_MEM_LAZY_ENABLE_PEER_ACCESS))?;
        Ok::<_, String>(Subject::Ipc.ok(format!("another process, on GPU {device}, maps memory of GPU 0")))
    };
    open(cuda.devices - 1).unwrap_or_else(no_ipc)
}

pub fn no_ipc(cause: impl Display) -> Finding {
    Subject::Ipc.warns(
        format!("{cause}, so device messages go through pinned host memory"),
        "Let each rank see all of the node's GPUs, and give containers the host's IPC and PID namespaces.",
    )
}

fn mps(is_on: bool, ranks: Option<NonZeroUsize>, devices: usize) -> Finding {
    match ranks.map(NonZeroUsize::get) {
        _ if is_on => Subject::Mps.ok("on"),
        None => Subject::Mps.ok(format!("off, which is fine for up to {devices} rank(s) here; see --ranks")),
        Some(ranks) if ranks <= devices => Subject::Mps.ok("off, and each rank can have a GPU of its own"),
        Some(ranks) => Subject::Mps.warns(
            format!("off, so {ranks} ranks take turns on {devices} GPU(s), in slices of milliseconds"),
            "Run `nvidia-cuda-mps-control -d` on each node before the job, or use one rank for each GPU.",
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn drivers_are_graded_by_what_they_lack() {
        for (number, start) in [
            (11080, "FAIL Driver CUDA 11.8"),
            (12030, "warn Driver CUDA 12.3"),
            (12040, "ok Driver CUDA 12.4"),
        ] {
            let found = Vec::from_iter(version(number).to_string().split_whitespace()).join(" ");
            assert!(found.starts_with(start), "{found}");
        }
    }
}
