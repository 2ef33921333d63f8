//! Kernel launches that have been written down, and the graph that makes a row of them at once.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use onstream_driver::Status;
use onstream_driver::types::*;
use onstream_engine::device::{Shape, Stream};

/// A kernel that the driver has launched in this shape, and so will again.
pub struct Proven {
    pub shape: Shape,
    pub parameter_sizes: Box<[usize]>,
}

/// In the order of their stream.
#[derive(Default)]
pub struct Launches {
    /// With where each one's parameters end.
    kernels: Vec<(Arc<Proven>, usize)>,
    parameters: Vec<u8>,
    addresses: Vec<usize>,
}

impl Launches {
    pub fn len(&self) -> usize {
        self.kernels.len()
    }

    /// # Safety
    /// `parameters` is a list as a launch of that kernel takes it.
    pub unsafe fn push(&mut self, kernel: &Arc<Proven>, parameters: *const *const u8) {
        for (index, &size) in kernel.parameter_sizes.iter().enumerate().filter(|(_, size)| **size > 0) {
            // SAFETY: by the caller's word.
            self.parameters.extend(unsafe { std::slice::from_raw_parts(*parameters.add(index), size) });
        }
        self.kernels.push((Arc::clone(kernel), self.parameters.len()));
    }

    pub fn clear(&mut self) {
        self.kernels.clear();
        self.parameters.clear();
    }

    fn range_of(&self, index: usize) -> std::ops::Range<usize> {
        index.checked_sub(1).map_or(0, |before| self.kernels[before].1)..self.kernels[index].1
    }

    /// It points into `self`, until the next call.
    fn node(&mut self, index: usize) -> KernelNode {
        let mut next = self.parameters[self.range_of(index)].as_ptr() as usize;
        let Proven { shape, parameter_sizes } = &*self.kernels[index].0;
        self.addresses.clear();
        for size in parameter_sizes {
            self.addresses.push(next);
            next += size;
        }
        let (function, kernel) = if shape.is_context_free { (0, shape.handle) } else { (shape.handle, 0) };
        let Shape { grid, block, shared_bytes, .. } = *shape;
        let parameters = self.addresses.as_ptr() as usize;
        KernelNode { function, kernel, grid, block, shared_bytes, parameters, ..KernelNode::default() }
    }

    pub fn launch_each(&mut self, stream: Stream) -> Result<(), Status> {
        (0..self.len()).try_for_each(|index| {
            let parameters = self.node(index).parameters;
            launch(stream, &self.kernels[index].0.shape, parameters as _).into_result()
        })
    }
}

pub fn launch(stream: Stream, shape: &Shape, parameters: *mut *mut c_void) -> Status {
    static OVERLAP: LaunchAttribute =
        LaunchAttribute::enabled(LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
    let Shape { handle, grid, block, shared_bytes, starts_early, .. } = *shape;
    let (attributes, attribute_count) = (&raw const OVERLAP, starts_early.into());
    let config = LaunchConfig { grid, block, shared_bytes, stream: stream.0, attributes, attribute_count };
    cuda!(cuLaunchKernelEx(&config, handle, parameters, ptr::null_mut()))
}

/// For one row of shapes. The context must be current for every method.
#[derive(Default)]
pub struct Chain {
    graph: usize,
    executable: usize,
    nodes: Vec<usize>,
    /// As the executable has them.
    parameters: Vec<u8>,
}

impl Chain {
    pub fn new(launches: &mut Launches) -> Result<Self, Status> {
        let mut chain = Self::default();
        chain.parameters.clone_from(&launches.parameters);
        cuda!(cuGraphCreate(&mut chain.graph, 0)).into_result()?;
        for index in 0..launches.len() {
            let (mut node, kernel) = (0, launches.node(index));
            cuda!(cuGraphAddKernelNode_v2(&mut node, chain.graph, ptr::null(), 0, &kernel)).into_result()?;
            if let Some(before) = chain.nodes.last() {
                let edge = if launches.kernels[index].0.shape.starts_early { PROGRAMMATIC_EDGE } else { 0 };
                cuda!(cuGraphAddDependencies_v2(chain.graph, before, &node, &edge, 1)).into_result()?;
            }
            chain.nodes.push(node);
        }
        cuda!(cuGraphInstantiateWithFlags(&mut chain.executable, chain.graph, 0)).into_result()?;
        Ok(chain)
    }

    pub fn launch(&mut self, stream: Stream, launches: &mut Launches) -> Result<(), Status> {
        for (index, &node) in self.nodes.iter().enumerate() {
            let range = launches.range_of(index);
            let (old, new) = (&mut self.parameters[range.clone()], &launches.parameters[range]);
            if old != new {
                old.copy_from_slice(new);
                let kernel = launches.node(index);
                cuda!(cuGraphExecKernelNodeSetParams_v2(self.executable, node, &kernel)).into_result()?;
            }
        }
        cuda!(cuGraphLaunch(self.executable, stream.0)).into_result()
    }
}

impl Drop for Chain {
    // Neither call waits for launches in flight. They fail only for what was never made.
    fn drop(&mut self) {
        let _ = cuda!(cuGraphExecDestroy(self.executable));
        let _ = cuda!(cuGraphDestroy(self.graph));
    }
}
