//! Finding the MPI among everything else that a process has loaded.

use std::ffi::c_void;

use libc::{RTLD_GLOBAL, RTLD_LOCAL};
use onstream_abi::{Family, Library, Mpi, NotFound};

use crate::entry_points::CLASSIFIED;
use crate::fortran::binding_libraries;
use crate::harness::{Installation, address_in, for_each_installation, load_c};

fn lookalike(installation: &Installation, flags: &[&str]) -> *mut c_void {
    load_c("lookalike.c", installation, flags, RTLD_GLOBAL)
}

#[test]
fn an_interposer_alone_is_no_mpi() {
    for_each_installation(1, |installation| {
        lookalike(installation, &[]);
        assert_eq!(Mpi::find().unwrap_err(), NotFound::NotLoaded);
        // SAFETY: this only fetches the calling thread's message.
        assert!(unsafe { libc::dlerror() }.is_null());
    });
}

#[test]
fn the_mpi_is_found_behind_tools_and_fortran_bindings() {
    for_each_installation(1, |installation| {
        let libraries = binding_libraries(installation).iter().chain([&installation.library]);
        let flags: Vec<String> = libraries.map(|library| format!("-l{library}")).collect();
        let tool = lookalike(installation, &flags.iter().map(String::as_str).collect::<Vec<_>>());
        let library = Library::find().unwrap();
        assert!(library.path().to_str().unwrap().contains(&format!("/lib{}.so", installation.library)));
        let init = library.symbol(c"PMPI_Init").unwrap();
        assert_ne!(init.as_ptr(), address_in(tool, c"PMPI_Init"));
        assert_eq!(library.symbol(c"malloc"), None);
    });
}

#[test]
fn an_unknown_mpi_has_symbols_but_does_not_bind() {
    for_each_installation(1, |installation| {
        // It is a translation layer, so the MPI beneath it must not be bound either.
        let unknown = lookalike(installation, &["-DUNKNOWN_MPI", &installation.link_flag()]);
        let init = Library::find().unwrap().symbol(c"PMPI_Init").unwrap();
        assert_eq!(init.as_ptr(), address_in(unknown, c"PMPI_Init"));
        assert!(matches!(Mpi::find(), Err(NotFound::UnknownAbi { .. })));
    });
}

/// Binds a library that has the symbols of MPICH's, and is compiled with `flags`.
fn bind_mpich_lookalike(installation: &Installation, flags: &[&str]) -> Result<Family, NotFound> {
    let functions = CLASSIFIED.iter().filter(|name| !["Init", "Abi_get_version"].contains(name));
    let aliases: Vec<String> = functions.map(|name| format!("-Wl,--defsym=PMPI_{name}=MPI_Init")).collect();
    let flags: Vec<&str> = aliases.iter().map(String::as_str).chain(flags.iter().copied()).collect();
    lookalike(installation, &flags);
    Mpi::find().map(|mpi| mpi.family)
}

#[test]
fn a_later_standard_abi_is_not_taken_for_mpichs() {
    for_each_installation(1, |installation| {
        let bound = bind_mpich_lookalike(installation, &["-DABI_VERSION=2"]);
        assert!(matches!(bound, Err(NotFound::UnknownAbi { .. })));
    });
}

#[test]
fn an_mpi_5_library_with_mpichs_own_abi_binds() {
    for_each_installation(1, |installation| {
        assert_eq!(bind_mpich_lookalike(installation, &["-DABI_VERSION=-1"]), Ok(Family::Mpich));
    });
}

#[test]
fn a_library_with_fortran_built_in_does_not_bind() {
    for_each_installation(1, |installation| {
        let bound = bind_mpich_lookalike(installation, &["-DABI_VERSION=-1", "-DFORTRAN"]);
        assert!(matches!(bound, Err(NotFound::BuiltInFortran { .. })));
    });
}

#[test]
fn a_private_mpi_loaded_earlier_is_passed_over() {
    for_each_installation(1, |installation| {
        load_c("lookalike.c", installation, &["-DUNKNOWN_MPI"], RTLD_LOCAL);
        let linked = load_c("header.c", installation, &[&installation.link_flag()], RTLD_GLOBAL);
        let init = Library::find().unwrap().symbol(c"PMPI_Init").unwrap();
        assert_eq!(init.as_ptr(), address_in(linked, c"PMPI_Init"));
    });
}

#[test]
fn a_copy_of_a_predefined_object_replaces_the_original() {
    for_each_installation(1, |installation| {
        let copy = address_in(lookalike(installation, &["-DCOPY"]), c"ompi_mpi_comm_world");
        load_c("header.c", installation, &["-lmpi"], RTLD_LOCAL);
        let mpi = Mpi::find().unwrap();
        let is_copy = mpi.constants.comm_world.0 == copy.addr();
        assert_eq!(is_copy, mpi.family == Family::OpenMpi);
    });
}
