//! Hosts of our own making, with a cable that can be cut. Only the daemons live there.

use std::io::{self, Read, Write};
use std::process::{Child, Command, Stdio};

use onstream_node::memory::MAILBOX_FLAG_BYTES as START;

use super::opening::assert_no_network;
use super::stand_in::Cluster;
use crate::support::{ONSTREAM, Watchdog, assert_contains, wait_until};

/// A network namespace, which lasts until its holder's input closes.
struct Host(Child);

impl Host {
    fn hold(command: &str) -> Option<Self> {
        let script = format!("exec {command} sh -c 'ip link set lo up && echo && exec cat'");
        let mut shell = Command::new("sh");
        let mut holder =
            Self(shell.args(["-c", &script]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().ok()?);
        holder.0.stdout.as_mut()?.read_exact(&mut [0]).ok().map(|()| holder)
    }

    fn first() -> Option<Self> {
        let host = Self::hold("unshare --map-root-user --net");
        if host.is_none() {
            // The harness would capture `eprintln!`.
            let _ = writeln!(io::stderr(), "skipped: this machine does not let us make a network namespace");
        }
        host
    }

    /// Joined by a cable.
    fn pair() -> Option<[Self; 2]> {
        let left = Self::first()?;
        let right = Self::hold(&format!("{} unshare --net", left.enter())).unwrap();
        left.ip(&format!("link add name cable type veth peer name cable netns {}", right.0.id()));
        for (host, address) in [(&left, "192.0.2.1/24"), (&right, "192.0.2.2/24")] {
            host.ip(&format!("address add {address} dev cable"));
            host.ip("link set cable up");
        }
        wait_until(|| [&left, &right].iter().all(|host| host.ip("link show cable").contains("state UP")));
        Some([left, right])
    }

    fn enter(&self) -> String {
        format!("nsenter --preserve-credentials --user --net --target {}", self.0.id())
    }

    fn ip(&self, arguments: &str) -> String {
        let output =
            Command::new("sh").args(["-c", &format!("{} ip {arguments}", self.enter())]).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    fn in_cluster(&self, cluster: &Cluster) -> Cluster {
        let mut cluster = cluster.clone();
        cluster.options.on_one_host = false;
        cluster.prefix = format!("env -u FI_TCP_IFACE -u FI_SOCKETS_IFACE {}", self.enter());
        cluster
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}

#[test]
fn a_host_that_has_only_loopback_has_no_network() {
    let _watchdog = Watchdog::start();
    let Some(host) = Host::first() else { return };
    assert_no_network(&host.in_cluster(&Cluster::new()), "no provider that reaches other hosts");
}

#[test]
fn a_provider_for_testing_is_taken_only_by_name() {
    let _watchdog = Watchdog::start();
    let Some([host, _other]) = &Host::pair() else { return };
    let with = |variables: &str| {
        let mut cluster = host.in_cluster(&Cluster::new());
        cluster.prefix += &format!(" env -u FI_PROVIDER FI_TCP_IFACE=lo {variables}");
        cluster
    };
    for variables in ["", "FI_PROVIDER=^sockets"] {
        assert_no_network(&with(variables), "no provider that reaches other hosts");
    }
    let named = with("FI_PROVIDER='udp;ofi_rxd'");
    assert_eq!(named.rank("a", 0).network.card().provider(), "udp;ofi_rxd");

    let doctor =
        format!("LD_LIBRARY_PATH='{}' {} '{ONSTREAM}' doctor --emulate", named.library_path, named.prefix);
    let output = Command::new("sh").args(["-c", &doctor]).output().unwrap();
    assert_contains(&String::from_utf8(output.stdout).unwrap(), "warn  Fabric         FI_PROVIDER picks");
}

#[test]
fn a_cut_link_fails_both_sides_after_the_timeout_with_no_flag_raised() {
    let _watchdog = Watchdog::start();
    let Some([left, right]) = &Host::pair() else { return };

    // Longer than it takes to find that a daemon has died, which this must not be taken for.
    let cluster = Cluster::with_timeout(4);
    let (a, b) = (left.in_cluster(&cluster).rank("a", 0), right.in_cluster(&cluster).rank("b", 1));
    let (mut to_b, mut to_a) = (a.link_to(&b), b.link_to(&a));
    assert!(to_b.open_mailbox(&mut to_a));
    let (before, after) = (to_b.promise(START, 1 << 20), to_b.promise(2 << 20, 1 << 20));
    to_b.push(before);
    to_a.pull(before);

    right.ip("link set cable down");
    to_b.push(after);
    assert_contains(&a.failure(), "node \"a\" lost node \"b\": it has been silent for over 4s");
    assert_contains(&b.failure(), "node \"b\" lost node \"a\": it has been silent for over 4s");
    assert_eq!(to_a.landed(), before.sequence);
}
