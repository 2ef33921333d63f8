//! What a job needs to span nodes.

use nix::sys::resource::{Resource, getrlimit};

use super::finding::{Finding, Subject};
use crate::fabric;

/// Only asks libfabric, and opens no endpoint.
pub fn fabric() -> Finding {
    const COST: &str = "communicators that span nodes are left to MPI";
    match fabric::best_provider() {
        Ok(best) if best.is_last_resort() => Subject::Fabric.warns(
            format!("FI_PROVIDER picks {:?}, which is not made for speed", best.provider),
            "Unset it, or name tcp or the provider of your NIC.",
        ),
        Ok(best) => Subject::Fabric.ok(format!("libfabric offers {:?} to reach other hosts", best.provider)),
        Err(error @ fabric::Error::Load(_)) => Subject::Fabric.warns(
            format!("{error}, so {COST}"),
            "For jobs on several nodes, put libfabric.so.1, version 1.15 or later, on LD_LIBRARY_PATH.",
        ),
        Err(error) => Subject::Fabric.warns(
            format!("{error}, so {COST}"),
            "For jobs on several nodes, correct or unset FI_PROVIDER and FI_TCP_IFACE. fi_info lists the providers.",
        ),
    }
}

/// The limit binds providers that register the staging pool with an RDMA device.
pub fn locked_memory(staging_bytes: usize) -> Finding {
    let (soft, hard) = getrlimit(Resource::RLIMIT_MEMLOCK).expect("the resource exists");
    judge_limits(soft, hard, staging_bytes as u64)
}

fn judge_limits(soft: u64, hard: u64, wanted: u64) -> Finding {
    let limit = match soft {
        libc::RLIM_INFINITY => "no limit".to_owned(),
        _ => format!("the limit is {} KiB", soft >> 10),
    };
    if soft >= wanted {
        return Subject::LockedMemory.ok(limit);
    }
    let mend = match hard >= wanted {
        true => "Run `ulimit -l hard` before the job starts.",
        false => "For verbs or EFA, have memlock raised in /etc/security/limits.conf, or lower staging_mib.",
    };
    let fact = format!("{limit}, and an RDMA network may lock the {} MiB of staging_mib", wanted >> 20);
    Subject::LockedMemory.warns(fact, mend)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn advice_depends_on_who_can_raise_the_limit() {
        let says = |soft, hard, words| assert!(judge_limits(soft, hard, 1 << 20).to_string().contains(words));
        says(libc::RLIM_INFINITY, libc::RLIM_INFINITY, "ok    Locked memory  no limit");
        says(1 << 20, 1 << 20, "ok    Locked memory  the limit is 1024 KiB");
        says(64 << 10, libc::RLIM_INFINITY, "ulimit -l hard");
        says(64 << 10, 64 << 10, "limits.conf");
    }
}
