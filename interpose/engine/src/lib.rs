//! Debts, batching and protocols, over a device trait.
