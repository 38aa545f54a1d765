//! A long launch gives the same result, report and profile on any number of threads.

use proptest::prelude::*;
use warpsmith_emulator::{Config, Fault, FaultKind, Profile, Task};

use crate::support::{Rig, pointer, ptx, seeded, shape};

const BLOCKS: u32 = 64;
const THREADS: u32 = 64;
const ALL: u32 = BLOCKS * THREADS;

/// Makes the launch long by its sixteenth block, so that the later ones may run on other threads. `%r1` is the block.
const WORK: &str =
    "mov.b32 %r7, 700; work: sub.u32 %r7, %r7, 1; setp.ne.u32 %p3, %r7, 0; @%p3 bra work;";
const GLOBALS: &str =
    ".global .u32 count; .global .u32 flags[64]; .global .u32 sums[64]; .shared .u32 s[64];
    .global .u8 empty[] = {0}; .extern .func (.param .b32 n) vprintf(.param .b64 format, .param .b64 list);
    .extern .func (.param .b64 block) malloc(.param .b64 bytes);";

type Outcome = Result<(Vec<u32>, Option<Vec<Profile>>), Fault>;

/// Each thread's `%r0`, where its word starts as its index, once several threads are seen to agree with one.
#[track_caller]
fn run(config: Config, body: &str) -> Outcome {
    run_and_count(config, body).0
}

/// With the trials that were accepted on 1, 2 and 16 threads.
#[track_caller]
fn run_and_count(config: Config, body: &str) -> (Outcome, Vec<u64>) {
    let mut trials = Vec::new();
    let mut on = |threads| {
        let rig = Rig::with(config.threads(threads));
        let (kernel, buffer) = (
            rig.kernel(GLOBALS, &format!("{WORK}\n{body}")),
            rig.zeros(ALL as usize),
        );
        let start = Vec::from_iter((0..ALL).flat_map(u32::to_le_bytes));
        rig.stream.write(buffer.address(), &start)?;
        (rig.stream).launch(&kernel, shape(BLOCKS, THREADS), &pointer(&buffer))?;
        let words = rig.words(&buffer, ALL as usize);
        trials.push(rig.emulator.accepted_trials());
        let words = words?;
        assert_eq!(rig.emulator.finished_blocks(), BLOCKS.into());
        Ok((words, rig.emulator.take_profiles()))
    };
    let alone: Outcome = on(1);
    for threads in [2, 16] {
        assert!(on(threads) == alone, "{threads} threads differ on {body}");
    }
    (alone, trials)
}

/// The first trial of a launch is made however slow the machine is, and nothing can have outdated it.
#[track_caller]
fn run_with_trials(config: Config, body: &str) -> Outcome {
    let (outcome, trials) = run_and_count(config, body);
    assert!(
        matches!(trials[..], [0, (1..), (1..)]),
        "{trials:?}: {body}"
    );
    outcome
}

#[track_caller]
fn assert_each(body: &str, expected: impl Fn(u32) -> u32) {
    let plain = Config::default();
    for config in [plain, plain.seed(1).profile(true), plain.checks(false)] {
        let (words, _) = run_with_trials(config, body).unwrap();
        assert!(words == Vec::from_iter((0..ALL).map(&expected)), "{body}");
    }
}

#[test]
fn independent_blocks_are_right() {
    let reverse = "ld.global.u32 %r0, [%own]; mov.u32 %r2, %tid.x; mov.u32 %r3, s;
        mad.lo.u32 %r4, %r2, 4, %r3; st.shared.u32 [%r4], %r0; bar.sync 0;
        xor.b32 %r2, %r2, 63; mad.lo.u32 %r4, %r2, 4, %r3; ld.shared.u32 %r0, [%r4];";
    assert_each(reverse, |t| t ^ 63);
}

#[test]
fn a_block_reads_what_it_has_written_at_any_width() {
    let body =
        "st.global.u8 [%own+2], 7; bar.sync 0; xor.b64 %d0, %own, 132; ld.global.u32 %r0, [%d0];
        ld.global.u16 %r2, [%d0+2]; add.u32 %r0, %r0, %r2; bar.sync 0;";
    assert_each(body, |t| (t ^ 33 | 7 << 16) + 7);
}

#[test]
fn lanes_that_meet_in_pairs_pass_values_through_global_memory() {
    let body =
        "add.u32 %r0, %t, 5; st.global.u32 [%own], %r0; and.b32 %r2, %t, 30; shl.b32 %r2, 3, %r2;
        bar.warp.sync %r2; xor.b64 %d0, %own, 4; ld.global.u32 %r0, [%d0]; bar.warp.sync %r2;";
    assert_each(body, |t| (t ^ 1) + 5);
}

#[test]
fn a_block_waits_for_the_sum_of_those_before_it() {
    let body = "mov.u32 %r2, %tid.x; setp.ne.u32 %p0, %r2, 0; @%p0 bra end;
        mov.u64 %d0, flags; mov.u64 %d1, sums; mad.wide.u32 %d0, %r1, 4, %d0; mad.wide.u32 %d1, %r1, 4, %d1;
        setp.eq.u32 %p0, %r1, 0; @%p0 bra add;
        wait: ld.acquire.gpu.global.u32 %r2, [%d0+-4]; setp.eq.u32 %p0, %r2, 0; @%p0 bra wait;
        ld.global.u32 %r0, [%d1+-4];
        add: add.u32 %r0, %r0, %r1; st.global.u32 [%d1], %r0; st.release.gpu.global.u32 [%d0], 1; end:";
    assert_each(body, |t| match t % THREADS {
        0 => (0..=t / THREADS).sum(),
        _ => 0,
    });
}

#[test]
fn a_warp_may_spin_on_one_that_needs_an_atomic_first() {
    let body =
        "mov.u32 %r2, %tid.x; setp.eq.u32 %p0, %r2, 0; @%p0 st.shared.u32 [s], 0; bar.sync 0;
        @%p0 red.global.add.u32 [count], 1; @%p0 st.release.cta.shared.u32 [s], 9;
        wait: ld.acquire.cta.shared.u32 %r0, [s]; setp.eq.u32 %p1, %r0, 0; @%p1 bra wait;";
    assert_each(body, |_| 9);
}

#[test]
fn only_the_seed_orders_atomics() {
    let order = |seed| {
        run(
            Config::default().seed(seed),
            "atom.global.add.u32 %r0, [count], 1;",
        )
    };
    let (mut tickets, other) = (order(1).unwrap().0, order(2).unwrap().0);
    assert_ne!(tickets[ALL as usize / 2..], other[ALL as usize / 2..]);
    tickets.sort();
    assert_eq!(tickets, Vec::from_iter(0..ALL));
}

#[test]
fn no_earlier_block_shows_in_registers_or_stacks() {
    let body = ".local .u32 l; ld.local.u32 %r0, [l]; and.b32 %r0, %r0, %r6; st.local.u32 [l], %t; mov.b32 %r6, %t;";
    assert_each(body, |_| 0xcdcd_cdcd);
}

/// Each mistake is on the line that is marked, in block 50 alone. Its twin has it in no block.
#[test]
fn a_late_block_s_mistake_is_reported_alike() {
    type Test = fn(&FaultKind) -> bool;
    let is_race: Test = |kind| matches!(kind, FaultKind::DataRace(_));
    let cases: [(&str, Test, Option<u32>); 8] = [
        ("st.global.u32 [%own+-256], 1;", is_race, Some(49)),
        ("ld.global.u32 %r0, [%own+-512];", is_race, Some(48)),
        ("ld.global.u8 %r0, [%own+-2559];", is_race, Some(40)),
        ("st.global.u32 [sums], %t;", is_race, Some(50)),
        ("st.shared.u32 [s], %t;", is_race, Some(50)),
        (
            "ld.shared.u32 %r0, [s];",
            |kind| matches!(kind, FaultKind::Uninitialized(_)),
            Some(50),
        ),
        (
            "ld.global.u32 %r0, [%own+8192];",
            |kind| matches!(kind, FaultKind::OutOfBounds { .. }),
            None,
        ),
        ("trap;", |kind| *kind == FaultKind::Trap, None),
    ];
    for (seed, (mistake, is_expected, other_block)) in (0..).zip(cases) {
        let body = |block| format!("setp.eq.u32 %p0, %r1, {block};\n@%p0 {mistake} // here\n");
        let config = Config::default().seed(seed);
        run(config, &body(BLOCKS)).unwrap();
        let fault = run_with_trials(config, &body(50)).unwrap_err();
        assert!(is_expected(&fault.kind), "{fault}");
        let text = ptx(GLOBALS, &format!("{WORK}\n{}", body(50)));
        let line = 1 + text.lines().position(|it| it.contains("here")).unwrap() as u32;
        let site = fault.site.unwrap();
        assert_eq!((site.block[0], site.ptx_line), (50, line), "{mistake}");
        assert_eq!(fault.other.map(|it| it.block[0]), other_block, "{mistake}");
    }
}

#[test]
fn a_race_in_a_function_names_its_calls() {
    let body = "setp.eq.u32 %p0, %r1, 50; selp.b64 %d0, -256, 0, %p0; add.u64 %d0, %d0, %own; call put, (%d0); ret;";
    let put = ".func put(.reg .b64 %at) { st.global.u32 [%at], 1; }";
    let [alone, several] = [1, 4].map(|threads| {
        let rig = Rig::with(Config::default().threads(threads));
        rig.run(put, &format!("{WORK}{body}"), shape(BLOCKS, THREADS))
            .unwrap_err()
    });
    assert!(matches!(alone.kind, FaultKind::DataRace(_)), "{alone}");
    assert_eq!(alone, several);
}

/// What a late block loads here depends on the order, and no check stops the launch.
#[test]
fn an_unchecked_race_has_one_outcome() {
    let body = "setp.ne.u32 %p0, %r1, 0; @%p0 ld.global.u32 %r0, [%own+-256]; add.u32 %r0, %r0, 1;";
    let (words, _) = run(Config::default().checks(false), body).unwrap();
    assert_eq!(
        words[ALL as usize - 1],
        words[(ALL - THREADS) as usize - 1] + 1
    );
}

/// Nothing orders a graph's two branches but the seed. One counts in a table while the other reads it.
#[test]
fn a_branch_that_changes_another_s_input_has_one_outcome() {
    let on = |threads| {
        let rig = Rig::with(Config::default().threads(threads));
        let (table, out, mut graph) = (rig.zeros(1), rig.zeros(ALL as usize), rig.emulator.graph());
        let read = format!("{WORK} ld.global.u32 %r0, [{}];", table.address());
        let count = "again: st.global.u32 [%buf], %r0; add.u32 %r0, %r0, 1; setp.lt.u32 %p0, %r0, 20000; @%p0 bra again;";
        for (body, launch, buffer) in [
            (&*read, shape(BLOCKS, THREADS), &out),
            (count, shape(1, 1), &table),
        ] {
            let task = Task::Launch(rig.kernel("", body), launch, pointer(buffer).into());
            graph.add(graph.root(), &[], task).unwrap();
        }
        rig.stream.replay(&graph).unwrap();
        rig.words(&out, ALL as usize).unwrap()
    };
    let alone = on(1);
    assert!(alone[ALL as usize / 2] < alone[ALL as usize - 1]);
    assert!(on(4) == alone);
}

#[test]
fn printing_the_heap_and_the_clock_have_one_outcome() {
    let print = "cvta.global.u64 %d0, empty; { .param .b64 a; .param .b64 b; .param .b32 r;
        st.param.b64 [a], %d0; st.param.b64 [b], 0; call.uni (r), vprintf, (a, b); ld.param.b32 %r0, [r]; }
        add.u32 %r0, %r0, %t;";
    assert_each(print, |t| t);
    let malloc = "{ .param .b64 a; .param .b64 r; st.param.b64 [a], 4; call.uni (r), malloc, (a); ld.param.b64 %d0, [r]; }
        st.u32 [%d0], %t; ld.u32 %r0, [%d0];";
    assert_each(malloc, |t| t);
    let (times, _) = run_with_trials(Config::default(), "mov.u32 %r0, %clock;").unwrap();
    assert!(!times.contains(&0));
}

#[test]
fn a_late_block_s_endless_loop_meets_the_step_limit() {
    let body = "setp.eq.u32 %p0, %r1, 50; again: @%p0 bra again;";
    let fault = run_with_trials(Config::default().step_limit(20_000), body).unwrap_err();
    assert_eq!(fault.kind, FaultKind::StepLimit { limit: 20_000 });
    assert_eq!(fault.site.unwrap().block[0], 50);
}

#[test]
fn a_head_start_leaves_steps_for_a_race_to_show() {
    let body = "setp.eq.u32 %p0, %t, 3264; @%p0 st.global.u32 [count], 1; setp.ne.u32 %p0, %t, 3200; @%p0 bra end;
        wait: ld.global.u32 %r0, [count]; setp.eq.u32 %p0, %r0, 0; @%p0 bra wait; end:";
    let fault = run(Config::default().step_limit(20_000), body).unwrap_err();
    assert!(matches!(fault.kind, FaultKind::DataRace(_)), "{fault}");
}

/// The first four blocks make the launch long, and two more have head starts. Each of their threads runs `body` so many `times`.
/// Returns the trials that were accepted.
fn repeat(globals: &str, body: &str, times: u32) -> u64 {
    let body = format!(
        "setp.lt.u32 %p0, %r1, 4; mov.b32 %r7, 16000; @!%p0 bra again;
        work: sub.u32 %r7, %r7, 1; setp.ne.u32 %p3, %r7, 0; @%p3 bra work; mov.b32 %r0, {times}; bra end;
        again: {body} add.u32 %r0, %r0, 1; setp.lt.u32 %p0, %r0, {times}; @%p0 bra again; end:"
    );
    let rig = Rig::with(Config::default().threads(2));
    assert_eq!(
        rig.run(globals, &body, shape(6, 32)),
        Ok(vec![times; 6 * 32])
    );
    rig.emulator.accepted_trials()
}

#[test]
fn a_trial_that_holds_too_much_is_given_up() {
    let store = "st.global.u32 [%own], %r0;";
    assert_ne!(repeat("", store, 12_000), 0);
    assert_eq!(repeat("", store, 15_000), 0);

    let meet = format!("{store} and.b32 %r2, %t, 30; shl.b32 %r2, 3, %r2; bar.warp.sync %r2;");
    assert_ne!(repeat("", &meet, 20), 0);
    assert_eq!(repeat("", &meet, 1200), 0);
}

#[test]
fn a_trial_s_lists_of_readers_count_too() {
    // The fence makes each word keep all its readers, and the read of a byte splits the words.
    let body = "mov.u32 %r3, s; mad.lo.u32 %r3, %r0, 4, %r3; st.shared.u32 [%r3], 0; bar.sync 0;
        ld.shared.u32 %r2, [%r3]; ld.shared.u8 %r2, [%r3]; setp.eq.u32 %p1, %r1, 9; @%p1 membar.cta;";
    assert_ne!(repeat(".shared .u32 s[8192];", body, 100), 0);
    assert_eq!(repeat(".shared .u32 s[8192];", body, 8192), 0);
}

/// A warp whose lanes read two allocations at once fails its trial. Each such block may cost four others theirs,
/// and the first and last 32 have none.
#[test]
fn trials_go_on_after_odd_blocks() {
    let body = format!(
        "{WORK} and.b32 %r2, %t, 511; setp.eq.u32 %p0, %r2, 511; mov.u64 %d0, count; selp.b64 %d0, %d0, %own, %p0;
        ld.global.u32 %r0, [%d0];"
    );
    let rig = Rig::with(Config::default().threads(2));
    rig.run(GLOBALS, &body, shape(512, 32)).unwrap();
    let trials = rig.emulator.accepted_trials();
    assert!(trials >= 512 - 2 * 36 - 5 * 512 / 16, "{trials}");
}

/// Every block reads a word of a table. Block 19 writes beside those, and block 45 to one, by a distance.
#[test]
fn a_trial_knows_which_reads_left_no_history() {
    let on = |threads, word: u32| {
        let rig = Rig::with(Config::default().threads(threads));
        let (table, out) = (rig.zeros(128), rig.zeros(ALL as usize));
        let (at, distance) = (
            table.address(),
            table.address().wrapping_sub(out.address()) as i64,
        );
        let body = format!(
            "{WORK} mad.wide.u32 %d0, %r1, 4, {at}; ld.global.u32 %r0, [%d0]; add.s64 %d1, %buf, {distance};
            setp.eq.u32 %p0, %t, 1216; @%p0 st.global.u32 [%d1+400], 1;
            setp.eq.u32 %p0, %t, 2880; @%p0 st.global.u32 [%d1+{}], 1;",
            4 * word
        );
        (rig.stream).launch(
            &rig.kernel("", &body),
            shape(BLOCKS, THREADS),
            &pointer(&out),
        )?;
        rig.stream.synchronize()
    };
    for threads in [1, 2, 16] {
        assert_eq!(on(threads, 101), Ok(()));
        let fault = on(threads, 18).unwrap_err();
        assert!(
            matches!(fault.kind, FaultKind::NotFullyChecked(_)),
            "{fault}"
        );
    }
}

/// One instruction, for all threads or for those of one late block. Most touch only their own block's words.
fn instruction() -> impl Strategy<Value = String> {
    let operation = prop::sample::select(vec![
        "ld.global.u32 %r2, [%d0]; mad.lo.u32 %r0, %r0, 3, %r2;",
        "ld.global.u8 %r2, [%d0+1]; add.u32 %r0, %r0, %r2;",
        "st.global.u32 [%d0], %r0;",
        "st.global.u16 [%d0+2], %t;",
        "atom.acq_rel.gpu.global.add.u32 %r2, [%d0], 1; xor.b32 %r0, %r0, %r2;",
    ]);
    let flip = prop_oneof![4 => Just(0), 4 => 0..THREADS, 1 => 0..16 * THREADS];
    let fence = prop::sample::select(vec![
        "bar.sync 0;",
        "bar.sync 0;",
        "bar.warp.sync -1;",
        "membar.gl; bar.sync 0;",
    ]);
    (operation, flip, prop::option::of(32..BLOCKS), fence).prop_map(|(operation, flip, block, fence)| {
        let skip = block.map_or(String::new(), |it| format!("setp.ne.u32 %p0, %r1, {it}; @%p0 bra skip;"));
        format!("{{ {skip} xor.b32 %r2, %t, {flip}; mad.wide.u32 %d0, %r2, 4, %buf; {operation} skip: }} {fence}\n")
    })
}

proptest! {
    #![proptest_config(proptest::test_runner::Config { cases: 48, ..seeded() })]

    #[test]
    fn random_kernels_have_one_outcome(
        body in prop::collection::vec(instruction(), 1..7),
        (seed, checks, profile) in (0..99_u64, prop::bool::weighted(0.7), prop::bool::weighted(0.1)),
    ) {
        let outcome = run(Config::default().seed(seed).checks(checks).profile(profile), &body.concat());
        if let Err(fault) = outcome {
            prop_assert!(checks && matches!(fault.kind, FaultKind::DataRace(_)), "{fault}");
        }
    }
}
