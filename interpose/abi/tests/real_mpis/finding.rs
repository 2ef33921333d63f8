//! Finding the MPI among everything else that a process has loaded.

use std::ffi::c_void;
use std::path::Path;

use libc::{RTLD_GLOBAL, RTLD_LOCAL};
use onstream_abi::{Family, Library, Mpi, NotFound};

use crate::entry_points::CLASSIFIED;
use crate::harness::{address_in, for_each_prefix, load_c};

fn lookalike(prefix: &Path, flags: &[&str]) -> *mut c_void {
    load_c("lookalike.c", prefix, flags, RTLD_GLOBAL)
}

#[test]
fn an_interposer_alone_is_no_mpi() {
    for_each_prefix(1, |prefix| {
        lookalike(prefix, &[]);
        assert_eq!(Mpi::find().unwrap_err(), NotFound::NotLoaded);
        // SAFETY: this only fetches the calling thread's message.
        assert!(unsafe { libc::dlerror() }.is_null());
    });
}

#[test]
fn the_mpi_is_found_behind_tools_and_fortran_bindings() {
    for_each_prefix(1, |prefix| {
        let (family, fortran) = match prefix.join("bin/ompi_info").exists() {
            true => (Family::OpenMpi, "-lmpi_mpifh"),
            false => (Family::Mpich, "-lmpifort"),
        };
        let tool = lookalike(prefix, &[fortran, "-lmpi"]);
        let library = Library::find().unwrap();
        assert!(library.path().to_str().unwrap().contains("/libmpi.so"));
        let init = library.symbol(c"PMPI_Init").unwrap();
        assert_ne!(init.as_ptr(), address_in(tool, c"PMPI_Init"));
        assert_eq!(library.symbol(c"malloc"), None);
        assert_eq!(Mpi::bind(&library).unwrap().family, family);
    });
}

#[test]
fn an_unknown_mpi_has_symbols_but_does_not_bind() {
    for_each_prefix(1, |prefix| {
        // It is a translation layer, so the MPI beneath it must not be bound either.
        let unknown = lookalike(prefix, &["-DUNKNOWN_MPI", "-lmpi"]);
        let init = Library::find().unwrap().symbol(c"PMPI_Init").unwrap();
        assert_eq!(init.as_ptr(), address_in(unknown, c"PMPI_Init"));
        assert!(matches!(Mpi::find(), Err(NotFound::UnknownAbi { .. })));
    });
}

/// Whether a library binds that has every symbol of MPICH's, and reports this standard ABI version.
fn binds_with_abi_version(prefix: &Path, major: i32) -> bool {
    let functions = CLASSIFIED.iter().filter(|name| !["Init", "Abi_get_version"].contains(name));
    let mut flags: Vec<String> = functions.map(|name| format!("-Wl,--defsym=PMPI_{name}=MPI_Init")).collect();
    flags.push(format!("-DABI_VERSION={major}"));
    lookalike(prefix, &flags.iter().map(String::as_str).collect::<Vec<_>>());
    Mpi::bind(&Library::find().unwrap()).is_some()
}

#[test]
fn the_standard_abi_is_not_taken_for_mpichs() {
    for_each_prefix(1, |prefix| assert!(!binds_with_abi_version(prefix, 1)));
}

#[test]
fn an_mpi_5_library_with_mpichs_own_abi_binds() {
    for_each_prefix(1, |prefix| assert!(binds_with_abi_version(prefix, -1)));
}

#[test]
fn a_copy_of_a_predefined_object_replaces_the_original() {
    for_each_prefix(1, |prefix| {
        let copy = address_in(lookalike(prefix, &["-DCOPY"]), c"ompi_mpi_comm_world");
        load_c("header.c", prefix, &["-lmpi"], RTLD_LOCAL);
        let mpi = Mpi::find().unwrap();
        let is_copy = mpi.constants.comm_world.0 == copy.addr();
        assert_eq!(is_copy, mpi.family == Family::OpenMpi);
    });
}
