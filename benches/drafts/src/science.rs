//! Signal processing and simulation. Their twins are in `peers/science.cu`, which `nvcc` contracts.

use warpsmith_std::prelude::*;

/// A sample of a signal.
pub type C = num_complex::Complex<f32>;
/// An atom's x, y and z, and one more value: beside a force, the atom's energy.
pub type V = [f32; 4];
/// The range of the force, and the side of a cell.
pub const CUT: f32 = 2.5;

/// The cell of a coordinate, in a box with `side` cells along each axis.
fn cell(x: f32, side: u32) -> u32 {
    ((x * (1.0 / CUT)) as u32).min(side - 1)
}

/// In-place radix-2 FFT of `W` interleaved signals of length `N`. DIF leaves bit-reversed order; the inverse (DIT) takes it.
#[inline(always)]
fn fft<const N: usize, const W: usize, const INVERSE: bool>(s: Shared<C>, tw: &[C]) {
    let bits = N.trailing_zeros() as usize;
    unroll(bits, |stage| {
        let half = if INVERSE {
            1 << stage
        } else {
            N >> (stage + 1)
        };
        thread::sync_threads();
        unroll(N * W / 2 / 256, |k| {
            let t = k * 256 + thread::block_rank() as usize;
            let (b, col) = (t / W, t % W);
            let j = b % half;
            let lo = ((b - j) * 2 + j) * W + col;
            let (x, y, w) = (s.load(lo), s.load(lo + half * W), tw[j * (N / 2 / half)]);
            let (x, y) = if INVERSE {
                let y = y * w.conj();
                (x + y, x - y)
            } else {
                (x + y, (x - y) * w)
            };
            s.store(lo, x);
            s.store(lo + half * W, y);
        });
    });
    thread::sync_threads();
}

/// FFT down the columns, 16 at a time, and the power.
#[kernel(fma_contraction, instances(doppler_32 = <32>, doppler_256 = <256>), block = (16, 16),
         require(x.rows() == P, out.rows() == P, x.cols() == out.cols(), tw.len() == P / 2))]
pub fn doppler<const P: usize>(x: Matrix<C>, tw: &[C], s: Shared<C>, out: OutTiles<f32, P, 16>) {
    for tile in out {
        x.read_tile::<P, 16>(tile.origin(), C::new(0.0, 0.0), |r, c, v| {
            s.store(r * 16 + c, v)
        });
        fft::<P, 16, false>(s, tw);
        tile.fill(|r, c| {
            s.load((r.reverse_bits() >> (usize::BITS - P.trailing_zeros())) * 16 + c)
                .norm_sqr()
        });
        thread::sync_threads();
    }
}

/// Adds to `f` the Lennard-Jones force of `q` on `p`, and half their energy, in a periodic box of side `len`.
pub fn pair(p: V, q: V, len: f32, f: &mut V) {
    let wrap = |d: f32| {
        if d > 0.5 * len {
            d - len
        } else if d < -0.5 * len {
            d + len
        } else {
            d
        }
    };
    let d = [wrap(p[0] - q[0]), wrap(p[1] - q[1]), wrap(p[2] - q[2])];
    let r2 = d[0] * d[0] + d[1] * d[1] + d[2] * d[2];
    if r2 < CUT * CUT && r2 > 0.0 {
        let i2 = 1.0 / r2;
        let i6 = i2 * i2 * i2;
        let s = 24.0 * i2 * i6 * (2.0 * i6 - 1.0);
        *f = [
            f[0] + s * d[0],
            f[1] + s * d[1],
            f[2] + s * d[2],
            f[3] + 2.0 * i6 * (i6 - 1.0),
        ];
    }
}

/// The force on each atom from those in the 27 cells around it. The atoms are sorted by cell, and
/// `starts` has each cell's first, and then their number.
#[kernel(fma_contraction)]
pub fn forces(pos: In<V>, starts: &[u32], side: u32, force: Out<V>, energy: Total<f64>) {
    let all = pos.as_slice();
    pos.map(|p| {
        let mut f = [0.0; 4];
        let near = |x: f32, d: u32| (cell(x, side) + side + d - 1) % side;
        for n in 0..27 {
            let c = ((near(p[2], n / 9) * side + near(p[1], n / 3 % 3)) * side + near(p[0], n % 3))
                as usize;
            for &q in &all[starts[c] as usize..starts[c + 1] as usize] {
                pair(p, q, side as f32 * CUT, &mut f);
            }
        }
        (f, f[3] as f64)
    })
    .store((force, energy.by(Sum)));
}

/// A step of conjugate gradients: `ap` is a CSR matrix times `p`, and `pap` is `p` dot `ap`. A row's
/// entries are `from..to`.
#[kernel(fma_contraction)]
pub fn spmv(
    from: In<u32>,
    to: In<u32>,
    cols: &[u32],
    vals: &[f64],
    p: In<f64>,
    ap: Out<f64>,
    pap: Total<f64>,
) {
    let x = p.as_slice();
    from.zip(to)
        .zip(p)
        .map(|((from, to), p)| {
            let row = from as usize..to as usize;
            let y = cols[row.clone()]
                .iter()
                .zip(&vals[row])
                .fold(0.0, |s, (&c, v)| v.mul_add(x[c as usize], s));
            (y, y * p)
        })
        .store((ap, pap.by(Sum)));
}

/// A step of the heat equation, by a stencil of seven points.
///
/// `u` has a halo plane at each end of z; x and y have zero walls. `out` is the inner planes.
#[kernel(fma_contraction, require(u.len() == out.len() + 2 * nx * ny))]
pub fn heat_flat(u: &[f32], nx: usize, ny: usize, out: Out<f32>) {
    out.indices()
        .map(|i| {
            let (x, y, c) = (i % nx, i / nx % ny, i + nx * ny);
            let at = |ok: bool, j: usize| if ok { u[j] } else { 0.0 };
            0.4 * u[c]
                + 0.1
                    * (at(x > 0, c - 1)
                        + at(x + 1 < nx, c + 1)
                        + at(y > 0, c - nx)
                        + at(y + 1 < ny, c + nx)
                        + u[i]
                        + u[c + nx * ny])
        })
        .store(out);
}

/// The step of [`heat_flat`], in which each thread marches through `depth` planes along z. The
/// launch sets the grid.
#[kernel(fma_contraction, block = (64, 4))]
pub fn heat_march(u: &[f32], nx: usize, ny: usize, depth: usize, out: Global<f32>) {
    let (x, y) = (thread::index_2d().x as usize, thread::index_2d().y as usize);
    if x >= nx || y >= ny {
        return;
    }
    let (plane, z0) = (nx * ny, thread::block_idx_z() as usize * depth);
    let mut i = z0 * plane + y * nx + x;
    let (mut below, mut here) = (u[i], u[i + plane]);
    let end = out.len().min((z0 + depth) * plane);
    while i < end {
        let (c, above) = (i + plane, u[i + 2 * plane]);
        let at = |ok: bool, j: usize| if ok { u[j] } else { 0.0 };
        out.store(
            i,
            0.4 * here
                + 0.1
                    * (at(x > 0, c - 1)
                        + at(x + 1 < nx, c + 1)
                        + at(y > 0, c - nx)
                        + at(y + 1 < ny, c + nx)
                        + below
                        + above),
        );
        (below, here, i) = (here, above, c);
    }
}
