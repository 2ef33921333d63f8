//! A process can load one MPI and initialise it once, so each test runs itself again, alone, in a
//! new process for each MPI.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{env, mem, thread};

use onstream_abi::{Handle, Library, Mpi};

const PREFIX_OF_CHILD: &str = "ABI_TEST_CHILD";
const WATCHDOG_SECONDS: &str = "120";

pub fn prefixes() -> Vec<PathBuf> {
    let deps = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../.deps");
    let prefixes = match env::var_os("ABI_TEST_MPIS") {
        Some(list) => env::split_paths(&list).collect(),
        None => vec![deps.join("openmpi"), deps.join("mpich")],
    };
    for prefix in &prefixes {
        assert!(prefix.exists(), "no {}: run make setup", prefix.display());
    }
    prefixes
}

/// Runs `body` in a new job for each MPI, and returns how each job ended.
pub fn jobs(ranks: usize, body: impl FnOnce(&Path)) -> Vec<(PathBuf, Output)> {
    if let Some(prefix) = env::var_os(PREFIX_OF_CHILD) {
        body(prefix.as_ref());
        return Vec::new();
    }
    let run = |prefix: PathBuf| {
        let mut job = Command::new("timeout");
        job.args(["--kill-after=5", WATCHDOG_SECONDS]);
        if ranks > 1 {
            job.arg(prefix.join("bin/mpirun"));
            job.args(["-n", &ranks.to_string()]);
        }
        job.arg(env::current_exe().unwrap())
            .args(["--exact", "--nocapture", thread::current().name().unwrap()])
            .env(PREFIX_OF_CHILD, &prefix)
            .env("OMPI_ALLOW_RUN_AS_ROOT", "1")
            .env("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")
            .env("OMPI_MCA_rmaps_base_oversubscribe", "1")
            .env("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe");
        (prefix, job.output().unwrap())
    };
    prefixes().into_iter().map(run).collect()
}

/// Runs `body`, which must pass, in new processes where no MPI is loaded yet.
pub fn for_each_prefix(ranks: usize, body: impl FnOnce(&Path)) {
    for (prefix, output) in jobs(ranks, body) {
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        let passed = text.contains(" 1 passed");
        let (prefix, status) = (prefix.display(), output.status);
        assert!(status.success() && passed, "{prefix}: {status}\n{text}");
    }
}

/// Runs `body` between `MPI_Init` and `MPI_Finalize`.
pub fn under_each_mpi(ranks: usize, body: impl FnOnce(&Real)) {
    for_each_prefix(ranks, |prefix| {
        let real = Real::initialised(prefix);
        body(&real);
        real.call("Finalize", &[]);
    });
}

/// Compiles a C file of this directory against an MPI, and loads it. Returns the loader's handle.
pub fn load_c(file: &str, prefix: &Path, flags: &[&str], mode: c_int) -> *mut c_void {
    let directory = tempfile::tempdir().unwrap();
    let object = directory.path().join("libmpi_test.so");
    let prefix = prefix.display();
    let status = Command::new("cc")
        .args(["-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-o"])
        .arg(&object)
        .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/real_mpis").join(file))
        .args([format!("-I{prefix}/include"), format!("-L{prefix}/lib")])
        .args([&format!("-Wl,-rpath,{prefix}/lib"), "-Wl,--no-as-needed"])
        .args(flags)
        .status();
    assert!(status.unwrap().success());
    let path = CString::new(object.to_str().unwrap()).unwrap();
    // SAFETY: the path is a C string, and an MPI's constructors are fit to run in any process.
    let handle = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | mode) };
    // SAFETY: after a failure, the loader has a message for this thread.
    assert!(!handle.is_null(), "{:?}", unsafe { CStr::from_ptr(libc::dlerror()) });
    handle
}

pub fn address_in(handle: *mut c_void, name: &CStr) -> *mut c_void {
    // SAFETY: the handle is from `load_c`, and the name is a C string.
    let address = unsafe { libc::dlsym(handle, name.as_ptr()) };
    assert!(!address.is_null(), "no {name:?}");
    address
}

/// The crate's view of an MPI, beside that MPI's own header and functions.
pub struct Real {
    pub mpi: Mpi,
    library: Library,
    header_fact: unsafe extern "C" fn(*const c_char) -> usize,
}

impl Real {
    /// Loads the MPI privately, as Python does.
    pub fn initialised(prefix: &Path) -> Self {
        let header = load_c("header.c", prefix, &["-lmpi"], libc::RTLD_LOCAL);
        let real = Self {
            mpi: Mpi::find().unwrap(),
            library: Library::find().unwrap(),
            // SAFETY: this is the signature in header.c.
            header_fact: unsafe { function(address_in(header, c"header_fact")) },
        };
        real.call("Init", &[0, 0]);
        real
    }

    /// The value of an expression that header.c lists. A negative `int` is sign-extended.
    pub fn fact(&self, expression: &str) -> usize {
        // SAFETY: the function only reads the C string.
        unsafe { (self.header_fact)(CString::new(expression).unwrap().as_ptr()) }
    }

    pub fn int(&self, expression: &str) -> i32 {
        self.fact(expression).cast_signed().try_into().unwrap()
    }

    pub fn predefined<H: Handle>(&self, name: &str) -> H {
        self.mpi.handle(self.fact(name))
    }

    fn symbol(&self, name: &str) -> Option<*mut c_void> {
        let name = CString::new(format!("PMPI_{name}")).unwrap();
        Some(self.library.symbol(&name)?.as_ptr())
    }

    pub fn has(&self, name: &str) -> bool {
        self.symbol(name).is_some()
    }

    /// Calls `PMPI_<name>`, which must succeed. Integers, handles and pointers are all words.
    pub fn call(&self, name: &str, arguments: &[usize]) {
        assert_eq!(self.result_of(name, arguments), 0, "{name}");
    }

    pub fn result_of(&self, name: &str, arguments: &[usize]) -> c_int {
        type W = usize;
        type Any = unsafe extern "C" fn(W, W, W, W, W, W, W, W, W, W) -> c_int;
        let [a, b, c, d, e, f, g, h, i, j] = std::array::from_fn(|n| *arguments.get(n).unwrap_or(&0));
        // SAFETY: on x86-64 surplus arguments are ignored; each test passes what its call needs.
        unsafe { function::<Any>(self.symbol(name).unwrap())(a, b, c, d, e, f, g, h, i, j) }
    }

    /// Calls a function whose last argument receives a handle or a number, and returns that.
    pub fn get(&self, name: &str, arguments: &[usize]) -> usize {
        let mut result = 0;
        self.call(name, &[arguments, &[out(&mut result)]].concat());
        result
    }
}

/// # Safety
/// `F` is the type of a pointer to the function at `address`.
unsafe fn function<F>(address: *mut c_void) -> F {
    // SAFETY: a function pointer is an address.
    unsafe { mem::transmute_copy(&address) }
}

/// An argument that MPI reads through.
pub fn at<T: ?Sized>(value: &T) -> usize {
    std::ptr::from_ref(value).expose_provenance()
}

/// An argument that MPI writes through.
pub fn out<T: ?Sized>(value: &mut T) -> usize {
    std::ptr::from_mut(value).expose_provenance()
}
