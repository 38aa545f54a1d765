//! Builds small kernels around a few lines of PTX, and runs them.

use proptest::test_runner::RngSeed;
use warpsmith_emulator::{
    Allocation, Config, Emulator, Fault, FaultKind, Function, LaunchConfig, Stream,
};

pub const HEADER: &str = ".version 8.7\n.target sm_90\n.address_size 64\n";

/// The kernel `k`. `%t` is the thread's index in the grid, `%buf` the one buffer, and `%r0` is
/// stored to the thread's word of it at the end.
pub fn ptx(globals: &str, body: &str) -> String {
    format!(
        "{HEADER}{globals}
        .visible .entry k(.param .u64 .ptr .align 4 buffer) {{
            .reg .pred %p<4>; .reg .b16 %h<4>; .reg .b32 %r<8>, %t; .reg .b64 %d<8>, %buf, %own;
            ld.param.b64 %buf, [buffer];
            mov.u32 %r1, %ctaid.x; mov.u32 %r2, %ntid.x; mov.u32 %t, %tid.x;
            mad.lo.u32 %t, %r1, %r2, %t;
            mad.wide.u32 %own, %t, 4, %buf;
            mov.b32 %r0, 0;
            {body}
            st.global.b32 [%own], %r0;
        }}"
    )
}

pub fn shape(blocks: u32, threads: u32) -> LaunchConfig {
    LaunchConfig::new(blocks, threads)
}

pub fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

pub struct Rig {
    pub emulator: Emulator,
    pub stream: Stream,
}

impl Rig {
    pub fn new() -> Self {
        Self::seeded(0)
    }

    pub fn seeded(seed: u64) -> Self {
        Self::with(Config::default().seed(seed))
    }

    pub fn with(config: Config) -> Self {
        let emulator = Emulator::new(config).unwrap();
        Self {
            stream: emulator.stream(),
            emulator,
        }
    }

    pub fn kernel(&self, globals: &str, body: &str) -> Function {
        let module = self.emulator.load(&ptx(globals, body));
        module
            .unwrap_or_else(|error| panic!("{error}"))
            .function("k")
            .unwrap()
    }

    pub fn zeros(&self, words: usize) -> Allocation {
        let buffer = self.emulator.alloc(words * 4).unwrap();
        self.stream
            .write(buffer.address(), &vec![0; words * 4])
            .unwrap();
        buffer
    }

    pub fn words(&self, buffer: &Allocation, count: usize) -> Result<Vec<u32>, Fault> {
        let mut bytes = vec![0; count * 4];
        self.stream.read(buffer.address(), &mut bytes)?;
        Ok(bytes
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(u32::from_le_bytes)
            .collect())
    }

    /// Each thread's `%r0`.
    pub fn run(&self, globals: &str, body: &str, launch: LaunchConfig) -> Result<Vec<u32>, Fault> {
        let threads = (launch.grid[0] * launch.block[0]) as usize;
        let buffer = self.zeros(threads);
        self.stream
            .launch(&self.kernel(globals, body), launch, &pointer(&buffer))?;
        self.words(&buffer, threads)
    }
}

pub fn pointer(buffer: &Allocation) -> [u8; 8] {
    buffer.address().to_le_bytes()
}

/// Runs one block.
pub fn run(globals: &str, body: &str, threads: u32) -> Result<Vec<u32>, Fault> {
    Rig::new().run(globals, body, shape(1, threads))
}

#[track_caller]
pub fn assert_each(globals: &str, body: &str, threads: u32, expected: impl Fn(u32) -> u32) {
    let expected: Vec<_> = (0..threads).map(expected).collect();
    assert_eq!(run(globals, body, threads), Ok(expected), "{body}");
}

/// The fault of `body` with `bad` in place of `?`, once it is seen to pass with `good`.
#[track_caller]
pub fn fault(globals: &str, body: &str, threads: u32, [good, bad]: [&str; 2]) -> FaultKind {
    let with = |text| {
        run(
            &globals.replace('?', text),
            &body.replace('?', text),
            threads,
        )
    };
    with(good).expect("the twin passes");
    with(bad).expect_err("the mistake is caught").kind
}

/// Runs `code` on each triple. It reads `a`, `b` and `c` of `bits[1]` bits, and writes `d` of `bits[0]`.
pub fn evaluate(code: &str, [result, operand]: [u32; 2], inputs: &[[u64; 3]]) -> Vec<u64> {
    let rig = Rig::new();
    let body = format!(
        ".reg .b{operand} a, b, c; .reg .b{result} d;
        mad.wide.u32 %d0, %t, 24, %buf;
        ld.b{operand} a, [%d0]; ld.b{operand} b, [%d0+8]; ld.b{operand} c, [%d0+16];
        {code};
        st.b64 [%d0], 0; st.b{result} [%d0], d; ret;"
    );
    let buffer = rig.zeros(inputs.len() * 6);
    let bytes: Vec<_> = inputs
        .as_flattened()
        .iter()
        .flat_map(|word| word.to_le_bytes())
        .collect();
    rig.stream.write(buffer.address(), &bytes).unwrap();
    rig.stream
        .launch(
            &rig.kernel("", &body),
            shape(1, inputs.len() as u32),
            &pointer(&buffer),
        )
        .unwrap();
    let words = rig.words(&buffer, inputs.len() * 6).unwrap();
    words
        .chunks(6)
        .map(|words| u64::from(words[1]) << 32 | u64::from(words[0]))
        .collect()
}

/// Each case is PTX that leaves a known value in `%r0`.
#[track_caller]
pub fn assert_cases(cases: &[(&str, u32)]) {
    for &(code, expected) in cases {
        let found = run("", &format!("{code};"), 1).unwrap()[0];
        assert!(
            found == expected,
            "`{code}` gave {found:#x}, not {expected:#x}"
        );
    }
}
