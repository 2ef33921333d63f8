//! Where the tests run: the folders, the MPIs and the device.

use std::collections::BTreeSet;
use std::env;
use std::path::{self, Path, PathBuf};
use std::time::Duration;

use crate::spread::Spread;

const MAIN_MPIS: &str = "openmpi mpich";
const OTHER_MPIS: &str = "openmpi4 mpich5 mvapich mpi-abi";
/// MPICH 5's library for the MPI 5 standard ABI. It has no Fortran bindings.
pub const STANDARD_ABI: &str = "mpi-abi";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Device {
    Emulator,
    SharedByMps,
    TimeSliced,
}

pub fn device() -> Device {
    match setting("TEST_ON_GPU", "").as_str() {
        "" => Device::Emulator,
        "mps" => Device::SharedByMps,
        "time-sliced" => Device::TimeSliced,
        other => panic!("TEST_ON_GPU is {other:?}; valid choices: mps, time-sliced"),
    }
}

pub fn is_emulated() -> bool {
    device() == Device::Emulator
}

pub fn with_onstream() -> bool {
    env::var_os("TEST_WITHOUT_ONSTREAM").is_none()
}

/// The MPIs that every test runs under.
pub fn mpis() -> Vec<String> {
    chosen_mpis_or(MAIN_MPIS)
}

/// The MPIs that only a few tests run under. On a GPU these would show nothing new.
pub fn other_mpis() -> Vec<String> {
    chosen_mpis_or(if is_emulated() { OTHER_MPIS } else { MAIN_MPIS })
}

pub fn every_mpi() -> BTreeSet<String> {
    mpis().into_iter().chain(other_mpis()).collect()
}

fn chosen_mpis_or(default: &str) -> Vec<String> {
    let list = setting("TEST_MPIS", default).replace(',', " ");
    let mpis: Vec<_> = list.split_whitespace().map(str::to_owned).collect();
    assert!(!mpis.is_empty(), "TEST_MPIS names no MPI");
    mpis
}

/// Whether device memory can be handed to `mpi` itself. The emulator's is host memory.
pub fn is_cuda_aware(mpi: &str) -> bool {
    is_emulated() || mpi == "openmpi"
}

pub(crate) fn spread() -> Option<Spread> {
    let spread = env::var("TEST_NODES").ok()?.parse();
    Some(spread.expect("TEST_NODES is a number of nodes, or their sizes such as 1+2+2"))
}

pub fn timeout() -> Duration {
    let seconds = setting("TEST_TIMEOUT_S", "90").parse();
    Duration::from_secs(seconds.expect("TEST_TIMEOUT_S is a whole number"))
}

pub(crate) fn rank_budget() -> usize {
    setting("TEST_RANKS", "24").parse().expect("TEST_RANKS is a whole number")
}

pub fn emulator_seed() -> String {
    setting("CUEMU_SEED", "1")
}

pub fn root() -> PathBuf {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR"));
    folder("TEST_ROOT", tests.with_file_name(""))
}

pub fn build_folder(mpi: &str) -> PathBuf {
    folder("TEST_BUILD", root().join("build")).join(mpi)
}

pub fn release_file(name: &str) -> PathBuf {
    folder("TEST_RELEASE", root().join("target/release")).join(name)
}

fn setting(variable: &str, default: &str) -> String {
    env::var(variable).unwrap_or_else(|_| default.to_owned())
}

/// Absolute, because each job runs in a folder of its own.
fn folder(variable: &str, default: PathBuf) -> PathBuf {
    path::absolute(env::var_os(variable).map_or(default, PathBuf::from)).expect(variable)
}
