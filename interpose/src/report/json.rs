//! The report for programs to read.

use onstream_engine::Kept;
use serde_json::{Value, json};

use super::rows::{Event, Key};
use super::{Report, Row, advice};

pub fn write(report: &Report) -> String {
    let Report { ranks, total, rows, listing } = report;
    let kept_because: serde_json::Map<_, _> = Kept::ALL
        .iter()
        .map(|&(reason, key, _)| (key.to_owned(), total.kept[reason as usize].into()))
        .collect();
    let communicators: Vec<_> = listing
        .entries
        .iter()
        .map(|(id, mode, note)| json!({"id": id.as_str(), "mode": mode.name(), "note": note}))
        .collect();
    let mut json = json!({
        "ranks": ranks,
        "advice": advice::choose(report).join(" "),
        "syncs": {"skipped": total.skipped, "kept": total.kept.iter().sum::<u64>(), "kept_because": kept_because},
        "settles": report.count(Event::is_settle),
        "sites": Vec::from_iter(rows.iter().map(site)),
        "communicators": communicators,
        "communicators_omitted": listing.omitted,
    });
    for (name, count, _) in report.totals() {
        *name.split('.').fold(&mut json, |object, key| &mut object[key]) = count.into();
    }
    format!("{json:#}\n")
}

fn site((Key { event, call, site }, amount): &Row) -> Value {
    let (event, detail) = match *event {
        Event::Rerouted { is_on_device } => ("rerouted", json!(if is_on_device { "device" } else { "host" })),
        Event::Left(cause) => ("left_to_mpi", json!(cause)),
        Event::Skipped => ("skipped", Value::Null),
        Event::Kept(reason) => ("kept", json!(reason)),
        Event::Keeping(reason) => ("began_keeping", json!(reason)),
        Event::Settled(cause) => ("settled", json!(cause)),
    };
    json!({
        "event": event, "detail": detail, "call": call, "count": amount.count, "bytes": amount.bytes,
        "function": site.function, "file": site.file, "line": site.line,
    })
}
