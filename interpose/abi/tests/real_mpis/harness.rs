//! A process can load one MPI and initialise it once, so each test runs itself again, alone, in a
//! new process for each MPI.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, mem, thread};

use onstream_abi::{Family, Handle, Library, Mpi};
use onstream_tests::{Outcome, Running, site};

const MPI_OF_CHILD: &str = "ABI_TEST_CHILD";

/// Where an MPI is, and how a program is built for it.
pub struct Installation {
    pub prefix: PathBuf,
    pub family: Family,
    /// The name that `-l` takes.
    pub library: &'static str,
}

impl Installation {
    fn of_this_process() -> Option<Self> {
        let (family, library) = match env::var(MPI_OF_CHILD).ok()?.as_str() {
            site::STANDARD_ABI => (Family::Standard, "mpi_abi"),
            "openmpi" | "openmpi4" => (Family::OpenMpi, "mpi"),
            _ => (Family::Mpich, "mpi"),
        };
        Some(Self { prefix: env::var_os("MPI_PREFIX").unwrap().into(), family, library })
    }

    pub fn link_flag(&self) -> String {
        format!("-l{}", self.library)
    }

    /// A C compiler that finds this MPI's header.
    pub fn compiler(&self) -> Command {
        let mut compiler = Command::new("cc");
        compiler.arg("-I").arg(self.prefix.join("include"));
        compiler.args((self.family == Family::Standard).then_some("-DMPI_ABI"));
        compiler
    }

    /// The dynamic symbols of `lib<library>.so` that an option of `nm` selects.
    pub fn symbols(&self, library: &str, selection: &str) -> String {
        let path = self.prefix.join(format!("lib/lib{library}.so"));
        printed_by(Command::new("nm").args(["--dynamic", "--just-symbols", selection]).arg(path))
    }
}

pub fn printed_by(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Runs `body` in a new job for each MPI, and requires each job to end with `status`.
pub fn jobs(ranks: usize, status: i32, body: impl FnOnce(&Installation)) -> Vec<Outcome> {
    if let Some(installation) = Installation::of_this_process() {
        body(&installation);
        return Vec::new();
    }
    let (program, test) = (env::current_exe().unwrap(), thread::current());
    let launcher = if ranks > 1 { format!("mpirun -n {ranks}") } else { String::new() };
    let run = |mpi: String| {
        let script =
            format!("{MPI_OF_CHILD}={mpi} {launcher} \"$0\" --exact --nocapture $1; test $? = {status}");
        let command = ["sh", "-c", &script, program.to_str().unwrap(), test.name().unwrap()];
        Running::start(&mpi, &command, &[]).succeed()
    };
    site::every_mpi().into_iter().map(run).collect()
}

/// Runs `body`, which must pass, in new processes where no MPI is loaded yet.
pub fn for_each_installation(ranks: usize, body: impl FnOnce(&Installation)) {
    for outcome in jobs(ranks, 0, body) {
        outcome.require(outcome.read("stdout").contains(" 1 passed"), "the test did not run");
    }
}

/// Runs `body` between `MPI_Init` and `MPI_Finalize`.
pub fn under_each_mpi(ranks: usize, body: impl FnOnce(&Real)) {
    for_each_installation(ranks, |installation| {
        let real = Real::initialised(installation);
        body(&real);
        real.call("Finalize", &[]);
    });
}

/// Compiles a C file of this directory against an MPI, and loads it. Returns the loader's handle.
pub fn load_c(file: &str, installation: &Installation, flags: &[&str], mode: c_int) -> *mut c_void {
    let directory = tempfile::tempdir().unwrap();
    let object = directory.path().join("libmpi_test.so");
    let prefix = installation.prefix.display();
    let status = installation
        .compiler()
        .args(["-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-o"])
        .arg(&object)
        .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/real_mpis").join(file))
        .arg(format!("-L{prefix}/lib"))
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
    pub fn initialised(installation: &Installation) -> Self {
        let header = load_c("header.c", installation, &[&installation.link_flag()], libc::RTLD_LOCAL);
        // SAFETY: these are the signatures of MPI_Init and of the function in header.c.
        let header_fact = unsafe {
            let init: extern "C" fn(usize, usize) -> c_int = function(address_in(header, c"PMPI_Init"));
            assert_eq!(init(0, 0), 0);
            function(address_in(header, c"header_fact"))
        };
        let mpi = Mpi::find().unwrap();
        assert_eq!(mpi.family, installation.family);
        Self { mpi, library: Library::find().unwrap(), header_fact }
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

    /// A library with the standard ABI has none until a Fortran binding describes them to it.
    pub fn has_fortran_types(&self) -> bool {
        self.mpi.family != Family::Standard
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
