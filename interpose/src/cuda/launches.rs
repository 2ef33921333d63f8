//! Kernels and host functions.

use std::ffi::{c_int, c_uint};

use onstream_driver::Status;
use onstream_driver::entry_points::Class;
use onstream_driver::types::*;
use onstream_engine::Reach;
use onstream_engine::device::{Launch, Shape, Taken};

use super::signatures::Signature;
use super::{Call, routes};
use crate::state::{State, with_state};
use crate::trampoline::Address;

hook! { [cuLaunchKernel cuLaunchKernel_ptsz] (
    kernel: usize, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint, block_x: c_uint, block_y: c_uint, block_z: c_uint,
    shared_bytes: c_uint, stream: usize, parameters: Parameters, extra: Parameters
) |call| {
    let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
    let config = LaunchConfig { grid, block, shared_bytes, stream, attributes: std::ptr::null(), attribute_count: 0 };
    // SAFETY: these are the launch's own arguments.
    unsafe { launch(&call, &config, kernel, parameters, extra) }
}}

hook! { [cuLaunchKernelEx cuLaunchKernelEx_ptsz] (config: *const LaunchConfig, kernel: usize, parameters: Parameters, extra: Parameters) |call| {
    // SAFETY: these are the launch's own arguments.
    unsafe { config.as_ref().map_or_else(|| call.run(), |config| launch(&call, config, kernel, parameters, extra)) }
}}

/// # Safety
/// The arguments are as `cuLaunchKernelEx` takes them, and if the config has attributes, `call` is a
/// call of that function.
#[inline(always)]
unsafe fn launch(
    call: &Call<impl Fn() -> Status>,
    config: &LaunchConfig,
    kernel: usize,
    parameters: Parameters,
    extra: Parameters,
) -> Status {
    type LaunchEx = unsafe extern "C" fn(&LaunchConfig, usize, Parameters, Parameters) -> Status;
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
    let (caller, stream) = call.submitter(config.stream);
    let (taken, follows_debt) = with_state(|state| {
        // SAFETY: passed on from the caller.
        let signature =
            unsafe { state.signatures.scan(&mut state.engine.timeline, kernel, parameters, extra) };
        let launch =
            signature.filter(|_| attributes.is_empty()).map(|it| describe(config, kernel, it, parameters));
        (
            state.engine.before_kernel(caller, stream, launch.as_ref()),
            state.engine.timeline.is_just_behind_debt(),
        )
    });
    match taken {
        Taken::Launched | Taken::Kept => return Status::SUCCESS,
        Taken::Unproven => {
            let status = call.run();
            if status.is_success() {
                with_state(|State { signatures, engine, .. }| {
                    let launch = signatures.of(kernel).map(|it| describe(config, kernel, it, parameters));
                    launch.iter().for_each(|launch| engine.timeline.prove(stream, launch));
                });
            }
            return status;
        }
        Taken::No => {}
    }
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
    unsafe { std::mem::transmute::<Address, LaunchEx>(call.real)(&config, kernel, parameters, extra) }
}

fn describe<'a>(
    config: &LaunchConfig,
    handle: usize,
    signature: &'a Signature,
    parameters: Parameters,
) -> Launch<'a> {
    let (LaunchConfig { grid, block, shared_bytes, .. }, is_context_free) =
        (*config, signature.is_context_free);
    let shape = Shape { handle, is_context_free, grid, block, shared_bytes, starts_early: false };
    Launch { shape, parameters: parameters as usize, parameter_sizes: &signature.sizes }
}

/// A kernel that is kept back, or in a graph of ours, must run with the clusters that it had.
fn set_attribute(call: &Call<impl Fn() -> Status>, attribute: c_uint) -> Status {
    if (FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH..=FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH).contains(&attribute) {
        with_state(|state| state.engine.timeline.forget_kernels());
    }
    call.run()
}

hook! { [cuFuncSetAttribute] (function: usize, attribute: c_uint, value: c_int) |call| set_attribute(&call, attribute) }

hook! { [cuKernelSetAttribute] (attribute: c_uint, value: c_int, kernel: usize, device: c_int) |call| set_attribute(&call, attribute) }

hook! { [cuModuleGetSurfRef cuModuleGetTexRef] (reference: usize, module: usize, name: usize) |call| {
    with_state(|state| state.engine.timeline.note_references());
    call.run()
}}

fn opaque_work(call: &Call<impl Fn() -> Status>, stream: usize) -> Status {
    let (caller, stream) = call.submitter(stream);
    with_state(|state| state.engine.before_work(caller, stream, Reach::Anything));
    call.run()
}

hook! { [cuLaunchHostFunc cuLaunchHostFunc_ptsz] (stream: usize, function: usize, data: usize) |call| opaque_work(&call, stream) }

hook! {
    [cuLaunchHostFunc_v2 cuLaunchHostFunc_v2_ptsz cuStreamAddCallback cuStreamAddCallback_ptsz]
    (stream: usize, function: usize, data: usize, flags: c_uint) |call| opaque_work(&call, stream)
}
