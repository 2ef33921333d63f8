//! The table of entry points, against what each MPI declares and exports.

use std::collections::BTreeSet;
use std::process::Command;

use crate::harness::prefixes;

macro_rules! all_names {
    (understood: [$($a:ident)*], harmless: [$($b:ident)*], settles: [$($c:ident)*], shares: [$($d:ident)*],) => {
        pub const CLASSIFIED: &[&str] =
            &[$(stringify!($a),)* $(stringify!($b),)* $(stringify!($c),)* $(stringify!($d),)*];
    };
}
onstream_abi::with_entry_points!(all_names);

#[test]
fn every_function_is_in_one_class() {
    let mut classified = BTreeSet::new();
    for name in CLASSIFIED {
        assert!(classified.insert(*name), "{name} is listed twice");
    }
    for prefix in prefixes() {
        let mut declared = Command::new("cc");
        declared.args(["-E", "-P", "-Iinclude", "include/mpi.h"]);
        let mut exported = Command::new("nm");
        exported.args(["--dynamic", "--defined-only", "lib/libmpi.so"]);
        for mut listing in [declared, exported] {
            let text = listing.current_dir(&prefix).output().unwrap().stdout;
            // Only functions have a name with this prefix, and all of them do.
            let functions: BTreeSet<&str> = str::from_utf8(&text)
                .unwrap()
                .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
                .filter_map(|word| word.strip_prefix("PMPI_"))
                .collect();
            assert!(functions.len() > 400, "{listing:?} lists too little");
            let missing: Vec<_> = functions.difference(&classified).collect();
            assert!(missing.is_empty(), "in no class: {missing:?}");
        }
    }
}
