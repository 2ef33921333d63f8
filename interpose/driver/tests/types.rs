//! Our constants and structs, against the `cuda.h` that `make setup` installs.

use std::io::Write;
use std::mem::offset_of;
use std::process::{Command, Stdio};

use onstream_driver::types::*;

/// Pairs of a C expression and the value that we take it to have.
fn beliefs() -> Vec<(String, usize)> {
    let status = |status: Status| status.0.unsigned_abs() as usize;
    let to = offset_of!(Copy2d, to);
    let facts = [
        ("CUDA_ERROR_INVALID_VALUE", status(Status::INVALID_VALUE)),
        ("CUDA_ERROR_NOT_FOUND", status(Status::NOT_FOUND)),
        ("CUDA_ERROR_NOT_READY", status(Status::NOT_READY)),
        ("sizeof(CUipcMemHandle)", size_of::<IpcMemHandle>()),
        ("sizeof(CUlaunchAttribute)", size_of::<LaunchAttribute>()),
        ("offsetof(CUlaunchAttribute, value)", offset_of!(LaunchAttribute, value)),
        ("sizeof(CUlaunchConfig)", size_of::<LaunchConfig>()),
        ("offsetof(CUlaunchConfig, hStream)", offset_of!(LaunchConfig, stream)),
        ("offsetof(CUlaunchConfig, attrs)", offset_of!(LaunchConfig, attributes)),
        ("offsetof(CUlaunchConfig, numAttrs)", offset_of!(LaunchConfig, attribute_count)),
        ("sizeof(CUDA_KERNEL_NODE_PARAMS)", size_of::<KernelNode>()),
        ("offsetof(CUDA_KERNEL_NODE_PARAMS, kernelParams)", offset_of!(KernelNode, parameters)),
        ("offsetof(CUDA_KERNEL_NODE_PARAMS, kern)", offset_of!(KernelNode, kernel)),
        (
            "(CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC << 8 * offsetof(CUgraphEdgeData, from_port) \
             | CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC << 8 * offsetof(CUgraphEdgeData, type))",
            PROGRAMMATIC_EDGE.try_into().unwrap(),
        ),
        ("sizeof(CUstreamBatchMemOpParams)", size_of::<WaitValue>()),
        ("offsetof(CUstreamBatchMemOpParams, waitValue.address)", offset_of!(WaitValue, address)),
        ("offsetof(CUstreamBatchMemOpParams, waitValue.value64)", offset_of!(WaitValue, value)),
        ("offsetof(CUstreamBatchMemOpParams, waitValue.flags)", offset_of!(WaitValue, flags)),
        ("sizeof(CUDA_MEMCPY2D)", size_of::<Copy2d>()),
        ("offsetof(CUDA_MEMCPY2D, dstY)", to + offset_of!(Plane, y)),
        ("offsetof(CUDA_MEMCPY2D, dstMemoryType)", to + offset_of!(Plane, memory_type)),
        ("offsetof(CUDA_MEMCPY2D, dstHost)", to + offset_of!(Plane, host)),
        ("offsetof(CUDA_MEMCPY2D, dstDevice)", to + offset_of!(Plane, device)),
        ("offsetof(CUDA_MEMCPY2D, dstPitch)", to + offset_of!(Plane, pitch)),
        ("offsetof(CUDA_MEMCPY2D, Height)", offset_of!(Copy2d, height)),
        ("offsetof(CUmemAllocationProp, location.type)", offset_of!(Placement, location_type)),
        ("offsetof(CUmemPoolProps, location.type)", offset_of!(Placement, location_type)),
    ];
    let constants = CONSTANTS.iter().map(|&(name, value)| (format!("CU_{name}"), value as usize));
    constants.chain(facts.map(|(expression, value)| (expression.to_owned(), value))).collect()
}

#[test]
fn constants_and_layouts_are_those_of_the_header() {
    let include = concat!(env!("CARGO_MANIFEST_DIR"), "/../../.deps/cuda/targets/x86_64-linux/include");
    let mut compiler = Command::new("cc")
        .args(["-xc", "-fsyntax-only", "-I", include, "-"])
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    let mut source = compiler.stdin.take().unwrap();
    writeln!(source, "#include <stddef.h>\n#include <cuda.h>").unwrap();
    for (expression, value) in beliefs() {
        writeln!(source, "_Static_assert({expression} == {value}, \"{expression}\");").unwrap();
    }
    drop(source);
    assert!(compiler.wait().unwrap().success());
}
