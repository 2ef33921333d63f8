//! One web page that needs no other file. Its data is deflated and in Base64, so no name can become markup.

mod timeline;

use std::io::{self, Write};
use std::ops::RangeInclusive;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;

use super::Time;
use super::job::Job;
use super::slices;
use super::summary::Summary;
use timeline::Timeline;

const PAGE: &str = include_str!("page/page.html");
const STYLE: &str = include_str!("page/page.css");
const SCRIPTS: [&str; 3] =
    [include_str!("page/common.js"), include_str!("page/timeline.js"), include_str!("page/summary.js")];

/// What a browser takes in a few seconds. It is about two million operations.
const MOST_SLICES: usize = 7_000_000;
const DEFLATE_LEVEL: u8 = 2;

#[derive(Serialize)]
struct Data<'a> {
    program: &'a str,
    nodes: usize,
    uncertainty: Time,
    warnings: Vec<String>,
    window: [Time; 2],
    summary: Summary<'a>,
    timeline: Timeline<'a>,
}

/// Where the last [`MOST_SLICES`] begin, if there are more.
fn cut(job: &Job, window: &RangeInclusive<Time>) -> Option<Time> {
    let slices = job.processes.iter().flat_map(|process| slices::of(job, process, window));
    let mut ends: Vec<_> = slices.map(|slice| slice.end).collect();
    let surplus = ends.len().checked_sub(MOST_SLICES + 1)?;
    Some(ends.select_nth_unstable_by(surplus, Time::total_cmp).1.min(*window.end()))
}

pub fn write(job: &Job, window: &RangeInclusive<Time>, out: &mut impl Write) -> io::Result<()> {
    let cut = cut(job, window);
    let too_long = cut.map(|cut| {
        format!(
            "the timeline has room only for what follows {:.6} s; --from and --to pick another part",
            cut / 1e9
        )
    });
    too_long.iter().for_each(crate::complain);
    let data = Data {
        program: &job.processes[0].program,
        nodes: job.nodes,
        uncertainty: job.uncertainty,
        warnings: job.warnings.iter().cloned().chain(too_long).collect(),
        window: [*window.start(), *window.end()],
        summary: Summary::new(job, window),
        timeline: Timeline::new(job, &(cut.unwrap_or(*window.start())..=*window.end())),
    };
    let packed = miniz_oxide::deflate::compress_to_vec_zlib(&serde_json::to_vec(&data)?, DEFLATE_LEVEL);
    writeln!(out, "{}", PAGE.replace("/* style */", STYLE))?;
    writeln!(out, r#"<script id="data" type="text/plain">{}</script>"#, BASE64_STANDARD.encode(packed))?;
    writeln!(out, "<script type=\"module\">\n{}</script>", SCRIPTS.concat())
}
