//! `onstream doctor` tells a sound machine from a broken one, and outlives what it probes.

use onstream_tests::{Outcome, Running, site};

/// Runs a shell command in which `$DOCTOR` is the doctor, `$BUILD` the MPI's programs, and `library NAME`
/// compiles `library.c` to the front of the library path.
fn start(mpi: &str, command: &str, library: &str) -> Running {
    let script = format!(
        "library() {{ cc -shared -fPIC library.c -o $1; export LD_LIBRARY_PATH=$PWD:$LD_LIBRARY_PATH; }}\n\
        DOCTOR=\"$0 doctor\" BUILD=$1\n{command}"
    );
    let onstream = site::release_file("onstream").display().to_string();
    Running::start(mpi, &["sh", "-c", &script, &onstream, "{build}"], &[("library.c", library.to_owned())])
}

fn anywhere(command: &str, library: &str) -> Running {
    start(&site::mpis()[0], command, library)
}

fn on_load(statement: &str) -> String {
    let headers = "#include <stdio.h>\n#include <stdlib.h>\n#include <unistd.h>\n";
    format!("{headers}__attribute__((constructor)) static void start(void) {{ {statement} }}")
}

/// A finding starts with `start`, and it or its advice holds `words`.
#[track_caller]
fn finds(outcome: &Outcome, start: &str, words: &str) {
    let text = outcome.read("stdout").replace("\n ", " ");
    let mut findings = text.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" "));
    let is_found = findings.any(|finding| finding.starts_with(start) && finding.contains(words));
    outcome.require(is_found, format!("no {start:?} holds {words:?}"));
}

#[test]
fn this_device_is_sound() {
    let flag = if site::is_emulated() { "--emulate" } else { "" };
    let outcome = anywhere(&format!("FI_PROVIDER=tcp $DOCTOR --ranks 1 {flag}"), "").succeed();
    for subject in ["Onstream", "Settings", "MPI", "Driver", "GPU", "Stream waits", "IPC", "MPS"] {
        finds(&outcome, &format!("ok {subject}"), "");
    }
    // The tests' environment allows `tcp` only loopback.
    finds(&outcome, "warn Fabric", "FI_TCP_IFACE");
}

#[test]
fn each_mpi_is_named_with_its_abi() {
    for mpi in site::every_mpi() {
        let abi = match mpi.as_str() {
            site::STANDARD_ABI => "standard ABI",
            "openmpi" | "openmpi4" => "Open MPI's ABI",
            _ => "MPICH ABI",
        };
        finds(&start(&mpi, "$DOCTOR --emulate $BUILD/tests/ring", "").succeed(), "ok MPI", abi);
        if mpi != site::STANDARD_ABI {
            let outcome = start(&mpi, "unset LD_LIBRARY_PATH; $DOCTOR --emulate", "").succeed();
            finds(&outcome, "ok MPI", abi);
        }
    }
}

#[test]
fn program_without_a_usable_mpi() {
    let link =
        "library libmpi_own.so; echo 'int main() {}' | cc -xc - -Wl,--no-as-needed -L. -lmpi_own -o app";
    for (command, words) in [
        (format!("{link}; $DOCTOR --emulate app"), "none of the ABIs"),
        (format!("{link}; rm libmpi_own.so; $DOCTOR --emulate app"), "libmpi_own.so, which is not found"),
        ("$DOCTOR --emulate library.c".to_owned(), "links no shared MPI"),
        ("$DOCTOR --emulate \"$(printf 'a\\033b')\"".to_owned(), "cannot find a\\u{1b}b"),
    ] {
        finds(&anywhere(&command, "int PMPI_Get_version() { return 0; }").fail(), "FAIL MPI", words);
    }
}

#[test]
fn what_costs_speed_is_a_warning() {
    let command = "ulimit -S -l 8; CUEMU_MPS=0 CUEMU_IPC=0 FI_PROVIDER=bogus $DOCTOR --emulate --ranks 2";
    let outcome = anywhere(command, "").succeed();
    finds(&outcome, "warn MPS", "nvidia-cuda-mps-control");
    finds(&outcome, "warn IPC", "cuIpcOpenMemHandle");
    finds(&outcome, "warn Fabric", "FI_PROVIDER=bogus");
    finds(&outcome, "warn Locked memory", "8 KiB");
    finds(&anywhere("CUEMU_MPS=0 $DOCTOR --emulate --ranks 1", "").succeed(), "ok MPS", "off");
}

#[test]
fn no_driver_no_libfabric_and_a_bad_config() {
    let command = ": >libcuda.so.1; : >libfabric.so.1; LD_LIBRARY_PATH=$PWD $DOCTOR --config library.c";
    let outcome = anywhere(command, "timer = 1").fail();
    finds(&outcome, "FAIL Settings", "library.c:1");
    finds(&outcome, "FAIL Driver", "--emulate");
    finds(&outcome, "warn Fabric", "cannot load libfabric");
}

#[test]
fn library_that_crashes_exits_or_hangs() {
    for (statement, flag, words) in [
        ("fputs(\"last words\", stderr); abort();", "", "(SIGABRT), after \"last words\""),
        ("exit(0);", "", "exit status: 0"),
        ("for (;;) pause();", "--timeout 1", "hung for 1 s"),
    ] {
        let outcome = anywhere(&format!("library libcuda.so.1; $DOCTOR {flag}"), &on_load(statement)).fail();
        finds(&outcome, "FAIL Driver", words);
        outcome.require(outcome.read("stdout").contains("Locked memory"), "the later checks are missing");
    }
}
