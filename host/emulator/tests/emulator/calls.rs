//! Device functions, branches and module variables.

use warpsmith_emulator::FaultKind;

use crate::support::{Rig, assert_each, fault, shape};

/// `n + (n - 1) + ... + 0`, keeping `n` on the stack across the call.
const TRIANGLE: &str = "
.func (.param .b32 sum) triangle(.param .b32 n) {
    .local .align 8 .b8 __local_depot0[8];
    .reg .pred %p; .reg .b32 %r<3>; .reg .b64 %SP;
    cvta.local.u64 %SP, __local_depot0;
    ld.param.b32 %r0, [n];
    st.b32 [%SP+4], %r0;
    setp.eq.b32 %p, %r0, 0;
    @%p bra done;
    sub.u32 %r1, %r0, 1;
    { .param .b32 a; .param .b32 r; st.param.b32 [a], %r1; call.uni (r), triangle, (a); ld.param.b32 %r2, [r]; }
    ld.b32 %r0, [%SP+4];
    add.u32 %r0, %r0, %r2;
done:
    st.param.b32 [sum], %r0;
    ret;
}";

fn call(function: &str, argument: &str, prototype: &str) -> String {
    format!(
        "{{ .param .b32 a; .param .b32 r; proto: .callprototype (.param .b32 _) _ (.param .b32 _);
        st.param.b32 [a], {argument}; call (r), {function}, (a){prototype}; ld.param.b32 %r0, [r]; }}"
    )
}

#[test]
fn lanes_recurse_to_different_depths_and_meet_again() {
    let body = call("triangle", "%t", "");
    assert_each(TRIANGLE, &body, 70, |t| t * (t + 1) / 2);
    assert_each(TRIANGLE, &format!("{body} activemask.b32 %r0;"), 8, |_| {
        0xff
    });
}

#[test]
fn deep_recursion_overflows_the_stack() {
    let kind = fault(TRIANGLE, &call("triangle", "?", ""), 1, ["1000", "2000"]);
    assert!(
        matches!(kind, FaultKind::StackOverflow { depth: 1025, .. }),
        "{kind}"
    );
}

#[test]
fn lanes_call_different_functions_through_a_table() {
    let globals = format!(
        "{TRIANGLE}
        .func (.param .b32 y) nine(.param .b32 x) {{ st.param.b32 [y], 9; }}
        .global .u64 table[2] = {{triangle, nine}};"
    );
    let pick = "and.b32 %r1, %t, 1; mov.u64 %d0, table; mad.wide.u32 %d0, %r1, 8, %d0; ld.global.u64 %d1, [%d0];";
    let body = format!("{pick} {}", call("%d1", "4", ", proto"));
    assert_each(&globals, &body, 32, |t| [10, 9][t as usize % 2]);
}

#[test]
fn an_indirect_call_needs_a_function_that_fits() {
    let globals = format!("{TRIANGLE} .func nothing() {{ ret; }}");
    let body = format!("mov.u64 %d1, ?; {}", call("%d1", "4", ", proto"));
    for bad in ["%buf", "nothing"] {
        assert!(matches!(
            fault(&globals, &body, 1, ["triangle", bad]),
            FaultKind::InvalidCall { .. }
        ));
    }
}

#[test]
fn arguments_may_be_registers() {
    let globals = ".func (.reg .b32 y) minus(.reg .b32 a, .reg .b32 b) { sub.u32 y, a, b; ret; }";
    assert_each(globals, "call (%r0), minus, (100, %t);", 5, |t| 100 - t);
}

#[test]
fn a_branch_table_scatters_lanes() {
    let body = "rem.u32 %r1, %t, 3;
        to: .branchtargets zero, one, two;
        brx.idx %r1, to;
        zero: add.u32 %r0, %r0, 100;
        one: add.u32 %r0, %r0, 10;
        two: add.u32 %r0, %r0, 1;";
    assert_each("", body, 32, |t| [111, 11, 1][t as usize % 3]);
}

#[test]
fn scopes_keep_their_own_labels_and_registers() {
    let scope = "{ .reg .b32 %t; mov.b32 %t, 5; bra skip; trap; skip: add.u32 %r0, %r0, %t; }";
    assert_each(
        "",
        &format!("{scope} {scope} add.u32 %r0, %r0, %t;"),
        3,
        |t| 10 + t,
    );
}

#[test]
fn initialisers_hold_values_and_addresses() {
    let bytes: Vec<_> = (0..8)
        .map(|byte| format!("{:#X}(generic(rows)+12)", 0xffu64 << (8 * byte)))
        .collect();
    let globals = format!(
        ".const .s32 rows[][3] = {{{{1}}, {{-4, 5}}}};
        .global .u64 whole = generic(rows)+12;
        .global .align 8 .u8 pieces[8] = {{{}}};",
        bytes.join(", ")
    );
    for pointer in ["whole", "pieces"] {
        let body = format!(
            "ld.global.u64 %d0, [{pointer}]; mad.wide.u32 %d0, %t, 4, %d0; ld.u32 %r0, [%d0+-12];"
        );
        assert_each(&globals, &body, 6, |t| {
            [1, 0, 0, -4, 5, 0][t as usize] as u32
        });
    }
}

#[test]
fn a_kernel_pays_only_for_shared_memory_that_it_can_reach() {
    let globals = ".shared .u32 unused[100]; .shared .u32 used[5]; .func touch() { st.shared.u32 [used], 1; }";
    let bytes = |body| Rig::new().kernel(globals, body).static_shared_bytes();
    assert_eq!([bytes(""), bytes("call touch;")], [0, 20]);
}

#[test]
fn shared_addresses_fit_32_bits_wherever_the_variable_is_declared() {
    let globals = ".shared .u32 outer[2]; .extern .shared .align 16 .b8 rest[];";
    let body = ".shared .align 4 .b8 inner[8];
        mov.u32 %r1, outer; st.shared.u32 [%r1+4], 1;
        mov.b64 %d0, inner; cvt.u32.u64 %r1, %d0; st.shared.u32 [%r1+4], 20;
        cvta.shared.u64 %d0, rest; cvta.to.shared.u64 %d0, %d0; cvt.u32.u64 %r1, %d0;
        st.shared.u32 [%r1+4], 300;
        ld.shared.u32 %r1, [outer+4]; ld.shared.u32 %r2, [inner+4]; add.u32 %r0, %r1, %r2;
        mov.b32 %r1, rest; ld.shared.u32 %r1, [%r1+4]; add.u32 %r0, %r0, %r1;";
    let launch = shape(1, 1).shared_bytes(8);
    assert_eq!(Rig::new().run(globals, body, launch), Ok(vec![321]));
}

#[test]
fn alloca_grows_the_stack_until_it_is_restored() {
    let body = format!(
        "stacksave.u64 %d0; mad.wide.u32 %d1, %t, 4, 4; alloca.u64 %d2, %d1, 64;
        cvta.local.u64 %d3, %d2; mad.wide.u32 %d3, %t, 4, %d3; st.u32 [%d3], %t;
        {} ld.u32 %r1, [%d3]; add.u32 %r0, %r0, %r1;
        cvt.u32.u64 %r1, %d2; and.b32 %r1, %r1, 63; add.u32 %r0, %r0, %r1; stackrestore.u64 %d0;",
        call("triangle", "3", "")
    );
    assert_each(TRIANGLE, &body, 40, |t| 6 + t);

    let body = "stacksave.u64 %d0; alloca.u64 %d1, 8; ? st.local.u32 [%d1], 1;";
    let kind = fault("", body, 1, ["", "stackrestore.u64 %d0;"]);
    assert!(matches!(kind, FaultKind::OutOfBounds { .. }), "{kind}");
    let kind = fault("", body, 1, ["", "stackrestore.u64 4096;"]);
    assert!(matches!(kind, FaultKind::InvalidOperand { .. }), "{kind}");
    let kind = fault("", "alloca.u64 %d1, ?;", 1, ["4096", "-1"]);
    assert!(matches!(kind, FaultKind::StackOverflow { .. }), "{kind}");
}
