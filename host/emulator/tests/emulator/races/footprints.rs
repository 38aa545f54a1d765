//! Reads of memory that a launch is not expected to write leave no history. No way of writing there may hide a race.

use warpsmith_emulator::{Config, Fault, FaultKind};

use crate::support::{HEADER, Rig, shape};

const FORMATTED: &str = "_RNvNtNtCs5DLDL8TV6dL_13warpsmith_std8___report5panic9formatted";

/// Block `reader` reads `table` until that leaves no history, and then block 1 runs `write`. The parameters are the table, another allocation
/// that holds the table's address, the table again, and the distance from the second to the first.
fn run(reader: u32, write: impl Fn([i64; 2]) -> String) -> Result<(), Fault> {
    run_with(Config::default(), (reader, MANY), write)
}

/// More reads than are remembered of memory that is not expected to be written.
const MANY: u32 = 1100;

/// The last of the `reads` is of the table's first word, and the others are of `filler`. `write` is given the
/// table's address and the distance.
fn run_with(
    config: Config,
    (reader, reads): (u32, u32),
    write: impl Fn([i64; 2]) -> String,
) -> Result<(), Fault> {
    let rig = Rig::with(config);
    let (table, other) = (rig.zeros(2), rig.zeros(4));
    let [at, beside] = [&table, &other].map(|it| it.address());
    let distance = at.wrapping_sub(beside);
    rig.stream.write(beside, &at.to_le_bytes())?;
    let ptx = format!(
        "{HEADER}.global .u32 filler;
        .func put(.reg .b64 %at) {{ st.u32 [%at], 1; }}
        .func quit(.reg .b64 %at) {{ st.u32 [%at], 1; exit; }}
        .func __warpsmith_panic_index(.reg .b64 %at) {{ st.u32 [%at], 1; exit; }}
        .func {FORMATTED}(.reg .b64 %at) {{ st.u32 [%at], 1; exit; }}
        .entry k(.param .u64 table, .param .u64 other, .param .u64 again, .param .u64 distance) {{
            .reg .pred %p; .reg .b32 %b, %x, %r<3>; .reg .b64 %table, %other, %d<2>;
            .shared .u64 s; .local .u64 l;
            ld.param.u64 %table, [table]; ld.param.u64 %other, [other];
            mov.u32 %b, %ctaid.x; setp.ne.u32 %p, %b, {reader}; @%p bra read;
            mov.b32 %r1, {reads}; fill: ld.global.u32 %x, [filler]; sub.u32 %r1, %r1, 1; setp.gt.u32 %p, %r1, 1; @%p bra fill;
            ld.global.u32 %x, [%table];
            read:
            setp.eq.u32 %p, %b, 0; @%p ret;
            mov.b32 %r0, 9000; late: sub.u32 %r0, %r0, 1; setp.ne.u32 %p, %r0, 0; @%p bra late;
            {}
        }}",
        write([at as i64, distance as i64])
    );
    let kernel = rig.emulator.load(&ptx).unwrap().function("k").unwrap();
    let params = [at, beside, at, distance].map(u64::to_le_bytes).concat();
    rig.stream.launch(&kernel, shape(2, 1), &params)?;
    rig.stream.synchronize()
}

#[test]
fn a_write_races_however_it_comes_by_its_address() {
    let ways = [
        "ld.param.u64 %d0, [again];",
        "ld.param.u32 %r0, [again]; ld.param.u32 %r1, [again+4]; mov.b64 %d0, {%r0, %r1};",
        "ld.global.u64 %d0, [%other];",
        "ld.global.u32 %r0, [%other]; ld.global.u32 %r1, [%other+4]; mov.b64 %d0, {%r0, %r1}; selp.b64 %d0, %other, %d0, %p;",
        "ld.param.u64 %d0, [distance]; add.u64 %d0, %d0, %other;",
        "st.shared.u64 [s], %table; ld.shared.u64 %d0, [s];",
        "st.local.u64 [l], %table; ld.local.u64 %d0, [l];",
        "mov.b64 {%r0, %r1}, %table; shfl.sync.idx.b32 %r1, %r1, 0, 31, 1; mov.b64 %d0, {%r0, %r1};",
        "add.u64 %d0, %other, 8; top: st.global.u32 [%d0], 1; setp.ne.u64 %p, %d0, %table; mov.b64 %d0, %table; @%p bra top;",
        "call put, (%table); mov.b64 %d0, %other;",
        "call quit, (%table); mov.b64 %d0, %other;",
        "ld.global.u64 %d0, [%other]; call quit, (%d0);",
        "st.shared.u64 [s], %table; ld.shared.u64 %d0, [s]; call quit, (%d0);",
        "cvta.local.u64 %d1, l; st.u64 [%d1], %table; ld.u64 %d0, [%d1]; call quit, (%d0);",
        "selp.b64 %d0, %other, TABLE, %p;",
    ];
    for way in ways {
        let write = |[at, _]: [i64; 2]| {
            // A write through `%d0` in the kernel itself would make every allocation count.
            let store = if way.ends_with("quit, (%d0);") {
                ""
            } else {
                "st.global.u32 [%d0], 1;"
            };
            way.replace("TABLE", &at.to_string()) + store
        };
        assert_eq!(run(1, write), Ok(()), "{way}");
        let fault = run(0, write).expect_err(way);
        assert!(
            matches!(fault.kind, FaultKind::DataRace(_)),
            "{way}: {fault}"
        );
        assert_eq!(fault.other.unwrap().block, [0; 3]);
    }
}

/// Reaches byte `offset` of the table by a distance in pages, which nothing in the code gives away.
fn by_pages(offset: u32) -> impl Fn([i64; 2]) -> String {
    move |[_, distance]| {
        let pages = distance / 4096;
        format!(
            "mov.b32 %r2, {pages}; mad.wide.s32 %d1, %r2, 4096, %other; st.global.u32 [%d1+{offset}], 1;"
        )
    }
}

#[test]
fn a_write_that_was_not_expected_is_checked_against_the_reads_that_are_remembered() {
    let plain = Config::default();
    for (config, reads) in [
        (plain, 1000),
        (plain.race_history(plain.race_history + 1), MANY),
    ] {
        assert_eq!(run_with(config, (1, reads), by_pages(0)), Ok(()));
        let fault = run_with(config, (0, reads), by_pages(0)).unwrap_err();
        assert!(matches!(fault.kind, FaultKind::DataRace(_)), "{fault}");
        assert_eq!(fault.other.unwrap().block, [0; 3]);
    }
}

#[test]
fn it_is_in_doubt_only_among_reads_that_left_no_history() {
    assert_eq!(run(2, by_pages(0)), Ok(()));
    assert_eq!(run(0, by_pages(4)), Ok(()));
    let fault = run(0, by_pages(0)).unwrap_err();
    assert!(
        matches!(fault.kind, FaultKind::NotFullyChecked(_)),
        "{fault}"
    );
}

/// The doubt shows that the table had no history.
#[test]
fn neither_a_panic_s_pointers_nor_masks_make_every_allocation_count() {
    let ways = [
        "ld.global.u64 %d0, [%other]; call __warpsmith_panic_index, (%d0);".to_owned(),
        format!("ld.global.u64 %d0, [%other]; call {FORMATTED}, (%d0);"),
        "and.b64 %d0, %other, 0xffffffffffff00; st.global.u32 [%d0+8], 1;".to_owned(),
    ];
    for way in ways {
        let fault = run(0, |it| by_pages(0)(it) + &way).unwrap_err();
        assert!(
            matches!(fault.kind, FaultKind::NotFullyChecked(_)),
            "{way}: {fault}"
        );
    }
}
