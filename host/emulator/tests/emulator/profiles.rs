//! What a profile counts, on PTX whose counts can be worked out from its text.

use warpsmith_emulator::{Config, FaultKind, FindingKind, Profile};

use crate::support::{Rig, pointer, shape};

fn profile_with(config: Config, globals: &str, body: &str, threads: u32) -> Profile {
    let rig = Rig::with(config.profile(true));
    let (kernel, buffer) = (rig.kernel(globals, body), rig.zeros(4096));
    (rig.stream
        .launch(&kernel, shape(1, threads), &pointer(&buffer)))
    .unwrap();
    rig.emulator.synchronize().unwrap();
    let [profile] = rig.emulator.take_profiles().unwrap().try_into().unwrap();
    assert_eq!(rig.emulator.take_profiles(), Some(Vec::new()));
    profile
}

fn profile(globals: &str, body: &str) -> Profile {
    profile_with(Config::default(), globals, body, 32)
}

/// The instructions that every kernel of the rig has around its body.
const FRAME: u64 = 8;

#[test]
fn an_instruction_counts_once_with_its_lanes_and_flops() {
    let body = "setp.lt.u32 %p0, %t, 8; @%p0 fma.rn.f32 %r0, %r0, %r0, %r0;
        add.rn.f16x2 %r0, %r0, %r0; add.u32 %r0, %r0, 1; mov.b64 {%r1, %r2}, %own;
        @%p0 bra END; mul.f64 %d0, %own, %own; END:";
    let total = profile("", body).total;
    assert_eq!(total.instructions, FRAME + 7);
    assert_eq!(total.active_lanes, (FRAME + 6) * 32 + 24);
    assert_eq!(total.flops, 8 * 2 + 32 * 2 + 24);
}

#[test]
fn a_generic_access_counts_in_each_space_that_it_reaches() {
    let body = ".shared .align 4 .b32 s; .local .align 4 .b32 l;
        cvta.shared.u64 %d0, s; cvta.local.u64 %d1, l;
        setp.lt.u32 %p0, %t, 8; setp.lt.u32 %p1, %t, 24;
        selp.b64 %d1, %d1, %own, %p1; selp.b64 %d0, %d0, %d1, %p0;
        st.b32 [%d0], 0; ret;";
    let total = profile("", body).total;
    let found = [total.shared_stores, total.local, total.global_stores]
        .map(|traffic| (traffic.requests, traffic.transactions, traffic.bytes));
    assert_eq!(found, [(1, 1, 32), (1, 2, 64), (1, 1, 32)]);
}

#[test]
fn a_function_with_no_lines_counts_at_each_call_and_its_parameters_are_not_local_memory() {
    let globals = r#".file 1 "no such file"
        .func get(.param .b64 at) { .reg .b64 %a; .reg .b32 %v; ld.param.b64 %a, [at]; ld.global.b32 %v, [%a]; }"#;
    let call = |line, stride| {
        format!(
            ".loc 1 {line} 1
            {{ .param .b64 at; mad.wide.u32 %d0, %t, {stride}, %buf; st.param.b64 [at], %d0; call get, (at); }}\n"
        )
    };
    let profile = profile(globals, &(call(10, 4) + &call(20, 128) + "ret;"));
    let placed = profile.lines.iter().filter(|line| line.file.is_some());
    let sectors = placed.map(|line| (line.line, line.counts.global_loads.transactions));
    assert_eq!(Vec::from_iter(sectors), [(10, 4), (20, 32)]);
    let findings = profile
        .findings
        .iter()
        .map(|it| (it.kind, it.source[0].line));
    assert_eq!(Vec::from_iter(findings), [(FindingKind::Uncoalesced, 20)]);
    assert!(profile.to_html().contains("could not be read"));
}

#[test]
fn misalignment_and_a_broadcast_are_no_findings() {
    let profile = profile(
        "",
        "ld.global.b32 %r0, [%own+4]; ld.global.b32 %r0, [%buf]; ret;",
    );
    let loads = profile.total.global_loads;
    assert_eq!((loads.transactions, loads.ideal), (5 + 1, 4 + 1));
    assert_eq!(profile.findings, []);
}

#[test]
fn diverged_lanes_meet_again_whatever_the_seed() {
    let body = "setp.lt.u32 %p0, %t, 16; @%p0 bra END;
        AGAIN: atom.global.add.u32 %r1, [%own], 1; setp.lt.u32 %p0, %r1, 100; @%p0 bra AGAIN; END:";
    for seed in 0..8 {
        let total = profile_with(Config::default().seed(seed), "", body, 64).total;
        assert_eq!(total.global_stores.requests, 2);
    }
}

#[test]
fn lanes_meet_again_however_the_text_is_laid_out() {
    // One side lies after the place where both meet, and a second way round the loop skips its end.
    let body = "and.b32 %r1, %t, 1; setp.eq.u32 %p0, %r1, 0; setp.lt.u32 %p2, %t, 8;
        HEAD: ld.global.b32 %r2, [%own]; setp.eq.u32 %p1, %r0, 3; @%p1 bra END;
        add.u32 %r0, %r0, 1; @%p0 bra ASIDE;
        JOIN: st.global.b32 [%own], 1; @%p2 bra HEAD; mov.b32 %r2, 0; bra HEAD;
        ASIDE: mov.b32 %r2, 1; bra JOIN; END:";
    let total = profile("", body).total;
    assert_eq!(
        [total.global_loads.requests, total.global_stores.requests],
        [4, 3 + 1]
    );
}

#[test]
fn adjacent_shared_accesses_are_merged_only_if_always_aligned_and_in_straight_code() {
    let stores = |stride: u32, between: &str| {
        let body = format!(
            ".shared .align 16 .b32 s[512]; mov.u32 %r1, s; mad.lo.u32 %r1, %t, {stride}, %r1;
            st.shared.b32 [%r1+4], 0; st.shared.b32 [%r1], 0; {between}
            st.shared.b32 [%r1+8], 0; st.shared.b32 [%r1+12], 0;"
        );
        let stores = profile("", &body).total.shared_stores;
        assert_eq!(stores.bytes, 32 * 16);
        (stores.requests, stores.transactions)
    };
    assert_eq!(stores(16, ""), (1, 4));
    assert_eq!(stores(24, ""), (2, 2 * 2));
    assert_eq!(stores(20, ""), (4, 4));
    for between in ["bar.sync 0;", "HERE:", "ld.b32 %r0, [%own];"] {
        assert_eq!(stores(16, between), (2, 2 * 4), "{between}");
    }
}

/// The requests are those of the machine code that `ptxas` 13.0 makes for Hopper.
#[test]
fn shared_accesses_are_merged_as_ptxas_merges_them() {
    let shared = |stride: &str, access: &str, offsets: &[u32]| {
        let each = offsets
            .iter()
            .map(|at| access.replace('@', &format!("[%r1+{at}]")));
        let body = format!(
            ".shared .align 16 .b32 s[512]; .reg .b16 %h; mov.b16 %h, 0; mov.u32 %r1, s; {stride} mad.lo.u32 %r1, %t, %r2, %r1; {}",
            String::from_iter(each)
        );
        let total = profile_with(Config::default().checks(false), "", &body, 32).total;
        (total.shared().requests, total.shared().transactions)
    };
    let (known, unknown) = (
        "mov.u32 %r2, 16;",
        "mov.u32 %r2, %ntid.x; shr.u32 %r2, %r2, 1;",
    );
    let (load, store) = ("ld.shared.b32 %r3, @;", "st.shared.b32 @, 0;");
    assert_eq!(shared(known, store, &[0, 4, 8, 12]), (1, 4));
    assert_eq!(shared(unknown, store, &[0, 4, 8, 12]), (4, 16));
    assert_eq!(shared(known, load, &[0, 4, 8]), (1, 4));
    assert_eq!(shared(known, load, &[4, 8, 12]), (1, 4));
    assert_eq!(shared(known, load, &[0, 8]), (2, 8));
    assert_eq!(shared(known, store, &[0, 4, 8]), (2, 8));
    let halves = [0, 2, 4, 6, 8, 10, 12, 14];
    assert_eq!(shared(known, "st.shared.b16 @, %h;", &halves), (2, 8));
    assert_eq!(shared(known, "ld.shared.b16 %h, @;", &halves), (8, 32));
}

/// Those with none become one lane's atomic, or `ATOMS.POPC.INC`, in the same machine code.
#[test]
fn atomics_collide_unless_ptxas_combines_them() {
    let used = "st.global.b32 [%own+128], %r3;";
    for (atomic, after, collisions) in [
        ("red.global.add.u32 [%buf], %t;", "", 0),
        ("atom.global.add.u32 %r3, [%buf], %t;", used, 0),
        ("atom.global.max.u32 %r3, [%buf], %t;", "", 0),
        ("atom.global.max.u32 %r3, [%buf], %t;", used, 31),
        ("red.global.add.u64 [%buf], 1;", "", 0),
        ("red.global.add.u64 [%buf], %own;", "", 31),
        ("red.global.add.f32 [%buf], 1.0;", "", 31),
        (
            "shr.u32 %r1, %t, 5; mad.wide.u32 %d0, %r1, 4, %buf; red.global.add.u32 [%d0], 1;",
            "",
            31,
        ),
        ("red.shared.add.u32 [%r2], 1;", "", 0),
        ("red.shared.add.u32 [%r2], 2;", "", 30),
        ("atom.shared.add.u32 %r3, [%r2], 1;", used, 30),
    ] {
        let body = format!(
            ".shared .align 4 .b32 s[2]; and.b32 %r1, %t, 4; mov.u32 %r2, s; add.u32 %r2, %r2, %r1; {atomic} {after} ret;"
        );
        let total = profile_with(Config::default().checks(false), "", &body, 32).total;
        assert_eq!(total.atomics().collisions, collisions, "{atomic} {after}");
    }
}

#[test]
fn a_scattered_atomic_is_uncoalesced_and_misaligned_rows_are_not() {
    let scattered = profile(
        "",
        "mad.wide.u32 %d0, %t, 64, %buf; red.global.add.u32 [%d0], 1; ret;",
    );
    assert_eq!(scattered.total.global_bytes(), 32 * 4);
    let message = &scattered.findings[0].message;
    assert_eq!(
        message,
        "this atomic touches 32 sectors a request, where 4 would do"
    );

    let rows =
        "shr.u32 %r1, %t, 4; mad.wide.u32 %d0, %r1, 1024, %own; ld.global.b32 %r0, [%d0+4]; ret;";
    let rows = profile("", rows);
    assert_eq!(rows.total.global_loads.transactions, 2 * 3);
    assert_eq!(rows.findings, []);
}

#[test]
fn a_rare_conflict_is_told_in_totals() {
    let body = ".shared .align 4 .b32 s[64]; mov.u32 %r3, s; mov.u32 %r1, 0;
        AGAIN: setp.eq.u32 %p0, %r1, 0; selp.u32 %r2, 8, 4, %p0; mad.lo.u32 %r2, %t, %r2, %r3;
        st.shared.b32 [%r2], 0; bar.sync 0; add.u32 %r1, %r1, 1; setp.lt.u32 %p1, %r1, 100; @%p1 bra AGAIN;";
    let message = &profile("", body).findings[0].message;
    assert!(
        message.ends_with("101 wavefronts in all, where 100 would do"),
        "{message}"
    );
}

#[test]
fn a_lane_may_still_spin_on_one_ahead_of_it() {
    let body = "setp.eq.u32 %p0, %t, 0; @%p0 bra SET;
        SPIN: ld.acquire.gpu.b32 %r0, [%buf+512]; setp.eq.u32 %p1, %r0, 0; @%p1 bra SPIN; ret;
        SET: st.release.gpu.b32 [%buf+512], 1;";
    assert_eq!(profile("", body).total.global_stores.requests, 2);
}

#[test]
fn a_block_of_part_of_a_warp_is_one_finding() {
    let profile = profile_with(Config::default(), "", "", 8);
    let [finding] = &profile.findings[..] else {
        panic!("{profile}")
    };
    assert!(finding.message.contains("8 of a warp's 32"), "{finding}");
}

#[test]
fn idle_lanes_are_charged_to_the_branch_at_which_they_left() {
    let body = "setp.lt.u32 %p0, %t, 4; setp.lt.u32 %p1, %t, 5;
        .loc 1 1 1
        @%p0 bra OTHER;
        .loc 1 2 1
        @%p1 bra JOIN; mov.b32 %r0, 1; mov.b32 %r0, 2;
        JOIN: bra END;
        OTHER: mov.b32 %r0, 3; END:";
    let profile = profile(".file 1 \"a\"", body);
    let placed = profile.lines.iter().filter(|line| line.file.is_some());
    let found = placed.map(|line| {
        (
            line.counts.divergence.instructions,
            line.counts.divergence.idle_lanes,
        )
    });
    assert_eq!(Vec::from_iter(found), [(4 + 1, 4 * 4 + 28), (2, 2)]);
}

#[test]
fn the_step_limit_holds_and_a_fault_leaves_no_profile() {
    let rig = Rig::with(Config::default().profile(true).step_limit(1000));
    let fault = rig.run("", "AGAIN: bra AGAIN;", shape(1, 1)).unwrap_err();
    assert_eq!(fault.kind, FaultKind::StepLimit { limit: 1000 });
    assert_eq!(rig.emulator.take_profiles(), Some(Vec::new()));
    assert_eq!(Rig::new().emulator.take_profiles(), None);
}
