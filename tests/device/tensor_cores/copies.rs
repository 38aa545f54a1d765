//! The forms of bulk copies, tensor maps, mbarriers and clusters.

use fastrand::Rng;
use warpsmith::LaunchConfig;

use super::products::copy_shared;
use super::recorded::{Form, SHARED};

/// The output is shared memory, then a tensor or other memory to copy, then a tensor map, then single results.
const TENSOR: usize = SHARED;
const MAP: usize = TENSOR + (16 << 10);
const RESULTS: usize = MAP + 128;
/// Offsets in shared memory.
const STAGED_MAP: usize = SHARED - 256;
const BARRIER: usize = SHARED - 8;

/// Bytes that are finite and of a moderate size as any float.
fn bytes(len: usize, seed: u64) -> Vec<u8> {
    let mut draw = Rng::with_seed(seed);
    (0..len)
        .map(|at| {
            if at % 2 == 1 {
                draw.u8(..) & 0x83 | 0x3c
            } else {
                draw.u8(..)
            }
        })
        .collect()
}

/// One thread runs `body`, where `%r0` is the address of an mbarrier for one arrival.
fn form(name: String, setup: &str, body: &str) -> Form {
    Form {
        name,
        body: copy_shared(Some(0))
            + setup
            + &format!(
                "add.u32 %r0, %s, {BARRIER}; setp.ne.u32 %p0, %t, 0; @%p0 bra done;
                mbarrier.init.shared.b64 [%r0], 1; {body}
                mbarrier.inval.shared.b64 [%r0];
                done: bar.sync 0; fence.proxy.async;
                // What is opaque must not reach the output.
                mad.lo.u32 %x, %t, 8, %s; st.shared.b64 [%x + {STAGED_MAP}], 0;
                mad.wide.u32 %at, %t, 4, %out; st.global.b32 [%at + {MAP}], 0;"
            )
            + &copy_shared(None),
        launch: LaunchConfig::new(1, 32),
        inputs: vec![("Random".into(), bytes(SHARED, 4))],
        output: bytes(RESULTS + 128, 5),
    }
}

/// Waits for the first phase of `%r0`, and gives up in the end.
const WAIT: &str = "{ mov.u32 %x, 0;
    again: mbarrier.try_wait.parity.shared.b64 %p1, [%r0], 0;
    add.u32 %x, %x, 1; setp.lt.and.u32 %p2, %x, 10000, !%p1; @%p2 bra again; }";
const COMMIT: &str = "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;";

/// A tensor and a tile of it, with the fastest axis first.
#[derive(Clone, Copy, Debug)]
struct Tile<'a> {
    /// As `tensormap.replace` numbers it, and its bytes.
    element: (u32, usize),
    extents: &'a [usize],
    tile: &'a [usize],
    corner: &'a [i32],
    /// Along each axis but the first.
    step: usize,
    swizzle: u32,
    fill: u32,
    /// Its offset in shared memory.
    at: usize,
}

impl Tile<'_> {
    fn name(&self, what: &str) -> String {
        let Self {
            element: (ty, _),
            extents,
            tile,
            corner,
            step,
            swizzle,
            fill,
            at,
        } = self;
        format!(
            "{what} of type {ty}, {tile:?} at {corner:?} in {extents:?}, step {step}, swizzle {swizzle}, fill {fill}, offset {at}"
        )
    }

    /// Makes the map at `%d0`. Each row is padded.
    fn map(&self) -> String {
        let field = |name: &str, value: String| {
            let bits = if matches!(name, "global_address" | "global_stride") {
                64
            } else {
                32
            };
            format!("tensormap.replace.tile.{name}.shared::cta.b1024.b{bits} [%r1], {value};")
        };
        let mut fields = field("global_address", "%d1".into())
            + &field("rank", (self.tile.len() - 1).to_string());
        let mut stride = (self.extents[0] * self.element.1).next_multiple_of(16) + 16;
        for (axis, (extent, tile)) in self.extents.iter().zip(self.tile).enumerate() {
            fields += &(field("global_dim", format!("{axis}, {extent}"))
                + &field("box_dim", format!("{axis}, {tile}")));
            fields += &field(
                "element_stride",
                format!("{axis}, {}", if axis == 0 { 1 } else { self.step }),
            );
            if axis > 0 {
                fields += &field("global_stride", format!("{}, {stride}", axis - 1));
                stride *= extent;
            }
        }
        for (name, value) in [
            ("elemtype", self.element.0),
            ("interleave_layout", 0),
            ("swizzle_mode", self.swizzle),
            ("fill_mode", self.fill),
        ] {
            fields += &field(name, value.to_string());
        }
        format!(
            "add.u32 %r1, %s, {STAGED_MAP}; add.u64 %d0, %out, {MAP}; add.u64 %d1, %out, {TENSOR};
            mad.lo.u32 %x, %t, 4, %r1; st.shared.b32 [%x], 0; bar.warp.sync -1;
            setp.ne.u32 %p0, %t, 0; @%p0 bra made; {fields}
            made: bar.warp.sync -1;
            tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%d0], [%r1], 128;
            fence.proxy.tensormap::generic.acquire.gpu [%d0], 128; bar.sync 0;"
        )
    }

    fn operand(&self) -> String {
        format!(
            "[%d0, {{{}}}]",
            Vec::from_iter(self.corner.iter().map(i32::to_string)).join(", ")
        )
    }

    fn load(self) -> Form {
        let rows: usize = self.tile[1..]
            .iter()
            .map(|extent| extent.div_ceil(self.step))
            .product();
        let (rank, bytes, at) = (
            self.tile.len(),
            rows * self.tile[0] * self.element.1,
            self.at,
        );
        let body = format!(
            "prefetch.tensormap [%d0]; cp.async.bulk.prefetch.tensor.{rank}d.L2.global {0};
            mbarrier.arrive.expect_tx.shared.b64 _, [%r0], {bytes};
            cp.async.bulk.tensor.{rank}d.shared::cluster.global.mbarrier::complete_tx::bytes [%s + {at}], {0}, [%r0]; {WAIT}",
            self.operand()
        );
        form(self.name("load"), &self.map(), &body)
    }

    /// A store, or a reduction such as `.add`.
    fn store(self, operation: &str) -> Form {
        let (rank, opcode) = (
            self.tile.len(),
            if operation.is_empty() {
                "cp"
            } else {
                "cp.reduce"
            },
        );
        let body = format!(
            "{opcode}.async.bulk.tensor.{rank}d.global.shared::cta{operation}.bulk_group {}, [%s + {}]; {COMMIT}",
            self.operand(),
            self.at
        );
        form(self.name(&format!("store{operation}")), &self.map(), &body)
    }
}

fn tiles() -> Vec<Form> {
    let plain = Tile {
        element: (6, 2),
        extents: &[75, 21],
        tile: &[16, 12],
        corner: &[8, 2],
        step: 1,
        swizzle: 0,
        fill: 0,
        at: 0,
    };
    let edge = Tile {
        corner: &[64, 15],
        ..plain
    };
    let mut tiles = vec![
        plain,
        edge,
        Tile {
            corner: &[80, 30],
            ..plain
        },
        Tile {
            step: 3,
            tile: &[16, 11],
            corner: &[0, 14],
            ..plain
        },
        Tile {
            element: (0, 1),
            extents: &[203],
            tile: &[256],
            corner: &[16],
            ..plain
        },
        Tile {
            element: (2, 4),
            extents: &[9, 5, 4],
            tile: &[8, 3, 3],
            corner: &[4, 3, 2],
            ..plain
        },
        Tile {
            element: (4, 8),
            extents: &[3, 3, 2, 4],
            tile: &[4, 2, 3, 2],
            corner: &[0, 2, 0, 1],
            ..plain
        },
        Tile {
            element: (1, 2),
            extents: &[8, 2, 3, 2, 3],
            tile: &[8, 2, 2, 2, 2],
            corner: &[0, 1, 1, 0, 2],
            ..plain
        },
    ];
    for (swizzle, tile) in [
        (1, &[16, 20]),
        (2, &[32, 20]),
        (3, &[64, 20]),
        (2, &[16, 20]),
        (3, &[24, 20]),
    ] {
        tiles.extend([0, 384].map(|at| Tile {
            swizzle,
            tile,
            at,
            corner: &[16, 3],
            ..plain
        }));
    }
    let floats = [(6, 2), (7, 4), (8, 4), (9, 8), (10, 2), (11, 4), (12, 4)];
    let mut forms = Vec::from_iter(tiles.iter().flat_map(|tile| [tile.load(), tile.store("")]));
    forms.push(
        Tile {
            corner: &[-8, -5],
            ..plain
        }
        .load(),
    );
    forms.extend(floats.map(|element| {
        Tile {
            element,
            fill: 1,
            ..edge
        }
        .load()
    }));
    forms.push(
        Tile {
            element: (11, 4),
            ..edge
        }
        .store(""),
    );
    forms.extend(
        [(2, 4), (6, 2), (7, 4), (10, 2)].map(|element| Tile { element, ..edge }.store(".add")),
    );
    forms.extend([".min", ".max", ".and", ".or", ".xor"].map(|operation| {
        Tile {
            element: (3, 4),
            ..plain
        }
        .store(operation)
    }));
    forms
}

fn runs_of_bytes() -> Vec<Form> {
    let (global, mbarrier) = (
        format!("[%out + {TENSOR} + 48]"),
        "mbarrier::complete_tx::bytes",
    );
    let expect = "mbarrier.arrive.expect_tx.shared.b64 _, [%r0], 400;";
    let mut forms = vec![
        form(
            "bulk load".into(),
            "",
            &format!(
                "{expect} cp.async.bulk.shared::cluster.global.{mbarrier} [%s + 16], {global}, 400, [%r0]; {WAIT}"
            ),
        ),
        form(
            "bulk store".into(),
            "",
            &format!(
                "cp.async.bulk.global.shared::cta.bulk_group {global}, [%s + 16], 400; {COMMIT}"
            ),
        ),
        form(
            "cp.async with an arrival".into(),
            "",
            &format!(
                "cp.async.ca.shared.global [%s + 8], {global}, 8, 5; cp.async.mbarrier.arrive.noinc.shared.b64 [%r0]; {WAIT}"
            ),
        ),
    ];
    let operations = [
        "add.u32",
        "add.u64",
        "add.f32",
        "add.f64",
        "add.noftz.f16",
        "add.noftz.bf16",
        "min.s32",
        "max.u64",
        "max.f16",
        "min.bf16",
        "inc.u32",
        "dec.u32",
        "xor.b64",
    ];
    forms.extend(operations.map(|operation| {
        let body = format!("cp.reduce.async.bulk.global.shared::cta.bulk_group.{operation} {global}, [%s], 256; {COMMIT}");
        form(format!("bulk {operation}"), "", &body)
    }));
    forms
}

/// After each step, tests both parities and the last state.
fn phases() -> Form {
    let steps = [
        "mbarrier.inval.shared.b64 [%r0]; mbarrier.init.shared.b64 [%r0], 5; mbarrier.arrive.shared.b64 %d0, [%r0];",
        "mbarrier.arrive.noComplete.shared.b64 %d0, [%r0], 2; mbarrier.pending_count.b64 %r1, %d0;",
        "mbarrier.arrive_drop.shared.b64 %d0, [%r0];",
        "mbarrier.arrive.expect_tx.shared.b64 %d0, [%r0], 32;",
        "mbarrier.complete_tx.relaxed.cta.shared.b64 [%r0], 16;",
        "mbarrier.complete_tx.relaxed.cta.shared.b64 [%r0], 16;",
        "mbarrier.expect_tx.relaxed.cta.shared.b64 [%r0], 8; mbarrier.arrive.shared.b64 %d0, [%r0], 3;",
        "mbarrier.complete_tx.relaxed.cta.shared.b64 [%r0], 8;",
        "mbarrier.arrive.shared.b64 %d0, [%r0];",
    ];
    let tests = [
        "test_wait.parity.shared.b64 %p1, [%r0], 0",
        "test_wait.parity.shared.b64 %p1, [%r0], 1",
        "test_wait.shared.b64 %p1, [%r0], %d0",
    ];
    let mut body = String::new();
    for (at, (step, test)) in steps
        .iter()
        .flat_map(|step| [*step, "", ""].into_iter().zip(tests))
        .enumerate()
    {
        body += &format!(
            "{step} mbarrier.{test}; selp.u32 %x, 1, 0, %p1; st.global.b32 [%out + {}], %x;",
            RESULTS + 4 + 4 * at
        );
    }
    form(
        "mbarrier".into(),
        "",
        &(body + &format!("st.global.b32 [%out + {RESULTS}], %r1;")),
    )
}

/// Each block stores its place, and what it gets from the next one by a load, a copy and a multicast.
fn clusters() -> Form {
    let axes = [
        "%clusterid",
        "%nclusterid",
        "%cluster_ctaid",
        "%cluster_nctaid",
    ]
    .into_iter();
    let mut registers =
        Vec::from_iter(axes.flat_map(|name| ["x", "y", "z"].map(|axis| format!("{name}.{axis}"))));
    registers.extend(
        [
            "%cluster_ctarank",
            "%cluster_nctarank",
            "%r4",
            "%r5",
            "%r6",
            "%r7",
            "%r8",
            "%r9",
            "%r10",
            "%r11",
        ]
        .map(String::from),
    );
    let stores = registers
        .iter()
        .enumerate()
        .map(|(at, name)| format!("mov.u32 %x, {name}; st.global.b32 [%at + {}], %x;", 4 * at));
    let body = format!(
        "mov.u32 %r1, %ctaid.z; mov.u32 %x, %ctaid.y; mad.lo.u32 %r1, %r1, 4, %x; mov.u32 %x, %ctaid.x; mad.lo.u32 %r1, %r1, 2, %x;
        mov.u32 %r2, %cluster_ctarank; add.u32 %r3, %r2, 1; and.b32 %r3, %r3, 3;
        add.u32 %r0, %s, 64; st.shared.v4.b32 [%s], {{%r1, %r1, %r1, %r1}}; mbarrier.init.shared.b64 [%r0], 2;
        mbarrier.arrive.expect_tx.shared.b64 _, [%r0], 32; fence.proxy.async;
        barrier.cluster.arrive; barrier.cluster.wait;
        mapa.shared::cluster.u32 %r12, %s, %r3; getctarank.shared::cluster.u32 %r4, %r12; getctarank.shared::cluster.u32 %r5, %s;
        ld.shared::cluster.b32 %r6, [%r12];
        cvt.u64.u32 %d0, %s; cvta.shared.u64 %d0, %d0; mapa.u64 %d0, %d0, %r3; ld.b32 %r7, [%d0];
        isspacep.shared::cluster %p0, %d0; selp.u32 %r8, 1, 0, %p0;
        mov.pred %p0, %is_explicit_cluster; selp.u32 %r9, 1, 0, %p0;
        cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [%r12 + 16], [%s], 16, [%r12 + 64];
        mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%r12 + 64];
        setp.lt.u32 %p0, %r2, 2; shl.b32 %x, 5, %r2; cvt.u16.u32 %h, %x; mad.wide.u32 %at, %r1, 16, %in;
        @%p0 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%s + 32], [%at], 16, [%r0], %h;
        {WAIT} ld.shared.b32 %r10, [%s + 28]; ld.shared.b32 %r11, [%s + 44];
        mad.wide.u32 %at, %r1, 128, %out; {}
        barrier.cluster.arrive; barrier.cluster.wait;",
        String::from_iter(stores)
    );
    Form {
        name: "clusters".into(),
        body,
        launch: LaunchConfig::new((2, 4, 2), 1).cluster((1, 2, 2)),
        inputs: vec![("Random".into(), bytes(256, 6))],
        output: vec![0; 16 * 128],
    }
}

pub fn forms() -> Vec<Form> {
    let others = [phases(), clusters()];
    others
        .into_iter()
        .chain(runs_of_bytes())
        .chain(tiles())
        .collect()
}
