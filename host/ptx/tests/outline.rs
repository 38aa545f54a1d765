//! What a host reads of a module.

use warpsmith_ptx::{ParamKind, outline};

const HEADER: &str = ".version 8.0\n.target sm_90\n.address_size 64\n";

#[test]
fn signatures_lay_parameters_out_and_skip_everything_else() {
    let text = format!(
        "\u{feff}{HEADER}// .entry comment(\r\n.file 1 \"a{{.entry.rs\"
        .extern .entry elsewhere(.param .u32 x);
        .global .attribute(.managed) .u32 table[2] = {{1, (2 << 3)}};
        .entry first(.param .u8 a, .param .u64 .ptr .global .align 1 b, .param .f32 c,
                     .param .align 16 .b8 d[20], .param .b16 e) .reqnctapercluster 2, 1, 1
        {{ wgmma.fence.sync.aligned; tex.2d.v4.f32.f32 {{a, b, c, d}}, [t, {{x, y}}]; /* }} */ }}
        .entry second$aligned {{ ret; }}\0"
    );
    let found = outline(&text).unwrap().kernels;
    assert_eq!(
        found.iter().map(|entry| &entry.name).collect::<Vec<_>>(),
        ["first", "second$aligned"]
    );
    let params: Vec<_> = found[0]
        .params
        .iter()
        .map(|p| (&*p.name, p.kind, p.size, p.align, p.offset))
        .collect();
    assert_eq!(
        params,
        [
            ("a", ParamKind::Integer, 1, 1, 0),
            ("b", ParamKind::Pointer, 8, 8, 8),
            ("c", ParamKind::Float, 4, 4, 16),
            ("d", ParamKind::Bytes, 20, 16, 32),
            ("e", ParamKind::Bits, 2, 2, 52),
        ]
    );
}

#[test]
fn text_that_is_not_whole_ptx_has_no_signatures() {
    for (text, cause) in [
        ("fn main() {}", "`.version`"),
        (
            &format!("{HEADER}.entry k() {{ ret;"),
            "the end of the text",
        ),
    ] {
        let error = outline(text).unwrap_err();
        assert!(error.cause.contains(cause), "{error}");
    }
}

#[test]
fn only_declarations_are_externs_and_only_the_last_comments_are_the_trailer() {
    let text = format!(
        "{HEADER}// .extern .func free();
        .extern .func (.param .b32 status) vprintf(.param .b64 format, .param .b64 values);
        .extern .func __assertfail(.param .b64 message) .noreturn;
        .extern .shared .b8 dynamic[];
        .func malloc() {{ ret; }}\n// last\n\0"
    );
    let found = outline(&text).unwrap();
    assert_eq!(found.externs, ["vprintf", "__assertfail"]);
    assert_eq!(found.trailer, "\n// last\n");
}
