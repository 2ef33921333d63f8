//! Names the library as the driver is named, and compiles Onstream's kernels for the host.

use std::{env, path::Path, process::Command};

const KERNELS: &str = "../../interpose/kernels";

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libcuda.so.1");
    // Onstream exports the same names in front of these. Our own references must not reach them.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-Bsymbolic-functions");

    for input in [KERNELS, "compile-kernels", "include"] {
        println!("cargo::rerun-if-changed={input}");
    }
    println!("cargo::rerun-if-env-changed=CXX");
    let output = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    let status = Command::new("./compile-kernels")
        .arg(Path::new(KERNELS).join("exchange.cu"))
        .arg(Path::new(&output).join("exchange.so"))
        .status()
        .expect("cannot run compile-kernels");
    assert!(status.success(), "cannot compile Onstream's kernels");
}
