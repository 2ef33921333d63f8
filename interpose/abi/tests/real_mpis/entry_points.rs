//! The table of entry points, against what each MPI declares and exports.

use std::collections::BTreeSet;

use crate::harness::{for_each_installation, printed_by};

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
    for_each_installation(1, |installation| {
        let declared = printed_by(installation.compiler().args(["-E", "-P", "-include", "mpi.h", "-"]));
        for text in [declared, installation.symbols(installation.library, "--defined-only")] {
            // Only functions have a name with this prefix, and all of them do.
            let functions: BTreeSet<&str> = text
                .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
                .filter_map(|word| word.strip_prefix("PMPI_"))
                .collect();
            assert!(functions.len() > 400, "too few functions are listed");
            let missing: Vec<_> = functions.difference(&classified).collect();
            assert!(missing.is_empty(), "in no class: {missing:?}");
        }
    });
}
