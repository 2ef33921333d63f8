//! What each entry point of the CUDA driver can do to a sync that we skipped.

mod table;

use std::collections::HashMap;
use std::sync::LazyLock;

/// How an entry point is hooked. Treat a name that has no class as [`Class::Works`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// Has a hook written for it.
    Understood,
    /// Not hooked: cannot reveal unfinished work, submit work, or hand the device anything.
    Harmless,
    /// May reveal unfinished work or destroy what it uses, but leaves no work pending.
    Settles,
    /// May leave work pending on some stream.
    Works,
    /// As `Works`, and may hand the device host addresses or host data that nobody scans.
    Uploads,
    /// From then on, others or the host can see device memory or events.
    Shares,
}

macro_rules! symbols_by_class {
    ($($class:ident: [$($symbol:ident)*],)*) => {
        const SYMBOLS: [&[&str]; CLASSES.len()] = [$(&[$(stringify!($symbol)),*]),*];
    };
}
crate::with_entry_points!(symbols_by_class);

/// The order of the table's lists.
const CLASSES: [Class; 6] =
    [Class::Understood, Class::Harmless, Class::Settles, Class::Works, Class::Uploads, Class::Shares];

static BY_BASE_NAME: LazyLock<HashMap<&str, Class>> = LazyLock::new(|| {
    let mut classes = HashMap::new();
    for (class, symbols) in CLASSES.into_iter().zip(SYMBOLS) {
        for symbol in symbols {
            // The first class wins, so an understood call's obsolete version does not demote it.
            classes.entry(base_name(symbol)).or_insert(class);
        }
    }
    classes
});

/// The class of a name as `cuGetProcAddress` is asked for it, with no suffix.
pub fn class_of(base_name: &str) -> Option<Class> {
    BY_BASE_NAME.get(base_name).copied()
}

/// An exported symbol without its suffixes (`_v2`, `_ptsz`, `_ptds`).
pub fn base_name(symbol: &str) -> &str {
    symbol.split_once('_').map_or(symbol, |(base, _)| base)
}
