//! The library exports what the tables of entry points say that it does.

use std::collections::BTreeSet;
use std::process::Command;

use onstream_tests::site;

fn exported() -> BTreeSet<String> {
    let mut nm = Command::new("nm");
    nm.args(["--dynamic", "--defined-only", "--format=just-symbols"])
        .arg(site::release_file("libonstream.so"));
    String::from_utf8(nm.output().unwrap().stdout).unwrap().lines().map(str::to_owned).collect()
}

macro_rules! hooked {
    ($($class:ident: [$($name:ident)*],)*) => {
        [$($((stringify!($class), stringify!($name)),)*)*].into_iter().filter(|(class, _)| *class != "harmless").map(|(_, name)| name)
    };
}

#[test]
fn every_entry_point_that_is_not_harmless() {
    let mpi = onstream_abi::with_entry_points!(hooked)
        .flat_map(|name| [format!("MPI_{name}"), format!("PMPI_{name}")]);
    let wanted: BTreeSet<_> =
        onstream_driver::with_entry_points!(hooked).map(str::to_owned).chain(mpi).collect();
    let is_entry_point =
        |name: &String| ["cu", "MPI_", "PMPI_"].iter().any(|prefix| name.starts_with(prefix));
    let found: BTreeSet<_> = exported().into_iter().filter(is_entry_point).collect();
    assert_eq!(Vec::from_iter(wanted.symmetric_difference(&found)), Vec::<&String>::new());
}
