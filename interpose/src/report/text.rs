//! The report for people to read. Its length does not grow with the number of ranks or sites.

use std::fmt::Write;

use super::rows::Event;
use super::{Report, Row, advice};

/// The most sites under one heading, and under one reason.
const SITES_IN_SECTION: usize = 8;
const SITES_FOR_REASON: usize = 3;

pub fn write(report: &Report) -> String {
    let plural = if report.ranks == 1 { "" } else { "s" };
    let mut text = format!("Onstream report, summed over {} rank{plural}\n\nTo gain most\n", report.ranks);
    advice::choose(report).iter().for_each(|sentence| _ = writeln!(text, "  {sentence}"));

    let mut section = |title, fits: fn(Event) -> bool| section(&mut text, report, title, fits);
    section("Calls rerouted", Event::is_rerouted);
    section("Calls left to MPI", |event| matches!(event, Event::Left(_)));
    section("Syncs skipped", |event| event == Event::Skipped);
    section("Syncs kept", |event| matches!(event, Event::Kept(_)));
    section("Settles (other calls that waited for the GPU)", Event::is_settle);
    totals(&mut text, report);

    text += "\nCommunicators of rank 0\n";
    for (id, mode, note) in &report.listing.entries {
        let row = format!("  {:<12}{id}  {}", mode.name(), note.as_deref().unwrap_or_default());
        _ = writeln!(text, "{}", row.trim_end());
    }
    if report.listing.omitted > 0 {
        _ = writeln!(text, "  and {} more", report.listing.omitted);
    }
    text
}

fn section(text: &mut String, report: &Report, title: &str, fits: fn(Event) -> bool) {
    let events = report.events(fits);
    let Some(&(first, _)) = events.first() else { return };
    _ = writeln!(text, "\n{title}: {}", report.count(fits));
    if advice::reason(first).is_none() {
        return sites(text, report.rows_of(fits), SITES_IN_SECTION);
    }
    for (event, _) in events {
        _ = writeln!(text, "  because {}", advice::reason(event).unwrap_or_default());
        if let Event::Kept(reason) = event
            && let Some((origin, _)) = report.rows_of(|it| it == Event::Keeping(reason)).next()
        {
            _ = writeln!(text, "  since {origin}");
        }
        sites(text, report.rows_of(|it| it == event), SITES_FOR_REASON);
    }
}

fn sites<'a>(text: &mut String, rows: impl Iterator<Item = &'a Row> + Clone, most: usize) {
    let named = rows.clone().filter(|(key, _)| !key.call.is_empty());
    let mut rest: u64 = rows.map(|(_, amount)| amount.count).sum();
    for (key, amount) in named.take(most) {
        rest -= amount.count;
        _ = write!(text, "{:>12}  {key}", amount.count);
        if let Event::Rerouted { is_on_device } = key.event {
            let memory = if is_on_device { "GPU" } else { "host" };
            _ = write!(text, ", {} on the {memory}", bytesize::ByteSize(amount.bytes / amount.count));
        }
        text.push('\n');
    }
    if rest > 0 {
        _ = writeln!(text, "{rest:>12}  at other sites");
    }
}

fn totals(text: &mut String, report: &Report) {
    let lines = report.totals().filter(|(_, count, _)| *count > 0);
    for (index, (name, count, meaning)) in lines.enumerate() {
        let title = if index == 0 { "\nTotals\n" } else { "" };
        _ = writeln!(text, "{title}{count:>12}  {name:<22}{meaning}");
    }
}
