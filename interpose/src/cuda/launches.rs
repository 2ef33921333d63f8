//! Kernels, graphs and host functions.

use std::ffi::c_uint;

use onstream_driver::Status;
use onstream_driver::entry_points::Class;
use onstream_driver::types::*;
use onstream_engine::device::Stream;
use onstream_engine::{Reach, Timeline};
use rustc_hash::FxHashMap;

use super::{Call, caller, driver, routes};
use crate::state::with_state;
use crate::trampoline::Address;

/// The sizes of each kernel's parameters, or `None` if the driver would not tell.
#[derive(Default)]
pub struct Signatures(FxHashMap<usize, Option<Box<[usize]>>>);

impl Signatures {
    /// A module may have gone, and its handles may come back for other kernels.
    pub fn forget(&mut self) {
        self.0.clear();
    }

    /// # Safety
    /// `parameters` and `extra` are as a launch of `kernel` takes them.
    unsafe fn scan(
        &mut self,
        timeline: &mut Timeline,
        kernel: usize,
        parameters: Parameters,
        extra: Parameters,
    ) {
        // SAFETY: the arrays have the shapes that the driver documents, by the caller's word.
        unsafe {
            if let Some(buffer) = parameter_buffer(extra) {
                timeline.scan_parameter(buffer);
            }
            if parameters.is_null() {
                return;
            }
            let Some(sizes) = self.0.entry(kernel).or_insert_with(|| parameter_sizes(kernel)) else {
                return timeline.upload_unseen();
            };
            for (index, &size) in sizes
                .iter()
                .enumerate()
                .filter(|&(index, &size)| size >= size_of::<usize>() && !(*parameters.add(index)).is_null())
            {
                timeline.scan_parameter(std::slice::from_raw_parts((*parameters.add(index)).cast(), size));
            }
        }
    }
}

/// A launch takes a `CUfunction` or a `CUkernel`, and each has its own query.
fn parameter_sizes(kernel: usize) -> Option<Box<[usize]>> {
    [driver().cuFuncGetParamInfo, driver().cuKernelGetParamInfo].into_iter().find_map(|query| {
        let (mut sizes, mut offset, mut size) = (Vec::new(), 0, 0);
        loop {
            // SAFETY: the call writes only the two variables.
            match unsafe { query(kernel, sizes.len(), &mut offset, &mut size) } {
                Status::SUCCESS => sizes.push(size),
                Status::INVALID_VALUE => return Some(sizes.into()),
                _ => return None,
            }
        }
    })
}

/// # Safety
/// `extra` is null, or a list of keys and values that ends as the driver documents.
unsafe fn parameter_buffer<'a>(mut extra: Parameters) -> Option<&'a [u8]> {
    let (mut start, mut len) = (None, None);
    // SAFETY: every key but the last has a value, of the type that the key says.
    unsafe {
        while let Some(key) = extra.as_ref().and_then(|key| c_uint::try_from(key.addr()).ok()) {
            match key {
                LAUNCH_PARAM_END_AS_INT => break,
                LAUNCH_PARAM_BUFFER_POINTER_AS_INT => start = std::ptr::NonNull::new(*extra.add(1)),
                LAUNCH_PARAM_BUFFER_SIZE_AS_INT => len = (*extra.add(1)).cast::<usize>().as_ref(),
                _ => {}
            }
            extra = extra.add(2);
        }
        Some(std::slice::from_raw_parts(start?.as_ptr().cast(), *len?))
    }
}

/// Returns whether the kernel follows a debt.
///
/// # Safety
/// As for [`Signatures::scan`].
unsafe fn before_launch(stream: Stream, kernel: usize, parameters: Parameters, extra: Parameters) -> bool {
    let caller = caller();
    with_state(|state| {
        state.engine.before_work(caller, stream, Reach::Device);
        // SAFETY: passed on from the caller.
        unsafe { state.signatures.scan(&mut state.engine.timeline, kernel, parameters, extra) };
        state.engine.timeline.is_just_behind_debt()
    })
}

hook! { [cuLaunchKernel cuLaunchKernel_ptsz] (
    kernel: usize, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint, block_x: c_uint, block_y: c_uint, block_z: c_uint,
    shared_bytes: c_uint, stream: usize, parameters: Parameters, extra: Parameters
) |call| {
    // SAFETY: these are the launch's own arguments.
    unsafe { before_launch(call.stream(stream), kernel, parameters, extra) };
    call.run()
}}

hook! { [cuLaunchKernelEx cuLaunchKernelEx_ptsz] (config: *const LaunchConfig, kernel: usize, parameters: Parameters, extra: Parameters) |call| {
    // SAFETY: these are the launch's own arguments.
    unsafe { config.as_ref().map_or_else(|| call.run(), |config| launch_with(&call, config, kernel, parameters, extra)) }
}}

/// # Safety
/// The arguments are as `cuLaunchKernelEx` takes them, and `call` is a call of that function.
unsafe fn launch_with(
    call: &Call<impl Fn() -> Status>,
    config: &LaunchConfig,
    kernel: usize,
    parameters: Parameters,
    extra: Parameters,
) -> Status {
    type Launch = unsafe extern "C" fn(&LaunchConfig, usize, Parameters, Parameters) -> Status;
    let attributes = match config.attribute_count {
        // SAFETY: the config says how many there are.
        count @ 1.. if !config.attributes.is_null() => unsafe {
            std::slice::from_raw_parts(config.attributes, count as usize)
        },
        _ => &[],
    };
    // A cooperative grid cannot start while a peer's kernel spins for a push that is queued behind it.
    let is_opaque = |attribute: &LaunchAttribute| {
        attribute.enables(LAUNCH_ATTRIBUTE_COOPERATIVE)
            || [LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT, LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT]
                .contains(&attribute.id)
    };
    if attributes.iter().any(is_opaque) {
        routes::before(Class::Works);
    }
    // SAFETY: passed on from the caller.
    let follows_debt = unsafe { before_launch(call.stream(config.stream), kernel, parameters, extra) };
    let starts_early =
        |attribute: &LaunchAttribute| attribute.enables(LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
    if !(follows_debt && attributes.iter().any(starts_early)) {
        return call.run();
    }
    // The program believes the work before this kernel over, so the kernel may not wait for it.
    let others: Vec<_> = attributes.iter().copied().filter(|attribute| !starts_early(attribute)).collect();
    let attribute_count = c_uint::try_from(others.len()).expect("there are fewer than before");
    let config = LaunchConfig { attributes: others.as_ptr(), attribute_count, ..*config };
    // SAFETY: the same call, less one attribute.
    unsafe { std::mem::transmute::<Address, Launch>(call.real)(&config, kernel, parameters, extra) }
}

fn opaque_work(call: &Call<impl Fn() -> Status>, stream: usize) -> Status {
    let caller = caller();
    with_state(|state| state.engine.before_work(caller, call.stream(stream), Reach::Anything));
    call.run()
}

hook! { [cuGraphLaunch cuGraphLaunch_ptsz] (graph: usize, stream: usize) |call| opaque_work(&call, stream) }

hook! { [cuLaunchHostFunc cuLaunchHostFunc_ptsz] (stream: usize, function: usize, data: usize) |call| opaque_work(&call, stream) }

hook! {
    [cuLaunchHostFunc_v2 cuLaunchHostFunc_v2_ptsz cuStreamAddCallback cuStreamAddCallback_ptsz]
    (stream: usize, function: usize, data: usize, flags: c_uint) |call| opaque_work(&call, stream)
}
