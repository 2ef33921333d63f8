//! The top-level keys of the config file: each one's name, default and help, and how it is read and shown.

use std::time::Duration;

use crate::choice::choose;
use crate::{HostMemory, Settings, Timers, UnknownChoice};

#[derive(Clone, Copy)]
pub(crate) struct Setting {
    pub name: &'static str,
    pub default: &'static str,
    pub help: &'static str,
    pub apply: fn(&mut Settings, &str) -> Result<(), BadValue>,
    pub show: fn(&Settings) -> String,
}

const MAX_DEVICE_MIB: usize = 4096;
const MAX_STAGING_MIB: usize = 1 << 20;
const MAX_TRACE_MIB: usize = 1 << 20;
const MAX_TIMEOUT_S: usize = 86_400;
const TIMERS: [(&str, Timers); 2] = [("honest", Timers::Honest), ("loose", Timers::Loose)];
const HOST_MEMORY: [(&str, HostMemory); 2] =
    [("detect", HostMemory::Detect), ("untouched", HostMemory::Untouched)];

pub(crate) const SETTINGS: &[Setting] = &[
    Setting {
        name: "timers",
        default: "honest",
        help: "whether reading a clock waits for the GPU work behind skipped syncs: \
            it does if \"honest\", and not if \"loose\"",
        apply: |settings, typed| named(typed, &TIMERS).map(|value| settings.timers = value),
        show: |settings| name_of(settings.timers, &TIMERS),
    },
    Setting {
        name: "host_memory",
        default: "detect",
        help: "whether kernels may touch memory that the host can see: Onstream finds out if \"detect\"; \
            \"untouched\" asserts that they never do, and gives wrong results if that is false",
        apply: |settings, typed| named(typed, &HOST_MEMORY).map(|value| settings.host_memory = value),
        show: |settings| name_of(settings.host_memory, &HOST_MEMORY),
    },
    Setting {
        name: "mailbox_mib",
        default: "48",
        help: "the device memory, in MiB, that a rank may take for mailboxes",
        apply: |settings, typed| size(MAX_DEVICE_MIB, typed).map(|bytes| settings.mailbox_bytes = bytes),
        show: |settings| mebibytes(settings.mailbox_bytes),
    },
    Setting {
        name: "staging_mib",
        default: "2048",
        help: "the pinned memory, in MiB, that a node may take for messages to and from other nodes",
        apply: |settings, typed| size(MAX_STAGING_MIB, typed).map(|bytes| settings.staging_bytes = bytes),
        show: |settings| mebibytes(settings.staging_bytes),
    },
    Setting {
        name: "gpudirect_mib",
        default: "0",
        help: "the device memory, in MiB, that the daemon may take for each rank, so that a network with \
            FI_HMEM sends large messages from there; no real NIC has run this",
        apply: |settings, typed| size(MAX_DEVICE_MIB, typed).map(|bytes| settings.gpudirect_bytes = bytes),
        show: |settings| mebibytes(settings.gpudirect_bytes),
    },
    Setting {
        name: "link_timeout_s",
        default: "120",
        help: "the seconds for which another node may be silent before the job fails, or 0 for no limit",
        apply: |settings, typed| time_limit(typed).map(|limit| settings.link_timeout = limit),
        show: |settings| seconds(settings.link_timeout),
    },
    Setting {
        name: "stall_warning_s",
        default: "600",
        help: "the seconds for which a rank waits for one thing before it says so, or 0 for never",
        apply: |settings, typed| time_limit(typed).map(|limit| settings.stall_warning = limit),
        show: |settings| seconds(settings.stall_warning),
    },
    Setting {
        name: "trace_mib",
        default: "64",
        help: "the disk space, in MiB, in which each process keeps the newest part of its trace, or 0 for no limit",
        apply: |settings, typed| {
            size(MAX_TRACE_MIB, typed).map(|bytes| settings.trace_bytes = (bytes > 0).then_some(bytes))
        },
        show: |settings| mebibytes(settings.trace_bytes.unwrap_or(0)),
    },
];

fn named<T: Copy>(typed: &str, choices: &[(&'static str, T)]) -> Result<T, BadValue> {
    Ok(choose("value", typed, choices)?)
}

fn name_of<T: PartialEq>(value: T, choices: &[(&str, T)]) -> String {
    choices.iter().filter(|(_, choice)| *choice == value).map(|(name, _)| *name).collect()
}

/// In bytes.
fn size(max_mib: usize, typed: &str) -> Result<usize, BadValue> {
    Ok(number_up_to(max_mib, typed)? << 20)
}

fn mebibytes(bytes: usize) -> String {
    (bytes >> 20).to_string()
}

fn time_limit(typed: &str) -> Result<Option<Duration>, BadValue> {
    let seconds = number_up_to(MAX_TIMEOUT_S, typed)?;
    Ok((seconds > 0).then(|| Duration::from_secs(seconds as u64)))
}

fn seconds(limit: Option<Duration>) -> String {
    limit.unwrap_or_default().as_secs().to_string()
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum BadValue {
    #[error(transparent)]
    Choice(#[from] UnknownChoice),
    #[error("bad value {typed:?}; valid choices: a whole number from 0 to {max}")]
    Number { typed: String, max: usize },
}

fn number_up_to(max: usize, typed: &str) -> Result<usize, BadValue> {
    match typed.trim().parse() {
        Ok(number) if number <= max => Ok(number),
        _ => Err(BadValue::Number { typed: typed.to_owned(), max }),
    }
}
