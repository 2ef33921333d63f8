//! The slices and arrows, as `timeline.js` reads them.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::trace::Time;
use crate::trace::job::Job;
use crate::trace::slices::{self, Category, Details, Lane};

#[derive(Default, Serialize)]
pub struct Timeline<'a> {
    start: Time,
    processes: Vec<String>,
    series: Vec<Series>,
    flights: Vec<Flight>,
    descriptions: Vec<(&'a str, Details<'a>)>,
}

/// In the order of their starts.
#[derive(Default, Serialize)]
struct Spans {
    /// Each from the start before, which deflates well.
    gaps: Vec<i64>,
    lengths: Vec<i64>,
    #[serde(skip)]
    last: Time,
}

impl Spans {
    #[expect(clippy::cast_possible_truncation, reason = "times are whole")]
    fn add(&mut self, start: Time, end: Time) {
        self.gaps.push((start - std::mem::replace(&mut self.last, start)) as i64);
        self.lengths.push((end - start) as i64);
    }
}

/// The slices of one category in one lane.
#[derive(Serialize)]
struct Series {
    process: usize,
    lane: Lane,
    category: Category,
    spans: Spans,
    descriptions: Vec<usize>,
}

/// The arrows from one lane to another.
#[derive(Serialize)]
struct Flight {
    processes: [usize; 2],
    lanes: [Lane; 2],
    spans: Spans,
}

impl<'a> Timeline<'a> {
    pub fn new(job: &'a Job, window: &RangeInclusive<Time>) -> Self {
        let (mut timeline, mut known) =
            (Self { start: *window.start(), ..Self::default() }, FxHashMap::default());
        for (index, process) in job.processes.iter().enumerate() {
            let (mut series, mut flights) =
                (BTreeMap::<_, (Spans, Vec<_>)>::new(), BTreeMap::<_, Spans>::new());
            for slice in slices::of(job, process, window) {
                let (spans, descriptions) = series.entry((slice.lane, slice.category)).or_default();
                spans.add(slice.start, slice.end);
                descriptions.push(*known.entry(slice.describe(job, process)).or_insert_with_key(
                    |&description| {
                        timeline.descriptions.push(description);
                        timeline.descriptions.len() - 1
                    },
                ));
                if let Some(arrow) = slice.arrow(job, window).filter(|_| slice.category == Category::Send) {
                    flights
                        .entry((arrow.processes, arrow.lanes))
                        .or_default()
                        .add(arrow.times[0], arrow.times[1]);
                }
            }
            timeline.processes.push(process.name());
            timeline.series.extend(series.into_iter().map(|((lane, category), (spans, descriptions))| {
                Series { process: index, lane, category, spans, descriptions }
            }));
            let flights = flights.into_iter();
            timeline.flights.extend(flights.map(|((processes, lanes), spans)| Flight {
                processes,
                lanes,
                spans,
            }));
        }
        timeline
    }
}
