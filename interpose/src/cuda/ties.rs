//! Hearing when no graph has a gate any more, through a user object that its graphs own.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use onstream_driver::Status;
use onstream_driver::types::{GRAPH_USER_OBJECT_MOVE, USER_OBJECT_NO_DESTRUCTOR_SYNC};
use onstream_engine::kernel::GateId;

struct Ties {
    objects: BTreeMap<GateId, usize>,
    /// The driver tells us on a thread that may not call it.
    discarded: Vec<GateId>,
}

fn ties() -> MutexGuard<'static, Ties> {
    static TIES: Mutex<Ties> = Mutex::new(Ties { objects: BTreeMap::new(), discarded: Vec::new() });
    TIES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Has [`take_discarded`] name the gate once the graph is gone, with its copies and executables.
pub fn tie(graph: usize, gate: GateId) -> Result<(), Status> {
    extern "C" fn discard(gate: usize) {
        let (mut ties, gate) = (ties(), GateId(gate.try_into().expect("it was made of a gate's id")));
        ties.objects.remove(&gate);
        ties.discarded.push(gate);
    }
    let mut object = 0;
    cuda!(cuUserObjectCreate(&mut object, gate.0 as usize, discard, 1, USER_OBJECT_NO_DESTRUCTOR_SYNC))
        .into_result()?;
    ties().objects.insert(gate, object);
    cuda!(cuGraphRetainUserObject(graph, object, 1, GRAPH_USER_OBJECT_MOVE)).into_result()
}

pub fn take_discarded(is_idle: impl Fn(GateId) -> bool) -> Vec<GateId> {
    ties().discarded.extract_if(.., |gate| is_idle(*gate)).collect()
}

/// Our reference to a gate's object, in an executable's place.
pub struct Claim(usize);

/// Runs a call that makes an executable of `graph`, whose own nodes these gates are. Each launch of an
/// executable that owns an object takes the GPU 5 µs longer, so the graph has none meanwhile.
pub fn without(graph: usize, gates: &[GateId], call: impl FnOnce() -> Status) -> (Status, Vec<Claim>) {
    let claim = |gate| {
        let object = *ties().objects.get(gate)?;
        let claim = cuda!(cuUserObjectRetain(object, 1)).is_success().then(|| Claim(object))?;
        cuda!(cuGraphReleaseUserObject(graph, object, 1)).is_success().then_some(claim)
    };
    let (claims, status) = (Vec::from_iter(gates.iter().filter_map(claim)), call());
    for Claim(object) in &claims {
        if !cuda!(cuGraphRetainUserObject(graph, *object, 1, 0)).is_success() {
            // The graph still has the gate, so that must now last for good.
            let _ = cuda!(cuUserObjectRetain(*object, 1));
        }
    }
    (status, claims)
}

impl Drop for Claim {
    fn drop(&mut self) {
        let _ = cuda!(cuUserObjectRelease(self.0, 1));
    }
}
