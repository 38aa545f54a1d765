//! The FFT, the forces, the sparse product and the stencil.

use std::array;
use std::f64::consts::TAU;

use anyhow::Result;
use fastrand::Rng;
use warpsmith::Buffer;
use warpsmith_drafts::science::{self as kernels, C, CUT, V};
use warpsmith_drafts::shapes;

use super::{all_near, tabulate};
use crate::data::signed_unit;
use crate::expected::{Element, Expected, near};
use crate::report::Outcome;
use crate::rig::Rig;

pub fn doppler(rig: &Rig<'_>) -> Result<Outcome> {
    const PULSES: usize = 256;
    let cols = rig.size(4096, 32);
    let x = rig.random(PULSES * cols, 0, |random| {
        C::new(signed_unit(random), signed_unit(random))
    })?;
    let roots: [_; PULSES] = array::from_fn(|k| (-TAU * k as f64 / PULSES as f64).sin_cos());
    let twiddles = roots.map(|(sin, cos)| C::new(cos as f32, sin as f32));
    let twiddles = rig.stream.upload(&twiddles[..PULSES / 2])?;

    // The transform by its definition, for each column.
    let samples = &x.host;
    let powers = tabulate(cols, |col| {
        let column: [_; PULSES] = array::from_fn(|row| samples[row * cols + col]);
        array::from_fn::<_, PULSES, _>(|bin| {
            let (mut re, mut im) = (0.0, 0.0);
            for (pulse, x) in column.iter().enumerate() {
                let (sin, cos) = roots[bin * pulse % PULSES];
                re += f64::from(x.re) * cos - f64::from(x.im) * sin;
                im += f64::from(x.re) * sin + f64::from(x.im) * cos;
            }
            re * re + im * im
        })
    });
    let expected = Expected::each(PULSES * cols, |i, found: f32| {
        let power = powers[i % cols][i / cols];
        near(i, found, power, 1e-5 * (power + PULSES as f64))
    });
    let matrix = x.device.matrix(PULSES, cols)?;
    rig.race(
        12 * PULSES * cols,
        expected,
        |out| {
            let out = out.matrix_mut(PULSES, cols)?;
            rig.launch(kernels::doppler_256(matrix, &twiddles, PULSES * 16, out))
        },
        |out| rig.cuda("doppler", (&x.device, &twiddles, out, cols)),
    )
}

/// Races kernels that write a total beside their output, and checks both.
fn race_with_total<T: Element>(
    rig: &Rig<'_>,
    bytes: usize,
    expected: Expected<'_, T>,
    total: Expected<'_, f64>,
    ours: impl Fn(&mut Buffer<T>, &mut Buffer<f64>) -> Result<()>,
    twin: impl Fn(&mut Buffer<T>, &mut Buffer<f64>) -> Result<()>,
) -> Result<Outcome> {
    let zeros = || rig.stream.zeros(expected.len());
    let mut our_total = total.check(rig.stream, |total| ours(&mut zeros()?, total))?;
    let mut twins_total = rig.stream.zeros(1)?;
    let twins_check = rig.check_peer(&total, |total| twin(&mut zeros()?, total));
    let mut outcome = rig.race(
        bytes,
        expected,
        |out| ours(out, &mut our_total),
        |out| twin(out, &mut twins_total),
    )?;
    outcome.note(twins_check);
    Ok(outcome)
}

/// The place of site `i` in a cube with `side` sites along each axis, x first.
fn coordinates(i: usize, side: usize) -> [usize; 3] {
    [i % side, i / side % side, i / side / side]
}

/// The site that is `step` from site `i`, where the cube wraps round.
fn neighbour(i: usize, step: [isize; 3], side: usize) -> usize {
    let from = coordinates(i, side);
    let [x, y, z] = array::from_fn(|k| (from[k] + side).strict_add_signed(step[k]) % side);
    (z * side + y) * side + x
}

/// Atoms near the sites of a cubic lattice, in a periodic box.
struct Crystal {
    /// Along each axis.
    sites: usize,
    len: f64,
    /// By site.
    atoms: Vec<V>,
}

impl Crystal {
    fn new(sites: usize, cells: usize) -> Self {
        let (len, mut random) = (cells as f32 * CUT, Rng::with_seed(0));
        let mut place =
            |at: usize| (at as f32 + 0.5 + 0.1 * signed_unit(&mut random)) * len / sites as f32;
        let atoms = (0..sites.pow(3)).map(|i| {
            let [x, y, z] = coordinates(i, sites).map(&mut place);
            [x, y, z, 0.0]
        });
        Self {
            sites,
            len: len.into(),
            atoms: atoms.collect(),
        }
    }

    /// An atom's force and energy, and what rounding may add to them. It uses no cells: sites are at
    /// least 1 apart, so only those within two steps along each axis can be in range.
    fn force(&self, site: usize) -> ([f64; 4], f64) {
        let (mut sum, mut bound, range) = ([0.0; 4], 0.0, f64::from(CUT));
        for n in 0..125 {
            let step = coordinates(n, 5).map(|at| at as isize - 2);
            if step == [0; 3] {
                continue;
            }
            let (p, q) = (
                self.atoms[site],
                self.atoms[neighbour(site, step, self.sites)],
            );
            let d: [f64; 3] = array::from_fn(|k| {
                let d = f64::from(p[k]) - f64::from(q[k]);
                if d.abs() > self.len / 2.0 {
                    d - self.len.copysign(d)
                } else {
                    d
                }
            });
            let r = d.iter().map(|d| d * d).sum::<f64>().sqrt();
            let (repulsion, attraction) = (48.0 * r.powi(-13), 24.0 * r.powi(-7));
            if r < range {
                (0..3).for_each(|k| sum[k] += (repulsion - attraction) * d[k] / r);
                sum[3] += 2.0 * (r.powi(-12) - r.powi(-6));
            }
            // Rounding decides whether a pair at the very edge of the range counts.
            let share = if (r - range).abs() < 2e-5 { 1.0 } else { 1e-4 };
            bound += share * (repulsion + attraction);
        }
        (sum, bound)
    }
}

/// `sites` atoms lie along each axis, and about 11 in a cell.
pub fn forces(rig: &Rig<'_>, sites: usize) -> Result<Outcome> {
    let sites = rig.size(sites, 9);
    let side = sites * 5 / 11;
    let crystal = Crystal::new(sites, side);
    let len = crystal.atoms.len();

    let cell = |site: usize| {
        let [x, y, z, _] = crystal.atoms[site].map(|x| (x * (1.0 / CUT)) as usize);
        (z * side + y) * side + x
    };
    let mut sorted = Vec::from_iter(0..len);
    sorted.sort_by_cached_key(|&site| cell(site));
    let starts = tabulate(side.pow(3) + 1, |c| {
        sorted.partition_point(|&site| cell(site) < c) as u32
    });
    let starts = rig.stream.upload(&starts)?;
    let positions = rig
        .stream
        .upload(&tabulate(len, |i| crystal.atoms[sorted[i]]))?;

    let exact = tabulate(len, |i| crystal.force(sorted[i]));
    let energies = exact.iter().map(|(force, _)| force[3]);
    let (energy, bound) = (
        energies.clone().sum(),
        1e-5 * energies.map(f64::abs).sum::<f64>(),
    );
    race_with_total(
        rig,
        0,
        Expected::each(len, |i, found: V| {
            all_near(i, found, exact[i].0, exact[i].1)
        }),
        Expected::each(1, |i, found| near(i, found, energy, bound)),
        |force, energy| {
            rig.launch(kernels::forces(
                &positions,
                &starts,
                side as u32,
                force,
                energy,
            ))
        },
        |force, energy| rig.cuda("forces", (&positions, &starts, side, len, force, energy)),
    )
}

/// The matrix has random values where a periodic stencil of seven points has any.
pub fn spmv(rig: &Rig<'_>, is_ragged: bool) -> Result<Outcome> {
    const STEPS: [[isize; 3]; 7] = [
        [0, 0, -1],
        [0, -1, 0],
        [-1, 0, 0],
        [0, 0, 0],
        [1, 0, 0],
        [0, 1, 0],
        [0, 0, 1],
    ];
    let side = rig.size(128, 13);
    let rows = side.pow(3);
    let columns = tabulate(7 * rows, |k| neighbour(k / 7, STEPS[k % 7], side) as u32);
    let random = |len, seed| rig.random(len, seed, |random| random.f64() * 2.0 - 1.0);
    let (values, p) = (random(7 * rows, 0)?, random(rows, 1)?);

    let (a, x) = (&values.host, &p.host);
    let exact: Vec<f64> = tabulate(rows, |row| {
        (7 * row..7 * row + 7)
            .map(|k| a[k] * x[columns[k] as usize])
            .sum()
    });
    let total = exact.iter().zip(x).map(|(y, x)| y * x).sum();

    let starts = rig
        .stream
        .upload(&tabulate(rows + 1, |row| 7 * row as u32))?;
    let (from, to) = (starts.view(..rows)?, starts.view(1..)?);
    let (cols, values, p) = (&rig.stream.upload(&columns)?, &values.device, &p.device);
    race_with_total(
        rig,
        (4 + 7 * 12 + 16) * rows,
        Expected::each(rows, |i, found: f64| near(i, found, exact[i], 1e-14)),
        Expected::each(1, |i, found| near(i, found, total, 1e-7)),
        |ap, pap| {
            rig.launch(match is_ragged {
                true => shapes::spmv_ragged((&starts, values), cols, p, ap, pap),
                false => kernels::spmv(&from, &to, cols, values, p, ap, pap),
            })
        },
        |ap, pap| rig.cuda("spmv", (&starts, cols, values, p, rows, ap, pap)),
    )
}

pub fn stencil(rig: &Rig<'_>) -> Result<Outcome> {
    const DEPTH: usize = 16;
    heat(rig, |u, side, out| {
        let [x, y, z] = [64, 4, DEPTH].map(|extent| side.div_ceil(extent) as u32);
        rig.launch(kernels::heat_march(u, side, side, DEPTH, out).grid((x, y, z)))
    })
}

pub fn stencil_flat(rig: &Rig<'_>) -> Result<Outcome> {
    heat(rig, |u, side, out| {
        rig.launch(kernels::heat_flat(u, side, side, out))
    })
}

pub fn stencil_bricks(rig: &Rig<'_>) -> Result<Outcome> {
    heat(rig, |u, side, out| {
        let u = u.tensor([side + 2, side, side])?;
        rig.launch(shapes::heat_bricks(u, out.tensor_mut([side; 3])?))
    })
}

/// `ours` gets the input, the side of the cube, and the output.
fn heat(
    rig: &Rig<'_>,
    ours: impl Fn(&Buffer<f32>, usize, &mut Buffer<f32>) -> Result<()>,
) -> Result<Outcome> {
    let side = rig.size(384, 22);
    let u = rig.random(side * side * (side + 2), 0, signed_unit)?;
    let (len, before) = (side.pow(3), &u.host);
    let at = |x: usize, y: usize, z: usize| match x < side && y < side {
        true => f64::from(before[(z * side + y) * side + x]),
        false => 0.0,
    };
    let expected = Expected::rows(len, side, |row, found: &[f32]| {
        let (y, z) = (row % side, row / side + 1);
        found.iter().enumerate().try_for_each(|(x, &found)| {
            let along_x = at(x.wrapping_sub(1), y, z) + at(x + 1, y, z);
            let along_y = at(x, y.wrapping_sub(1), z) + at(x, y + 1, z);
            let along_z = at(x, y, z - 1) + at(x, y, z + 1);
            let value = 0.4 * at(x, y, z) + 0.1 * (along_x + along_y + along_z);
            near(row * side + x, found, value, 1e-6)
        })
    });
    rig.race(
        8 * len,
        expected,
        |out| ours(&u.device, side, out),
        |out| rig.cuda("heat", (&u.device, side, out)),
    )
}
