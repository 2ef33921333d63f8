//! Reads the communicators out of a report.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use onstream_config::{CommId, Mode};
use serde::Deserialize;

/// Far more than any report has, for a path that names something else.
const MAX_BYTES: u64 = 64 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read the report {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{} is over {} MiB, which no report is", .0.display(), MAX_BYTES >> 20)]
    TooLong(PathBuf),
    #[error("{} is no JSON report: {cause}", path.display())]
    Json { path: PathBuf, cause: serde_json::Error },
    #[error("{} lists {id:?} with mode {mode:?}, which no report does", path.display())]
    Entry { path: PathBuf, id: String, mode: String },
    #[error(
        "{} lists no communicator; give what `onstream run --report` wrote, \
        under a name that ends in .json if it is JSON",
        .0.display()
    )]
    Empty(PathBuf),
}

pub struct Communicator {
    pub id: CommId,
    pub mode: Mode,
    /// Why the mode is not the one that was asked for.
    pub note: String,
}

impl Communicator {
    fn parse(id: &str, mode: &str, note: &str) -> Option<Self> {
        Some(Self { id: CommId::parse(id)?, mode: mode.parse().ok()?, note: note.to_owned() })
    }
}

/// Each once, in the report's order.
pub fn communicators(path: &Path) -> Result<Vec<Communicator>, Error> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|cause| Error::Unreadable { path: path.to_owned(), cause })?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(Error::TooLong(path.to_owned()));
    }
    let text = encoding_rs::UTF_8.decode(&bytes).0;

    let is_json = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
    let mut listed = if is_json { in_json(path, &text)? } else { text.lines().filter_map(in_line).collect() };
    let mut seen = BTreeSet::new();
    listed.retain(|communicator| seen.insert(communicator.id.clone()));
    if listed.is_empty() { Err(Error::Empty(path.to_owned())) } else { Ok(listed) }
}

fn in_json(path: &Path, text: &str) -> Result<Vec<Communicator>, Error> {
    #[derive(Deserialize)]
    struct Report {
        communicators: Vec<Entry>,
    }
    #[derive(Deserialize)]
    struct Entry {
        id: String,
        mode: String,
        note: Option<String>,
    }

    let report: Report =
        serde_json::from_str(text).map_err(|cause| Error::Json { path: path.to_owned(), cause })?;
    let parse = |Entry { id, mode, note }| {
        let communicator = Communicator::parse(&id, &mode, &note.unwrap_or_default());
        communicator.ok_or_else(|| Error::Entry { path: path.to_owned(), id, mode })
    };
    report.communicators.into_iter().map(parse).collect()
}

/// A communicator's line starts with its mode and its id.
fn in_line(line: &str) -> Option<Communicator> {
    let mut words = line.split_whitespace();
    let (mode, id) = (words.next()?, words.next()?);
    Communicator::parse(id, mode, &Vec::from_iter(words).join(" "))
}
