//! The report: counts summed over ranks, in all and by call site, and the communicators of rank 0.

mod advice;
mod json;
mod rows;
mod sum;
pub mod tally;
mod text;

use onstream_abi::MpiError;
use onstream_engine::Counters;
pub use rows::Cause;
use rows::{Amount, Event, Key, Rows};

use crate::call_sites::{Name, Names};
use crate::mpi::{Job, Listing};
use crate::say;

struct Report<'a> {
    ranks: u32,
    total: Counters,
    /// The most frequent first.
    rows: Vec<Row>,
    listing: &'a Listing,
}

type Row = (Key<Name>, Amount);

impl Report<'_> {
    /// Each counter's name, which is also its path in JSON, its value and its meaning.
    fn totals(&self) -> impl Iterator<Item = (&'static str, u64, &'static str)> {
        let total = &self.total;
        [
            ("messages.matched", total.matched, "rerouted, from host or device memory"),
            ("messages.enqueued", total.enqueued, "moved by work on a GPU stream"),
            ("messages.direct", total.direct, "of those, in a single copy"),
            ("messages.off_node", total.off_node, "rerouted to another node"),
            ("messages.gpudirect", total.gpudirect, "of those, read by the network from device memory"),
            ("batches.launched", total.batches, "groups of messages that moved together"),
            ("batches.paired", total.paired, "of those, in one launch with kernels of the program"),
            ("launches.replayed", total.replayed, "kernels that were launched in a graph, which costs less"),
            ("launches.downloads", total.downloads, "small copies to the host that Onstream's kernel made"),
            ("collectives.enqueued", total.collectives, "moved by work on a GPU stream"),
            ("windows.mapped", total.mapped_accesses, "puts and gets that needed nothing of their target"),
            ("windows.agent", total.agent_accesses, "one-sided accesses that their target served"),
            ("queues.calls", total.queued, "explicit calls that named a stream"),
            ("queues.ahead", total.ahead, "of those, promised at once, with no gate"),
            ("queues.gates", total.gates, "kernels that held a stream or a graph for the host"),
            (
                "partitioned.doors",
                total.doors,
                "ends of partitioned requests whose kernels reach the other end",
            ),
        ]
        .into_iter()
    }

    fn rows_of(&self, fits: impl Fn(Event) -> bool + Clone) -> impl Iterator<Item = &Row> + Clone {
        self.rows.iter().filter(move |(key, _)| fits(key.event))
    }

    fn count(&self, fits: impl Fn(Event) -> bool + Clone) -> u64 {
        self.rows_of(fits).map(|(_, amount)| amount.count).sum()
    }

    /// Those that fit and have happened, each with its count. The most frequent first.
    fn events(&self, fits: impl Fn(Event) -> bool + Clone) -> Vec<(Event, u64)> {
        let events = std::collections::BTreeSet::from_iter(self.rows_of(fits).map(|(key, _)| key.event));
        let mut events =
            Vec::from_iter(events.into_iter().map(|event| (event, self.count(|it| it == event))));
        events.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        events
    }
}

/// Collective over the world. Rank 0 decides whether there will be a report.
pub fn begin(job: &Job) -> Result<(), MpiError> {
    let mut is_wanted = [job.settings.report.is_some().into()];
    job.mpi.bcast_bytes(job.mpi.constants.comm_world, 0, &mut is_wanted)?;
    if is_wanted != [0] {
        tally::turn_on();
    }
    Ok(())
}

/// Collective over the world.
pub fn write(job: &Job, counters: &Counters, listing: &Listing) -> Result<(), MpiError> {
    if !tally::is_on() {
        return Ok(());
    }
    let mut total = *counters;
    job.mpi.reduce_sum_u64(job.mpi.constants.comm_world, total.words())?;
    let rows = sum::over_ranks(job, tally::rows())?;

    if let Some(path) = job.settings.report.as_ref().filter(|_| job.rank == 0) {
        let report = Report { ranks: job.size, total, rows: named(rows), listing };
        let is_json = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
        let report = if is_json { json::write(&report) } else { text::write(&report) };
        if let Err(error) = std::fs::write(path, &report) {
            say(format_args!(
                "cannot write the report to {}: {error}. Here it is:\n{report}",
                path.display()
            ));
        }
    }
    Ok(())
}

/// The copies that a compiler has made of one line become one row.
fn named(rows: Rows) -> Vec<Row> {
    let mut names = Names::default();
    let rows = rows.0.into_iter();
    Rows::from_iter(
        rows.map(|(Key { event, call, site }, amount)| (Key { event, call, site: names.of(&site) }, amount)),
    )
    .by_count()
}
