//! Names communicators in a way that all of their ranks agree on.

use std::fmt;

/// The path by which a communicator was made, such as `world/cart:1`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CommId(String);

impl CommId {
    pub const ROOTS: [&str; 2] = ["world", "self"];

    /// The calls that derive one communicator from another.
    pub const KINDS: [&str; 11] = [
        "dup",
        "idup",
        "split",
        "split_type",
        "create",
        "create_group",
        "cart",
        "cart_sub",
        "graph",
        "dist_graph",
        "merge",
    ];

    /// `name` is one of [`Self::ROOTS`].
    pub fn root(name: &str) -> Self {
        debug_assert!(Self::ROOTS.contains(&name), "unlisted root {name}");
        Self(name.to_owned())
    }

    /// `kind` is one of [`Self::KINDS`].
    pub fn child(&self, kind: &str, index: u32) -> Self {
        debug_assert!(Self::KINDS.contains(&kind), "unlisted kind {kind}");
        Self(format!("{self}/{kind}:{index}"))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for CommId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
