//! What a reader should know that a trace lacks.

use super::{Job, Process};

/// A warning names no more processes than this.
const MOST_NAMED: usize = 8;

impl Job {
    pub(super) fn warn(&mut self, other_jobs: usize) {
        let mut warnings = Vec::new();
        if other_jobs > 0 {
            warnings.push(format!(
                "this is job {}, the newest of {} in the folder; --job picks another",
                self.id,
                other_jobs + 1
            ));
        }
        let (found, ranks) = (self.homes.len(), self.processes[0].ranks as usize);
        if found < ranks {
            warnings.push(format!("the folder has the files of only {found} of {ranks} ranks"));
        }
        let mut about = |applies: fn(&Process) -> bool, what: &str| {
            let mut names = self.processes.iter().filter(|process| applies(process)).map(Process::name);
            let (first, others) = (Vec::from_iter(names.by_ref().take(MOST_NAMED)).join(", "), names.count());
            let others = if others > 0 { format!(" and {others} more") } else { String::new() };
            warnings.extend((!first.is_empty()).then(|| format!("{first}{others}: {what}")));
        };
        about(|it| it.has_lost_start, "only the newest records were kept; trace_mib keeps more");
        about(|it| it.is_damaged, "some records are damaged, and left out");
        about(|it| it.is_broken, "the records stop early, as they could not be written");
        about(|it| !it.is_finished && it.rank().is_some(), "the trace ends before MPI_Finalize");
        if self.processes.iter().all(|process| process.operations.is_empty()) {
            warnings.push("nothing was rerouted; `onstream run --report` says why".to_owned());
        }
        self.warnings = warnings;
    }
}
