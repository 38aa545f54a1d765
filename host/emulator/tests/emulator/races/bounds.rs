//! Launches that need more of a history than the checker may keep.

use warpsmith_emulator::{Config, FaultKind};

use crate::support::{Rig, shape};

const GLOBALS: &str = ".global .u32 table[513], cell, count;";
const SMALL: usize = 4096;

#[derive(Debug, PartialEq)]
enum Verdict {
    Clean,
    Race,
    Unchecked,
}

fn verdict(body: &str, race_history: usize) -> Verdict {
    let rig = Rig::with(Config::default().race_history(race_history));
    match rig.run(GLOBALS, body, shape(20, 64)).map_err(|it| it.kind) {
        Ok(_) => Verdict::Clean,
        Err(FaultKind::DataRace(_)) => Verdict::Race,
        Err(FaultKind::NotFullyChecked(_)) => Verdict::Unchecked,
        Err(other) => panic!("{other}"),
    }
}

/// Every thread reads much of the table, makes `access`, and is counted. The last block then stores to
/// `target`. The thread numbered `late` makes its access only after its block is counted. No block
/// stores to the table, but the code for that gives its reads a history.
fn late_access(access: &str, target: &str, late: u32) -> String {
    format!(
        "mov.u32 %r1, 0; mov.u64 %d1, table;
        READ: mad.lo.u32 %r2, %r1, 61, %t; and.b32 %r2, %r2, 511; mad.wide.u32 %d0, %r2, 4, %d1;
        ld.u32 %r3, [%d0]; add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, 100; @%p0 bra READ;
        setp.eq.u32 %p2, %t, {late}; @!%p2 {access}; bar.sync 0;
        mov.u32 %r1, %tid.x; setp.eq.u32 %p0, %r1, 0; mov.u32 %r2, 0;
        @%p0 atom.acq_rel.gpu.add.u32 %r2, [count], 1; @%p2 {access};
        setp.eq.u32 %p1, %r2, 19; @%p1 st.u32 [{target}], 0;
        setp.eq.u32 %p1, %r2, 20; @%p1 st.u32 [table], 0;"
    )
}

const NOBODY: u32 = u32::MAX;
const ACCESSES: [&str; 4] = [
    "ld.u32 %r0, [?]",
    "ld.relaxed.gpu.u32 %r0, [?]",
    "st.relaxed.gpu.u32 [?], 1",
    "red.relaxed.gpu.add.u32 [?], 1",
];

#[test]
fn a_large_table_that_is_only_read_hides_no_race_beside_it() {
    for access in ACCESSES.map(|access| access.replace('?', "cell")) {
        let with = |late| verdict(&late_access(&access, "cell", late), SMALL);
        assert_eq!(with(NOBODY), Verdict::Clean, "{access}");
        assert_eq!(with(3 * 64 + 40), Verdict::Race, "{access}");
    }
}

#[test]
fn a_write_where_accesses_are_forgotten_is_never_passed() {
    // This word shares the table's allocation, and lies past all that the threads read of it.
    for access in ACCESSES.map(|access| access.replace('?', "table+2048")) {
        let [right, wrong] =
            [NOBODY, 3 * 64 + 40].map(|late| late_access(&access, "table+2048", late));
        assert_eq!(verdict(&right, 1 << 20), Verdict::Clean, "{access}");
        assert_eq!(verdict(&wrong, 1 << 20), Verdict::Race, "{access}");
        assert_eq!(verdict(&right, 500), Verdict::Unchecked, "{access}");
        assert_ne!(verdict(&wrong, 500), Verdict::Clean, "{access}");
    }
}

#[test]
fn forgotten_atomics_matter_only_to_what_could_race_with_them() {
    let add = |scope| format!("red.relaxed.{scope}.add.u32 [cell], 1;");
    assert_eq!(verdict(&add("gpu"), 0), Verdict::Clean);
    let narrow_first = format!(
        "setp.lt.u32 %p0, %t, 64; @%p0 {} bar.sync 0; @%p0 st.relaxed.gpu.u32 [count], 1;
        WAIT: ld.relaxed.gpu.u32 %r1, [count]; setp.eq.u32 %p1, %r1, 0; @%p1 bra WAIT; {}",
        add("cta"),
        add("gpu")
    );
    assert_ne!(verdict(&narrow_first, 0), Verdict::Clean);
}

#[test]
fn searches_that_take_too_long_are_never_passed() {
    // Each thread acquires for itself, so each must search all the updates.
    let body = "red.relaxed.gpu.add.u32 [cell], 1; bar.sync 0;
        mov.u32 %r1, %tid.x; setp.eq.u32 %p0, %r1, 0; @%p0 red.release.gpu.add.u32 [count], 1;
        WAIT: ld.acquire.gpu.u32 %r1, [count]; setp.ne.u32 %p1, %r1, 20; @%p1 bra WAIT;
        ld.u32 %r0, [cell];";
    assert_eq!(verdict(body, 1 << 20), Verdict::Clean);
    // The accesses themselves fit.
    assert_eq!(verdict(body, 16_000), Verdict::Unchecked);
}

#[test]
fn the_report_says_what_to_raise() {
    let body = late_access("ld.u32 %r0, [table]", "table", NOBODY);
    let rig = Rig::with(Config::default().race_history(SMALL));
    let report = rig
        .run(GLOBALS, &body, shape(20, 64))
        .unwrap_err()
        .to_string();
    for part in ["not fully checked", "byte 0 of `table`", "race_history"] {
        assert!(report.contains(part), "{report}");
    }
}
