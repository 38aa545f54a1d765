//! The forms of `mma`, `wgmma`, and the instructions that move their fragments.
//!
//! Registers and shared memory are filled with no regard to any layout, so an element out of place changes the output.

use fastrand::Rng;
use warpsmith::LaunchConfig;

use super::recorded::{Form, SHARED};

#[derive(Clone, Copy, Debug)]
enum Data {
    /// Sums of these are exact, so only the layouts matter.
    Integers,
    /// Exponents that differ by a few, so that the alignment of a sum matters.
    Random,
    /// Any exponent, zeros, subnormals, and a few values that are not finite.
    Edges,
}

const DATA: [Data; 3] = [Data::Integers, Data::Random, Data::Edges];

fn bits(ty: &str) -> usize {
    match ty {
        "e4m3" | "e5m2" => 8,
        _ => ty.trim_start_matches(char::is_alphabetic).parse().unwrap(),
    }
}

fn element(ty: &str, data: Data, draw: &mut Rng) -> u64 {
    let exponent_bits = match ty {
        "e4m3" => 4,
        "e5m2" | "f16" => 5,
        "bf16" | "tf32" | "f32" => 8,
        "f64" => 11,
        // Sums near the ends of the range wrap or saturate.
        "s32" if matches!(data, Data::Edges) => return (1 << 31) - 200 + draw.u64(..400),
        _ => return draw.u64(..) >> (64 - bits(ty)),
    };
    let (fraction_bits, bias) = (bits(ty) - 1 - exponent_bits, (1 << (exponent_bits - 1)) - 1);
    let fraction = draw.u64(..1 << fraction_bits);
    let (exponent, fraction) = match (data, draw.u32(..256)) {
        (Data::Integers, ..128) => (bias, 0),
        (Data::Integers, _) => (bias + 1, fraction & 1 << (fraction_bits - 1)),
        (Data::Random, _) => (bias - 4 + draw.u64(..8), fraction),
        (Data::Edges, 0) => (2 * bias + 1, fraction * draw.u64(..2)),
        (Data::Edges, ..128) => (0, 0),
        (Data::Edges, ..192) => (0, fraction),
        (Data::Edges, ..240) => (draw.u64(..=bias), fraction),
        (Data::Edges, _) => (draw.u64(..=2 * bias), fraction),
    };
    (u64::from(draw.bool()) << exponent_bits | exponent) << fraction_bits | fraction
}

fn elements(ty: &str, data: Data, bytes: usize, draw: &mut Rng) -> Vec<u8> {
    let word = |_| {
        (0..64)
            .step_by(bits(ty))
            .fold(0, |word, at| word | element(ty, data, draw) << at)
    };
    (0..bytes / 8)
        .map(word)
        .flat_map(u64::to_le_bytes)
        .collect()
}

/// Registers from `first` on, as a vector.
fn vector(stem: &str, first: usize, count: usize) -> String {
    format!(
        "{{{}}}",
        Vec::from_iter((first..first + count).map(|at| format!("{stem}{at}"))).join(", ")
    )
}

/// Moves registers between a buffer and the threads. Each register has a row of the buffer.
fn rows(
    is_load: bool,
    (stem, bytes): (&str, usize),
    registers: std::ops::Range<usize>,
    threads: usize,
) -> String {
    let each = registers
        .enumerate()
        .map(|(row, at)| match (is_load, row * threads * bytes) {
            (true, offset) => format!("ld.global.b{} {stem}{at}, [%at + {offset}];", 8 * bytes),
            (false, offset) => format!("st.global.b{} [%at + {offset}], {stem}{at};", 8 * bytes),
        });
    format!(
        "mad.wide.u32 %at, %t, {bytes}, {};",
        if is_load { "%in" } else { "%out" }
    ) + &String::from_iter(each)
}

/// Copies all of shared memory from the input at this offset, or to the output.
pub fn copy_shared(offset: Option<usize>) -> String {
    let (buffer, copy) = match offset {
        Some(offset) => (
            "%in",
            format!("ld.global.b64 %d31, [%at + {offset}]; st.shared.b64 [%y], %d31;"),
        ),
        None => (
            "%out",
            "ld.shared.b64 %d31, [%y]; st.global.b64 [%at], %d31;".into(),
        ),
    };
    format!(
        "{{ bar.sync 0; mul.lo.u32 %x, %t, 8;
        again: mad.wide.u32 %at, %x, 1, {buffer}; add.u32 %y, %s, %x; {copy}
            mov.u32 %y, %ntid.x; mad.lo.u32 %x, %y, 8, %x; setp.lt.u32 %p0, %x, {SHARED}; @%p0 bra again;
        fence.proxy.async; bar.sync 0; }}"
    )
}

fn mma([m, k]: [usize; 2], [d, a, b]: [&str; 3], suffix: &str) -> Form {
    let name = format!("mma.sync.aligned.m{m}n8k{k}.row.col{suffix}.{d}.{a}.{b}.{d}");
    let register @ (stem, bytes) = if a == "f64" { ("%d", 8) } else { ("%r", 4) };
    let [of_a, of_b, of_c] =
        [(m * k, a), (8 * k, b), (m * 8, d)].map(|(len, ty)| len * bits(ty) / 8 / bytes / 32);
    let (sums, all) = (of_a + of_b, of_a + of_b + of_c);
    let c = vector(stem, sums, of_c);
    // Each of eight warps has a product of its own.
    let threads = 256;
    let input = |data| {
        let (draw, row) = (&mut Rng::with_seed(1), threads * bytes);
        let parts = [(a, of_a), (b, of_b), (d, of_c)]
            .map(|(ty, count)| elements(ty, data, count * row, draw));
        (format!("{data:?}"), parts.concat())
    };
    Form {
        body: rows(true, register, 0..all, threads)
            + &format!(
                "{name} {c}, {}, {}, {c};",
                vector(stem, 0, of_a),
                vector(stem, of_a, of_b)
            )
            + &rows(false, register, sums..all, threads),
        name: name.replace(".sync.aligned", "").replace(".row.col", ""),
        launch: LaunchConfig::new(1, threads as u32),
        inputs: DATA.map(input).into(),
        output: vec![0; of_c * threads * bytes],
    }
}

/// The start, the two offsets, the swizzle in bytes, and the base offset.
fn descriptor([start, leading, stride, swizzle, base]: [u64; 5]) -> u64 {
    let mode = [0, 128, 64, 32]
        .iter()
        .position(|&bytes| bytes == swizzle)
        .unwrap() as u64;
    start >> 4 | leading >> 4 << 16 | stride >> 4 << 32 | base << 49 | mode << 62
}

const LAYOUTS: [[u64; 5]; 8] = [
    [0, 4096, 1024, 128, 0],
    [32, 2048, 1024, 128, 0],
    [512 + 32, 2048, 512, 64, 0],
    [256, 768, 256, 32, 0],
    [16, 128, 256, 0, 0],
    [0, 2064, 144, 0, 0],
    [384, 2048, 1024, 128, 3],
    [384, 2048, 1024, 128, 0],
];

/// `options` are the operands after B's descriptor.
fn wgmma(
    n: usize,
    [d, a, b]: [&str; 3],
    is_in_registers: bool,
    options: &str,
    layouts: &[[u64; 5]],
) -> Form {
    let suffix = if d == "s32" && is_in_registers {
        ".satfinite"
    } else {
        ""
    };
    let name = format!("m64n{n}k{}{suffix}.{d}.{a}.{b}", 256 / bits(a));
    let (sums, threads) = (n * bits(d) / 64, 128);
    let registers = (4 + sums) * threads * 4;
    let input = |(data, layout): (Data, &[u64; 5])| {
        let draw = &mut Rng::with_seed(2);
        let parts = [
            (a, 4 * threads * 4),
            (d, sums * threads * 4),
            (a, SHARED / 2),
            (b, SHARED / 2),
        ];
        let bytes = parts
            .map(|(ty, bytes)| elements(ty, data, bytes, draw))
            .concat();
        (
            format!("{data:?} in {layout:?}"),
            [bytes, descriptor(*layout).to_le_bytes().into()].concat(),
        )
    };
    let others = layouts[1..].iter().map(|layout| (Data::Integers, layout));
    let factor = if is_in_registers {
        vector("%r", 0, 4)
    } else {
        "%d0".into()
    };
    Form {
        body: copy_shared(Some(registers))
            + &rows(true, ("%r", 4), 0..4 + sums, threads)
            + &format!(
                "ld.global.b64 %d0, [%in + {}]; shr.u32 %x, %s, 4; mad.wide.u32 %d0, %x, 1, %d0; add.u64 %d1, %d0, {};
                wgmma.fence.sync.aligned;
                wgmma.mma_async.sync.aligned.{name} {}, {factor}, %d1, {options};
                wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;",
                registers + SHARED,
                SHARED / 2 / 16,
                vector("%r", 4, sums)
            )
            + &rows(false, ("%r", 4), 4..4 + sums, threads),
        name: format!("wgmma.{name}{} {options}", if is_in_registers { " from registers" } else { "" }),
        launch: LaunchConfig::new(1, threads as u32),
        inputs: (DATA.iter().map(|&data| (data, &layouts[0])).chain(others)).map(input).collect(),
        output: vec![0; sums * threads * 4],
    }
}

fn fragments(name: String, instruction: String) -> Form {
    let input = elements("u32", Data::Random, SHARED, &mut Rng::with_seed(3));
    Form {
        name,
        // The rows are scattered, and none is another's.
        body: copy_shared(Some(0))
            + &rows(true, ("%r", 4), 0..4, 32)
            + "mul.lo.u32 %r4, %t, 37; and.b32 %r4, %r4, 63; mad.lo.u32 %r4, %r4, 48, %s;"
            + &instruction
            + &copy_shared(None)
            + &format!("add.u64 %out, %out, {SHARED};")
            + &rows(false, ("%r", 4), 0..4, 32),
        launch: LaunchConfig::new(1, 32),
        inputs: vec![("Random".into(), input)],
        output: vec![0; SHARED + 4 * 32 * 4],
    }
}

pub fn forms() -> Vec<Form> {
    let pairs = |[x, y]: [&'static str; 2]| [[x, x], [x, y], [y, x], [y, y]];
    let mut forms = Vec::new();
    for (types @ [_, a, _], k) in [
        ["f16"; 3],
        ["f32", "f16", "f16"],
        ["f32", "bf16", "bf16"],
        ["f32", "tf32", "tf32"],
    ]
    .into_iter()
    .flat_map(|types| [(types, 128), (types, 256)])
    {
        forms.push(mma([16, k / bits(a)], types, ""));
    }
    forms.extend([[8, 4], [16, 4], [16, 8], [16, 16]].map(|shape| mma(shape, ["f64"; 3], "")));
    for (nth, [a, b]) in [["s8", "u8"], ["s4", "u4"]]
        .into_iter()
        .flat_map(pairs)
        .enumerate()
    {
        let suffix = ["", ".satfinite"][nth % 2];
        forms.extend(
            [[8, 128], [16, 128], [16, 256]]
                .map(|[m, k]| mma([m, k / bits(a)], ["s32", a, b], suffix)),
        );
    }
    for [a, b] in pairs(["e4m3", "e5m2"]) {
        forms.push(mma([16, 32], ["f32", a, b], ""));
        forms.extend([("f32", false), ("f16", true)].map(|(d, is_in_registers)| {
            wgmma(16, [d, a, b], is_in_registers, "1, 1, -1", &LAYOUTS[..3])
        }));
    }
    for (nth, [a, b]) in pairs(["s8", "u8"]).into_iter().enumerate() {
        forms.push(wgmma(24, ["s32", a, b], nth % 2 == 1, "1", &LAYOUTS[..3]));
    }
    let halves = ["f32", "f16", "f16"];
    forms.extend(
        ["1, 1, 1, 0, 0", "1, -1, 1, 0, 1", "0, 1, -1, 1, 0"]
            .map(|options| wgmma(80, halves, false, options, &LAYOUTS)),
    );
    forms.extend([
        wgmma(8, ["f16"; 3], false, "1, 1, 1, 1, 1", &LAYOUTS[..2]),
        wgmma(
            256,
            ["f32", "bf16", "bf16"],
            true,
            "1, -1, -1, 0",
            &LAYOUTS[3..4],
        ),
        wgmma(40, ["f32", "bf16", "bf16"], true, "1, 1, 1, 1", &LAYOUTS),
        wgmma(32, ["f32", "tf32", "tf32"], false, "1, 1, 1", &LAYOUTS),
        wgmma(32, ["f32", "tf32", "tf32"], true, "1, -1, 1", &LAYOUTS[..1]),
    ]);
    for (count, trans) in [1, 2, 4]
        .into_iter()
        .flat_map(|count| [(count, ""), (count, ".trans")])
    {
        let (form, registers) = (
            format!("sync.aligned.m8n8.x{count}{trans}.shared.b16"),
            vector("%r", 0, count),
        );
        forms.push(fragments(
            format!("ldmatrix.x{count}{trans}"),
            format!("ldmatrix.{form} {registers}, [%r4];"),
        ));
        forms.push(fragments(
            format!("stmatrix.x{count}{trans}"),
            format!("stmatrix.{form} [%r4], {registers};"),
        ));
    }
    forms.push(fragments(
        "movmatrix".into(),
        "movmatrix.sync.aligned.m8n8.trans.b16 %r1, %r0;".into(),
    ));
    forms
}
