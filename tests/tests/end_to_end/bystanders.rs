//! Where Onstream has nothing to do, it does nothing.

use std::process::Command;

use onstream_tests::counter::{ENQUEUED, MATCHED};
use onstream_tests::{Job, ONSTREAM, Outcome, Running, preload_assignment, site};

/// Runs `command`, which is no MPI job, with settings that would show if the library read them.
fn run_preloaded(libraries: &[&str], command: &[&str]) -> Outcome {
    let libraries = libraries.iter().copied();
    let preload = preload_assignment(libraries.filter(|&name| name != ONSTREAM || site::with_onstream()));
    let settings = ["ONSTREAM_CONFIG=missing.toml", "ONSTREAM_MOOD=auto", "ONSTREAM_REPORT=report.json"];
    let command = [&["env", &preload], &settings[..], command].concat();
    let outcome = Running::start(&site::mpis()[0], &command, &[]).succeed();
    outcome.require_equal("stderr", outcome.read("stderr").as_str(), "");
    outcome.require(!outcome.path("report.json").exists(), "a report was written");
    outcome
}

/// `command` prints the same with the library as without.
fn is_inert_in(command: &[&str]) {
    let (with, without) = (run_preloaded(&[ONSTREAM], command), run_preloaded(&[], command));
    with.require(!with.read("stdout").is_empty(), "nothing was printed");
    with.require_equal("stdout", with.read("stdout"), without.read("stdout"));
}

#[test]
fn shell() {
    is_inert_in(&["sh", "-c", "ls /proc/$$/fd; grep Threads /proc/$$/status; date +%s | wc -c"]);
}

#[test]
fn mpirun() {
    is_inert_in(&["mpirun", "-n", "2", "echo", "hello"]);
}

#[test]
fn python() {
    if Command::new("python3").arg("--version").output().is_ok() {
        let script = "import ctypes, os, time; \
            print(len(os.listdir('/proc/self/task')), ctypes.CDLL(None).abs(-3), time.time() > 1e9)";
        is_inert_in(&["python3", "-c", script]);
    }
}

#[test]
fn dlsym_still_knows_its_caller() {
    for libraries in [[ONSTREAM, "next_lookup"], ["next_lookup", ONSTREAM]] {
        let outcome = run_preloaded(&libraries, &["true"]);
        outcome.require_equal("lookups", outcome.printed("lookups").concat().as_str(), "right");
    }
}

#[test]
fn ucx_is_given_the_drivers_own_functions_to_patch() {
    let outcome = run_preloaded(&[ONSTREAM, "onstream_emulator", "ucm_lookalike"], &["true"]);
    outcome.require_equal("lookups", outcome.printed("lookups").concat().as_str(), "right");
}

#[test]
fn unknown_mpi() {
    for scope in ["global", "local"] {
        let job = Job::new(&format!("plugin_host {scope} {{build}}/tests/libunknown_mpi.so"));
        job.ranks(1).without_driver().succeeds().prints("passed");
    }
}

#[test]
fn no_driver() {
    let job = Job::new("tagging no_driver world").without_driver().only_emulated();
    job.passes().counts_exactly(ENQUEUED, 0).counts(MATCHED, ..=2);
}
