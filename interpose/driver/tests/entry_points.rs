//! The table of entry points, against the CUDA toolkit that `make setup` installs.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use onstream_driver::entry_points::{Class, base_name, class_of};

macro_rules! labelled {
    ($($class:ident: [$($symbol:ident)*],)*) => {
        const TABLE: &[(&str, &str)] = &[$($((stringify!($symbol), stringify!($class)),)*)*];
    };
}
onstream_driver::with_entry_points!(labelled);

fn toolkit(path: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../.deps/cuda/targets/x86_64-linux").join(path);
    assert!(path.exists(), "no {}: run make setup", path.display());
    path
}

fn exported_by_stub() -> BTreeSet<String> {
    let nm = Command::new("nm")
        .args(["--dynamic", "--defined-only", "--format=just-symbols"])
        .arg(toolkit("lib/stubs/libcuda.so"))
        .output()
        .unwrap();
    let symbols = String::from_utf8(nm.stdout).unwrap();
    let symbols = symbols.lines().filter(|symbol| symbol.starts_with("cu"));
    symbols.map(str::to_owned).collect()
}

/// Read as text, so that obsolete versions count and no graphics headers are needed.
fn declared_in_headers() -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for header in ["cuda.h", "cudaEGL.h", "cudaGL.h", "cudaVDPAU.h"] {
        let text = fs::read_to_string(toolkit("include").join(header)).unwrap();
        for declaration in text.split("CUDAAPI ").skip(1) {
            let name = declaration.split('(').next().unwrap().trim();
            if name.starts_with("cu") {
                names.insert(name.to_owned());
            }
        }
    }
    names
}

#[test]
fn every_name_of_the_toolkit_is_in_one_class() {
    let mut classes = BTreeMap::new();
    for (symbol, class) in TABLE {
        assert_eq!(classes.insert(*symbol, class), None, "{symbol} twice");
    }
    for mut names in [exported_by_stub(), declared_in_headers()] {
        assert!(names.contains("cuLaunchKernel") && names.len() > 500);
        names.retain(|name| !classes.contains_key(name.as_str()));
        assert!(names.is_empty(), "in no class: {names:?}");
    }
}

#[test]
fn variants_have_the_class_of_their_base_name() {
    for &(symbol, listed) in TABLE {
        let class = class_of(base_name(symbol)).unwrap();
        let is_obsolete = class == Class::Understood
            && !symbol.contains("_v")
            && TABLE.contains(&(&format!("{}_v2", base_name(symbol)), "understood"));
        if !(is_obsolete && listed == "uploads") {
            assert_eq!(format!("{class:?}").to_lowercase(), listed, "{symbol}");
        }
    }
}

/// A hook written for 64-bit pointers and sizes would misread the arguments of these.
#[test]
fn no_understood_symbol_takes_32_bit_pointers() {
    let header = fs::read_to_string(toolkit("include/cuda.h")).unwrap();
    let narrow: Vec<&str> = (header.lines().filter(|line| line.contains("CUdeviceptr_v1")))
        .filter_map(|line| line.split_once("CUDAAPI ")?.1.split('(').next())
        .collect();
    assert!(narrow.contains(&"cuMemFree"));
    for symbol in narrow {
        assert!(!TABLE.contains(&(symbol, "understood")), "{symbol}");
    }
}

#[test]
fn look_ups_are_by_whole_base_name() {
    assert_eq!(class_of("cuMemFree"), Some(Class::Understood));
    assert_eq!(class_of("cuMemcpy2D"), Some(Class::Uploads));
    assert_eq!(class_of("cuMem"), None);
    assert_eq!(class_of("cuLaunchKernelOfTheFuture"), None);
}
