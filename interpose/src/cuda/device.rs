//! The engine's [`Device`], on the real driver.

use std::ffi::c_uint;
use std::sync::atomic::Ordering::Relaxed;

use onstream_driver::Status;
use onstream_driver::types::*;
use onstream_engine::Counters;
use onstream_engine::device::{
    Context, Device, DeviceAddress, DeviceMemory, Event, Fault, GateLaunch, Gpu, IpcHandle, Keep, Launch,
    Location, Rows, Shape, Stream, Taken,
};
use onstream_engine::kernel::{ENTRIES, Flag, MAX_FLAGS, Plan, THREADS};
use onstream_node::memory::Region;

use super::kernel::{GateKernel, Kernel};
use super::runs::Runs;
use super::sentinel::Sentinel;
use super::streams::HAS_CAPTURED;
use super::{chain, driver, locations};
use crate::{node, nvtx, say};

/// Makes a context current for a while, and lets this thread make any call during a capture.
pub struct Current {
    is_pushed: bool,
    capture_mode: Option<c_uint>,
}

impl Current {
    #[inline]
    pub fn make(context: Context) -> Self {
        let is_other = context != Context::NONE && driver().current_context() != context.0;
        let is_pushed = is_other && cuda!(cuCtxPushCurrent_v2(context.0)).is_success();
        let mut mode = STREAM_CAPTURE_MODE_RELAXED;
        let is_relaxed =
            HAS_CAPTURED.load(Relaxed) && cuda!(cuThreadExchangeStreamCaptureMode(&mut mode)).is_success();
        Self { is_pushed, capture_mode: is_relaxed.then_some(mode) }
    }
}

impl Drop for Current {
    #[inline]
    fn drop(&mut self) {
        if let Some(mode) = &mut self.capture_mode {
            let _ = cuda!(cuThreadExchangeStreamCaptureMode(mode));
        }
        if self.is_pushed {
            let _ = cuda!(cuCtxPopCurrent_v2(&mut 0));
        }
    }
}

#[derive(Default)]
pub struct CudaDevice {
    reaches_pageable: Option<bool>,
    context: usize,
    batch_stream: usize,
    /// Never waits for anything, unlike the batches' stream.
    copy_stream: usize,
    kernel: Option<Result<Kernel, Status>>,
    expects_gates: bool,
    gate: Option<Result<GateKernel, Status>>,
    sentinel: Option<Sentinel>,
    runs: Runs,
    spare_events: Vec<Event>,
}

impl CudaDevice {
    fn current(&self) -> Current {
        Current::make(Context(self.context))
    }

    /// For a call that must follow the kernels that are kept back. It meets any fault that they do.
    fn enter(&mut self) -> Current {
        let current = self.current();
        if self.runs.is_keeping() {
            let _ = self.release();
        }
        current
    }

    fn release(&mut self) -> Result<(), Fault> {
        self.runs.release().or_else(|status| self.check("launch a kernel", status))
    }

    fn take(&mut self, stream: Stream, launch: &Launch, keep: Keep) -> Result<Taken, Fault> {
        // SAFETY: a `Launch` has the parameters of a call that is under way, or our own.
        let taken = unsafe { self.runs.take(stream, launch, keep) };
        taken.or_else(|status| self.check("launch a kernel", status).map(|()| Taken::No))
    }

    /// The program will hear of a broken context from its own calls. Of any other error it would
    /// not, and would read a buffer that nothing has filled.
    #[inline]
    fn check(&self, what: &str, status: Status) -> Result<(), Fault> {
        if status.is_success() {
            return Ok(());
        }
        let name = driver().error_name(status);
        if [Status::SUCCESS, Status::NOT_READY].contains(&cuda!(cuStreamQuery(self.copy_stream))) {
            node::die(&format!("cannot {what}: {name}"));
        }
        Err(Fault(name))
    }

    fn spare_event(&mut self) -> Result<Event, Fault> {
        let mut event = self.spare_events.pop().unwrap_or(Event(0));
        if event.0 == 0 {
            self.check("create an event", cuda!(cuEventCreate(&mut event.0, EVENT_DISABLE_TIMING)))?;
        }
        Ok(event)
    }

    fn copy(&mut self, host: usize, len: usize, rows: Rows, is_upload: bool) -> Result<(), Fault> {
        let _current = self.enter();
        let status = match rows.spacing {
            None if is_upload => cuda!(cuMemcpyAsync(rows.start.0, host, len, self.copy_stream)),
            None => cuda!(cuMemcpyAsync(host, rows.start.0, len, self.copy_stream)),
            Some((width_bytes, pitch)) => {
                let packed =
                    Plane { memory_type: MEMORYTYPE_HOST, host, pitch: width_bytes, ..Plane::default() };
                let spaced = Plane {
                    memory_type: MEMORYTYPE_UNIFIED,
                    device: rows.start.0,
                    pitch,
                    ..Plane::default()
                };
                let (from, to) = if is_upload { (packed, spaced) } else { (spaced, packed) };
                cuda!(cuMemcpy2DAsync_v2(
                    &Copy2d { from, to, width_bytes, height: len / width_bytes },
                    self.copy_stream
                ))
            }
        };
        self.check("copy a message", status)?;
        self.finish_stream(Stream(self.copy_stream))
    }
}

impl Device for CudaDevice {
    fn locate(&mut self, address: usize) -> Location {
        const PAGE: usize = 4096;
        if locations::ask(driver(), address).is_some() {
            return Location::Device;
        }
        // SAFETY: the call only writes one byte about the page, and fails if the page is not mapped.
        let is_mapped = unsafe { libc::mincore((address / PAGE * PAGE) as *mut _, 1, &mut 0) } == 0;
        if is_mapped { Location::Host } else { Location::Unmapped }
    }

    fn reaches_pageable_memory(&mut self) -> bool {
        let ask = || {
            driver()
                .current_device()
                .map(|device| driver().attribute(DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, device) != 0)
        };
        self.reaches_pageable = self.reaches_pageable.or_else(ask);
        self.reaches_pageable == Some(true)
    }

    fn describe(&mut self, stream: Stream) -> Option<(Context, bool)> {
        let (mut context, mut flags) = (0, 0);
        let is_known = cuda!(cuStreamGetCtx(stream.0, &mut context)).is_success()
            && cuda!(cuStreamGetFlags(stream.0, &mut flags)).is_success();
        is_known.then_some((Context(context), flags & STREAM_NON_BLOCKING == 0))
    }

    fn forget_kernels(&mut self) {
        if !self.runs.is_empty() {
            let _current = self.enter();
            self.runs.forget();
        }
    }

    fn forget_stream(&mut self, stream: Stream) {
        self.runs.forget_stream(stream);
    }

    fn count(&self, counters: &mut Counters) {
        (counters.replayed, counters.paired) = (self.runs.replayed, self.runs.paired);
    }

    fn prepare(&mut self, context: Context) {
        if std::mem::replace(&mut self.context, context.0) != context.0 {
            let _current = self.enter();
            self.kernel = Some(Kernel::load());
            self.gate = self.expects_gates.then(GateKernel::load);
        }
    }

    fn expect_gates(&mut self) {
        self.expects_gates = true;
        if self.context != 0 {
            let _current = self.enter();
            self.gate.get_or_insert_with(GateKernel::load);
        }
    }

    fn open_gates(&mut self) -> Option<usize> {
        self.expect_gates();
        let GateKernel { function, .. } = self.gate?.ok()?;
        self.sentinel.get_or_insert_with(|| Sentinel::start(Context(self.context), Stream(self.copy_stream)));
        Some(function)
    }

    fn summon(&mut self, stream: Stream, gate: GateLaunch) {
        self.sentinel.iter().for_each(|sentinel| sentinel.launch(stream, gate));
    }

    fn check_health(&mut self) -> Result<(), Fault> {
        self.sentinel.as_ref().map_or(Ok(()), Sentinel::check)
    }

    fn open(&mut self, context: Context) -> Result<Gpu, Fault> {
        self.prepare(context);
        let _current = self.enter();
        let fault = |status| Fault(driver().error_name(status));
        let check = |status: Status| status.into_result().map_err(fault);
        let (mut device, mut urgent) = (0, 0);
        check(cuda!(cuCtxGetDevice(&mut device)))?;
        let id = driver().gpu_id(device).map_err(fault)?;
        check(cuda!(cuCtxGetStreamPriorityRange(&mut 0, &mut urgent)))?;
        check(cuda!(cuStreamCreateWithPriority(&mut self.batch_stream, STREAM_NON_BLOCKING, urgent)))?;
        check(cuda!(cuStreamCreateWithPriority(&mut self.copy_stream, STREAM_NON_BLOCKING, 0)))?;
        if let Some(Err(status)) = self.kernel {
            let name = driver().error_name(status);
            say(format_args!(
                "cannot load the exchange kernel ({name}), so device messages go through the host"
            ));
        }
        Ok(Gpu {
            context,
            id,
            multiprocessors: driver().attribute(DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device),
            side_by_side: driver().attribute(DEVICE_ATTRIBUTE_MPS_ENABLED, device) != 0,
            stream: Stream(self.batch_stream),
            has_kernel: matches!(self.kernel, Some(Ok(_))),
        })
    }

    // From here on, a call that gives something back fails only in a context that is about to go.
    fn close(&mut self) {
        let _current = self.enter();
        self.sentinel.take().into_iter().for_each(Sentinel::stop);
        self.runs.forget();
        for event in self.spare_events.drain(..) {
            let _ = cuda!(cuEventDestroy_v2(event.0));
        }
        for stream in [self.batch_stream, self.copy_stream].into_iter().filter(|&stream| stream != 0) {
            let _ = cuda!(cuStreamDestroy_v2(stream));
        }
        let gate = self.gate.into_iter().flatten().map(|gate| gate.module);
        for module in self.kernel.into_iter().flatten().map(|kernel| kernel.module).chain(gate) {
            let _ = cuda!(cuModuleUnload(module));
        }
        *self = Self {
            expects_gates: self.expects_gates,
            runs: std::mem::take(&mut self.runs),
            ..Self::default()
        };
    }

    fn is_idle(&mut self, stream: Stream) -> bool {
        let _current = self.enter();
        cuda!(cuStreamQuery(stream.0)).is_success()
    }

    fn finish_stream(&mut self, stream: Stream) -> Result<(), Fault> {
        let _current = self.enter();
        self.check("wait for a stream", cuda!(cuStreamSynchronize(stream.0)))
    }

    fn mark(&mut self, stream: Stream) -> Result<Event, Fault> {
        let _current = self.enter();
        let event = self.spare_event()?;
        self.check("record an event", cuda!(cuEventRecord(event.0, stream.0))).map(|()| event)
    }

    fn recycle(&mut self, event: Event) {
        self.spare_events.push(event);
    }

    fn has_passed(&mut self, event: Event) -> Result<bool, Fault> {
        let _current = self.current();
        match cuda!(cuEventQuery(event.0)) {
            Status::NOT_READY => Ok(false),
            status => self.check("query an event", status).map(|()| true),
        }
    }

    fn finish_event(&mut self, event: Event) -> Result<(), Fault> {
        let _current = self.enter();
        self.check("wait for an event", cuda!(cuEventSynchronize(event.0)))
    }

    fn wait_event(&mut self, stream: Stream, event: Event) -> Result<(), Fault> {
        let _current = self.enter();
        self.check("order two streams", cuda!(cuStreamWaitEvent(stream.0, event.0, 0)))
    }

    fn wait_flags(&mut self, stream: Stream, flags: &[Flag]) -> Result<(), Fault> {
        let _current = self.enter();
        let blank = WaitValue {
            operation: STREAM_MEM_OP_WAIT_VALUE_64,
            flags: STREAM_WAIT_VALUE_GEQ,
            ..WaitValue::default()
        };
        let (mut waits, mut count) = ([blank; MAX_FLAGS], 0);
        for (wait, flag) in waits.iter_mut().zip(flags) {
            (wait.address, wait.value) = (flag.address.0, flag.value);
            count += 1;
        }
        self.check(
            "make a stream wait for a flag",
            cuda!(cuStreamBatchMemOp_v2(stream.0, count, waits.as_ptr(), 0)),
        )
    }

    fn launch(
        &mut self,
        stream: Stream,
        plan: &Plan,
        blocks: u32,
        overlap: bool,
        keep: Keep,
    ) -> Result<(), Fault> {
        let (_current, _range) = (self.current(), nvtx::range("batch"));
        let Some(Ok(kernel)) = self.kernel else { unreachable!("only a GPU with our kernel gets batches") };
        let shape = Shape {
            handle: kernel.functions[plan.entry()],
            is_context_free: false,
            grid: [blocks, 1, 1],
            block: [THREADS, 1, 1],
            shared_bytes: 0,
            starts_early: overlap && kernel.can_overlap,
        };
        let mut parameter = std::ptr::from_ref(plan).cast_mut().cast();
        let parameters = &raw mut parameter;
        let launch =
            Launch { shape, parameters: parameters as usize, parameter_sizes: &[ENTRIES[plan.entry()].1] };
        let taken = self.take(stream, &launch, keep)?;
        if matches!(taken, Taken::No | Taken::Unproven) {
            self.check("launch the exchange kernel", chain::launch(stream, &shape, parameters))?;
        }
        if taken == Taken::Unproven {
            self.runs.prove(stream, &launch);
        }
        Ok(())
    }

    fn take_kernel(&mut self, stream: Stream, launch: &Launch, keep: Keep) -> Result<Taken, Fault> {
        let _current = self.current();
        self.take(stream, launch, keep)
    }

    fn prove(&mut self, stream: Stream, launch: &Launch) {
        self.runs.prove(stream, launch);
    }

    fn release_kernels(&mut self) -> Result<(), Fault> {
        let _current = self.current();
        self.release()
    }

    fn download(&mut self, from: Rows, to: &mut [u8]) -> Result<(), Fault> {
        self.copy(to.as_mut_ptr() as usize, to.len(), from, false)
    }

    fn upload(&mut self, from: &[u8], to: Rows) -> Result<(), Fault> {
        self.copy(from.as_ptr() as usize, from.len(), to, true)
    }

    fn allocate(&mut self, bytes: usize) -> Option<DeviceAddress> {
        let (_current, mut base) = (self.enter(), 0);
        cuda!(cuMemAlloc_v2(&mut base, bytes)).is_success().then_some(DeviceAddress(base))
    }

    fn memory_at(&mut self, base: DeviceAddress) -> Option<DeviceMemory> {
        locations::ask(driver(), base.0).map(|(_, memory)| memory)
    }

    fn free(&mut self, base: DeviceAddress) {
        let _current = self.enter();
        let _ = cuda!(cuMemFree_v2(base.0));
    }

    fn export(&mut self, base: DeviceAddress) -> Option<IpcHandle> {
        let (_current, mut handle) = (self.enter(), IpcMemHandle([0; 64]));
        cuda!(cuIpcGetMemHandle(&mut handle, base.0)).is_success().then_some(handle.0)
    }

    fn import(&mut self, handle: &IpcHandle) -> Option<DeviceAddress> {
        let (_current, mut base) = (self.enter(), 0);
        cuda!(cuIpcOpenMemHandle_v2(&mut base, IpcMemHandle(*handle), IPC_MEM_LAZY_ENABLE_PEER_ACCESS))
            .is_success()
            .then_some(DeviceAddress(base))
    }

    fn close_import(&mut self, base: DeviceAddress) {
        let _current = self.enter();
        let _ = cuda!(cuIpcCloseMemHandle(base.0));
    }

    fn pin(&mut self, region: Region) -> Option<DeviceAddress> {
        let (_current, mut address) = (self.enter(), 0);
        let is_pinned = cuda!(cuMemHostRegister_v2(region.address, region.len, MEMHOSTREGISTER_DEVICEMAP))
            .is_success()
            && cuda!(cuMemHostGetDevicePointer_v2(&mut address, region.address, 0)).is_success();
        is_pinned.then_some(DeviceAddress(address))
    }

    fn unpin(&mut self, region: Region) {
        let _current = self.enter();
        let _ = cuda!(cuMemHostUnregister(region.address));
    }
}
