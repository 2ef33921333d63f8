//! Runs the end-to-end programs under each MPI, and checks what Onstream did with them.
//!
//! | Variable | Meaning | Default |
//! |---|---|---|
//! | `TEST_ON_GPU` | `mps` or `time-sliced`: use the real GPU, which is already in that mode | the emulator |
//! | `TEST_MPIS` | the MPIs to run under, as `scripts/mpi-env` names them, separated by spaces or commas; `make programs MPIS=...` builds for them | `openmpi mpich`, and a few tests under the others |
//! | `TEST_ROOT`, `TEST_BUILD`, `TEST_RELEASE` | the repository, its programs, and Onstream's files | as built |
//! | `TEST_WITHOUT_ONSTREAM` | if set, only show that the programs are correct by themselves, and skip the jobs that need Onstream | unset |
//! | `TEST_NODES` | spreads every job over named nodes: `3` in three blocks, `1+1` round robin over two, `1+2+2` unevenly. Tests that count on one node then fail | one node |
//! | `TEST_RANKS` | on a GPU, how many ranks may run at once; a larger job runs alone | 24 |
//! | `TEST_TIMEOUT_S` | when the watchdog ends a job | 90 |
//! | `CUEMU_SEED` | the seed of the emulator's random delays | 1 |
//! | `TEST_DELAY_MS`, `TEST_STEPS`, `TEST_REUSES`, `TEST_TYPES` | read by the programs: how late a peer is, and loop lengths | 100, 6000, 200, 200 |
//! | `TEST_TRACE` | if set, the programs of collectives and random datatypes name each trial as they begin it | unset |

mod admission;
mod daemons;
mod job;
mod outcome;
mod running;
pub mod site;
mod spread;

pub use daemons::Daemon;
pub use job::{Job, ONSTREAM, preload_assignment};
pub use outcome::{Outcome, Outcomes, counter};
pub use running::{Running, eventually};
