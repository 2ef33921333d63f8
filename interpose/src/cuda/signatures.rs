//! Reading a launch's parameters, which may carry a host address to the device.

use std::ffi::c_uint;

use onstream_driver::Status;
use onstream_driver::types::*;
use onstream_engine::Timeline;
use rustc_hash::FxHashMap;

use super::driver;

pub struct Signature {
    /// The handle is a `CUkernel`, and no `CUfunction`.
    pub is_context_free: bool,
    pub sizes: Vec<usize>,
}

/// `None` for a kernel that the driver would not describe.
#[derive(Default)]
pub struct Signatures(FxHashMap<usize, Option<Signature>>);

impl Signatures {
    pub fn forget(&mut self) {
        self.0.clear();
    }

    pub fn of(&self, kernel: usize) -> Option<&Signature> {
        self.0.get(&kernel)?.as_ref()
    }

    /// Returns the kernel's signature, if the launch has a list of parameters that it describes.
    ///
    /// # Safety
    /// `parameters` and `extra` are as a launch of `kernel` takes them.
    #[inline]
    pub unsafe fn scan(
        &mut self,
        timeline: &mut Timeline,
        kernel: usize,
        parameters: Parameters,
        extra: Parameters,
    ) -> Option<&Signature> {
        // SAFETY: the arrays have the shapes that the driver documents, by the caller's word.
        unsafe {
            if !extra.is_null()
                && let Some(buffer) = parameter_buffer(extra)
            {
                timeline.scan_parameter(buffer);
            }
            if parameters.is_null() {
                return None;
            }
            let Some(signature) = self.0.entry(kernel).or_insert_with(|| describe(kernel)) else {
                timeline.upload_unseen();
                return None;
            };
            for (index, &size) in
                signature.sizes.iter().enumerate().filter(|(_, size)| **size >= size_of::<usize>())
            {
                if let Some(start) = std::ptr::NonNull::new(*parameters.add(index)) {
                    timeline.scan_parameter(std::slice::from_raw_parts(start.as_ptr().cast(), size));
                }
            }
            extra.is_null().then_some(signature)
        }
    }
}

/// A launch takes either kind of handle, and each has its own query.
fn describe(kernel: usize) -> Option<Signature> {
    let queries = [(false, driver().cuFuncGetParamInfo), (true, driver().cuKernelGetParamInfo)];
    queries.into_iter().find_map(|(is_context_free, query)| {
        let (mut sizes, mut size) = (Vec::new(), 0);
        for index in 0.. {
            // SAFETY: the call writes only the offset and the size.
            match unsafe { query(kernel, index, &mut 0, &mut size) } {
                Status::SUCCESS => sizes.push(size),
                Status::INVALID_VALUE => break,
                _ => return None,
            }
        }
        Some(Signature { is_context_free, sizes })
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
