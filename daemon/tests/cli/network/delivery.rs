//! Records and mail arrive whole and in order.

use std::time::{Duration, Instant};
use std::{fs, thread};

use onstream_node::memory::{MAIL_GRANULE, MAILBOX_FLAG_BYTES as START, STAGING_BYTES};
use onstream_node::record::{Extent, OpId, Record};
use onstream_node::ring::MAX_PAYLOAD;

use super::stand_in::{Cluster, DEPS, End, finish, label, pattern};
use crate::support::wait_until;

fn send_records_of_every_kind(from: &mut End, to: &mut End) {
    let (label, send, receive) = (label(3), OpId(u32::MAX), OpId(5));
    let plain = [
        Record::Tiny { len: 32, label, bytes: [0xA5; 32] },
        Record::Offer { label, send, bytes: usize::MAX, host_address: None },
        Record::Clear { to_device: true, send, receive, bytes: 1 << 40 },
        Record::NoMailbox,
        Record::RevokeMailbox,
        Record::MailboxUnused,
        Record::Unmapped,
        Record::Release { extent: Extent { offset: START, len: 1 } },
    ];
    let lengths = [0, 1, 63, 4096, MAX_PAYLOAD - 1, MAX_PAYLOAD];
    let entries = (0..120).map(|index| match index % 3 {
        0 => (Record::Inline { label }, pattern(index, lengths[index / 3 % 6])),
        1 => (Record::InlinePiece { receive }, pattern(index, lengths[index / 6 % 6])),
        _ => (plain[index / 3 % 8], Vec::new()),
    });
    thread::scope(|scope| {
        scope.spawn(|| entries.clone().for_each(|(record, payload)| from.post(record, &payload)));
        entries.clone().for_each(|entry| assert!(to.next() == entry));
    });
}

fn send_mail_of_every_size(from: &mut End, to: &mut End) {
    assert!(from.open_mailbox(to));
    for len in [0, 1, 1024, 64 << 10, (64 << 10) + 1, 1 << 20, (1 << 20) + 1, STAGING_BYTES - START] {
        let mail = from.promise(START, len);
        assert_eq!(to.next_mail(), mail);
        from.push(mail);
        to.pull(mail);
    }
    // Small mail behind large would land first.
    let mut offset = START;
    let batch = [3 << 20, 5, 200 << 10, 0, 4096, 4096, 1 << 20, 100].map(|len| {
        let mail = from.promise(offset, len);
        offset += len.next_multiple_of(MAIL_GRANULE) + if len == 4096 { 0 } else { MAIL_GRANULE };
        mail
    });
    batch.into_iter().for_each(|mail| from.push(mail));
    batch.into_iter().for_each(|mail| assert_eq!(to.next_mail(), mail));
    to.pull(batch[batch.len() - 1]);
    batch.into_iter().for_each(|mail| to.pull(mail));
}

/// Returns the provider.
fn exchange(cluster: &Cluster) -> String {
    let [(a, mut to_b), (b, mut to_a)] = cluster.pair();
    let provider = a.network.card().provider().into_owned();
    send_records_of_every_kind(&mut to_b, &mut to_a);
    send_mail_of_every_size(&mut to_b, &mut to_a);
    send_mail_of_every_size(&mut to_a, &mut to_b);
    finish([a, b]);
    provider
}

#[test]
fn records_and_mail_arrive_at_every_size() {
    exchange(&Cluster::new());
}

#[test]
fn so_they_do_with_other_providers_and_an_older_library() {
    for (mpi, provider) in
        [("openmpi", "tcp;ofi_rxm"), ("openmpi", "udp;ofi_rxd"), ("openmpi", "sockets"), ("mvapich", "tcp")]
    {
        let mut cluster = Cluster::new();
        cluster.library_path = format!("{DEPS}/{mpi}/lib");
        cluster.prefix = format!("FI_PROVIDER='{provider}'");
        assert_eq!(exchange(&cluster), provider);
    }
}

/// Each step has its own sizes, and reuses the space of the step before the last once it is released.
fn run_halo_steps(end: &mut End) {
    const STEPS: usize = 150;
    let (mut released, mut pulled) = (0, 0);
    let mut serve = |end: &mut End, step: usize, releases: usize| {
        while pulled < 3 * step || released < 3 * releases {
            match end.next().0 {
                Record::Mailed { mail, .. } => {
                    end.pull(mail);
                    end.post(Record::Release { extent: mail.extent }, &[]);
                    pulled += 1;
                }
                Record::Release { .. } => released += 1,
                other => panic!("nobody sent {other:?}"),
            }
        }
    };
    for step in 0..STEPS {
        let mut offset = START + step % 2 * (4 << 20);
        let batch = [7919, 104_729, 1_299_709].map(|prime| {
            let mail = end.promise(offset, step * prime % (1 << (step % 21)));
            offset += mail.extent.len.next_multiple_of(MAIL_GRANULE);
            mail
        });
        // Around the time at which a daemon stops spinning.
        thread::sleep(Duration::from_micros(if step % 5 == 0 { 10 * step as u64 } else { 0 }));
        batch.into_iter().for_each(|mail| end.push(mail));
        serve(end, step + 1, step);
    }
    serve(end, STEPS, STEPS);
}

#[test]
fn mail_crosses_both_ways_at_once_in_space_that_is_reused() {
    let [(a, mut to_b), (b, mut to_a)] = Cluster::new().pair();
    assert!(to_b.open_mailbox(&mut to_a) && to_a.open_mailbox(&mut to_b));
    thread::scope(|scope| {
        scope.spawn(|| run_halo_steps(&mut to_b));
        run_halo_steps(&mut to_a);
    });
    finish([a, b]);
}

#[test]
fn small_mail_of_one_batch_travels_together() {
    const COUNT: usize = 200;
    let [(a, mut to_b), (b, mut to_a)] = Cluster::new().pair();
    assert!(to_b.open_mailbox(&mut to_a));
    let packets = || a.job.status().unwrap()["network"]["packets"].as_u64().unwrap();
    let (start, before) = (Instant::now(), packets());
    // With gaps, so that no two make one run.
    let batch = Vec::from_iter((0..COUNT).map(|index| to_b.reserve(START + 2 * index * MAIL_GRANULE, 100)));
    for &mail in &batch {
        assert!(to_b.link.writer.push(Record::Mailed { label: label(0), mail }, &[]));
        to_b.fill(mail);
    }
    to_b.publish();
    to_b.raise(batch[COUNT - 1]);
    batch.into_iter().for_each(|mail| to_a.pull(mail));
    let (sent, heartbeats) = (packets() - before, 2 * start.elapsed().as_secs() + 2);
    assert!((1..=2 + heartbeats).contains(&sent), "{sent} packets");
    finish([a, b]);
}

#[test]
fn the_flag_shows_only_what_the_gpu_has_pushed_however_late() {
    let [(a, mut to_b), (b, mut to_a)] = Cluster::new().pair();
    assert!(to_b.open_mailbox(&mut to_a));
    let (first, second) = (to_b.promise(START, 128), to_b.promise(START + 128, 1 << 20));
    assert_eq!([to_a.next_mail(), to_a.next_mail()], [first, second]);
    to_b.greet(&mut to_a);
    assert_eq!(to_a.landed(), 0);

    to_b.push(first);
    to_a.pull(first);
    to_b.greet(&mut to_a);
    assert_eq!(to_a.landed(), first.sequence);
    assert!(to_a.inbox(second.extent).iter().all(|&byte| byte == 0));
    // Both daemons have long stopped spinning.
    thread::sleep(Duration::from_millis(100));
    to_b.push(second);
    to_a.pull(second);
    finish([a, b]);
}

#[test]
fn a_flag_that_is_ahead_of_its_envelopes_is_not_passed_on() {
    let [(a, mut to_b), (b, mut to_a)] = Cluster::new().pair();
    assert!(to_b.open_mailbox(&mut to_a));
    let (first, second) = (to_b.promise(START, 100), to_b.reserve(START + 128, 100));
    to_b.push(first);
    to_b.push(second);
    to_a.pull(first);
    assert_eq!(to_a.landed(), first.sequence);
    to_b.post(Record::MailedPiece { receive: OpId(1), mail: second }, &[]);
    to_a.pull(second);
    finish([a, b]);
}

#[test]
fn a_mailbox_is_called_unused_only_once_its_mail_has_landed() {
    let [(a, mut to_b), (b, mut to_a)] = Cluster::new().pair();
    assert!(to_b.open_mailbox(&mut to_a));
    let mail = to_b.promise(START, 7 << 20);
    to_b.push(mail);
    to_b.post(Record::MailboxUnused, &[]);
    assert_eq!(to_a.next_mail(), mail);
    assert_eq!(to_a.next().0, Record::MailboxUnused);
    assert_eq!(to_a.landed(), mail.sequence);
    finish([a, b]);
}

#[test]
fn an_urgent_record_rings_the_bell_and_an_envelope_does_not() {
    let [(a, mut to_b), (b, mut to_a)] = Cluster::new().pair();
    let bell = &b.memory.desk(b.membership.slot()).bell;
    bell.park();
    to_b.greet(&mut to_a);
    assert!(bell.is_parked());
    to_b.post(Record::WantMailbox { staged: true }, &[]);
    wait_until(|| !bell.is_parked());
    assert!(to_a.try_next().is_some());
    finish([a, b]);
}

#[test]
fn ranks_of_four_nodes_find_their_callers_and_pay_for_no_other() {
    let cluster = Cluster::new();
    let ranks = [0, 1, 2, 3, 4, 5, 6, 7].map(|rank| cluster.rank(&format!("n{}", rank / 2), rank));
    for (index, rank) in ranks.iter().enumerate() {
        assert!(ranks.iter().all(|other| rank.network.introduce(&other.network.card()).is_ok()));
        assert_eq!(rank.job.status().unwrap()["network"]["nodes"], 0, "before rank {index} sends");
    }
    for (index, rank) in ranks.iter().enumerate() {
        rank.link_to(&ranks[(index + 2) % 8])
            .post(Record::Inline { label: label(index) }, &pattern(index, 999));
    }
    for (index, rank) in ranks.iter().enumerate() {
        let caller = (index + 6) % 8;
        wait_until(|| rank.network.peer(1).is_some());
        let is_caller = |peer: &_| *peer == ranks[caller].far_rank();
        let peer = (0..2).filter_map(|link| rank.network.peer(link)).find(is_caller).unwrap();
        assert_eq!(rank.end(peer).next(), (Record::Inline { label: label(caller) }, pattern(caller, 999)));
        assert_eq!(rank.network.peer(2), None);
    }
    let network = ranks[0].job.status().unwrap()["network"].take();
    assert!(network["nodes"] == 2 && network["links"] == 4, "{network}");
    finish(ranks);
}

#[test]
fn an_idle_daemon_sleeps_until_a_rank_wakes_it() {
    let [(a, mut to_b), (b, mut to_a)] = Cluster::new().pair();
    // Large mail starts the hauler spinning too.
    send_mail_of_every_size(&mut to_b, &mut to_a);
    let stat = || fs::read_to_string(format!("/proc/{}/stat", a.daemon_pid)).unwrap();
    let is_asleep = || stat().contains(") S ");
    wait_until(is_asleep);
    // Processor time, unlike the clock's, does not grow with the machine's load.
    let busy_ticks = || -> u64 {
        let fields = stat();
        fields
            .rsplit(") ")
            .next()
            .unwrap()
            .split(' ')
            .skip(11)
            .take(2)
            .map(|it| it.parse::<u64>().unwrap())
            .sum()
    };
    let before = busy_ticks();
    thread::sleep(Duration::from_secs(3));
    assert!(busy_ticks() - before < 3, "it takes 1% of a core");
    to_b.greet(&mut to_a);
    finish([a, b]);
}
