//! Operations that nobody will wait for: buffered sends, and those whose requests were freed.

use onstream_node::record::OpId;
use rustc_hash::FxHashMap;

use super::transfer::Part;
use crate::state::State;

pub type Abandoned = FxHashMap<OpId, Part>;

pub fn add(state: &mut State, mut part: Part) {
    if state.engine.complete_abandoned(part.operation) {
        part.conclude(state);
        part.release(&mut state.engine);
    } else {
        state.engine.watch(part.operation);
        state.tables.abandoned.insert(part.operation, part);
    }
}

/// Must end every call from which the program could infer that an abandoned operation is over.
#[inline]
pub fn sweep(state: &mut State) {
    if !state.tables.abandoned.is_empty() {
        sweep_changed(state);
    }
}

fn sweep_changed(state: &mut State) {
    // The reply may have come from another rank than the one whose record ends the operation.
    state.engine.progress();
    for operation in state.engine.take_changed() {
        let part = state.tables.abandoned.remove(&operation).expect("only abandoned operations are watched");
        add(state, part);
    }
}
