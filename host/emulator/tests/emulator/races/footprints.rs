//! Reads of memory that a launch is not expected to write leave no history. No way of writing there may hide a race.

use warpsmith_emulator::{Fault, FaultKind};

use crate::support::{HEADER, Rig, shape};

/// Block 0 reads `table`, and then block 1 runs `write`. The parameters are the table, another allocation
/// that holds the table's address, the table again, and the distance from the second to the first.
fn run(reader: u32, write: impl Fn(i64) -> String) -> Result<(), Fault> {
    let rig = Rig::new();
    let (table, other) = (rig.zeros(2), rig.zeros(4));
    let [at, beside] = [&table, &other].map(|it| it.address());
    let distance = at.wrapping_sub(beside);
    rig.stream.write(beside, &at.to_le_bytes())?;
    let ptx = format!(
        "{HEADER}.func put(.reg .b64 %at) {{ st.u32 [%at], 1; }}
        .func quit(.reg .b64 %at) {{ st.u32 [%at], 1; exit; }}
        .entry k(.param .u64 table, .param .u64 other, .param .u64 again, .param .u64 distance) {{
            .reg .pred %p; .reg .b32 %b, %r<3>; .reg .b64 %table, %other, %d<2>;
            .shared .u64 s; .local .u64 l;
            ld.param.u64 %table, [table]; ld.param.u64 %other, [other];
            mov.u32 %b, %ctaid.x; setp.eq.u32 %p, %b, {reader}; @%p ld.global.u32 %r0, [%table];
            setp.eq.u32 %p, %b, 0; @%p ret;
            mov.b32 %r0, 1000; late: sub.u32 %r0, %r0, 1; setp.ne.u32 %p, %r0, 0; @%p bra late;
            {}
        }}",
        write(distance as i64)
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
    ];
    for way in ways {
        let write = |_| format!("{way} st.global.u32 [%d0], 1;");
        assert_eq!(run(1, write), Ok(()), "{way}");
        let fault = run(0, write).expect_err(way);
        assert!(
            matches!(fault.kind, FaultKind::DataRace(_)),
            "{way}: {fault}"
        );
        assert_eq!(fault.other.unwrap().block, [0; 3]);
    }
}

#[test]
fn a_wild_write_into_what_was_read_is_never_passed() {
    let write = |distance| format!("add.s64 %d0, %other, {distance}; st.global.u32 [%d0], 1;");
    assert_eq!(run(2, write), Ok(()));
    let fault = run(0, write).unwrap_err();
    assert!(matches!(fault.kind, FaultKind::StrayWrite(_)), "{fault}");
}
