//! Reliable messages between daemons, in any order, through libfabric.

mod ffi;
mod library;
mod memory;
mod objects;

use std::ffi::c_int;
use std::os::fd::BorrowedFd;
use std::{env, mem, ptr};

use memmap2::MmapRaw;

use ffi::{CqEntry, CqError, FI_ADDR_UNSPEC, FI_EAGAIN, FI_EAVAIL, Opaque, Scratch};
use library::Library;
pub use library::{Candidate, Sources};
pub use memory::Memory;
use objects::Objects;

const COMPLETIONS_PER_POLL: usize = 16;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot load libfabric: {0}")]
    Load(#[from] libloading::Error),
    #[error("libfabric has no provider that {reach}{limit}")]
    NoProvider { reach: &'static str, limit: String },
    #[error("the libfabric provider {0} does not offer FI_HMEM")]
    NoDeviceMemory(String),
    #[error("{call}: {cause}")]
    Call { call: &'static str, cause: String },
}

impl Error {
    fn no_provider(on_one_host: bool) -> Self {
        Self::NoProvider {
            reach: if on_one_host { "works over loopback" } else { "reaches other hosts" },
            limit: env::var("FI_PROVIDER")
                .map(|name| format!(" within FI_PROVIDER={name}"))
                .unwrap_or_default(),
        }
    }
}

/// The provider that [`Endpoint::open`] tries first for a job on several hosts.
pub fn best_provider() -> Result<Candidate, Error> {
    let best = Library::load(Sources::Host)?.candidates(false, Sources::Host).into_iter().next();
    best.ok_or_else(|| Error::no_provider(false))
}

/// Another endpoint.
#[derive(Clone, Copy)]
pub struct Destination(u64);

/// What the provider holds while an operation is under way. It may use the scratch space.
#[repr(C)]
struct Context<Token> {
    scratch: Scratch,
    token: Token,
}

pub struct Completion<Token> {
    pub token: Token,
    /// For a receive, the number of bytes.
    pub result: Result<usize, Error>,
}

/// Each operation carries a token, which comes back with its completion.
pub struct Endpoint<Token> {
    objects: Objects,
    pub provider: String,
    /// Why it cannot send from device memory, though it was asked to.
    pub host_only_because: Option<Error>,
    spare_contexts: Vec<*mut Context<Token>>,
}

// SAFETY: it has a domain to itself, and `FI_THREAD_DOMAIN` asks only for one thread at a time.
unsafe impl<Token: Send> Send for Endpoint<Token> {}

impl<Token: Copy> Endpoint<Token> {
    /// Binds to loopback if `on_one_host`, and otherwise never. `sources` has no say in which network it
    /// takes, since other nodes must take the same.
    pub fn open(on_one_host: bool, sources: Sources) -> Result<Self, Error> {
        let library = Library::load(sources)?;
        let wanted = (sources != Sources::Host).then(|| library.candidates(on_one_host, sources));
        let mut first_error = None;
        for candidate in library.candidates(on_one_host, Sources::Host) {
            let twin = wanted.as_ref().map(|wanted| {
                let twin = wanted.iter().find(|twin| twin.uses_same_network_as(&candidate));
                Objects::open(library, twin.ok_or_else(|| Error::NoDeviceMemory(candidate.provider.clone()))?)
            });
            let (opened, host_only_because) = match twin {
                Some(Ok(objects)) => (Ok(objects), None),
                twin => (Objects::open(library, &candidate), twin.and_then(Result::err)),
            };
            match opened {
                Ok(objects) => {
                    let provider = candidate.provider;
                    return Ok(Self { objects, provider, host_only_because, spare_contexts: Vec::new() });
                }
                Err(error) => drop(first_error.get_or_insert(error)),
            }
        }
        Err(first_error.unwrap_or_else(|| Error::no_provider(on_one_host)))
    }

    /// An endpoint on the same network that shares nothing with this one, for another thread. Only
    /// where the processor does the sending, and needs no memory to be registered.
    pub fn second_sender<Other>(&self) -> Option<Endpoint<Other>> {
        let is_of_use = self.provider == "tcp" && !self.objects.needs_registration();
        let objects = is_of_use.then(|| self.objects.open_another())?.ok()?;
        let provider = self.provider.clone();
        Some(Endpoint { objects, provider, host_only_because: None, spare_contexts: Vec::new() })
    }

    pub fn address(&self) -> Result<Vec<u8>, Error> {
        let (mut address, ep) = (vec![0; 4096], self.objects.ep);
        let mut len = address.len();
        // SAFETY: the endpoint is enabled, and writes at most `len` bytes.
        let result = unsafe { ((*(*ep).cm).getname)(ep, address.as_mut_ptr(), &mut len) };
        address.truncate(len);
        self.objects.library.check("fi_getname", result).map(|()| address)
    }

    /// `address` is at least as long as our own. This makes no connection.
    pub fn destination(&mut self, address: &[u8]) -> Result<Destination, Error> {
        let (mut destination, av) = (FI_ADDR_UNSPEC, self.objects.av);
        // SAFETY: the vector is open, and reads one address.
        match unsafe { ((*(*av).ops).insert)(av, address.as_ptr(), 1, &mut destination, 0, ptr::null_mut()) }
        {
            1 => Ok(Destination(destination)),
            0 => Err(self.objects.library.error("fi_av_insert", libc::EADDRNOTAVAIL)),
            code => Err(self.objects.library.error("fi_av_insert", -code)),
        }
    }

    pub fn register(&mut self, mapping: &'static MmapRaw) -> Result<Memory, Error> {
        self.objects.register(mapping)
    }

    /// For sending only. The memory's context is current, and after a success it is never freed.
    pub fn register_on_device(&mut self, device: c_int, start: usize, len: usize) -> Result<Memory, Error> {
        self.objects.register_on_device(device, start as *mut u8, len)
    }

    pub fn largest_message(&self) -> usize {
        // SAFETY: an entry of `fi_getinfo` has all its parts.
        unsafe { (*self.objects.info.ep_attr).max_msg_size }
    }

    /// The bits that a tag may have.
    pub fn tag_mask(&self) -> u64 {
        // SAFETY: as in `largest_message`.
        let format = unsafe { (*self.objects.info.ep_attr).mem_tag_format };
        u64::MAX.checked_shr(format.leading_zeros()).unwrap_or(u64::MAX)
    }

    /// False if the provider cannot take it now. Try again after [`Self::poll`].
    pub fn send(
        &mut self,
        to: Destination,
        tag: Option<u64>,
        from: Memory,
        token: Token,
    ) -> Result<bool, Error> {
        let (ep, Memory { start, len, descriptor, .. }) = (self.objects.ep, from);
        // SAFETY: the endpoint is enabled, and the memory and the context outlive the operation.
        self.post("fi_send", token, |context| unsafe {
            match tag {
                None => ((*(*ep).msg).send)(ep, start, len, descriptor, to.0, context),
                Some(tag) => ((*(*ep).tagged).send)(ep, start, len, descriptor, to.0, tag, context),
            }
        })
    }

    /// From anyone. False as for [`Self::send`].
    pub fn receive(&mut self, tag: Option<u64>, into: Memory, token: Token) -> Result<bool, Error> {
        let (ep, Memory { start, len, descriptor, .. }) = (self.objects.ep, into);
        // SAFETY: as in `send`.
        self.post("fi_recv", token, |context| unsafe {
            match tag {
                None => ((*(*ep).msg).recv)(ep, start, len, descriptor, FI_ADDR_UNSPEC, context),
                Some(tag) => {
                    ((*(*ep).tagged).recv)(ep, start, len, descriptor, FI_ADDR_UNSPEC, tag, 0, context)
                }
            }
        })
    }

    fn post(
        &mut self,
        name: &'static str,
        token: Token,
        call: impl FnOnce(Opaque) -> isize,
    ) -> Result<bool, Error> {
        let fresh = Context { scratch: Scratch::default(), token };
        let context = match self.spare_contexts.pop() {
            Some(spare) => {
                // SAFETY: it came from a box that is never freed, and the provider has returned it.
                unsafe { spare.write(fresh) };
                spare
            }
            None => Box::into_raw(Box::new(fresh)),
        };
        let code = -call(context.cast());
        if code != 0 {
            self.spare_contexts.push(context);
        }
        if code == 0 || code == FI_EAGAIN { Ok(code == 0) } else { Err(self.error(name, code)) }
    }

    /// Adds to `completions`. This is also what drives a provider with manual progress.
    pub fn poll(&mut self, completions: &mut Vec<Completion<Token>>) -> Result<(), Error> {
        let cq = self.objects.cq;
        // SAFETY: the queue is open and has this format, and zeros ask for no details of an error.
        unsafe {
            let mut entries: [CqEntry; COMPLETIONS_PER_POLL] = mem::zeroed();
            match ((*(*cq).ops).read)(cq, entries.as_mut_ptr(), entries.len()) {
                count @ 0.. => completions.extend(
                    entries[..count.unsigned_abs()]
                        .iter()
                        .filter_map(|it| self.complete(it.op_context, Ok(it.len))),
                ),
                code if code == -FI_EAGAIN => {}
                code if code == -FI_EAVAIL => {
                    let mut entry: CqError = mem::zeroed();
                    if ((*(*cq).ops).readerr)(cq, &mut entry, 0) > 0 {
                        let error = self.objects.library.error("libfabric", entry.err.abs());
                        completions.extend(self.complete(entry.op_context, Err(error)));
                    }
                }
                code => return Err(self.error("fi_cq_read", -code)),
            }
        }
        Ok(())
    }

    /// An error may belong to no operation, such as that of a stranger's connection.
    fn complete(&mut self, context: Opaque, result: Result<usize, Error>) -> Option<Completion<Token>> {
        let context = context.cast::<Context<Token>>();
        // SAFETY: it is null, or one that `post` gave the provider, which has finished with it.
        let token = unsafe { context.as_ref() }?.token;
        self.spare_contexts.push(context);
        Some(Completion { token, result })
    }

    fn error(&self, call: &'static str, code: isize) -> Error {
        self.objects.library.error(call, code.try_into().unwrap_or(c_int::MAX))
    }

    pub fn wait_fd(&self) -> Option<BorrowedFd<'_>> {
        self.objects.wait_fd
    }

    pub fn forget_wait_fd(&mut self) {
        self.objects.wait_fd = None;
    }

    /// Must come before each sleep on [`Self::wait_fd`].
    pub fn may_sleep(&self) -> bool {
        self.objects.may_sleep()
    }
}
