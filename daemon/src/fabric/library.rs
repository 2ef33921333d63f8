//! Loads libfabric, and asks it which providers would do.

use std::ffi::{CStr, c_char, c_int};
use std::mem::ManuallyDrop;
use std::net::IpAddr;
use std::{env, iter, ptr};

use nix::sys::socket::{SockaddrLike, SockaddrStorage};

use super::Error;
use super::ffi::*;

const FILE: &str = "libfabric.so.1";
/// 1.15. Later libraries serve earlier versions of the API.
const API_VERSION: u32 = 1 << 16 | 15;
/// These never leave the host, whatever they claim.
const LOCAL_PROVIDERS: [&str; 2] = ["shm", "sm2"];
/// Any host has these, and MPI's own network is a better fallback: libfabric offers them for testing.
const LAST_RESORTS: [&str; 2] = ["sockets", "udp;ofi_rxd"];

#[derive(Clone, Copy)]
pub struct Library {
    getinfo:
        unsafe extern "C" fn(u32, *const c_char, *const c_char, u64, *const Info, *mut *mut Info) -> c_int,
    dupinfo: unsafe extern "C" fn(*const Info) -> *mut Info,
    strerror: unsafe extern "C" fn(c_int) -> *const c_char,
    pub fabric: unsafe extern "C" fn(*mut FabricAttr, *mut *mut Fabric, Opaque) -> c_int,
}

/// One way to open an endpoint. The list that it comes from is never freed.
pub struct Candidate {
    pub info: *mut Info,
    pub provider: String,
    domain: String,
    address_format: u32,
    pub sources: Sources,
}

/// The memory that an endpoint can send from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sources {
    Host,
    HostAndDevice,
}

impl Candidate {
    pub fn is_last_resort(&self) -> bool {
        LAST_RESORTS.contains(&self.provider.as_str())
    }

    fn is_eligible(&self) -> bool {
        // A list that begins with `^` says only what to leave out.
        let is_named = env::var("FI_PROVIDER").is_ok_and(|list| !(list.is_empty() || list.starts_with('^')));
        !LOCAL_PROVIDERS.contains(&self.provider.as_str()) && (is_named || !self.is_last_resort())
    }

    pub fn uses_same_network_as(&self, other: &Self) -> bool {
        self.provider == other.provider
            && self.domain == other.domain
            && self.address_format == other.address_format
    }
}

impl Library {
    pub fn load(sources: Sources) -> Result<Self, Error> {
        if env::var_os("FI_HMEM").is_none() {
            // SAFETY: the daemon has one thread so far. libfabric would start every GPU driver that it finds.
            unsafe { env::set_var("FI_HMEM", if sources == Sources::Host { "system" } else { "cuda" }) };
        }
        // SAFETY: these are the functions' types, and the library is never unloaded.
        unsafe {
            let library = ManuallyDrop::new(libloading::Library::new(FILE)?);
            Ok(Self {
                getinfo: *library.get(b"fi_getinfo")?,
                dupinfo: *library.get(b"fi_dupinfo")?,
                strerror: *library.get(b"fi_strerror")?,
                fabric: *library.get(b"fi_fabric")?,
            })
        }
    }

    /// Turns a negative result into an error.
    pub fn check(&self, call: &'static str, result: c_int) -> Result<(), Error> {
        if result < 0 { Err(self.error(call, -result)) } else { Ok(()) }
    }

    pub fn error(&self, call: &'static str, code: c_int) -> Error {
        // SAFETY: it returns a string for any number.
        let cause = unsafe { CStr::from_ptr((self.strerror)(code)) }.to_string_lossy().into_owned();
        Error::Call { call, cause }
    }

    /// The best first. libfabric itself applies `FI_PROVIDER`.
    pub fn candidates(&self, on_one_host: bool, sources: Sources) -> Vec<Candidate> {
        let (reach, node, flags) = match on_one_host {
            true => (FI_LOCAL_COMM, c"127.0.0.1".as_ptr(), FI_SOURCE),
            false => (FI_REMOTE_COMM, ptr::null(), 0),
        };
        let mut first = ptr::null_mut();
        // SAFETY: `fi_dupinfo` of null gives zeroed hints with all their parts, and `fi_getinfo` a
        // list of whole entries, or null.
        unsafe {
            let Some(hints) = (self.dupinfo)(ptr::null()).as_mut() else { return Vec::new() };
            (hints.caps, hints.mode) = (FI_MSG | FI_TAGGED | reach, FI_CONTEXT | FI_CONTEXT2);
            (*hints.ep_attr).r#type = FI_EP_RDM;
            let domain = &mut *hints.domain_attr;
            (domain.threading, domain.resource_mgmt) = (FI_THREAD_DOMAIN, FI_RM_ENABLED);
            // No peer ever names our memory, so keys and remote addresses are the provider's affair.
            domain.mr_mode =
                FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
            if sources == Sources::HostAndDevice {
                hints.caps |= FI_HMEM;
                domain.mr_mode |= FI_MR_HMEM;
            }
            (self.getinfo)(API_VERSION, node, ptr::null(), flags, hints, &mut first);

            let text =
                |name: *const c_char| name.as_ref().map(|name| CStr::from_ptr(name).to_string_lossy().into());
            iter::successors(first.as_mut(), |info| info.next.as_mut())
                .filter(|info| is_loopback(info) == Some(on_one_host))
                .map(|info| Candidate {
                    provider: text((*info.fabric_attr).prov_name).unwrap_or_default(),
                    domain: text((*info.domain_attr).name).unwrap_or_default(),
                    address_format: info.addr_format,
                    sources,
                    info,
                })
                .filter(Candidate::is_eligible)
                .collect()
        }
    }
}

/// `None` for an address that names no host: a wildcard, or one that needs an interface as well.
fn is_loopback(info: &Info) -> Option<bool> {
    if info.src_addr.is_null() {
        return None;
    }
    if !(FI_SOCKADDR..=FI_SOCKADDR_IN6).contains(&info.addr_format) {
        return Some(false);
    }
    // SAFETY: in these formats it is a socket address of that length.
    let address = unsafe { SockaddrStorage::from_raw(info.src_addr, info.src_addrlen.try_into().ok()) }?;
    let ip: IpAddr = match address.as_sockaddr_in6() {
        Some(address) => Some(address.ip()).filter(|ip| !ip.is_unicast_link_local())?.into(),
        None => address.as_sockaddr_in()?.ip().into(),
    };
    (!ip.is_unspecified()).then_some(ip.is_loopback())
}
