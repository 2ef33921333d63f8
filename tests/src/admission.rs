//! Keeps the jobs of parallel tests from harming each other on a real GPU.
//!
//! They share one MPS server, which takes at most 48 clients and fails them all when one is killed at work.

use std::sync::{Condvar, Mutex, MutexGuard};
use std::thread::{self, ThreadId};

/// A budget of ranks in flight.
pub struct Admission {
    budget: usize,
    /// Held by the job that is next, so that small ones do not keep overtaking a large one.
    turn: Mutex<()>,
    jobs: Mutex<Vec<InFlight>>,
    changed: Condvar,
}

struct InFlight {
    test: ThreadId,
    ranks: usize,
    is_doomed: bool,
}

/// A job's share of the budget, until it is dropped.
pub struct Ticket<'a> {
    admission: &'a Admission,
    test: ThreadId,
    ranks: usize,
}

impl Admission {
    pub fn new(budget: usize) -> Self {
        Self { budget, turn: Mutex::default(), jobs: Mutex::default(), changed: Condvar::new() }
    }

    /// Waits for room. A test's second job goes in at once, since its first may be what fills the budget.
    pub fn admit(&self, ranks: usize) -> Ticket<'_> {
        let test = thread::current().id();
        let is_first = self.jobs().iter().all(|job| job.test != test);
        let _turn = is_first.then(|| self.turn.lock());
        let mut jobs = self.wait_until(|jobs| !is_first || self.has_room(jobs, ranks));
        jobs.push(InFlight { test, ranks, is_doomed: false });
        Ticket { admission: self, test, ranks }
    }

    fn has_room(&self, jobs: &[InFlight], ranks: usize) -> bool {
        let fits = jobs.iter().map(|job| job.ranks).sum::<usize>() + ranks <= self.budget;
        jobs.is_empty() || (fits && !jobs.iter().any(|job| job.is_doomed))
    }

    fn jobs(&self) -> MutexGuard<'_, Vec<InFlight>> {
        self.wait_until(|_| true)
    }

    fn wait_until(&self, condition: impl Fn(&[InFlight]) -> bool) -> MutexGuard<'_, Vec<InFlight>> {
        let jobs = self.jobs.lock().and_then(|jobs| self.changed.wait_while(jobs, |jobs| !condition(jobs)));
        jobs.expect("nothing panics under the lock")
    }
}

impl Ticket<'_> {
    /// Waits until only the jobs of failed tests are in flight. No other starts before those are gone.
    pub fn wait_until_safe_to_kill(&self) {
        self.admission.jobs().iter_mut().for_each(|job| job.is_doomed |= job.test == self.test);
        self.admission.changed.notify_all();
        drop(self.admission.wait_until(|jobs| jobs.iter().all(|job| job.is_doomed)));
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        let mut jobs = self.admission.jobs();
        let place = jobs.iter().position(|job| (job.test, job.ranks) == (self.test, self.ranks));
        jobs.swap_remove(place.expect("a ticket's job is in flight"));
        self.admission.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    use super::*;

    /// Runs `job` many times in each of eight tests, whose numbers it is given.
    fn in_parallel(job: impl Fn(usize) + Sync) {
        let job = &job;
        thread::scope(|scope| {
            for test in 1..=8 {
                scope.spawn(move || (0..200).for_each(|_| job(test)));
            }
        });
    }

    /// Counts `ranks` in for a moment, and returns how many were in beside them.
    fn run(in_flight: &AtomicUsize, ranks: usize) -> usize {
        let before = in_flight.fetch_add(ranks, SeqCst);
        thread::yield_now();
        before.max(in_flight.fetch_sub(ranks, SeqCst) - ranks)
    }

    #[test]
    fn jobs_stay_within_the_budget_or_run_alone() {
        let (admission, in_flight) = (Admission::new(6), AtomicUsize::new(0));
        in_parallel(|ranks| {
            let _ticket = admission.admit(ranks);
            let others = run(&in_flight, ranks);
            assert!(others == 0 || others + ranks <= 6, "{ranks} ranks ran beside {others}");
        });
    }

    #[test]
    fn no_sound_job_runs_beside_a_kill_though_tests_hold_two() {
        let (admission, in_flight) = (Admission::new(8), AtomicUsize::new(0));
        in_parallel(|test| {
            let tickets = [admission.admit(2), admission.admit(2)];
            run(&in_flight, 4);
            if test <= 2 {
                tickets[1].wait_until_safe_to_kill();
                assert_eq!(run(&in_flight, 0), 0);
            }
        });
    }
}
