//! A Fortran binding that went past our exports would split a communicator's messages between the
//! library's matcher and ours.

use onstream_abi::Family;

use crate::harness::{Installation, for_each_installation};

/// The names by which an MPI's own code could move a message or complete a request.
const INTERNALS: [&str; 8] =
    ["MPID_", "MPIR_Isend", "MPIR_Wait", "MPIR_Test", "MPIC_", "mca_pml", "ompi_request_functions", "QMPI_"];
const MESSAGING: [&str; 10] =
    ["Init", "Comm_dup", "Send", "Isend", "Recv", "Irecv", "Mprobe", "Startall", "Waitall", "Testall"];

pub fn binding_libraries(installation: &Installation) -> &'static [&'static str] {
    match installation.family {
        Family::OpenMpi => &["mpi_mpifh", "mpi_usempi_ignore_tkr", "mpi_usempif08"],
        Family::Mpich => &["mpifort"],
        Family::Standard => &[],
    }
}

#[test]
fn bindings_reach_the_library_only_by_names_that_we_export() {
    for_each_installation(1, |installation| {
        assert!(!installation.symbols(installation.library, "--defined-only").contains("mpi_send_"));
        for (index, library) in binding_libraries(installation).iter().enumerate() {
            let imported = installation.symbols(library, "--undefined-only");
            let internal = imported.lines().find(|name| INTERNALS.iter().any(|it| name.starts_with(it)));
            assert_eq!(internal, None, "{library}");
            // The first library calls C, and the others call the first.
            for function in MESSAGING.iter().filter(|_| index == 0) {
                let ending = format!("MPI_{function}");
                assert!(imported.lines().any(|name| name.ends_with(&ending)), "{library} lacks {ending}");
            }
        }
    });
}
