//! The end-to-end tests. `make programs` builds what they run.

mod acx;
mod bad_input;
mod benchmarks;
mod bystanders;
mod call_sites;
mod collectives;
mod config;
mod constructors;
mod continuations;
mod daemon;
mod data_paths;
mod datatypes;
mod deferred;
mod demanding_programs;
mod doctor;
mod enqueue;
mod examples;
mod exports;
mod fortran;
mod generated;
mod gpudirect;
mod hangs;
mod hooks;
mod launches;
mod nodes;
mod other_mpis;
mod partitioned;
mod point_to_point;
mod proposals;
mod reports;
mod runtime;
mod same_results;
mod status;
mod tagging;
mod trace;
mod windows;

use onstream_tests::Job;

/// The messages of one `ring` case on two ranks, which is also how many syncs its steps make.
const RING_MESSAGES: u64 = 40;

/// A job whose results depend on the order and timing of calls, which a report changes.
fn hazard(program_and_cases: &str) -> Job {
    Job::new(program_and_cases).half_without_report()
}

/// One test for each case that needs a process of its own: `check("program case")`.
macro_rules! each_alone {
    ($check:ident, $program:literal: $($case:ident),+ $(,)?) => {$(
        #[test]
        fn $case() {
            $check(concat!($program, " ", stringify!($case)));
        }
    )+};
}
use each_alone;
