//! The report names the program's own functions and lines, the reason for each wait, and a remedy.

use onstream_tests::counter::{KEPT, SKIPPED};
use onstream_tests::{Job, Outcome, site};
use serde_json::Value;

/// Of both ranks together.
const STEPS: u64 = 2 * 30;
const SOURCE: &str = include_str!("../../programs/call_sites.c");

pub fn sites(outcome: &Outcome) -> Vec<Value> {
    outcome.report()["sites"].as_array().cloned().unwrap_or_default()
}

/// The sum over the sites that have these words as their event, detail, call and function. `*` is any.
pub fn count_at(outcome: &Outcome, words: &str) -> u64 {
    let fits = |site: &&Value| {
        let mut pairs = ["event", "detail", "call", "function"].into_iter().zip(words.split(' '));
        pairs.all(|(field, word)| word == "*" || site[field] == word)
    };
    sites(outcome).iter().filter(fits).filter_map(|site| site["count"].as_u64()).sum()
}

#[track_caller]
fn holds(outcome: &Outcome, text: &str, parts: &[&str]) {
    parts
        .iter()
        .for_each(|part| outcome.require(text.contains(part), format!("{part:?} is not in:\n{text}")));
}

fn advice(outcome: &Outcome) -> String {
    outcome.report()["advice"].as_str().unwrap_or_default().into()
}

fn line_of(code: &str) -> usize {
    1 + SOURCE.lines().position(|line| line.contains(code)).expect(code)
}

#[test]
fn each_wait_has_its_site_and_reason() {
    let cases = "timed summed_on_the_host with_barriers allocating downloading waiting_for_any untagged managed putting";
    let job = Job::new(&format!("call_sites {cases}")).emulating(&["CUEMU_MPS=1", "CUEMU_MPS=0"]);
    job.passes().each(|outcome| {
        for (words, expected) in [
            ("rerouted device MPI_Sendrecv exchange", 8 * STEPS),
            ("rerouted device MPI_Irecv waiting_for_any", STEPS),
            ("rerouted device MPI_Put putting", STEPS),
            ("left_to_mpi host_collective MPI_Allreduce summed_on_the_host", STEPS),
            ("left_to_mpi untagged MPI_Sendrecv_replace untagged", STEPS),
            ("skipped * cuStreamSynchronize halo::pack()", 9 * STEPS),
            ("kept managed_memory cuStreamSynchronize halo::pack()", STEPS),
            ("began_keeping managed_memory cuMemAllocManaged managed", 2),
        ] {
            outcome.require_equal(words, count_at(outcome, words), expected);
        }
        // A GPU that has finished by then leaves nothing to settle.
        for words in [
            "settled clock MPI_Wtime timed",
            "settled host_collective MPI_Allreduce summed_on_the_host",
            "settled not_rerouted MPI_Barrier with_barriers",
            "settled allocation cuMemAlloc allocating",
            "settled download cuMemcpyDtoH downloading",
            "settled test MPI_Waitany waiting_for_any",
            "settled untagged MPI_Sendrecv_replace untagged",
        ] {
            outcome.require((STEPS / 10..=2 * STEPS).contains(&count_at(outcome, words)), words);
        }
        outcome.require_equal("plain waits", count_at(outcome, "settled test MPI_Sendrecv"), 0);
    });
}

#[test]
fn text_advises_a_setting_that_then_spares_the_waits() {
    let job = Job::new("call_sites timed").only_under("openmpi");
    job.clone().options("--report report.txt").passes().each(|outcome| {
        let exchange = format!(
            "MPI_Sendrecv in exchange (call_sites.c:{}), 4.0 KiB on the GPU",
            line_of("MPI_Sendrecv(")
        );
        let clock = format!("MPI_Wtime in timed (call_sites.c:{})", line_of("MPI_Wtime"));
        let parts = [
            &format!(" {}  {exchange}", 2 * STEPS),
            &clock,
            "because a clock was read",
            "timers = \"loose\"",
        ];
        holds(outcome, &outcome.read("report.txt"), &parts);
    });
    job.settings("timers = 'loose'").passes().each(|outcome| {
        outcome.require_equal("clocks", count_at(outcome, "settled clock"), 0);
        holds(outcome, &advice(outcome), &["Nothing stands out"]);
    });
}

#[test]
fn advice_fits_the_program() {
    let origin = format!("cuMemAllocManaged in managed (call_sites.c:{})", line_of("cuMemAllocManaged"));
    for (job, parts) in [
        (Job::new("call_sites managed"), ["managed memory", &origin]),
        (Job::new("ring host"), ["No rerouted call had a buffer on the GPU", "Pass device buffers"]),
        (Job::new("ring host").options("--mode off"), ["No communicator was tagged", "--mode auto"]),
    ] {
        job.only_under("openmpi").passes().each(|outcome| holds(outcome, &advice(outcome), &parts));
    }
}

#[test]
fn many_sites_are_all_counted_and_few_are_shown() {
    let job = Job::new("call_sites crowded").ranks(4).only_under("openmpi");
    job.passes().each(|outcome| {
        outcome.require_equal(SKIPPED, count_at(outcome, "skipped"), outcome.count(SKIPPED));
        outcome.require_equal(KEPT, count_at(outcome, "kept"), outcome.count(KEPT));
        outcome.require_equal("last rank", count_at(outcome, "skipped * * only_on_last_rank"), 30 * 30);
        outcome.require(count_at(outcome, "skipped * ") > 0, "no sites were lumped together");
    });
    job.options("--report report.txt").passes().each(|outcome| {
        let text = outcome.read("report.txt");
        holds(outcome, &text, &["900  cuStreamSynchronize in only_on_last_rank", "at other sites"]);
        outcome.require(text.lines().count() <= 45, format!("this is too long:\n{text}"));
    });
}

#[test]
fn stripped_program_has_addresses_for_names() {
    let script = r#"for program; do :; done
cp "${program%/*}"/kernels.* . && strip -o "stripped$$" "$program" && mv "stripped$$" "stripped
auto world" && exec $(echo "$@" | sed 's/ [^ ]*$//') "./stripped
auto world" plain"#;
    let job = Job::new("call_sites").ranks(1).only_under("openmpi").through_script(script);
    job.options("--report report.txt").passes().each(|outcome| {
        holds(outcome, &outcome.read("report.txt"), &["30  MPI_Sendrecv in stripped?auto world+0x"]);
    });
}

/// The handles are MPICH's world and byte.
#[test]
fn python_has_its_own_lines() {
    let program = "from ctypes import CDLL, RTLD_GLOBAL, c_void_p, create_string_buffer
mpi = CDLL('libmpi.so.12', RTLD_GLOBAL)
def greet():
    mpi.MPI_Sendrecv_replace(create_string_buffer(8), 8, 0x4C00010D, 0, 0, 0, 0, 0x44000000, c_void_p(1))
mpi.MPI_Init(None, None)
for _ in range(5):
    greet()
mpi.MPI_Finalize()";
    let job = Job::command(&format!("{}/.deps/ruff/bin/python3 greet.py", site::root().display()));
    let job = job.file("greet.py", program).ranks(1).only_under("mpich").without_driver();
    job.options("--report report.txt").passes().each(|outcome| {
        holds(
            outcome,
            &outcome.read("report.txt"),
            &["5  MPI_Sendrecv_replace in greet (greet.py:4), 8 B on the host"],
        );
    });
}
