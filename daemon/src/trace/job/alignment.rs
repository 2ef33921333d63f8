//! Puts all nodes on the clock of the first.

use rustc_hash::FxHashMap;

use super::Job;
use crate::trace::Time;
use crate::trace::clocks::{Meeting, Offset};

impl Job {
    fn meetings_by_node(&self) -> Vec<Vec<Meeting>> {
        let mut nodes = vec![Vec::<Meeting>::new(); self.nodes];
        for process in &self.processes {
            let meetings = &mut nodes[process.node];
            for (known, own) in
                meetings.iter_mut().zip(&process.meetings).flat_map(|(all, own)| all.iter_mut().zip(own))
            {
                *known = [known[0].max(own[0]), known[1].min(own[1])];
            }
            meetings.extend(process.meetings.iter().skip(meetings.len()).cloned());
        }
        nodes
    }

    pub(super) fn align_nodes(&mut self) {
        let meetings = self.meetings_by_node();
        let mut offsets: Vec<_> = meetings.iter().map(|own| Offset::new(own, &meetings[0])).collect();
        self.keep_causality(&mut offsets);
        self.uncertainty = offsets.iter().map(|offset| offset.uncertainty).fold(0.0, Time::max);

        let mut start = Time::INFINITY;
        for process in &mut self.processes {
            let offset = &offsets[process.node];
            process.for_each_time(|time| {
                *time = offset.apply(*time);
                start = start.min(*time);
            });
        }
        for process in &mut self.processes {
            process.for_each_time(|time| {
                *time = (*time - start).round();
                self.duration = self.duration.max(*time);
            });
        }
    }

    /// Moves nodes later until no message is matched before it is sent. A job that was killed has no
    /// second meeting to show how its clocks have drifted.
    fn keep_causality(&self, offsets: &mut [Offset]) {
        let mut shortfalls = FxHashMap::<_, Time>::default();
        for to in &self.processes {
            for receive in &to.operations {
                if let Some((matched, (from, send))) = receive.matched.zip(self.partner_of(receive))
                    && from.node != to.node
                {
                    let shortfall = offsets[from.node].apply(send.called) - offsets[to.node].apply(matched);
                    let worst = shortfalls.entry((from.node, to.node)).or_insert(shortfall);
                    *worst = worst.max(shortfall);
                }
            }
        }
        for _ in 1..self.nodes {
            let mut has_moved = false;
            for (&(from, to), shortfall) in &shortfalls {
                let least = offsets[from].correction + shortfall;
                has_moved |= least > offsets[to].correction;
                offsets[to].correction = offsets[to].correction.max(least);
            }
            if !has_moved {
                break;
            }
        }
    }
}
